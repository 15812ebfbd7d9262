// What a step from the anchor does to one quad's log-likelihood. Placed after rows.wgsl.
// Its twin is the heads in compute/cpu/gradient.rs.
//
// The kernel provides `rows`, `anchor`, and `score(series, output)` with `set_score`. Those hold the
// changes of score δ on the way in, and the residuals on the way out.

// A larger change of score could lift an action whose anchor probability has underflowed.
const NEAR = vec4f(20.0);

// Over a shorter step, integrating the slope by Hermite's rule avoids a cancelling difference.
const SHORT_STEP = vec4f(0.1);

// Unrolled over more outputs than this, the loops below would spill their registers.
const MAX_UNROLLED = 16u;

// Returns OUTPUTS. Past that limit, a max with a smaller run-time number hides it from the
// compiler.
fn outputs() -> u32 {
    return select(OUTPUTS, max(OUTPUTS, params.probe_iterations), OUTPUTS > MAX_UNROLLED);
}

fn change_in(quad: u32, series: u32) -> vec4f {
    let row = (params.first + quad) * COLUMNS;
    if CENSORED {
        return censored(series, rows[row + LABEL], rows[row + COUNT], quad * SLOTS);
    }
    return softmax(series, rows[row + LABEL], rows[row + COUNT], quad * SLOTS);
}

// With the anchor's probabilities p, a row changes by δₐ − ln(1 + Σ pₖ(exp(δₖ) − 1)).
// Rows that moved far take the usual softmax, shifted by its largest term.
fn softmax(series: u32, label: vec4f, count: vec4f, at: u32) -> vec4f {
    var extent = ZERO;
    var chosen = ZERO;
    for (var a = 0u; a < outputs(); a++) {
        extent = max(extent, abs(score(series, a)));
        chosen = select(chosen, score(series, a), label == vec4f(f32(a + 1u)));
    }
    let far = extent >= NEAR;
    var total = anchor[at + PROBABILITY];
    var excess = ZERO;
    if any(far) {
        var shift = anchor[at + LOG_PROBABILITY];
        for (var a = 0u; a < outputs(); a++) {
            shift = max(shift, score(series, a) + anchor[at + LOG_PROBABILITY + a + 1u]);
        }
        total = select(total, exp_negative(anchor[at + LOG_PROBABILITY] - shift), far);
        for (var a = 0u; a < outputs(); a++) {
            let lifted = score(series, a) + anchor[at + LOG_PROBABILITY + a + 1u];
            let shifted = max(lifted - shift, MIN_EXPONENT);
            let factor = select(anchor[at + PROBABILITY + a + 1u], ONE, far);
            let grown = power(select(score(series, a), shifted, far));
            set_score(series, a, factor * grown.value);
            total += factor * grown.value;
            excess += factor * grown.less_one;
        }
        excess = select(excess, total - 1.0, far);
        chosen = select(chosen, chosen - shift, far);
    } else {
        for (var a = 0u; a < outputs(); a++) {
            let factor = anchor[at + PROBABILITY + a + 1u];
            let grown = power(score(series, a));
            set_score(series, a, factor * grown.value);
            total += factor * grown.value;
            excess += factor * grown.less_one;
        }
    }
    let share = count / total;
    for (var a = 0u; a < outputs(); a++) {
        set_score(series, a, anchor[at + TAKEN + a] - score(series, a) * share);
    }
    return count * (chosen - ln(total, excess));
}

fn censored(series: u32, label: vec4f, count: vec4f, at: u32) -> vec4f {
    let t = anchor[at + LOG_PROBABILITY];
    let moved = score(series, 0u) * tail_sign(label);
    let tail = normal_tail(t + moved);
    let mean_slope = 0.5 * (tail.slope + anchor[at + PROBABILITY]);
    let correction = moved * (tail.curvature - anchor[at + CURVATURE]) / 12.0;
    let integral = moved * (mean_slope + correction);
    let clipped = select(tail.log - anchor[at + LOG_LIKELIHOOD], integral, abs(moved) < SHORT_STEP);
    let inside = label == ZERO;
    set_score(series, 0u, count * select(tail.slope * tail_sign(label), -(t + moved), inside));
    return count * select(clipped, -moved * (t + 0.5 * moved), inside);
}
