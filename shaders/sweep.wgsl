// All subsets below each prefix; see `Prefix` in compute/sweep.rs. Constants: UNITS, OUTPUTS, LOW.
//
// One workgroup per prefix. A thread's index gives the high bits of its masks, and it walks the
// 2^LOW settings of the low bits.
// Its twin is compute/cpu/sweep.rs.

// Per prefix: the packed fit, then `maybe` and `surely` for each number of drops.
@group(0) @binding(1) var<storage, read> prefixes: array<f32>;
struct Found {
    count: atomic<u32>,
    // The prefix in the high half, and the mask in the low.
    masks: array<u32>,
}
@group(0) @binding(2) var<storage, read_write> found: Found;

const SIZE = UNITS * (UNITS + 1u) / 2u + UNITS * OUTPUTS;
const LOW_SIZE = LOW * (LOW + 1u) / 2u + LOW * OUTPUTS;
// Verdicts are kept one bit to a mask. A mask's lowest bits give its place within a word.
const PLACE_BITS = 5u;
const WORD_BITS = 1u << PLACE_BITS;
const WORDS = ((1u << LOW) + WORD_BITS - 1u) / WORD_BITS;
// Its twin is in compute/gpu/sweep.rs.
const MASK_BITS = 16u;

var<workgroup> surely: array<u32, GROUP * WORDS>;
// The whole fit, swept in place by the high bits; then the low units' fit after each further drop.
var<private> states: array<f32, SIZE + LOW * LOW_SIZE>;

fn row_start(bit: u32) -> u32 {
    return triangle(bit) + bit * OUTPUTS;
}

// Sweeps a unit out of the state at `parent` into the one at `child`, and returns the added loss.
fn drop_unit(bit: u32, parent: u32, child: u32) -> f32 {
    let pivot = parent + row_start(bit);
    let inverse = 1.0 / states[pivot + OUTPUTS + bit];
    var loss = 0.0;
    for (var output = 0u; output < OUTPUTS; output++) {
        loss += states[pivot + output] * states[pivot + output];
    }
    for (var later = 0u; later < bit; later++) {
        let ratio = states[pivot + OUTPUTS + later] * inverse;
        let row = row_start(later);
        for (var entry = 0u; entry <= OUTPUTS + later; entry++) {
            let old = states[parent + row + entry];
            states[child + row + entry] = old - ratio * states[pivot + entry];
        }
    }
    return loss * inverse;
}

fn state_at(drops: u32) -> u32 {
    return select(SIZE + (drops - 1u) * LOW_SIZE, 0u, drops == 0u);
}

fn run(group: u32, high: u32) {
    let prefix = params.first + group;
    let source = prefix * (SIZE + 2u * (UNITS + 1u));
    for (var entry = 0u; entry < SIZE; entry++) {
        states[entry] = prefixes[source + entry];
    }
    var losses: array<f32, LOW + 1u>;
    for (var bit = UNITS; bit > LOW; bit--) {
        if ((high >> (bit - 1u - LOW)) & 1u) == 1u {
            losses[0] += drop_unit(bit - 1u, 0u, 0u);
        }
    }
    var maybe: array<u32, WORDS>;
    var certain: array<u32, WORDS>;
    for (var low = 0u; low < (1u << LOW); low++) {
        let drops = countOneBits(low);
        if low > 0u {
            let added = drop_unit(firstTrailingBit(low), state_at(drops - 1u), state_at(drops));
            losses[drops] = losses[drops - 1u] + added;
        }
        let limits = source + SIZE + 2u * (drops + countOneBits(high));
        let place = low % WORD_BITS;
        maybe[low / WORD_BITS] |= u32(losses[drops] <= prefixes[limits]) << place;
        certain[low / WORD_BITS] |= u32(losses[drops] <= prefixes[limits + 1u]) << place;
    }
    for (var word = 0u; word < WORDS; word++) {
        surely[high * WORDS + word] = certain[word];
    }
    workgroupBarrier();

    // The masks of a word in which bit b is clear.
    var clear = array(0x55555555u, 0x33333333u, 0x0f0f0f0fu, 0x00ff00ffu, 0x0000ffffu);
    for (var word = 0u; word < WORDS; word++) {
        let index = high * WORDS + word;
        var minimal = maybe[word];
        for (var bit = 0u; bit < UNITS; bit++) {
            if bit < PLACE_BITS {
                minimal &= ~((certain[word] >> (1u << bit)) & clear[bit]);
            } else if ((index >> (bit - PLACE_BITS)) & 1u) == 0u {
                minimal &= ~surely[index | (1u << (bit - PLACE_BITS))];
            }
        }
        for (; minimal != 0u; minimal &= minimal - 1u) {
            let slot = atomicAdd(&found.count, 1u);
            if slot < params.count {
                let mask = WORD_BITS * index + firstTrailingBit(minimal);
                found.masks[slot] = (group << MASK_BITS) | mask;
            }
        }
    }
}
