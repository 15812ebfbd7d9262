// Exact cross products of 31-bit fixed-point columns. Constant: VECTORS, the vec4s in a row.
//
// Single precision cannot tell a rank, or a residual of 1e-5, from rounding, and compilers undo
// compensated sums. So each value is cut into three 11-bit digits, whose products add exactly in
// integers, in any order. One thread per 4 × 4 tile of columns and chunk of rows.
// Its twin is compute/cpu/moments.rs.

@group(0) @binding(1) var<storage, read> rows: array<vec4i>;
// [tile][i][j][six digits in base 2¹¹]
@group(0) @binding(2) var<storage, read_write> out: array<atomic<i32>>;

const DIGIT_BITS = 11u;
const BASE = 1i << DIGIT_BITS;
// Digits in a product of two values. A sum has one more, for the carry.
const PLACES = 5u;
const SUM_DIGITS = PLACES + 1u;

// Each digit lies within ±2¹⁰, so that 512 rows of products fit an i32.
struct Digits {
    low: vec4i,
    middle: vec4i,
    high: vec4i,
}

fn digits(value: vec4i) -> Digits {
    let upper = (value + BASE / 2) >> vec4u(DIGIT_BITS);
    let high = (upper + BASE / 2) >> vec4u(DIGIT_BITS);
    return Digits(value - upper * BASE, upper - high * BASE, high);
}

// Sums by the power of 2¹¹ that they multiply.
alias Sums = array<vec4i, PLACES>;

fn add(sums: ptr<function, Sums>, low: i32, middle: i32, high: i32, b: Digits) {
    (*sums)[0] += low * b.low;
    (*sums)[1] += low * b.middle + middle * b.low;
    (*sums)[2] += low * b.high + middle * b.middle + high * b.low;
    (*sums)[3] += middle * b.high + high * b.middle;
    (*sums)[4] += high * b.high;
}

fn publish(sums: ptr<function, Sums>, at: u32) {
    for (var j = 0u; j < 4u; j++) {
        let cell = (at + j) * SUM_DIGITS;
        var carry = 0;
        for (var place = 0u; place < PLACES; place++) {
            carry += (*sums)[place][j];
            atomicAdd(&out[cell + place], carry & (BASE - 1));
            carry >>= DIGIT_BITS;
        }
        atomicAdd(&out[cell + PLACES], carry);
    }
}

// The dispatch covers `tasks` tiles from `offset`, and `count` rows.
fn run(group: u32, local: u32) {
    let thread = group * GROUP + local;
    let index = thread % params.tasks;
    let tile = pair_at(params.offset + index);
    let start = thread / params.tasks * params.per_chunk;
    if start >= params.count {
        return;
    }
    var x = Sums();
    var y = Sums();
    var z = Sums();
    var w = Sums();
    for (var row = start; row < min(start + params.per_chunk, params.count); row++) {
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
