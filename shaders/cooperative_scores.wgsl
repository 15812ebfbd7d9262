// What scores.wgsl computes, with one workgroup per block of rows and series.
// Placed after cooperative.wgsl.

@group(0) @binding(1) var<storage, read> rows: array<vec4f>;
// As in forward.wgsl: [run][column][tile of the run][series of the tile].
@group(0) @binding(2) var<storage, read> weights: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> scores: array<vec4f>;
const RUN_SERIES = 8u * TILE_SERIES;

// A block's right factor starts at a series in the order in which the weights are stored.
fn stage(block: Block, depth: u32, index: u32) {
    let column = depth + index % DEPTH;
    let quad = block.left / 4u + index / DEPTH;
    var values = ZERO;
    if column < WIDTH && quad < params.count {
        values = rows[(params.first + quad) * COLUMNS + column];
    }
    put_left(values, index % DEPTH, index / DEPTH * 4u, 1u);

    let line = 4u * index / BLOCK;
    let place = 4u * index % BLOCK;
    let run_start = block.right / RUN_SERIES * WIDTH * RUN_SERIES;
    var four_weights = ZERO;
    if depth + line < WIDTH {
        let at = run_start + (depth + line) * RUN_SERIES + block.right % RUN_SERIES + place;
        four_weights = weights[at / 4u];
    }
    put_right(four_weights, line, place, 1u);
}

fn run(group: u32, local: u32) {
    let tiles = series_tiles(params.members);
    let blocks = (TILE_SERIES * tiles + BLOCK - 1u) / BLOCK;
    let block = Block(group / blocks * BLOCK, group % blocks * BLOCK, 0u, WIDTH);
    multiply(block, local);
    const BLOCK_TILES = BLOCK / TILE_SERIES;
    for (var index = local; index < BLOCK * BLOCK / 4u; index += GROUP) {
        let block_tile = index % BLOCK_TILES;
        let within = index % BLOCK / BLOCK_TILES;
        let row = index / BLOCK * 4u;
        let place = block_tile * TILE_SERIES + within;
        let quad = (block.left + row) / 4u;
        let tile = block.right / TILE_SERIES + block_tile;
        if quad < params.count && tile < tiles {
            scores[(quad * TILE_SERIES + within) * tiles + tile] = vec4f(
                product_at(row, place),
                product_at(row + 1u, place),
                product_at(row + 2u, place),
                product_at(row + 3u, place),
            );
        }
    }
}
