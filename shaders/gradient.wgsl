// gradient = Xᵀ·residuals. One thread per chunk of rows, slice of columns and tile of series.
// Placed after rows.wgsl. Its twin is the second product in compute/cpu/gradient.rs.

@group(0) @binding(1) var<storage, read> rows: array<vec4f>;
@group(0) @binding(2) var<storage, read> residuals: array<vec4f>;
// [chunk][column][series]
@group(0) @binding(3) var<storage, read_write> partial: array<f32>;

// Even slices of at most nine columns, since a power of two and an intercept is a usual width.
const SLICES = (WIDTH + 8u) / 9u;
const SLICE = (WIDTH + SLICES - 1u) / SLICES;

// As [row][series].
fn four_series(at: u32, tiles: u32) -> mat4x4f {
    let own = at + tiles * vec4u(0u, 1u, 2u, 3u);
    let by_series = mat4x4f(residuals[own.x], residuals[own.y], residuals[own.z], residuals[own.w]);
    return transpose(by_series);
}

fn run(group: u32, local: u32) {
    let thread = group * GROUP + local;
    let tiles = series_tiles(portion.members);
    let series = TILE_SERIES * tiles;
    let tile = thread % tiles;
    // The last slice overlaps the one before it, and both write the same sums there.
    let column = min(thread / tiles % SLICES * SLICE, WIDTH - SLICE);
    let chunk = thread / tiles / SLICES;
    let start = chunk * portion.per_chunk;
    if start >= portion.count {
        return;
    }
    var low: array<vec4f, SLICE>;
    var high: array<vec4f, SLICE>;
    for (var quad = start; quad < min(start + portion.per_chunk, portion.count); quad++) {
        let low_residuals = four_series(quad * series + tile, tiles);
        let high_residuals = four_series(quad * series + 4u * tiles + tile, tiles);
        let at = (portion.first + quad) * COLUMNS + column;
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
