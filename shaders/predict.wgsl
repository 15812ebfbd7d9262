// What each member's scores say about each row. It replaces them by residuals.
// One thread per quad and member. Placed after rows.wgsl. Its twin is compute/cpu/predict.rs.

@group(0) @binding(1) var<storage, read> rows: array<vec4f>;
// [quad][member][slot]
@group(0) @binding(2) var<storage, read_write> out: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> scores: array<vec4f>;
// [quad][member]
@group(0) @binding(4) var<storage, read_write> log_likelihoods: array<f32>;

// It is finite, so that differences of scores are numbers.
const BARRED = vec4f(-1e30);

// The reference action has no score, and gets zero.
fn class_score(own: u32, row: u32, k: u32) -> vec4f {
    let score = select(scores[own + (max(k, 1u) - 1u) * portion.members], ZERO, k == 0u);
    if MASKED {
        return select(score, BARRED, rows[row + FIRST_FLAG + k] == ONE);
    }
    return score;
}

fn softmax(own: u32, row: u32, count: vec4f, at: u32) -> vec4f {
    let label = rows[row + LABEL];
    var most = class_score(own, row, 0u);
    for (var k = 1u; k < CLASSES; k++) {
        most = max(most, class_score(own, row, k));
    }
    // The sum without its largest term, which keeps its accuracy when that term is nearly all.
    var lesser = ZERO;
    var ties = vec4i(-1);
    for (var k = 0u; k < CLASSES; k++) {
        let shifted = class_score(own, row, k) - most;
        lesser += select(ZERO, exp_negative(shifted), shifted < ZERO);
        ties += vec4i(shifted >= ZERO);
    }
    let rest = lesser + vec4f(ties);
    let log_total = ln(1.0 + rest, rest);
    var log_likelihood = ZERO;
    for (var k = 0u; k < CLASSES; k++) {
        let shifted = min(class_score(own, row, k) - most, ZERO);
        let p = exp_negative(shifted) / (1.0 + rest);
        let others = select(rest / (1.0 + rest), 1.0 - p, shifted < ZERO);
        let chosen = label == vec4f(f32(k));
        out[at + PROBABILITY + k] = p;
        out[at + LOG_PROBABILITY + k] = shifted - log_total;
        log_likelihood = select(log_likelihood, shifted - log_total, chosen);
        if k > 0u {
            scores[own + (k - 1u) * portion.members] = count * select(-p, others, chosen);
            out[at + CURVATURE + k - 1u] = p * others;
            out[at + TAKEN + k - 1u] = select(ZERO, count, chosen);
        }
    }
    return log_likelihood;
}

fn censored(own: u32, label: vec4f, count: vec4f, at: u32) -> vec4f {
    let t = scores[own] * tail_sign(label);
    let tail = normal_tail(t);
    let inside = label == ZERO;
    scores[own] = count * select(tail.slope * tail_sign(label), -t, inside);
    out[at + LOG_PROBABILITY] = t;
    out[at + PROBABILITY] = tail.slope;
    out[at + CURVATURE] = select(tail.curvature, ONE, inside);
    return select(tail.log, -0.5 * t * t, inside);
}

fn run(group: u32, local: u32) {
    let thread = group * GROUP + local;
    let quad = thread / portion.members;
    if quad >= portion.count {
        return;
    }
    let own = quad * TILE_SERIES * series_tiles(portion.members) + thread % portion.members;
    let row = (portion.first + quad) * COLUMNS;
    let count = rows[row + COUNT];
    let at = thread * SLOTS;
    var log_likelihood: vec4f;
    if CENSORED {
        log_likelihood = censored(own, rows[row + LABEL], count, at);
    } else {
        log_likelihood = softmax(own, row, count, at);
    }
    out[at + LOG_LIKELIHOOD] = log_likelihood;
    log_likelihoods[thread] = dot(count, log_likelihood);
}
