// Turns the scores of steps into residuals, and gives the changes in log-likelihood.
// One thread per quad and member. Placed after step.wgsl.

@group(0) @binding(1) var<storage, read> rows: array<vec4f>;
@group(0) @binding(2) var<storage, read> anchor: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> scores: array<vec4f>;
// [quad][member]
@group(0) @binding(4) var<storage, read_write> changes: array<f32>;

fn score(own: u32, output: u32) -> vec4f {
    return scores[own + output * portion.members];
}

fn set_score(own: u32, output: u32, value: vec4f) {
    scores[own + output * portion.members] = value;
}

fn run(group: u32, local: u32) {
    let thread = group * GROUP + local;
    let quad = thread / portion.members;
    if quad >= portion.count {
        return;
    }
    let own = quad * TILE_SERIES * series_tiles(portion.members) + thread % portion.members;
    changes[thread] = dot(change_in(quad, own), ONE);
}
