// Adds z·weights to the scores, for the shared columns z. One thread per quad, output and member.
// Placed after rows.wgsl. Its twin is `add_scores` in compute/cpu/choice_set.rs.

@group(0) @binding(1) var<storage, read> rows: array<vec4f>;
// [column][member]
@group(0) @binding(2) var<storage, read> weights: array<f32>;
@group(0) @binding(3) var<storage, read_write> scores: array<vec4f>;

fn run(group: u32, local: u32) {
    let thread = group * GROUP + local;
    let series = thread % (OUTPUTS * params.members);
    let quad = thread / (OUTPUTS * params.members);
    if quad >= params.count {
        return;
    }
    let member = series % params.members;
    let first = (params.first + quad) * COLUMNS + FIRST_SHARED + series / params.members * SHARED;
    let at = quad * TILE_SERIES * series_tiles(params.members) + series;
    // With no columns of their own, the outputs have no scores yet.
    var sum = select(scores[at], ZERO, WIDTH == 0u);
    for (var j = 0u; j < SHARED; j++) {
        sum = fma(rows[first + j], vec4f(weights[j * params.members + member]), sum);
    }
    scores[at] = sum;
}
