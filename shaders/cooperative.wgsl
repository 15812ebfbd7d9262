// A block of a matrix product, on the device's matrix units.
// Constants: SIDE and SUBGROUP, and the types Left, Right and Sums. See compute/gpu/matrices.rs.
//
// The units multiply 11-bit numbers, so each factor is split as x = high + low/LOW_SCALE. The three
// products that matter keep 22 bits. The kernel provides `stage(block, depth, index)`, which hands
// four entries of each factor to `put_left` and `put_right`.

// Each of four subgroups has two tiles by two.
const BLOCK = 4u * SIDE;
const DEPTH = 16u;
const STAGED_VECTORS = BLOCK * DEPTH / 4u;
// Lines are padded by 16 bytes, so that they start in different banks.
const FACTOR_STEP = BLOCK + 8u;
const PRODUCT_STEP = BLOCK + 4u;
// Each factor is [high, low][depth][place].
const LOW = DEPTH * FACTOR_STEP;
const LOW_SCALE = 2048.0;
// Below this an f16 is subnormal, and may be read as zero.
const MIN_HIGH = vec4f(6.2e-5);

var<workgroup> left: array<f16, 2u * LOW>;
var<workgroup> right: array<f16, 2u * LOW>;
var<workgroup> product: array<f32, BLOCK * PRODUCT_STEP>;

// Where a block starts in the left factor and in the right, and where its sum starts and ends.
struct Block {
    left: u32,
    right: u32,
    start: u32,
    end: u32,
}

struct Split {
    high: vec4<f16>,
    low: vec4<f16>,
}

// It rounds on the bits, since a compiler may drop a conversion to f16 and back.
fn split(x: vec4f) -> Split {
    let rounded = bitcast<vec4f>((bitcast<vec4u>(x) + 0x1000u) & vec4u(0xffffe000u));
    let high = select(rounded, ZERO, abs(x) < MIN_HIGH);
    return Split(vec4<f16>(high), vec4<f16>((x - high) * LOW_SCALE));
}

// The four entries are stored `apart` apart, which is 1 along the places and FACTOR_STEP along the
// depth.
fn put_left(values: vec4f, depth: u32, place: u32, apart: u32) {
    let parts = split(values);
    for (var k = 0u; k < 4u; k++) {
        let at = depth * FACTOR_STEP + place + k * apart;
        left[at] = parts.high[k];
        left[LOW + at] = parts.low[k];
    }
}

fn put_right(values: vec4f, depth: u32, place: u32, apart: u32) {
    let parts = split(values);
    for (var k = 0u; k < 4u; k++) {
        let at = depth * FACTOR_STEP + place + k * apart;
        right[at] = parts.high[k];
        right[LOW + at] = parts.low[k];
    }
}

// Every thread of the workgroup must call this. Then `product_at` gives the result.
fn multiply(block: Block, local: u32) {
    let quarter = local / SUBGROUP;
    let first_left = quarter % 2u * 2u * SIDE;
    let first_right = quarter / 2u * 2u * SIDE;
    var highs: array<Sums, 4>;
    var lows: array<Sums, 4>;
    for (var depth = block.start; depth < block.end; depth += DEPTH) {
        for (var index = local; index < STAGED_VECTORS; index += GROUP) {
            stage(block, depth, index);
        }
        workgroupBarrier();
        for (var line = 0u; line < LOW; line += SIDE * FACTOR_STEP) {
            for (var tile = 0u; tile < 4u; tile++) {
                let a = line + first_left + tile % 2u * SIDE;
                let b = line + first_right + tile / 2u * SIDE;
                let left_high = coopLoad<Left>(&left[a], FACTOR_STEP);
                let left_low = coopLoad<Left>(&left[LOW + a], FACTOR_STEP);
                let right_high = coopLoadT<Right>(&right[b], FACTOR_STEP);
                let right_low = coopLoadT<Right>(&right[LOW + b], FACTOR_STEP);
                highs[tile] = coopMultiplyAdd(left_high, right_high, highs[tile]);
                lows[tile] = coopMultiplyAdd(left_high, right_low, lows[tile]);
                lows[tile] = coopMultiplyAdd(left_low, right_high, lows[tile]);
            }
        }
        workgroupBarrier();
    }
    for (var tile = 0u; tile < 4u; tile++) {
        let at = (first_right + tile / 2u * SIDE) * PRODUCT_STEP + first_left + tile % 2u * SIDE;
        coopStore(highs[tile] + lows[tile] * f32(1.0 / LOW_SCALE), &product[at], PRODUCT_STEP);
    }
    workgroupBarrier();
}

fn product_at(left_place: u32, right_place: u32) -> f32 {
    return product[right_place * PRODUCT_STEP + left_place];
}
