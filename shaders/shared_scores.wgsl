// Adds z·weights to the scores, for the shared columns z. One thread per quad, output and member.
// Placed after rows.wgsl. Its twin is `add_scores` in compute/cpu/choice_set.rs.

@group(0) @binding(1) var<storage, read> rows: array<vec4f>;
// [column][member]
@group(0) @binding(2) var<storage, read> weights: array<f32>;
@group(0) @binding(3) var<storage, read_write> scores: array<vec4f>;

fn run(group: u32, local: u32) {
    let thread = group * GROUP + local;
    let series = thread % (OUTPUTS * portion.members);
    let quad = thread / (OUTPUTS * portion.members);
    if quad >= portion.count {
        return;
    }
    let member = series % portion.members;
    let first = (portion.first + quad) * COLUMNS + FIRST_SHARED + series / portion.members * SHARED;
    let own = quad * TILE_SERIES * series_tiles(portion.members) + series;
    // With no columns of their own, the outputs have no scores yet.
    var sum = select(scores[own], ZERO, WIDTH == 0u);
    for (var j = 0u; j < SHARED; j++) {
        sum = fma(rows[first + j], vec4f(weights[j * portion.members + member]), sum);
    }
    scores[own] = sum;
}
