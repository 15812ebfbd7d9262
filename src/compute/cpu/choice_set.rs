//! Adds the conditional logit's terms to the softmax kernels: classes that are masked out of a
//! row's choice set, and columns z that have a value for each output and share one weight. Its
//! twins are shaders/shared_*.wgsl.

use std::ops::Range;

use super::lanes::{self, Aligned, Buffer, Real, vectorised};
use super::product::{Size, Strided, product};
use crate::base::ranges::ranges;
use crate::compute::Layout;
use crate::compute::rows::RowSlice;

/// This is finite, so that differences of scores are not NaN.
const MASKED_SCORE: f64 = -1e30;
/// This many values of z fit the L1 cache beside their products.
const TILE_VALUES: usize = 4096;

/// Cuts the rows into tiles of about [`TILE_VALUES`] values.
fn tiles(layout: Layout, rows: usize) -> impl Iterator<Item = Range<usize>> {
    ranges(rows, TILE_VALUES.div_ceil(layout.outputs * layout.shared))
}

/// Adds z·weights to `scores`, which are `[class][row]` with a stride of `step`, and applies the
/// mask.
pub fn add_to_scores<T: Real>(
    layout: Layout,
    rows: RowSlice<T>,
    weights: &[f64],
    scores: &mut [T],
    step: usize,
) {
    let Layout {
        outputs, shared, ..
    } = layout;
    if shared > 0 {
        let lanes = lanes::count::<T>();
        let mut arranged = Aligned::zeros(shared * lanes);
        for (cell, &weight) in arranged.iter_mut().step_by(lanes).zip(weights) {
            *cell = T::of(weight);
        }
        let mut sums = Aligned::zeros((TILE_VALUES / shared + 2 * outputs) * lanes);
        for tile in tiles(layout, rows.labels.len()) {
            let values = Strided::rows(&rows.shared[tile.start * outputs * shared..], shared);
            product(
                values,
                &arranged,
                &mut sums,
                Size::new(tile.len() * outputs, lanes, shared),
            );
            for (row, row_sums) in tile.zip(sums.chunks_exact(outputs * lanes)) {
                for (output, &sum) in row_sums.iter().step_by(lanes).enumerate() {
                    let score = &mut scores[(output + 1) * step + row];
                    *score = *score + sum;
                }
            }
        }
    }
    for (row, flags) in rows.barred.chunks_exact(outputs + 1).enumerate() {
        for (class, &flag) in flags.iter().enumerate() {
            let score = &mut scores[class * step + row];
            *score = *score + flag * T::of(MASKED_SCORE);
        }
    }
}

vectorised! {
    /// Adds Σ r·z. The residuals r are `[output][row]`, with rows `step` apart.
    pub fn add_gradient<T>[_simd: S](
        layout: Layout,
        rows: RowSlice<T>,
        residuals: &[T],
        step: usize,
        gradient: &mut [f64],
    ) {
        let Layout { outputs, shared, .. } = layout;
        let mut sums = vec![T::of(0.0); shared];
        for (row, values) in rows.shared.chunks_exact(outputs * shared).enumerate() {
            sums.fill(T::of(0.0));
            for (output, values) in values.chunks_exact(shared).enumerate() {
                let residual = residuals[output * step + row];
                for (sum, &value) in sums.iter_mut().zip(values) {
                    *sum = *sum + residual * value;
                }
            }
            for (total, &sum) in gradient.iter_mut().zip(&sums) {
                *total += sum.into();
            }
        }
    }
}

