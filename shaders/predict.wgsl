// What each member's weights say about each row. One thread per member and quad.
// Placed after rows.wgsl. Its twin is compute/cpu/predict.rs.

@group(0) @binding(2) var<storage, read> weights: array<f32>;
@group(0) @binding(3) var<storage, read_write> out: array<vec4f>;

fn score(row: u32, member: u32, output: u32) -> vec4f {
    var sum = ZERO;
    for (var j = 0u; j < WIDTH; j++) {
        sum += rows[row + j] * weights[member * PARAMETERS + output * WIDTH + j];
    }
    return sum;
}

fn run(group: u32, local: u32) {
    let thread = group * GROUP + local;
    if thread >= portion.members * portion.count {
        return;
    }
    let member = thread / portion.count;
    let row = (portion.first + thread % portion.count) * COLUMNS;
    let at = thread * SLOTS;
    let label = rows[row + LABEL];

    if CENSORED {
        let t = score(row, member, 0u) * tail_sign(label);
        let tail = normal_tail(t);
        let inside = label == ZERO;
        out[at + LOG_PROBABILITY] = t;
        out[at + PROBABILITY] = tail.slope;
        out[at + LOG_LIKELIHOOD] = select(tail.log, -0.5 * t * t, inside);
        out[at + RESIDUAL] = select(tail.slope * tail_sign(label), -t, inside);
        out[at + CURVATURE] = select(tail.curvature, ONE, inside);
        return;
    }

    var most = ZERO;
    out[at + LOG_PROBABILITY] = ZERO;
    for (var output = 0u; output < OUTPUTS; output++) {
        let value = score(row, member, output);
        out[at + LOG_PROBABILITY + output + 1u] = value;
        most = max(most, value);
    }
    // The sum without its largest term, which keeps its accuracy when that term is nearly all.
    var lesser = ZERO;
    var ties = vec4i(-1);
    for (var k = 0u; k < CLASSES; k++) {
        let shifted = out[at + LOG_PROBABILITY + k] - most;
        lesser += select(ZERO, exp_negative(shifted), shifted < ZERO);
        ties += vec4i(shifted >= ZERO);
    }
    let rest = lesser + vec4f(ties);
    let log_total = ln(1.0 + rest, rest);
    var log_likelihood = ZERO;
    for (var k = 0u; k < CLASSES; k++) {
        let shifted = min(out[at + LOG_PROBABILITY + k] - most, ZERO);
        let p = exp_negative(shifted) / (1.0 + rest);
        let others = select(rest / (1.0 + rest), 1.0 - p, shifted < ZERO);
        let chosen = label == vec4f(f32(k));
        out[at + PROBABILITY + k] = p;
        out[at + LOG_PROBABILITY + k] = shifted - log_total;
        log_likelihood = select(log_likelihood, shifted - log_total, chosen);
        if k > 0u {
            out[at + RESIDUAL + k - 1u] = select(-p, others, chosen);
            out[at + CURVATURE + k - 1u] = p * others;
        }
    }
    out[at + LOG_LIKELIHOOD] = log_likelihood;
}
