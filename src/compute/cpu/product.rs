//! Multiplies matrices with register tiling (a GEMM microkernel). Every kernel but the sweep is
//! built on it.

use pulp::Simd;

use super::lanes::{self, Lanes, Real, vectorised};
use crate::base::ranges::ranges;

/// The widest tile of sums that suits any processor's registers.
pub const TILE_VECTORS: usize = 3;
/// A tile may have this many rows on a processor with `TALL_REGISTERS` registers.
const TALL_ROWS: usize = 8;
const TALL_REGISTERS: usize = 32;
/// This shape holds as many sums, and suits widths that are powers of two.
const SQUAT_ROWS: usize = 6;
const SQUAT_VECTORS: usize = 4;

/// The left factor, whose entries are broadcast one at a time and so may lie in any order.
#[derive(Clone, Copy)]
pub struct Strided<'a, T> {
    pub values: &'a [T],
    pub row_step: usize,
    pub depth_step: usize,
}

impl<'a, T> Strided<'a, T> {
    pub fn rows(values: &'a [T], width: usize) -> Self {
        Self {
            values,
            row_step: width,
            depth_step: 1,
        }
    }

    pub fn transposed(values: &'a [T], width: usize) -> Self {
        Self {
            values,
            row_step: 1,
            depth_step: width,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Size {
    pub rows: usize,
    /// This must be a whole number of vectors.
    pub columns: usize,
    pub depth: usize,
    /// The row strides of the right factor and of the result.
    pub right_step: usize,
    pub step: usize,
    pub accumulate: bool,
}

impl Size {
    pub fn new(rows: usize, columns: usize, depth: usize) -> Self {
        Self {
            rows,
            columns,
            depth,
            right_step: columns,
            step: columns,
            accumulate: false,
        }
    }

    pub fn adding(self) -> Self {
        Self {
            accumulate: true,
            ..self
        }
    }
}

vectorised! {
    /// out = left · right, or out += left · right.
    pub fn product<T>[simd: S](left: Strided<T>, right: &[T], out: &mut [T], size: Size) {
        let lanes = Lanes::<T, S>::COUNT;
        let vectors = if size.rows > 0 { size.columns / lanes } else { 0 };
        let mut done = 0;
        while done < vectors {
            // With no depth, there is no right factor.
            let right = right.get(done * lanes..).unwrap_or_default();
            let out = &mut out[done * lanes..];
            // Four vectors are never split as three and one, since a tile one vector wide waits on
            // its loads.
            done += match vectors - done {
                1 => panel::<T, S, 1>(simd, left, right, out, size),
                SQUAT_VECTORS | 8 if S::REGISTER_COUNT >= TALL_REGISTERS => {
                    panel::<T, S, SQUAT_VECTORS>(simd, left, right, out, size)
                }
                5.. if S::REGISTER_COUNT < TALL_REGISTERS => panel::<T, S, 2>(simd, left, right, out, size),
                2 | 4 => panel::<T, S, 2>(simd, left, right, out, size),
                _ => panel::<T, S, TILE_VECTORS>(simd, left, right, out, size),
            };
        }
    }
}

/// Adds the blocks of XᵀX on and below the diagonal, where `values` holds the rows of X.
pub fn add_lower_product<T: Real>(values: &[T], out: &mut [T], size: Size) {
    let lanes = lanes::count::<T>();
    for stripe in ranges(size.rows, TALL_ROWS) {
        let size = Size {
            rows: stripe.len(),
            columns: stripe.end.next_multiple_of(lanes),
            ..size.adding()
        };
        let left = Strided::transposed(&values[stripe.start..], size.right_step);
        product(left, values, &mut out[stripe.start * size.step..], size);
    }
}

#[inline(always)]
fn panel<T: Real, S: Simd, const VECTORS: usize>(
    simd: S,
    left: Strided<T>,
    right: &[T],
    out: &mut [T],
    size: Size,
) -> usize {
    let mut row = 0;
    while row < size.rows {
        let left = Strided {
            values: &left.values[row * left.row_step..],
            ..left
        };
        let out = &mut out[row * size.step..];
        row += match size.rows - row {
            SQUAT_ROWS.. if VECTORS == SQUAT_VECTORS => {
                tile::<T, S, SQUAT_ROWS, VECTORS>(simd, left, right, out, size)
            }
            // A stride that is known to be 1 takes the address arithmetic out of the loop.
            TALL_ROWS.. if S::REGISTER_COUNT >= TALL_REGISTERS && left.row_step == 1 => {
                let left = Strided {
                    row_step: 1,
                    ..left
                };
                tile::<T, S, TALL_ROWS, VECTORS>(simd, left, right, out, size)
            }
            TALL_ROWS.. if S::REGISTER_COUNT >= TALL_REGISTERS => {
                tile::<T, S, TALL_ROWS, VECTORS>(simd, left, right, out, size)
            }
            // A fourth row would take every register, and compilers then spill.
            4 if VECTORS == TILE_VECTORS && S::REGISTER_COUNT < TALL_REGISTERS => {
                tile::<T, S, 2, VECTORS>(simd, left, right, out, size)
            }
            3.. if VECTORS == TILE_VECTORS && S::REGISTER_COUNT < TALL_REGISTERS => {
                tile::<T, S, 3, VECTORS>(simd, left, right, out, size)
            }
            // Fewer sums than this would wait on each other.
            TALL_ROWS.. if VECTORS == 1 => {
                tile::<T, S, TALL_ROWS, VECTORS>(simd, left, right, out, size)
            }
            SQUAT_ROWS | 9.. if VECTORS == 2 => {
                tile::<T, S, SQUAT_ROWS, VECTORS>(simd, left, right, out, size)
            }
            4.. if left.row_step == 1 => {
                let left = Strided {
                    row_step: 1,
                    ..left
                };
                tile::<T, S, 4, VECTORS>(simd, left, right, out, size)
            }
            4.. => tile::<T, S, 4, VECTORS>(simd, left, right, out, size),
            3 => tile::<T, S, 3, VECTORS>(simd, left, right, out, size),
            2 => tile::<T, S, 2, VECTORS>(simd, left, right, out, size),
            _ => tile::<T, S, 1, VECTORS>(simd, left, right, out, size),
        };
    }
    VECTORS
}

#[inline(always)]
#[allow(
    clippy::needless_range_loop,
    reason = "fixed ranges unroll, which keeps the sums in registers"
)]
fn tile<T: Real, S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    left: Strided<T>,
    right: &[T],
    out: &mut [T],
    size: Size,
) -> usize {
    let lanes = Lanes::<T, S>::COUNT;
    let mut sums = [[Lanes::<T, S>::zero(simd); VECTORS]; ROWS];
    assert!((ROWS - 1) * size.step + VECTORS * lanes <= out.len());
    if let Some(last) = size.depth.checked_sub(1) {
        assert!((ROWS - 1) * left.row_step + last * left.depth_step < left.values.len());
        assert!(last * size.right_step + VECTORS * lanes <= right.len());
    }
    // This uses pointers, because even one bounds check in the loop makes the compiler spill the
    // sums.
    let mut entries = left.values.as_ptr();
    let mut line = right.as_ptr();
    for _ in 0..size.depth {
        // SAFETY: the assertions above cover the largest index.
        let factors = unsafe { line.cast::<[T::Vector<S>; VECTORS]>().read_unaligned() };
        for i in 0..ROWS {
            // SAFETY: as above.
            let entry = Lanes::splat(simd, unsafe { *entries.add(i * left.row_step) });
            for v in 0..VECTORS {
                sums[i][v] = entry.mul_add(Lanes::new(simd, factors[v]), sums[i][v]);
            }
        }
        entries = entries.wrapping_add(left.depth_step);
        line = line.wrapping_add(size.right_step);
    }
    for i in 0..ROWS {
        for v in 0..VECTORS {
            let at = i * size.step + v * lanes;
            // SAFETY: as above.
            let cell = unsafe { out.get_unchecked_mut(at..at + lanes) };
            let sum = if size.accumulate {
                sums[i][v] + Lanes::load(simd, cell)
            } else {
                sums[i][v]
            };
            sum.store(cell);
        }
    }
    ROWS
}
