// How the likelihood kernels find rows, scores and predictions.
// Constants: WIDTH, OUTPUTS, SHARED, MASKED, CENSORED.

// Four rows make a quad, stored as one vec4 per column: the values, the label, the count, the
// shared columns as [output][column], and any flags for the classes that are masked.
const LABEL = WIDTH;
const COUNT = WIDTH + 1u;
const CLASSES = OUTPUTS + 1u;
const FIRST_SHARED = WIDTH + 2u;
const FIRST_FLAG = FIRST_SHARED + OUTPUTS * SHARED;
const COLUMNS = FIRST_FLAG + u32(MASKED) * CLASSES;
const PARAMETERS = WIDTH * OUTPUTS;

// One output of one member is a series. Scores, and the residuals that replace them, are stored as
// [quad][output][member], and padded to whole tiles of this many series. Tile t holds the series
// t + k·tiles, so that neighbouring threads touch neighbouring words.
// The twins of the tile sizes are in compute/gpu/tiles.rs.
const TILE_SERIES = 8u;

fn series_tiles(members: u32) -> u32 {
    return (members * OUTPUTS + TILE_SERIES - 1u) / TILE_SERIES;
}

// What `predict` writes for each member and quad. See `Prediction` in compute/cpu/predict.rs.
const LOG_LIKELIHOOD = 0u;
const PROBABILITY = 1u;
const LOG_PROBABILITY = PROBABILITY + CLASSES;
const CURVATURE = LOG_PROBABILITY + CLASSES;
// For each output, the row's count if it took that action, and else 0.
const TAKEN = CURVATURE + OUTPUTS;
const SLOTS = TAKEN + OUTPUTS;

// Pairs of outputs, in even blocks of at most seven.
const PAIRS = OUTPUTS * (OUTPUTS + 1u) / 2u;
const PAIR_BLOCKS = (PAIRS + 6u) / 7u;
const BLOCK_PAIRS = (PAIRS + PAIR_BLOCKS - 1u) / PAIR_BLOCKS;
const PADDED_PAIRS = PAIR_BLOCKS * BLOCK_PAIRS;

// A censored score points into its tail once it is multiplied by this.
fn tail_sign(label: vec4f) -> vec4f {
    return select(ONE, -ONE, label == ONE);
}

// sums + x·wᵀ, in 16 fused operations.
fn add_outer(sums: mat4x4f, x: vec4f, w: vec4f) -> mat4x4f {
    return mat4x4f(
        fma(x, w.xxxx, sums[0]),
        fma(x, w.yyyy, sums[1]),
        fma(x, w.zzzz, sums[2]),
        fma(x, w.wwww, sums[3]),
    );
}

// sums + columns·x, in 16 fused operations.
fn add_product(sums: vec4f, columns: mat4x4f, x: vec4f) -> vec4f {
    let half = fma(columns[1], x.yyyy, fma(columns[0], x.xxxx, sums));
    return fma(columns[3], x.wwww, fma(columns[2], x.zzzz, half));
}
