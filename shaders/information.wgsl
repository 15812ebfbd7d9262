// Log-likelihood, gradient and information Σ w_ab·x_i·x_j at each member's weights.
//
// One thread per chunk of rows, member, 4 × 4 tile of columns and pair of outputs.
// Placed after rows.wgsl. Its twin is compute/cpu/information.rs.

@group(0) @binding(2) var<storage, read> predicted: array<vec4f>;
// [chunk][member][log-likelihood, gradient, packed information, quads visited]
@group(0) @binding(3) var<storage, read_write> partial: array<f32>;

const PAIRS = OUTPUTS * (OUTPUTS + 1u) / 2u;
const SIDE = (WIDTH + 3u) / 4u;
const TILES = SIDE * (SIDE + 1u) / 2u;
const STRIDE = 2u + PARAMETERS + WIDTH * (WIDTH + 1u) / 2u * PAIRS;

// ℓ is summed in runs of this many quads, since it is needed to a millionth and its terms share a
// sign.
const RECENT_QUADS = 16u;

// Columns past the last repeat it, and their sums are never written.
fn tile_columns(row: u32, tile: u32) -> mat4x4f {
    let at = row + min(4u * tile + vec4u(0u, 1u, 2u, 3u), vec4u(WIDTH - 1u));
    return mat4x4f(rows[at.x], rows[at.y], rows[at.z], rows[at.w]);
}

fn run(first: u32, local: u32) {
    var pair = (first * GROUP + local) % PAIRS;
    var rest = (first * GROUP + local) / PAIRS;
    if PAIRS >= GROUP {
        // Whole workgroups share a tile, so that their reads of the rows are uniform.
        const SHARING = (PAIRS + GROUP - 1u) / GROUP;
        // Spare threads repeat the last pair, and write the same values.
        pair = min(first % SHARING * GROUP + local, PAIRS - 1u);
        rest = first / SHARING;
    }
    let outputs = pair_at(pair);
    let tile = pair_at(rest % TILES);
    let slot = rest / TILES;
    let member = slot % portion.members;
    let start = slot / portion.members * portion.per_chunk;
    if start >= portion.count {
        return;
    }
    let diagonal = outputs.x == outputs.y;
    let leads = diagonal && tile.y == 0u;
    var sums = mat4x4f();
    var gradient = ZERO;
    var log_likelihood = ZERO;
    var recent = ZERO;
    var quad = start;
    for (; quad < min(start + portion.per_chunk, portion.count); quad++) {
        let row = (portion.first + quad) * COLUMNS;
        let at = (member * portion.count + quad) * SLOTS;
        let count = rows[row + COUNT];
        let probabilities = at + PROBABILITY + 1u;
        let across = -predicted[probabilities + outputs.x] * predicted[probabilities + outputs.y];
        let weight = count * select(across, predicted[at + CURVATURE + outputs.x], diagonal);
        let left = tile_columns(row, tile.x);
        let right = tile_columns(row, tile.y);
        sums += mat4x4f(
            (weight * left[0]) * right,
            (weight * left[1]) * right,
            (weight * left[2]) * right,
            (weight * left[3]) * right,
        );
        if leads {
            gradient += (count * predicted[at + RESIDUAL + outputs.x]) * left;
            recent += count * predicted[at + LOG_LIKELIHOOD];
            if quad % RECENT_QUADS == RECENT_QUADS - 1u {
                log_likelihood += recent;
                recent = ZERO;
            }
        }
    }
    let at = slot * STRIDE;
    for (var i = 4u * tile.x; i < min(4u * tile.x + 4u, WIDTH); i++) {
        for (var j = 4u * tile.y; j < min(4u * tile.y + 4u, i + 1u); j++) {
            partial[at + 1u + PARAMETERS + (triangle(i) + j) * PAIRS + pair] = sums[i % 4u][j % 4u];
        }
        if leads {
            partial[at + 1u + outputs.x * WIDTH + i] = gradient[i % 4u];
        }
    }
    if pair == 0u && tile.x == 0u {
        partial[at] = dot(log_likelihood + recent, ONE);
        partial[at + STRIDE - 1u] = f32(quad - start);
    }
}
