// What gradient.wgsl computes, with one workgroup per chunk of rows and block of columns and series.
// Placed after cooperative.wgsl.

@group(0) @binding(1) var<storage, read> rows: array<vec4f>;
@group(0) @binding(2) var<storage, read> residuals: array<vec4f>;
// [chunk][column][series]
@group(0) @binding(3) var<storage, read_write> partial: array<f32>;

const COLUMN_BLOCKS = (WIDTH + BLOCK - 1u) / BLOCK;

fn stage(block: Block, depth: u32, index: u32) {
    let series = TILE_SERIES * series_tiles(params.members);
    let line = index / BLOCK * 4u;
    let place = index % BLOCK;
    let quad = (depth + line) / 4u;
    let is_row = depth + line < block.end;
    var values = ZERO;
    if is_row && block.left + place < WIDTH {
        values = rows[(params.first + quad) * COLUMNS + block.left + place];
    }
    put_left(values, line, place, FACTOR_STEP);
    var residual = ZERO;
    if is_row && block.right + place < series {
        residual = residuals[quad * series + block.right + place];
    }
    put_right(residual, line, place, FACTOR_STEP);
}

fn run(group: u32, local: u32) {
    let series = TILE_SERIES * series_tiles(params.members);
    let blocks = (series + BLOCK - 1u) / BLOCK;
    let chunk = group / blocks / COLUMN_BLOCKS;
    let start = chunk * params.per_chunk;
    let end = min(start + params.per_chunk, params.count);
    let first_column = group / blocks % COLUMN_BLOCKS * BLOCK;
    let block = Block(first_column, group % blocks * BLOCK, 4u * start, 4u * end);
    multiply(block, local);
    for (var index = local; index < BLOCK * BLOCK; index += GROUP) {
        let column = block.left + index / BLOCK;
        let series_index = block.right + index % BLOCK;
        if start < end && column < WIDTH && series_index < series {
            let sum = product_at(index / BLOCK, index % BLOCK);
            partial[(chunk * WIDTH + column) * series + series_index] = sum;
        }
    }
}
