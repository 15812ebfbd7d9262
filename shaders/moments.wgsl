// Exact cross products of 31-bit fixed-point columns. Constant: VECTORS, the vec4s in a row.
//
// Single precision cannot tell a rank, or a residual of 1e-5, from rounding, and compilers undo
// compensated sums. So each value is cut into three 11-bit digits, whose products add exactly in
// integers, in any order. One thread per 4 × 4 tile of columns and run of rows.

@group(0) @binding(1) var<storage, read> rows: array<vec4i>;
// [tile][i][j][six digits in base 2¹¹]
@group(0) @binding(2) var<storage, read_write> out: array<atomic<i32>>;

// Each in ±2¹⁰, so that 512 rows of products fit an i32.
struct Digits {
    low: vec4i,
    middle: vec4i,
    high: vec4i,
}

fn digits(value: vec4i) -> Digits {
    let upper = (value + 1024) >> vec4u(11u);
    let high = (upper + 1024) >> vec4u(11u);
    return Digits(value - upper * 2048, upper - high * 2048, high);
}

// Sums by the power of 2¹¹ that they multiply.
alias Sums = array<vec4i, 5>;

fn add(sums: ptr<function, Sums>, low: i32, middle: i32, high: i32, b: Digits) {
    (*sums)[0] += low * b.low;
    (*sums)[1] += low * b.middle + middle * b.low;
    (*sums)[2] += low * b.high + middle * b.middle + high * b.low;
    (*sums)[3] += middle * b.high + high * b.middle;
    (*sums)[4] += high * b.high;
}

fn publish(sums: ptr<function, Sums>, at: u32) {
    for (var j = 0u; j < 4u; j++) {
        var carry = 0;
        for (var place = 0u; place < 5u; place++) {
            carry += (*sums)[place][j];
            atomicAdd(&out[(at + j) * 6u + place], carry & 2047);
            carry >>= 11u;
        }
        atomicAdd(&out[(at + j) * 6u + 5u], carry);
    }
}

// The job covers `members` tiles from `first`, and `count` rows.
@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let thread = thread_index(id, groups);
    let index = thread % job.members;
    let tile = pair_at(job.first + index);
    let start = thread / job.members * job.per_chunk;
    if start >= job.count {
        return;
    }
    var x = Sums();
    var y = Sums();
    var z = Sums();
    var w = Sums();
    for (var row = start; row < min(start + job.per_chunk, job.count); row++) {
        let a = digits(rows[row * VECTORS + tile.x]);
        let b = digits(rows[row * VECTORS + tile.y]);
        add(&x, a.low.x, a.middle.x, a.high.x, b);
        add(&y, a.low.y, a.middle.y, a.high.y, b);
        add(&z, a.low.z, a.middle.z, a.high.z, b);
        add(&w, a.low.w, a.middle.w, a.high.w, b);
    }
    publish(&x, 16u * index);
    publish(&y, 16u * index + 4u);
    publish(&z, 16u * index + 8u);
    publish(&w, 16u * index + 12u);
}
