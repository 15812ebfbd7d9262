// Σ residual·z, for the shared columns z. One thread per chunk of rows, column and member.
// Placed after rows.wgsl. Its twin is `gradient` in compute/cpu/choice_set.rs.

@group(0) @binding(1) var<storage, read> rows: array<vec4f>;
@group(0) @binding(2) var<storage, read> residuals: array<vec4f>;
// [chunk][column][member]
@group(0) @binding(3) var<storage, read_write> partial: array<f32>;

fn run(group: u32, local: u32) {
    let thread = group * GROUP + local;
    let member = thread % portion.members;
    let column = thread / portion.members % SHARED;
    let start = thread / portion.members / SHARED * portion.per_chunk;
    if start >= portion.count {
        return;
    }
    var total = ZERO;
    for (var quad = start; quad < min(start + portion.per_chunk, portion.count); quad++) {
        let first = (portion.first + quad) * COLUMNS + FIRST_SHARED + column;
        let own = quad * TILE_SERIES * series_tiles(portion.members) + member;
        var sum = ZERO;
        for (var output = 0u; output < OUTPUTS; output++) {
            sum = fma(rows[first + output * SHARED], residuals[own + output * portion.members], sum);
        }
        total += sum;
    }
    partial[thread] = dot(total, ONE);
}
