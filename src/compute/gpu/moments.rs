//! Cross products of centred columns, summed exactly in fixed point.

use wgpu::Buffer;

use super::device::{Gpu, Slot, WORD_BYTES};
use super::dispatch::{Dispatch, Output};
use super::kernel::{Kernel, Params};
use crate::Result;
use crate::base::linalg::Matrix;
use crate::base::ranges::ranges;
use crate::base::simd;
use crate::compute::{Counters, Moments, Phase, triangle};

/// A column's range, in fixed point.
const UNIT: f64 = (1u32 << 30) as f64;
/// The products of digits fit an `i32` when summed over this many rows.
const MAX_CHUNK_ROWS: usize = 512;
/// With fewer, adding up the chunks takes longer than summing them.
const MIN_CHUNK_ROWS: usize = 64;
/// A sum comes back as `DIGITS` digits of `DIGIT_BITS` bits each.
const DIGITS: usize = 6;
const DIGIT_BITS: u32 = 11;
/// A thread sums a square tile of this many columns.
const SIDE: usize = 4;
const TILE_CELLS: usize = SIDE * SIDE;
const TILE_WORDS: usize = TILE_CELLS * DIGITS;

impl Kernel {
    pub(super) fn moments(width: usize) -> Self {
        Self::Moments {
            vectors: width.div_ceil(SIDE),
        }
    }
}

/// Rows on the device, in fixed point.
pub struct FixedRows {
    pub(super) buffer: Buffer,
    rows: usize,
    pub(super) columns: Vec<FixedColumn>,
}

/// A value is mean + step·integer.
pub(super) struct FixedColumn {
    pub mean: f64,
    pub step: f64,
    pub least: f64,
    pub most: f64,
}

impl FixedRows {
    pub fn row_bytes(columns: usize) -> usize {
        WORD_BYTES * columns.next_multiple_of(SIDE)
    }

    pub fn bytes(&self) -> usize {
        self.buffer.size() as usize
    }

    pub(super) fn vectors(&self) -> usize {
        self.columns.len().div_ceil(SIDE)
    }
}

impl Gpu {
    /// Uploads the `tables` side by side.
    pub fn upload_fixed(&self, extents: &Moments, tables: &[(&[f64], usize)]) -> Result<FixedRows> {
        let column = |at: usize| FixedColumn {
            mean: extents.mean[at],
            step: extents.range(at) / UNIT,
            least: extents.least[at],
            most: extents.most[at],
        };
        let padded_width = extents.width().next_multiple_of(SIDE);
        Ok(FixedRows {
            buffer: self.upload(&[&fixed_point(extents, tables, padded_width)])?,
            rows: extents.rows,
            columns: (0..extents.width()).map(column).collect(),
        })
    }

    pub fn moments(&self, fixed: &FixedRows, counters: &Counters) -> Result<Matrix> {
        let (width, vectors) = (fixed.columns.len(), fixed.vectors());
        let padded_width = SIDE * vectors;
        let chunk_rows = (fixed.rows * triangle(vectors) / self.enough_threads())
            .clamp(MIN_CHUNK_ROWS, MAX_CHUNK_ROWS);
        let tiles: Vec<(usize, usize)> = (0..vectors)
            .flat_map(|i| (0..=i).map(move |j| (i, j)))
            .collect();
        let mut cross = Matrix::zeros(padded_width, padded_width);
        for some in ranges(triangle(vectors), self.scratch_words() / TILE_WORDS) {
            let words = some.len() * TILE_WORDS;
            let output = Output::zeroed(self.scratch(Slot::Results, words), words);
            let dispatch = Dispatch {
                kernel: Kernel::moments(width),
                params: Params::new(0..fixed.rows, 1, chunk_rows).of_tasks(some.clone()),
                buffers: vec![fixed.buffer.clone(), output.buffer.clone()],
                threads: some.len() * fixed.rows.div_ceil(chunk_rows),
            };
            let digits: Vec<i32> = self.run(&[dispatch], output, counters, Phase::Moments)?;
            for (cell, digits) in digits.chunks_exact(DIGITS).enumerate() {
                let (i, j) = tiles[some.start + cell / TILE_CELLS];
                let row = SIDE * j + cell % SIDE;
                let column = SIDE * i + cell / SIDE % SIDE;
                cross[(row, column)] = from_digits(digits) as f64 / (UNIT * UNIT);
            }
        }
        Ok(cross.resize(width, width, 0.0))
    }
}

/// The least significant digit comes first.
fn from_digits(digits: &[i32]) -> i128 {
    let append = |sum: i128, &digit: &i32| (sum << DIGIT_BITS) + i128::from(digit);
    digits.iter().rev().fold(0, append)
}

/// Computes (x − mean)/range for the tables side by side, with rows `step` apart.
fn fixed_point(extents: &Moments, tables: &[(&[f64], usize)], step: usize) -> Vec<i32> {
    // Adding this leaves the nearest integer in the low bits.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let inverse = extents.inverse_ranges();
    let mut fixed = vec![0; extents.rows * step];
    let mut offset = 0;
    for &(values, width) in tables.iter().filter(|(_, width)| *width > 0) {
        let (means, inverses) = (
            &extents.mean[offset..][..width],
            &inverse[offset..][..width],
        );
        simd::run(
            #[inline(always)]
            || {
                for (row, out) in values.chunks_exact(width).zip(fixed.chunks_exact_mut(step)) {
                    let columns = row.iter().zip(means).zip(inverses);
                    for (out, ((value, mean), inverse)) in out[offset..].iter_mut().zip(columns) {
                        *out = ((value - mean) * inverse * UNIT + ROUNDER).to_bits() as i32;
                    }
                }
            },
        );
        offset += width;
    }
    fixed
}