/// Adds each shared weight's row of the information. Row j is the gradient that the residuals
/// count·p·(zⱼ − E[zⱼ]) would give. The probabilities are `[class][row]`, with rows `step` apart.
pub fn add_information<T: Real>(
    layout: Layout,
    rows: RowSlice<T>,
    probabilities: &[T],
    step: usize,
    information: &mut [f64],
) {
    let Layout {
        width,
        outputs,
        shared,
        ..
    } = layout;
    let padded = shared.next_multiple_of(lanes::count::<T>());
    let mut deviations = Aligned::zeros((TILE_VALUES / shared + 2 * outputs) * padded);
    let mut among = Aligned::zeros(shared * padded);
    let mut across = Aligned::zeros(width * outputs * padded);
    for tile in tiles(layout, rows.labels.len()) {
        deviate(
            layout,
            rows,
            &probabilities[step..],
            step,
            tile.clone(),
            &mut deviations,
        );
        let values = Strided::transposed(&rows.shared[tile.start * outputs * shared..], shared);
        product(
            values,
            &deviations,
            &mut among,
            Size::new(shared, padded, tile.len() * outputs),
        );
        for (j, row) in information
            .chunks_exact_mut(layout.parameters())
            .enumerate()
        {
            for (sum, &term) in row[layout.per_output_weights()..]
                .iter_mut()
                .zip(&among[j * padded..])
            {
                *sum += term.into();
            }
        }
        let values = Strided::transposed(&rows.values[tile.start * width..], width);
        product(
            values,
            &deviations,
            &mut across,
            Size::new(width, outputs * padded, tile.len()).adding(),
        );
    }
    for (cell, sums) in across.chunks_exact(padded).enumerate() {
        let weight = cell % outputs * width + cell / outputs;
        for (row, &sum) in information.chunks_exact_mut(layout.parameters()).zip(sums) {
            row[weight] += sum.into();
        }
    }
}

vectorised! {
    /// Writes count·p·(z − E[z]) as `[row][output][column]`, with the columns padded.
    fn deviate<T>[_simd: S](
        layout: Layout,
        rows: RowSlice<T>,
        probabilities: &[T],
        step: usize,
        tile: Range<usize>,
        out: &mut [T],
    ) {
        let Layout { outputs, shared, .. } = layout;
        let padded = shared.next_multiple_of(lanes::count::<T>());
        let mut mean = vec![T::of(0.0); shared];
        for (row, out) in tile.zip(out.chunks_exact_mut(outputs * padded)) {
            let values = &rows.shared[row * outputs * shared..][..outputs * shared];
            mean.fill(T::of(0.0));
            for (output, values) in values.chunks_exact(shared).enumerate() {
                let p = probabilities[output * step + row];
                for (sum, &value) in mean.iter_mut().zip(values) {
                    *sum = *sum + p * value;
                }
            }
            let each = values.chunks_exact(shared).zip(out.chunks_exact_mut(padded));
            for (output, (values, out)) in each.enumerate() {
                let factor = rows.counts[row] * probabilities[output * step + row];
                for ((out, &value), &mean) in out.iter_mut().zip(values).zip(&mean) {
                    *out = factor * (value + -mean);
                }
            }
        }
    }
}

/// Some rows of z, for a gradient pass. Its scores and residuals are `[row][vector][output][lane]`,
/// and its shared steps and their gradients `[column][vector][lane]`.
pub struct SharedTile<'a, T> {
    pub layout: Layout,
    pub values: &'a [T],
    pub rows: usize,
    pub vectors: usize,
}

impl<T: Real> SharedTile<'_, T> {
    /// Yields, for each output and vector, the offsets of its z, of its steps and of its scores.
    fn starts(&self) -> impl Iterator<Item = [usize; 3]> {
        let Layout {
            outputs, shared, ..
        } = self.layout;
        let lanes = lanes::count::<T>();
        let count = if shared > 0 {
            self.vectors * outputs
        } else {
            0
        };
        (0..count).map(move |index| {
            [
                index % outputs * shared,
                index / outputs * lanes,
                index * lanes,
            ]
        })
    }

    pub fn add_scores(&self, steps: &[T], scores: &mut [T]) {
        let Layout {
            outputs, shared, ..
        } = self.layout;
        let lanes = lanes::count::<T>();
        let size = Size {
            right_step: self.vectors * lanes,
            step: self.vectors * outputs * lanes,
            ..Size::new(self.rows, lanes, shared).adding()
        };
        for [value, step, score] in self.starts() {
            let values = Strided::rows(&self.values[value..], outputs * shared);
            product(values, &steps[step..], &mut scores[score..], size);
        }
    }

    /// Overwrites `gradient` with Σ r·z.
    pub fn gradient(&self, residuals: &[T], gradient: &mut [T]) {
        let Layout {
            outputs, shared, ..
        } = self.layout;
        let lanes = lanes::count::<T>();
        let size = Size {
            right_step: self.vectors * outputs * lanes,
            step: self.vectors * lanes,
            ..Size::new(shared, lanes, self.rows).adding()
        };
        gradient.fill(T::of(0.0));
        for [value, step, score] in self.starts() {
            let values = Strided::transposed(&self.values[value..], outputs * shared);
            product(values, &residuals[score..], &mut gradient[step..], size);
        }
    }
}
