// Each row's weight w_ab in the information, for each pair of outputs.
// One thread per quad, member and pair. Placed after rows.wgsl.
// Its twin is `weight_rows` in compute/cpu/information.rs.

@group(0) @binding(1) var<storage, read> rows: array<vec4f>;
@group(0) @binding(2) var<storage, read> predicted: array<vec4f>;
// [quad][member][pair]
@group(0) @binding(3) var<storage, read_write> curvatures: array<vec4f>;

fn run(group: u32, local: u32) {
    let thread = group * GROUP + local;
    let quad = thread / PADDED_PAIRS / params.members;
    if quad >= params.count {
        return;
    }
    // The padding repeats the last pair.
    let outputs = pair_at(min(thread % PADDED_PAIRS, PAIRS - 1u));
    let at = thread / PADDED_PAIRS * SLOTS;
    let probabilities = at + PROBABILITY + 1u;
    let across = -predicted[probabilities + outputs.x] * predicted[probabilities + outputs.y];
    let weight = select(across, predicted[at + CURVATURE + outputs.x], outputs.x == outputs.y);
    curvatures[thread] = rows[(params.first + quad) * COLUMNS + COUNT] * weight;
}
