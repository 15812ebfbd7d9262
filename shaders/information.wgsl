// The information Σ w_ab·x_i·x_j. Each product x_i·x_j serves a whole block of pairs ab.
//
// A task is a member, a 4 × 4 tile of columns and a block of pairs. There is one thread per chunk of
// rows and task. Placed after rows.wgsl. Its twin is compute/cpu/information.rs.

@group(0) @binding(1) var<storage, read> rows: array<vec4f>;
@group(0) @binding(2) var<storage, read> curvatures: array<vec4f>;
// [chunk][task][pair][i], with j along each vector.
@group(0) @binding(3) var<storage, read_write> partial: array<vec4f>;

const SIDE = (WIDTH + 3u) / 4u;
const TILES = SIDE * (SIDE + 1u) / 2u;

alias Block = array<vec4f, BLOCK_PAIRS>;

// `right` is [row][j].
fn add_column(sums: ptr<function, Block>, left: vec4f, right: mat4x4f, weights: Block) {
    let products = mat4x4f(left.x * right[0], left.y * right[1], left.z * right[2], left.w * right[3]);
    for (var pair = 0u; pair < BLOCK_PAIRS; pair++) {
        (*sums)[pair] = add_product((*sums)[pair], products, weights[pair]);
    }
}

// The dispatch covers `tasks` tasks from `offset`.
fn run(group: u32, local: u32) {
    let thread = group * GROUP + local;
    let start = thread / params.tasks * params.per_chunk;
    if start >= params.count {
        return;
    }
    let task = params.offset + thread % params.tasks;
    let tile = pair_at(task / PAIR_BLOCKS % TILES);
    let first_pair = task / PAIR_BLOCKS / TILES * PADDED_PAIRS + task % PAIR_BLOCKS * BLOCK_PAIRS;
    var x = Block();
    var y = Block();
    var z = Block();
    var w = Block();
    for (var quad = start; quad < min(start + params.per_chunk, params.count); quad++) {
        var weights: Block;
        for (var pair = 0u; pair < BLOCK_PAIRS; pair++) {
            weights[pair] = curvatures[quad * params.members * PADDED_PAIRS + first_pair + pair];
        }
        // A tile may run past the last column, and those sums are never used.
        let i = (params.first + quad) * COLUMNS + 4u * tile.x;
        let j = (params.first + quad) * COLUMNS + 4u * tile.y;
        let right = transpose(mat4x4f(rows[j], rows[j + 1u], rows[j + 2u], rows[j + 3u]));
        add_column(&x, rows[i], right, weights);
        add_column(&y, rows[i + 1u], right, weights);
        add_column(&z, rows[i + 2u], right, weights);
        add_column(&w, rows[i + 3u], right, weights);
    }
    for (var pair = 0u; pair < BLOCK_PAIRS; pair++) {
        let at = 4u * (thread * BLOCK_PAIRS + pair);
        partial[at] = x[pair];
        partial[at + 1u] = y[pair];
        partial[at + 2u] = z[pair];
        partial[at + 3u] = w[pair];
    }
}
