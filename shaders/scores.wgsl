// scores = X·weights. One thread per two quads and tile of series, so that even one member's scores
// fill the device. Placed after forward.wgsl. Its twin is the first product in compute/cpu/gradient.rs.

@group(0) @binding(3) var<storage, read_write> scores: array<vec4f>;

fn write_four(values: mat4x4f, at: u32, tiles: u32) {
    for (var k = 0u; k < 4u; k++) {
        scores[at + k * tiles] = values[k];
    }
}

fn run(group: u32, local: u32) {
    let thread = group * GROUP + local;
    let tiles = series_tiles(params.members);
    let tile = thread % tiles;
    let quad = 2u * (thread / tiles);
    if quad >= params.count {
        return;
    }
    let sums = tile_scores((params.first + quad) * COLUMNS, tile);
    let at = quad * TILE_SERIES * tiles + tile;
    write_four(sums.first_low, at, tiles);
    write_four(sums.first_high, at + 4u * tiles, tiles);
    write_four(sums.second_low, at + 8u * tiles, tiles);
    write_four(sums.second_high, at + 12u * tiles, tiles);
}
