// The scores of eight rows in one tile of series. Placed after rows.wgsl.

@group(0) @binding(1) var<storage, read> rows: array<vec4f>;
// [tile / WEIGHT_RUN][column][tile % WEIGHT_RUN], so that a wave reads neighbouring words, and the
// step from one column to the next is a constant.
@group(0) @binding(2) var<storage, read> weights: array<mat2x4f>;
const WEIGHT_RUN = 8u;

// For each of two quads, the first four series and the last four.
struct TileScores {
    first_low: mat4x4f,
    first_high: mat4x4f,
    second_low: mat4x4f,
    second_high: mat4x4f,
}

fn add_column(sums: TileScores, value_at: u32, weight_at: u32) -> TileScores {
    let first = rows[value_at];
    let second = rows[value_at + COLUMNS];
    let w = weights[weight_at];
    return TileScores(
        add_outer(sums.first_low, first, w[0]),
        add_outer(sums.first_high, first, w[1]),
        add_outer(sums.second_low, second, w[0]),
        add_outer(sums.second_high, second, w[1]),
    );
}

// Four columns go at a time, so that more loads are under way and the loop's own work is shared.
fn tile_scores(row: u32, tile: u32) -> TileScores {
    let first = tile / WEIGHT_RUN * WEIGHT_RUN * WIDTH + tile % WEIGHT_RUN;
    var sums = TileScores();
    for (var j = 0u; j + 4u <= WIDTH; j += 4u) {
        sums = add_column(sums, row + j, first + j * WEIGHT_RUN);
        sums = add_column(sums, row + j + 1u, first + (j + 1u) * WEIGHT_RUN);
        sums = add_column(sums, row + j + 2u, first + (j + 2u) * WEIGHT_RUN);
        sums = add_column(sums, row + j + 3u, first + (j + 3u) * WEIGHT_RUN);
    }
    for (var j = WIDTH - WIDTH % 4u; j < WIDTH; j++) {
        sums = add_column(sums, row + j, first + j * WEIGHT_RUN);
    }
    return sums;
}
