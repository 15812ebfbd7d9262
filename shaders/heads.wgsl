// Computes a network's likelihoods, with one thread per row. Its twin, compute/cpu/heads.rs, has
// the equations and the reasons for the constants.

const MIN_SCALE = 0.03;
const USUAL_LOG_SCALE = -1.0;
const USUAL_LOG_ODDS = -3.0;
const MIN_ODDS = 1e-3;
const TAIL_START = 5.0;
const TAIL_POWER = 2.0;
const MIN_HEAD_EXPONENT = -20.0;
const GREATEST_HEAD_EXPONENT = 10.0;
const MASKED_SCORE = -1e30;
const PER_ROW = 1.0 / f32(BATCH);

fn bounded_power(x: f32) -> f32 {
    return power(vec4f(clamp(x, MIN_HEAD_EXPONENT, GREATEST_HEAD_EXPONENT))).value.x;
}

fn logarithm(x: f32, less_one: f32) -> f32 {
    return ln(vec4f(x), vec4f(less_one)).x;
}

// The action follows the columns of `batch`.
fn continuous(outputs: MatrixView, batch: MatrixView, row: u32) -> f32 {
    var total = 0.0;
    for (var first = 0u; first < outputs.columns; first += 2u) {
        let second = first + 1u;
        let excess = bounded_power(entry(outputs, row, second) + USUAL_LOG_SCALE);
        let scale = excess + MIN_SCALE;
        let z = (entry(batch, row, batch.columns + first) - entry(outputs, row, first)) / scale;
        let side = entry(batch, row, batch.columns + second);
        let lower = f32(side < 0.5);
        let upper = f32(side > -0.5);
        let inside = lower * upper;
        let small = bounded_power(-abs(z));
        let softplus = logarithm(small + 1.0, small);
        let tails = lower * (min(z, 0.0) - softplus) - upper * (max(z, 0.0) + softplus);
        let beyond = max(-tails - TAIL_START, 0.0) / TAIL_POWER;
        total += max(tails, -TAIL_START) - TAIL_POWER * logarithm(beyond + 1.0, beyond);
        total -= inside * logarithm(scale, scale - 1.0);
        let sigmoid = select(1.0, small, z < 0.0) / (small + 1.0);
        let slope = (lower - (lower + upper) * sigmoid) / (beyond + 1.0);
        let factor = -PER_ROW / scale;
        set_entry(outputs, row, first, slope * factor);
        set_entry(outputs, row, second, (z * slope + inside) * excess * factor);
    }
    return total;
}

fn discrete(outputs: MatrixView, batch: MatrixView, row: u32) -> f32 {
    let actions = outputs.columns - 1u;
    var on_offer = actions;
    for (var action = 0u; MASKED && action < actions; action++) {
        if entry(batch, row, batch.columns + 1u + action) < 0.5 {
            set_entry(outputs, row, action, MASKED_SCORE);
            on_offer--;
        }
    }
    let even = 1.0 / f32(on_offer);
    let label = u32(entry(batch, row, batch.columns));
    var most = entry(outputs, row, 0u);
    for (var action = 1u; action < actions; action++) {
        most = max(most, entry(outputs, row, action));
    }
    var total = 0.0;
    for (var action = 0u; action < actions; action++) {
        let weight = bounded_power(entry(outputs, row, action) - most);
        set_entry(outputs, row, action, weight);
        total += weight;
    }
    let softmax = entry(outputs, row, label) / total;
    let odds = bounded_power(entry(outputs, row, actions) + USUAL_LOG_ODDS);
    let no_lapse = 1.0 / (odds + 1.0 + MIN_ODDS);
    let p = no_lapse * (softmax + (odds + MIN_ODDS) * even);
    let factor = no_lapse * PER_ROW / p;
    for (var action = 0u; action < actions; action++) {
        let residual = f32(action == label) - entry(outputs, row, action) / total;
        set_entry(outputs, row, action, factor * softmax * residual);
    }
    set_entry(outputs, row, actions, factor * no_lapse * odds * (even - softmax));
    return logarithm(p, p - 1.0);
}
