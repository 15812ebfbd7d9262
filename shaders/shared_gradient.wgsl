// Σ residual·z, for the shared columns z. One thread per chunk of rows, column and member.
// Placed after rows.wgsl. Its twin is `gradient` in compute/cpu/choice_set.rs.

@group(0) @binding(1) var<storage, read> rows: array<vec4f>;
@group(0) @binding(2) var<storage, read> residuals: array<vec4f>;
// [chunk][column][member]
@group(0) @binding(3) var<storage, read_write> partial: array<f32>;

fn run(group: u32, local: u32) {
    let thread = group * GROUP + local;
    let member = thread % params.members;
    let column = thread / params.members % SHARED;
    let start = thread / params.members / SHARED * params.per_chunk;
    if start >= params.count {
        return;
    }
    var total = ZERO;
    for (var quad = start; quad < min(start + params.per_chunk, params.count); quad++) {
        let first = (params.first + quad) * COLUMNS + FIRST_SHARED + column;
        let at = quad * TILE_SERIES * series_tiles(params.members) + member;
        var sum = ZERO;
        for (var output = 0u; output < OUTPUTS; output++) {
            sum = fma(rows[first + output * SHARED], residuals[at + output * params.members], sum);
        }
        total += sum;
    }
    partial[thread] = dot(total, ONE);
}
