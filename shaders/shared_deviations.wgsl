// count·p·(z − E[z]) for each shared column z. As residuals, these give that weight's row of the
// information, so each member and column counts as a member of its own. One thread for each of
// those and quad. Placed after rows.wgsl. Its twin is `deviate` in compute/cpu/choice_set.rs.

@group(0) @binding(1) var<storage, read> rows: array<vec4f>;
@group(0) @binding(2) var<storage, read> predicted: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> residuals: array<vec4f>;

fn run(group: u32, local: u32) {
    let thread = group * GROUP + local;
    let quad = thread / params.members;
    if quad >= params.count {
        return;
    }
    let row = (params.first + quad) * COLUMNS;
    let first = row + FIRST_SHARED + thread % SHARED;
    let probabilities = thread / SHARED * SLOTS + PROBABILITY + 1u;
    var mean = ZERO;
    for (var output = 0u; output < OUTPUTS; output++) {
        mean = fma(predicted[probabilities + output], rows[first + output * SHARED], mean);
    }
    let at = quad * TILE_SERIES * series_tiles(params.members) + thread % params.members;
    for (var output = 0u; output < OUTPUTS; output++) {
        let share = rows[row + COUNT] * predicted[probabilities + output];
        residuals[at + output * params.members] = share * (rows[first + output * SHARED] - mean);
    }
}
