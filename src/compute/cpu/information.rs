//! Log-likelihood, gradient and information at one point.
//!
//! The information is Σ w_ab·x_i·x_j. Spreading each row as `[j][pair ab]` makes it one triangular product.

use super::lanes::{self, Aligned, Lanes, Real, vectorised};
use super::predict::Prediction;
use super::product::{Size, Strided, add_lower_product, product};
use crate::compute::rows::RowSlice;
use crate::compute::{Layout, triangle};

/// Pairs of outputs per product, so that the spread rows stay in cache.
const PANEL_PAIRS: usize = 48;

/// A row whose actions are all but certain adds nothing, and a greedy agent has mostly such rows.
const NEGLIGIBLE: f64 = 1e-15;

pub fn add<T: Real>(layout: Layout, rows: RowSlice<T>, point: &[f64], sums: &mut [f64]) {
    let Layout { width, outputs, .. } = layout;
    let (count, lanes) = (rows.labels.len(), lanes::count::<T>());
    let mut prediction = Prediction::new(layout, rows, point);
    let step = prediction.step;
    sums[0] += prediction
        .log_likelihood
        .iter()
        .zip(rows.counts)
        .map(|(&value, &count)| value.into() * count.into())
        .sum::<f64>();
    let (gradient, information) = sums[1..].split_at_mut(layout.parameters());
    add_gradient(layout, rows, &mut prediction, gradient);

    // Products of two tiny probabilities would be subnormal, and slow.
    prediction.probability.iter_mut().for_each(|p| {
        *p = if *p < T::of(NEGLIGIBLE) {
            T::of(0.0)
        } else {
            *p
        }
    });
    let curved = |&row: &usize| {
        (0..outputs).any(|output| prediction.curvature[output * step + row] > T::of(NEGLIGIBLE))
    };
    let curved: Vec<usize> = (0..count).filter(curved).collect();
    let pairs: Vec<(usize, usize)> = (0..outputs)
        .flat_map(|a| (0..=a).map(move |b| (a, b)))
        .collect();
    for (panel, members) in pairs.chunks(PANEL_PAIRS).enumerate() {
        let columns = (width * members.len()).next_multiple_of(lanes) + lanes;
        let tile_rows = if columns * size_of::<T>() <= 1024 {
            32
        } else {
            64
        };
        let mut spread = Spread {
            left: vec![T::of(0.0); tile_rows * width],
            right: Aligned::zeros(tile_rows * columns),
            weights: Aligned::zeros(tile_rows * PANEL_PAIRS),
            width,
            columns,
        };
        let mut block = Aligned::zeros(width * columns);
        for tile in curved.chunks(tile_rows) {
            for (pair, &(a, b)) in members.iter().enumerate() {
                let (first, second) = (
                    &prediction.probability[(a + 1) * step..],
                    &prediction.probability[(b + 1) * step..],
                );
                let own = &prediction.curvature[a * step..];
                for (weights, &row) in spread.weights.chunks_exact_mut(PANEL_PAIRS).zip(tile) {
                    weights[pair] = rows.counts[row]
                        * if a == b {
                            own[row]
                        } else {
                            -first[row] * second[row]
                        };
                }
            }
            spread_rows(&mut spread, rows.values, tile, members.len());
            add_lower_product(
                &spread.left,
                width,
                &spread.right,
                &mut block,
                Size::new(width, columns, tile.len()),
                members.len(),
            );
        }
        for (i, row) in block.chunks_exact(columns).enumerate() {
            for (j, cell) in row.chunks_exact(members.len()).take(i + 1).enumerate() {
                let sums =
                    &mut information[(triangle(i) + j) * pairs.len() + panel * PANEL_PAIRS..];
                sums.iter_mut()
                    .zip(cell)
                    .for_each(|(sum, &value)| *sum += value.into());
            }
        }
    }
}

/// residualsᵀ·X. Reading whole vectors runs past the end of each row, so the last rows go singly.
pub fn add_gradient<T: Real>(
    layout: Layout,
    rows: RowSlice<T>,
    prediction: &mut Prediction<T>,
    gradient: &mut [f64],
) {
    for residuals in prediction.residual.chunks_exact_mut(prediction.step) {
        residuals
            .iter_mut()
            .zip(rows.counts)
            .for_each(|(residual, &count)| *residual = *residual * count);
    }
    let Layout { width, outputs, .. } = layout;
    let columns = width.next_multiple_of(lanes::count::<T>());
    let whole = rows.labels.len().saturating_sub(columns.div_ceil(width));
    let (mut sums, residuals) = (
        Aligned::zeros(outputs * columns),
        Strided::rows(&prediction.residual, prediction.step),
    );
    if whole > 0 {
        product(
            residuals,
            rows.values,
            &mut sums,
            Size {
                right_step: width,
                ..Size::new(outputs, columns, whole)
            },
        );
    }
    for ((gradient, sums), residuals) in gradient
        .chunks_exact_mut(width)
        .zip(sums.chunks_exact(columns))
        .zip(prediction.residual.chunks_exact(prediction.step))
    {
        gradient
            .iter_mut()
            .zip(sums)
            .for_each(|(total, &sum)| *total += sum.into());
        for (row, &residual) in rows.values.chunks_exact(width).zip(residuals).skip(whole) {
            gradient
                .iter_mut()
                .zip(row)
                .for_each(|(total, &value)| *total += (value * residual).into());
        }
    }
}

struct Spread<T: Real> {
    left: Vec<T>,
    right: Aligned<T>,
    weights: Aligned<T>,
    width: usize,
    columns: usize,
}

vectorised! {
    /// Each store may run past its pairs; the next one writes over the excess.
    fn spread_rows<T>[simd: S](spread: &mut Spread<T>, values: &[T], tile: &[usize], pairs: usize) {
        let (width, lanes) = (spread.width, Lanes::<T, S>::COUNT);
        let outs = spread.left.chunks_exact_mut(width).zip(spread.right.chunks_exact_mut(spread.columns));
        for (((left, right), weights), &row) in outs.zip(spread.weights.chunks_exact(PANEL_PAIRS)).zip(tile) {
            let row = &values[row * width..][..width];
            left.copy_from_slice(row);
            if pairs == 1 {
                for (out, &value) in right.iter_mut().zip(row) {
                    *out = value * weights[0];
                }
            } else if pairs <= lanes {
                let weights = Lanes::load(simd, weights);
                for (j, &value) in row.iter().enumerate() {
                    (Lanes::splat(simd, value) * weights).store(&mut right[j * pairs..]);
                }
            } else {
                for (j, &value) in row.iter().enumerate() {
                    for at in (0..pairs).step_by(lanes) {
                        (Lanes::splat(simd, value) * Lanes::load(simd, &weights[at..])).store(&mut right[j * pairs + at..]);
                    }
                }
            }
        }
    }
}
