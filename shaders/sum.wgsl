// One level of a tree that adds `params.count` partial results of `params.members` numbers each.
// Constant: ADDING, whether to add to what `out` holds.

@group(0) @binding(1) var<storage, read> partial: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;

fn term(chunk: u32, entry: u32) -> f32 {
    let at = min(chunk, params.count - 1u) * params.members + entry;
    return select(0.0, partial[at], chunk < params.count);
}

fn run(group: u32, local: u32) {
    let thread = group * GROUP + local;
    let entry = thread % params.members;
    let start = thread / params.members * params.per_chunk;
    if start >= params.count {
        return;
    }
    var sum = ZERO;
    for (var chunk = start; chunk < start + params.per_chunk; chunk += 4u) {
        sum += vec4f(
            term(chunk, entry),
            term(chunk + 1u, entry),
            term(chunk + 2u, entry),
            term(chunk + 3u, entry),
        );
    }
    var total = (sum.x + sum.y) + (sum.z + sum.w);
    if ADDING {
        total += out[thread];
    }
    out[thread] = total;
}
