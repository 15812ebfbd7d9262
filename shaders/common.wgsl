// Placed before every kernel, after GROUP, the number of threads in a workgroup.
// A kernel defines `run(group, local)`, which the entry point here calls.

// Which part of the work one dispatch does. Its twin is `Params` in compute/gpu/kernel.rs.
struct Params {
    first: u32,
    count: u32,
    members: u32,
    per_chunk: u32,
    offset: u32,
    tasks: u32,
    place: u32,
    probe_iterations: u32,
}
@group(0) @binding(0) var<uniform> params: Params;

// Each dispatch counts its workgroups here, since a driver may silently skip one or cut its loops
// short. Its twin is in compute/gpu/completion.rs.
struct Counts {
    groups: atomic<u32>,
    cut_short: atomic<u32>,
}
@group(0) @binding(7) var<storage, read_write> completion: array<Counts>;

// Dispatches are two-dimensional only to get past 65,535 groups.
@compute @workgroup_size(GROUP)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local: u32,
) {
    run(group.y * groups.x + group.x, local);
    // Once lavapipe has cut one loop short, it cuts every later one too.
    var probe_iterations = 0u;
    while probe_iterations < params.probe_iterations {
        probe_iterations++;
    }
    if probe_iterations != params.probe_iterations {
        atomicAdd(&completion[params.place].cut_short, 1u);
    }
    if local == 0u {
        atomicAdd(&completion[params.place].groups, 1u);
    }
}

const ZERO = vec4f(0.0);
const ONE = vec4f(1.0);
// Exponents stop here, well short of the subnormal numbers.
const MIN_EXPONENT = vec4f(-60.0);
const LOG2_E = 1.442695041;
const LN_2 = 0.6931471806;
// ln 2 in two parts, the first short enough that a whole multiple of it is exact.
const LN_2_HIGH = 0.693359375;
const LN_2_EXCESS = 2.12194440e-4;
const LN_ROOT_TWO_PI = 0.9189385332;
// The layout of an f32.
const MANTISSA_BITS = vec4u(23u);
const MANTISSA_MASK = vec4i(0x7fffff);
const EXPONENT_BIAS = 127;
// The bits of √½.
const ROOT_HALF = 0x3f3504f3;
// Closer to 1 than this, x lies between √½ and √2, and so equals its mantissa.
const NEAR_ONE = vec4f(0.28);
// h + t cancels below this, where the curvature is 1 − 1/t² to four places.
const FAR_TAIL = vec4f(-20.0);

fn triangle(n: u32) -> u32 {
    return n * (n + 1u) / 2u;
}

// The pair (i, j), j ≤ i, whose index is triangle(i) + j.
fn pair_at(index: u32) -> vec2u {
    var i = u32((sqrt(8.0 * f32(index) + 1.0) - 1.0) * 0.5);
    i -= u32(triangle(i) > index);
    i += u32(triangle(i + 1u) <= index);
    return vec2u(i, index - triangle(i));
}

// The built-in exp and log are biased on some devices, and lose all accuracy in exp(x) − 1 and
// ln(1 + x). These are the polynomials of compute/cpu/special.rs.
struct Power {
    value: vec4f,
    less_one: vec4f,
}

fn power(x: vec4f) -> Power {
    let n = round(x * LOG2_E);
    let rough = fma(n, vec4f(-LN_2_HIGH), x);
    let r = fma(n, vec4f(LN_2_EXCESS), rough);
    let series = 0.5 + r * (0.16666577 + r * (0.041666555 + r * (0.0083631776 + r * 0.0013926182)));
    let small = r + r * r * series;
    let scale = bitcast<vec4f>((vec4i(n) + EXPONENT_BIAS) << MANTISSA_BITS);
    let value = fma(small, scale, scale);
    // This selects, because fast-math may regroup small·scale + (scale − 1).
    return Power(value, select(value - 1.0, small, n == ZERO));
}

fn exp_negative(x: vec4f) -> vec4f {
    return power(max(x, MIN_EXPONENT)).value;
}

// ln x, given also x − 1, which is trusted when it is small.
fn ln(x: vec4f, less_one: vec4f) -> vec4f {
    let shifted = bitcast<vec4i>(x) - ROOT_HALF;
    let mantissa = bitcast<vec4f>((shifted & MANTISSA_MASK) + ROOT_HALF);
    let f = select(mantissa - 1.0, less_one, abs(less_one) < NEAR_ONE);
    let s = f / (f + 2.0);
    let z = s * s;
    let series = 0.33333343 + z * (0.19994389 + z * 0.14790023);
    let exponent = vec4f(shifted >> MANTISSA_BITS);
    return exponent * LN_2 + 2.0 * (s + s * z * series);
}

// ln Φ(t), its slope h = φ/Φ, and its curvature h·(h + t).
struct Tail {
    log: vec4f,
    slope: vec4f,
    curvature: vec4f,
}

fn normal_tail(t: vec4f) -> Tail {
    let x = abs(t);
    let y = (x - 3.0) / (x + 3.0);
    let high = -0.00055273775 + y * (0.00028074325 + y * 9.5073895e-5);
    let middle = 0.01743064 + y * (0.0025385717 + y * (-0.002513753 + y * high));
    let low = 0.5765686 + y * (-0.11846243 + y * (-0.026220073 + y * middle));
    let mills = (1.8275418 + y * (-1.2767064 + y * low)) / (x + 3.0);
    let log_density = -0.5 * x * x - LN_ROOT_TWO_PI;
    let density = exp_negative(log_density);
    let below = t < ZERO;
    let inner = select(1.0 - density * mills, mills, below);
    let slope = select(density, ONE, below) / inner;
    let less_one = select(-density * mills, mills - 1.0, below);
    let log_tail = ln(inner, less_one) + select(ZERO, log_density, below);
    let curvature = select(slope * (slope + t), 1.0 - 1.0 / max(x * x, ONE), t < FAR_TAIL);
    return Tail(log_tail, slope, curvature);
}
