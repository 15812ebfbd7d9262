// Fuses `scores`, `changes` and `gradient`, for many members of a narrow policy. As separate
// kernels they would be memory-bound, since there are few products for each score.
//
// A thread serves one member over a chunk, and keeps its scores and gradient in registers. A workgroup
// reads the same rows. Placed after step.wgsl.

@group(0) @binding(1) var<storage, read> rows: array<vec4f>;
// [member / GROUP][weight / 4][member % GROUP], with the weights as [column][output]. A wave then reads
// neighbouring words, and the step from one vector to the next is a constant. They are in bits,
// as the built-in exp2 takes its argument.
@group(0) @binding(2) var<storage, read> weights: array<vec4f>;
@group(0) @binding(3) var<storage, read> anchor: array<vec4f>;
// [chunk][member]
@group(0) @binding(4) var<storage, read_write> changes: array<f32>;
// [chunk][column][output][member]
@group(0) @binding(5) var<storage, read_write> partial: array<f32>;

const WEIGHT_VECTORS = (PARAMETERS + 3u) / 4u;
// The built-in exp and log may err by 1e-6 a row. That is within the relative tolerance on λ for a
// member that loses this much a row.
const MIN_MEAN_LOSS = 0.02;

var<private> scores: array<vec4f, OUTPUTS>;

fn score(series: u32, output: u32) -> vec4f {
    return scores[output];
}

fn set_score(series: u32, output: u32, value: vec4f) {
    scores[output] = value;
}

fn add_dot(sum: f32, a: vec4f, b: vec4f) -> f32 {
    return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum))));
}

fn find_scores(row: u32, first_weight: u32) {
    for (var a = 0u; a < OUTPUTS; a++) {
        scores[a] = ZERO;
    }
    for (var vector = 0u; vector < WEIGHT_VECTORS; vector++) {
        let four = weights[first_weight + vector * GROUP];
        for (var k = 0u; k < 4u; k++) {
            let weight = 4u * vector + k;
            if weight < PARAMETERS {
                let a = weight % OUTPUTS;
                scores[a] = fma(rows[row + weight / OUTPUTS], vec4f(four[k]), scores[a]);
            }
        }
    }
}

fn is_near() -> bool {
    var extent = ZERO;
    for (var a = 0u; a < OUTPUTS; a++) {
        extent = max(extent, abs(scores[a]));
    }
    return max(max(extent.x, extent.y), max(extent.z, extent.w)) < NEAR.x;
}

// This is `softmax` of step.wgsl by the built-in functions, for changes of score within NEAR.
fn rough_softmax(count: vec4f, at: u32) -> f32 {
    var total = anchor[at + PROBABILITY];
    var bits = 0.0;
    for (var a = 0u; a < OUTPUTS; a++) {
        bits = add_dot(bits, anchor[at + TAKEN + a], scores[a]);
        scores[a] = anchor[at + PROBABILITY + a + 1u] * exp2(scores[a]);
        total += scores[a];
    }
    let share = count / total;
    for (var a = 0u; a < OUTPUTS; a++) {
        scores[a] = fma(scores[a], -share, anchor[at + TAKEN + a]);
    }
    return LN_2 * add_dot(bits, -count, log2(total));
}

fn exact_change(quad: u32) -> f32 {
    for (var a = 0u; a < OUTPUTS; a++) {
        scores[a] *= LN_2;
    }
    return dot(change_in(quad, 0u), ONE);
}

// `params.members` is a multiple of GROUP.
fn run(group: u32, local: u32) {
    let groups = params.members / GROUP;
    let chunk = group / groups;
    let start = chunk * params.per_chunk;
    let end = min(start + params.per_chunk, params.count);
    if start >= end {
        return;
    }
    let first_weight = group % groups * WEIGHT_VECTORS * GROUP + local;
    var sums: array<array<f32, OUTPUTS>, WIDTH>;
    var change = 0.0;
    var steps = 0.0;
    for (var quad = start; quad < end; quad++) {
        let row = (params.first + quad) * COLUMNS;
        find_scores(row, first_weight);
        steps += dot(rows[row + COUNT], ONE);
        if !CENSORED && change < -MIN_MEAN_LOSS * steps && is_near() {
            change += rough_softmax(rows[row + COUNT], quad * SLOTS);
        } else {
            change += exact_change(quad);
        }
        for (var j = 0u; j < WIDTH; j++) {
            let x = rows[row + j];
            for (var a = 0u; a < OUTPUTS; a++) {
                sums[j][a] = add_dot(sums[j][a], scores[a], x);
            }
        }
    }
    let member = group % groups * GROUP + local;
    changes[chunk * params.members + member] = change;
    for (var j = 0u; j < WIDTH; j++) {
        for (var a = 0u; a < OUTPUTS; a++) {
            partial[((chunk * WIDTH + j) * OUTPUTS + a) * params.members + member] = sums[j][a];
        }
    }
}
