// Turns the scores of steps into residuals, and gives the changes in log-likelihood.
// One thread per quad and member. Placed after step.wgsl.

@group(0) @binding(1) var<storage, read> rows: array<vec4f>;
@group(0) @binding(2) var<storage, read> anchor: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> scores: array<vec4f>;
// [quad][member]
@group(0) @binding(4) var<storage, read_write> changes: array<f32>;

fn score(series: u32, output: u32) -> vec4f {
    return scores[series + output * params.members];
}

fn set_score(series: u32, output: u32, value: vec4f) {
    scores[series + output * params.members] = value;
}

fn run(group: u32, local: u32) {
    let thread = group * GROUP + local;
    let quad = thread / params.members;
    if quad >= params.count {
        return;
    }
    let series = quad * TILE_SERIES * series_tiles(params.members) + thread % params.members;
    changes[thread] = dot(change_in(quad, series), ONE);
}
