// Forward and backward passes of many networks over the same rows.
//
// One thread per network and chunk. Constants: INPUTS, HIDDEN, OUTPUTS, GAUSSIAN, GRADIENT.
// The layout is `Network` in compute/network.rs.
// Its twin is compute/cpu/network.rs.

@group(0) @binding(1) var<storage, read> rows: array<f32>;
// [parameter][member]
@group(0) @binding(2) var<storage, read> weights: array<f32>;
// [chunk][log-likelihood, gradient if wanted][member]
@group(0) @binding(3) var<storage, read_write> partial: array<f32>;

const ROW = INPUTS + 1u + (OUTPUTS - 1u) * u32(GAUSSIAN);
const UPPER = INPUTS * HIDDEN;
const BIASES = UPPER + HIDDEN * OUTPUTS;
const LOG_SIGMAS = BIASES + OUTPUTS;
const PARAMETERS = LOG_SIGMAS + OUTPUTS * u32(GAUSSIAN);
const WRITTEN = PARAMETERS * u32(GRADIENT);

// tanh(x) is ±1 to rounding once |2x| passes this.
const TANH_LIMIT = vec4f(40.0);

fn run(group: u32, local: u32) {
    let thread = group * GROUP + local;
    let members = portion.members;
    let member = thread % members;
    let chunk = thread / members;
    let start = chunk * portion.per_chunk;
    let end = min(start + portion.per_chunk, portion.count);
    if start >= portion.count {
        return;
    }
    var gradient: array<f32, PARAMETERS>;
    var hidden: array<vec4f, HIDDEN>;
    var outputs: array<vec4f, OUTPUTS>;
    var log_likelihood = ZERO;
    // Four rows at a time. Those past the end repeat the last, and count for nothing.
    for (var first = start; first < end; first += 4u) {
        let positions = first + vec4u(0u, 1u, 2u, 3u);
        let count = vec4f(positions < vec4u(end));
        let at = (portion.first + min(positions, vec4u(end - 1u))) * ROW;
        for (var o = 0u; o < OUTPUTS; o++) {
            outputs[o] = vec4f(weights[(BIASES + o) * members + member]);
        }
        for (var h = 0u; h < HIDDEN; h++) {
            var sum = ZERO;
            for (var j = 0u; j < INPUTS; j++) {
                sum += column(at, j) * weights[(j * HIDDEN + h) * members + member];
            }
            let grown = power(clamp(2.0 * sum, -TANH_LIMIT, TANH_LIMIT)).less_one;
            hidden[h] = grown / (grown + 2.0);
            for (var o = 0u; o < OUTPUTS; o++) {
                outputs[o] += hidden[h] * weights[(UPPER + h * OUTPUTS + o) * members + member];
            }
        }
        // From here on `outputs` holds ∂ℓ/∂output.
        if GAUSSIAN {
            for (var o = 0u; o < OUTPUTS; o++) {
                let slot = min(LOG_SIGMAS + o, PARAMETERS - 1u);
                let log_sigma = weights[slot * members + member];
                let sharpness = exp(-log_sigma);
                let z = (column(at, INPUTS + o) - outputs[o]) * sharpness;
                log_likelihood -= count * (0.5 * z * z + log_sigma);
                gradient[slot] += dot(count, z * z - 1.0);
                outputs[o] = count * z * sharpness;
            }
        } else {
            let label = column(at, INPUTS);
            var most = outputs[0];
            var chosen = ZERO;
            for (var o = 0u; o < OUTPUTS; o++) {
                most = max(most, outputs[o]);
                chosen = select(chosen, outputs[o], label == vec4f(f32(o)));
            }
            var total = ZERO;
            for (var o = 0u; o < OUTPUTS; o++) {
                outputs[o] = exp_negative(outputs[o] - most);
                total += outputs[o];
            }
            log_likelihood += count * (chosen - most - ln(total, total - 1.0));
            for (var o = 0u; o < OUTPUTS; o++) {
                outputs[o] = count * (vec4f(label == vec4f(f32(o))) - outputs[o] / total);
            }
        }
        if GRADIENT {
            for (var h = 0u; h < HIDDEN; h++) {
                var back = ZERO;
                for (var o = 0u; o < OUTPUTS; o++) {
                    gradient[UPPER + h * OUTPUTS + o] += dot(hidden[h], outputs[o]);
                    back += outputs[o] * weights[(UPPER + h * OUTPUTS + o) * members + member];
                }
                back *= 1.0 - hidden[h] * hidden[h];
                for (var j = 0u; j < INPUTS; j++) {
                    gradient[j * HIDDEN + h] += dot(column(at, j), back);
                }
            }
            for (var o = 0u; o < OUTPUTS; o++) {
                gradient[BIASES + o] += dot(outputs[o], ONE);
            }
        }
    }
    let out = chunk * (1u + WRITTEN) * members + member;
    partial[out] = dot(log_likelihood, ONE);
    for (var written = 0u; written < WRITTEN; written++) {
        partial[out + (1u + written) * members] = gradient[written];
    }
}

fn column(at: vec4u, j: u32) -> vec4f {
    return vec4f(rows[at.x + j], rows[at.y + j], rows[at.z + j], rows[at.w + j]);
}
