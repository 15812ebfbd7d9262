// Computes each row's probabilities from each member's scores, and replaces the scores by
// residuals. One thread per quad and member. Placed after rows.wgsl. Its twin is
// compute/cpu/predict.rs.

@group(0) @binding(1) var<storage, read> rows: array<vec4f>;
// [quad][member][slot]
@group(0) @binding(2) var<storage, read_write> out: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> scores: array<vec4f>;
// [quad][member]
@group(0) @binding(4) var<storage, read_write> log_likelihoods: array<f32>;

// This is finite, so that differences of scores are not NaN.
const MASKED_SCORE = vec4f(-1e30);

// The reference action has no score, and gets zero.
fn class_score(series: u32, row: u32, k: u32) -> vec4f {
    let score = select(scores[series + (max(k, 1u) - 1u) * params.members], ZERO, k == 0u);
    if MASKED {
        return select(score, MASKED_SCORE, rows[row + FIRST_FLAG + k] == ONE);
    }
    return score;
}

fn softmax(series: u32, row: u32, count: vec4f, at: u32) -> vec4f {
    let label = rows[row + LABEL];
    var most = class_score(series, row, 0u);
    for (var k = 1u; k < CLASSES; k++) {
        most = max(most, class_score(series, row, k));
    }
    // Leaving the largest term out of the sum keeps it accurate when that term is nearly all of it.
    var lesser = ZERO;
    var ties = vec4i(-1);
    for (var k = 0u; k < CLASSES; k++) {
        let shifted = class_score(series, row, k) - most;
        lesser += select(ZERO, exp_negative(shifted), shifted < ZERO);
        ties += vec4i(shifted >= ZERO);
    }
    let rest = lesser + vec4f(ties);
    let log_total = ln(1.0 + rest, rest);
    var log_likelihood = ZERO;
    for (var k = 0u; k < CLASSES; k++) {
        let shifted = min(class_score(series, row, k) - most, ZERO);
        let p = exp_negative(shifted) / (1.0 + rest);
        let others = select(rest / (1.0 + rest), 1.0 - p, shifted < ZERO);
        let chosen = label == vec4f(f32(k));
        out[at + PROBABILITY + k] = p;
        out[at + LOG_PROBABILITY + k] = shifted - log_total;
        log_likelihood = select(log_likelihood, shifted - log_total, chosen);
        if k > 0u {
            scores[series + (k - 1u) * params.members] = count * select(-p, others, chosen);
            out[at + CURVATURE + k - 1u] = p * others;
            out[at + TAKEN + k - 1u] = select(ZERO, count, chosen);
        }
    }
    return log_likelihood;
}

fn censored(series: u32, label: vec4f, count: vec4f, at: u32) -> vec4f {
    let t = scores[series] * tail_sign(label);
    let tail = normal_tail(t);
    let inside = label == ZERO;
    scores[series] = count * select(tail.slope * tail_sign(label), -t, inside);
    out[at + LOG_PROBABILITY] = t;
    out[at + PROBABILITY] = tail.slope;
    out[at + CURVATURE] = select(tail.curvature, ONE, inside);
    return select(tail.log, -0.5 * t * t, inside);
}

fn run(group: u32, local: u32) {
    let thread = group * GROUP + local;
    let quad = thread / params.members;
    if quad >= params.count {
        return;
    }
    let series = quad * TILE_SERIES * series_tiles(params.members) + thread % params.members;
    let row = (params.first + quad) * COLUMNS;
    let count = rows[row + COUNT];
    let at = thread * SLOTS;
    var log_likelihood: vec4f;
    if CENSORED {
        log_likelihood = censored(series, rows[row + LABEL], count, at);
    } else {
        log_likelihood = softmax(series, row, count, at);
    }
    out[at + LOG_LIKELIHOOD] = log_likelihood;
    log_likelihoods[thread] = dot(count, log_likelihood);
}
