// `scores`, `changes` and `gradient` in one, for many members of a narrow policy. Apart, they would
// wait on memory, since there are few products for each score.
//
// A thread serves a few members over a chunk, and keeps their gradients in registers. A workgroup
// reads the same rows. Placed after forward.wgsl and step.wgsl.

@group(0) @binding(3) var<storage, read> anchor: array<vec4f>;
// [chunk][member]
@group(0) @binding(4) var<storage, read_write> changes: array<f32>;
// [chunk][column][series]
@group(0) @binding(5) var<storage, read_write> partial: array<f32>;

// A thread's members are tile + m·tiles. They share one tile of series, as [m][output].
const MOST_SUMS = 112u;
const MEMBERS = min(TILE_SERIES / OUTPUTS, MOST_SUMS / PARAMETERS);
const SERIES = MEMBERS * OUTPUTS;

// Scores wait here while the head needs the registers. No thread reads another's.
// [quad][series][thread]
var<workgroup> staged: array<vec4f, 2u * SERIES * GROUP>;
// [m][thread]
var<workgroup> changed: array<f32, MEMBERS * GROUP>;

fn score(own: u32, output: u32) -> vec4f {
    return staged[own + output * GROUP];
}

fn set_score(own: u32, output: u32, value: vec4f) {
    staged[own + output * GROUP] = value;
}

fn stage(own: u32, low: mat4x4f, high: mat4x4f) {
    for (var k = 0u; k < 4u; k++) {
        if k < SERIES {
            set_score(own, k, low[k]);
        }
        if 4u + k < SERIES {
            set_score(own, 4u + k, high[k]);
        }
    }
}

// As [row][series]. Series past the last repeat it, and their sums are never used.
fn four_series(own: u32, first: u32) -> mat4x4f {
    let k = min(first + vec4u(0u, 1u, 2u, 3u), vec4u(SERIES - 1u));
    return transpose(mat4x4f(score(own, k.x), score(own, k.y), score(own, k.z), score(own, k.w)));
}

// `portion.members` is a multiple of MEMBERS·GROUP.
fn run(group: u32, local: u32) {
    let tiles = portion.members / MEMBERS;
    let tile = group % (tiles / GROUP) * GROUP + local;
    let chunk = group / (tiles / GROUP);
    let start = chunk * portion.per_chunk;
    let end = min(start + portion.per_chunk, portion.count);
    if start >= end {
        return;
    }
    var low: array<vec4f, WIDTH>;
    var high: array<vec4f, WIDTH>;
    for (var m = 0u; m < MEMBERS; m++) {
        changed[m * GROUP + local] = 0.0;
    }
    for (var pair = start; pair < end; pair += 2u) {
        let scores = tile_scores((portion.first + pair) * COLUMNS, tile);
        stage(local, scores.first_low, scores.first_high);
        stage(SERIES * GROUP + local, scores.second_low, scores.second_high);
        let quads = min(2u, end - pair);
        for (var item = 0u; item < quads * MEMBERS; item++) {
            let change = change_in(pair + item / MEMBERS, item * OUTPUTS * GROUP + local);
            changed[item % MEMBERS * GROUP + local] += dot(change, ONE);
        }
        for (var quad = pair; quad < pair + quads; quad++) {
            let own = (quad - pair) * SERIES * GROUP + local;
            let low_residuals = four_series(own, 0u);
            let high_residuals = four_series(own, 4u);
            let at = (portion.first + quad) * COLUMNS;
            for (var j = 0u; j < WIDTH; j++) {
                let x = rows[at + j];
                low[j] = add_product(low[j], low_residuals, x);
                high[j] = add_product(high[j], high_residuals, x);
            }
        }
    }
    for (var m = 0u; m < MEMBERS; m++) {
        changes[chunk * portion.members + m * tiles + tile] = changed[m * GROUP + local];
    }
    for (var j = 0u; j < WIDTH; j++) {
        let at = (chunk * WIDTH + j) * SERIES * tiles + tile;
        for (var k = 0u; k < 4u; k++) {
            if k < SERIES {
                partial[at + k * tiles] = low[j][k];
            }
            if 4u + k < SERIES {
                partial[at + (4u + k) * tiles] = high[j][k];
            }
        }
    }
}
