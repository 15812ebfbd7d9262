// Changes in log-likelihood, and gradients, for many steps from one anchor.
//
// One thread per step and chunk of rows. Neighbouring threads read the same rows, and each takes
// eight rows at a time, so that a weight is loaded once per eight products.
// Placed after rows.wgsl. Its twin is compute/cpu/gradient.rs.

// [parameter][member]
@group(0) @binding(2) var<storage, read> steps: array<f32>;
@group(0) @binding(3) var<storage, read> anchor: array<vec4f>;
// [chunk][change, gradient, quads visited][member]
@group(0) @binding(4) var<storage, read_write> partial: array<f32>;

// A larger change of score could lift an action whose anchor probability has underflowed.
const NEAR = vec4f(20.0);

// Over a shorter step, integrating the slope by Hermite's rule avoids a cancelling difference.
const SHORT_STEP = vec4f(0.1);

// A longer gradient would not stay in registers anyway, and takes minutes to compile on lavapipe.
// It is summed in place in `partial`.
const IN_REGISTERS = PARAMETERS <= 96u;
const HELD = select(1u, PARAMETERS, IN_REGISTERS);

// Changes of score δ on the way into a head, and residuals on the way out.
alias Scores = array<vec4f, OUTPUTS>;

// With the anchor's probabilities p, a row changes by δₐ − ln(1 + Σ pₖ(exp(δₖ) − 1)).
// Rows that moved far take the usual softmax, shifted by its largest term.
fn softmax(scores: ptr<function, Scores>, row: u32, at: u32) -> vec4f {
    let label = rows[row + LABEL];
    let count = rows[row + COUNT];
    var extent = ZERO;
    var chosen = ZERO;
    for (var a = 0u; a < OUTPUTS; a++) {
        extent = max(extent, abs((*scores)[a]));
        chosen = select(chosen, (*scores)[a], label == vec4f(f32(a + 1u)));
    }
    let far = extent >= NEAR;
    var total = anchor[at + PROBABILITY];
    var excess = ZERO;
    if any(far) {
        var shift = anchor[at + LOG_PROBABILITY];
        for (var a = 0u; a < OUTPUTS; a++) {
            shift = max(shift, (*scores)[a] + anchor[at + LOG_PROBABILITY + a + 1u]);
        }
        total = select(total, exp_negative(anchor[at + LOG_PROBABILITY] - shift), far);
        for (var a = 0u; a < OUTPUTS; a++) {
            let lifted = (*scores)[a] + anchor[at + LOG_PROBABILITY + a + 1u];
            let shifted = max(lifted - shift, LEAST_EXPONENT);
            let factor = select(anchor[at + PROBABILITY + a + 1u], ONE, far);
            let grown = power(select((*scores)[a], shifted, far));
            (*scores)[a] = factor * grown.value;
            total += (*scores)[a];
            excess += factor * grown.less_one;
        }
        excess = select(excess, total - 1.0, far);
        chosen = select(chosen, chosen - shift, far);
    } else {
        for (var a = 0u; a < OUTPUTS; a++) {
            let factor = anchor[at + PROBABILITY + a + 1u];
            let grown = power((*scores)[a]);
            (*scores)[a] = factor * grown.value;
            total += (*scores)[a];
            excess += factor * grown.less_one;
        }
    }
    let share = count / total;
    for (var a = 0u; a < OUTPUTS; a++) {
        (*scores)[a] = select(ZERO, count, label == vec4f(f32(a + 1u))) - (*scores)[a] * share;
    }
    return count * (chosen - ln(total, excess));
}

fn censored(scores: ptr<function, Scores>, row: u32, at: u32) -> vec4f {
    let label = rows[row + LABEL];
    let t = anchor[at + LOG_PROBABILITY];
    let moved = (*scores)[0] * tail_sign(label);
    let tail = normal_tail(t + moved);
    let mean_slope = 0.5 * (tail.slope + anchor[at + PROBABILITY]);
    let bend = moved * (tail.curvature - anchor[at + CURVATURE]) / 12.0;
    let integral = moved * (mean_slope + bend);
    let clipped = select(tail.log - anchor[at + LOG_LIKELIHOOD], integral, abs(moved) < SHORT_STEP);
    let inside = label == ZERO;
    (*scores)[0] = rows[row + COUNT] * select(tail.slope * tail_sign(label), -(t + moved), inside);
    return rows[row + COUNT] * select(clipped, -moved * (t + 0.5 * moved), inside);
}

fn run(group: u32, local: u32) {
    let thread = group * GROUP + local;
    let member = thread % portion.members;
    let start = thread / portion.members * portion.per_chunk;
    if start >= portion.count {
        return;
    }
    let at = thread / portion.members * (PARAMETERS + 2u) * portion.members + member;
    var gradient: array<f32, HELD>;
    var change = ZERO;
    var quad = start;
    for (; quad < min(start + portion.per_chunk, portion.count); quad += 2u) {
        let row = (portion.first + quad) * COLUMNS;
        var first = Scores();
        var second = Scores();
        for (var j = 0u; j < WIDTH; j++) {
            let x = mat2x4f(rows[row + j], rows[row + COLUMNS + j]);
            for (var a = 0u; a < OUTPUTS; a++) {
                let weight = steps[(a * WIDTH + j) * portion.members + member];
                first[a] += x[0] * weight;
                second[a] += x[1] * weight;
            }
        }
        if CENSORED {
            change += censored(&first, row, quad * SLOTS)
                + censored(&second, row + COLUMNS, (quad + 1u) * SLOTS);
        } else {
            change += softmax(&first, row, quad * SLOTS)
                + softmax(&second, row + COLUMNS, (quad + 1u) * SLOTS);
        }
        for (var j = 0u; j < WIDTH; j++) {
            let x = mat2x4f(rows[row + j], rows[row + COLUMNS + j]);
            for (var a = 0u; a < OUTPUTS; a++) {
                let term = dot(x[0], first[a]) + dot(x[1], second[a]);
                if IN_REGISTERS {
                    gradient[a * WIDTH + j] += term;
                } else {
                    let slot = at + (1u + a * WIDTH + j) * portion.members;
                    partial[slot] = term + select(partial[slot], 0.0, quad == start);
                }
            }
        }
    }
    partial[at] = dot(change, ONE);
    // A loop that was cut short also cuts this one, which the count then shows.
    var written = 0u;
    for (; written < HELD; written++) {
        if IN_REGISTERS {
            partial[at + (1u + written) * portion.members] = gradient[written];
        }
    }
    partial[at + (1u + PARAMETERS) * portion.members] = f32((quad - start) * u32(written == HELD));
}
