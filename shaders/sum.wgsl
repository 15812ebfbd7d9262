// One level of a tree that adds `job.count` partial results of `job.members` numbers each.

@group(0) @binding(1) var<storage, read> partial: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;

fn term(chunk: u32, entry: u32) -> f32 {
    return select(0.0, partial[min(chunk, job.count - 1u) * job.members + entry], chunk < job.count);
}

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = thread_index(id, groups);
    let entry = thread % job.members;
    let start = thread / job.members * job.per_chunk;
    if start >= job.count {
        return;
    }
    var sum = ZERO;
    for (var chunk = start; chunk < start + job.per_chunk; chunk += 4u) {
        sum += vec4f(term(chunk, entry), term(chunk + 1u, entry), term(chunk + 2u, entry), term(chunk + 3u, entry));
    }
    out[thread] = (sum.x + sum.y) + (sum.z + sum.w);
}
