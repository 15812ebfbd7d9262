// gradient = Xᵀ·residuals. One thread per chunk of rows, slice of columns and tile of series.
// Placed after rows.wgsl. Its twin is the second product in compute/cpu/gradient.rs.

@group(0) @binding(1) var<storage, read> rows: array<vec4f>;
@group(0) @binding(2) var<storage, read> residuals: array<vec4f>;
// [chunk][column][series]
@group(0) @binding(3) var<storage, read_write> partial: array<f32>;

// Columns are cut into even slices of at most nine, since a power of two plus an intercept is a
// usual width.
const SLICES = (WIDTH + 8u) / 9u;
const SLICE = (WIDTH + SLICES - 1u) / SLICES;

// Returns the residuals as [row][series].
fn four_series(at: u32, tiles: u32) -> mat4x4f {
    let places = at + tiles * vec4u(0u, 1u, 2u, 3u);
    let by_series = mat4x4f(
        residuals[places.x],
        residuals[places.y],
        residuals[places.z],
        residuals[places.w],
    );
    return transpose(by_series);
}

fn run(group: u32, local: u32) {
    let thread = group * GROUP + local;
    let tiles = series_tiles(params.members);
    let series = TILE_SERIES * tiles;
    let tile = thread % tiles;
    // The last slice overlaps the one before it, and both write the same sums there.
    let column = min(thread / tiles % SLICES * SLICE, WIDTH - SLICE);
    let chunk = thread / tiles / SLICES;
    let start = chunk * params.per_chunk;
    if start >= params.count {
        return;
    }
    var low: array<vec4f, SLICE>;
    var high: array<vec4f, SLICE>;
    for (var quad = start; quad < min(start + params.per_chunk, params.count); quad++) {
        let low_residuals = four_series(quad * series + tile, tiles);
        let high_residuals = four_series(quad * series + 4u * tiles + tile, tiles);
        let at = (params.first + quad) * COLUMNS + column;
        for (var j = 0u; j < SLICE; j++) {
            let x = rows[at + j];
            low[j] = add_product(low[j], low_residuals, x);
            high[j] = add_product(high[j], high_residuals, x);
        }
    }
    for (var j = 0u; j < SLICE; j++) {
        let at = (chunk * WIDTH + column + j) * series + tile;
        for (var k = 0u; k < 4u; k++) {
            partial[at + k * tiles] = low[j][k];
            partial[at + (4u + k) * tiles] = high[j][k];
        }
    }
}
