//! Cross products of centred columns, summed exactly in fixed point.

use super::Gpu;
use super::dispatch::{Dispatch, Job, Output};
use super::kernel::Kernel;
use crate::Result;
use crate::base::linalg::Matrix;
use crate::compute::{Counters, Moments, Phase, triangle};

const UNIT: f64 = (1u32 << 30) as f64;
const RUN_ROWS: usize = 512;
const DIGITS: usize = 6;

impl Gpu {
    pub fn moments(
        &self,
        ranges: &Moments,
        tables: &[(&[f64], usize)],
        counters: &Counters,
    ) -> Result<Matrix> {
        let (width, vectors) = (ranges.width(), ranges.width().div_ceil(4));
        let rows = counters.time_shared(Phase::Upload, || {
            self.upload(&[&fixed_point(ranges, tables, 4 * vectors)])
        })?;
        let tiles: Vec<(usize, usize)> = (0..vectors)
            .flat_map(|i| (0..=i).map(move |j| (i, j)))
            .collect();
        let mut cross = Matrix::zeros(4 * vectors, 4 * vectors);
        for some in
            crate::base::ranges::ranges(triangle(vectors), self.scratch_bytes() / (4 * 16 * DIGITS))
        {
            let words = some.len() * 16 * DIGITS;
            let output = Output {
                buffer: self.scratch(0, words),
                words,
                cleared_first: true,
            };
            let dispatch = Dispatch {
                kernel: Kernel::new("moments", &[("VECTORS", vectors)], &[]),
                job: Job {
                    first: some.start as u32,
                    ..Job::new(0..ranges.rows, some.len(), RUN_ROWS)
                },
                buffers: vec![rows.clone(), output.buffer.clone()],
                threads: some.len() * ranges.rows.div_ceil(RUN_ROWS),
            };
            let digits: Vec<i32> =
                self.wait(self.submit(&[dispatch], &output)?, counters, Phase::Moments)?;
            for (index, digits) in digits.chunks_exact(DIGITS).enumerate() {
                let (i, j) = tiles[some.start + index / 16];
                let exact = digits
                    .iter()
                    .rev()
                    .fold(0i128, |sum, &digit| (sum << 11) + i128::from(digit));
                cross[(4 * j + index % 4, 4 * i + index / 4 % 4)] = exact as f64 / (UNIT * UNIT);
            }
        }
        Ok(cross.resize(width, width, 0.0))
    }
}

fn fixed_point(ranges: &Moments, tables: &[(&[f64], usize)], step: usize) -> Vec<i32> {
    // Adding this leaves the nearest integer in the low bits.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let inverse = ranges.inverse_ranges();
    let mut fixed = vec![0; ranges.rows * step];
    let mut offset = 0;
    for &(values, width) in tables.iter().filter(|(_, width)| *width > 0) {
        for (row, out) in values.chunks_exact(width).zip(fixed.chunks_exact_mut(step)) {
            let columns = row
                .iter()
                .zip(&ranges.mean[offset..])
                .zip(&inverse[offset..]);
            for (out, ((value, mean), inverse)) in out[offset..].iter_mut().zip(columns) {
                *out = ((value - mean) * inverse * UNIT + ROUNDER).to_bits() as i32;
            }
        }
        offset += width;
    }
    fixed
}
