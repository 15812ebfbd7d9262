//! Log-likelihood, gradient and information at one point.
//!
//! The information is Σ w_ab·x_i·x_j. Spreading each row as `[j][pair ab]` makes it one triangular
//! product.

use super::aligned::Aligned;
use super::lanes::{self, Lanes, Real, vectorised};
use super::predict::Prediction;
use super::product::{Size, Strided, add_lower_product, product};
use crate::compute::rows::RowSlice;
use crate::compute::{Layout, triangle};

/// Pairs of outputs per product, so that the spread rows stay in cache.
const PANEL_PAIRS: usize = 48;

/// A row whose actions are all but certain adds nothing, and a greedy agent has mostly such rows.
const NEGLIGIBLE: f64 = 1e-15;

/// Spread rows up to this size go in short tiles, which then fit the first-level cache.
const NARROW_ROW_BYTES: usize = 1024;
const SHORT_TILE_ROWS: usize = 32;
const LONG_TILE_ROWS: usize = 64;

pub fn add<T: Real>(layout: Layout, rows: RowSlice<T>, point: &[f64], sums: &mut [f64]) {
    let mut prediction = Prediction::new(layout, rows, point);
    let terms = prediction.log_likelihood.iter().zip(rows.counts);
    let terms = terms.map(|(&value, &count)| value.into() * count.into());
    sums[0] += terms.sum::<f64>();
    let (gradient, information) = sums[1..].split_at_mut(layout.parameters());
    add_gradient(layout, rows, &mut prediction, gradient);

    // Products of two tiny probabilities would be subnormal, and slow.
    let negligible = T::of(NEGLIGIBLE);
    for p in prediction.probability.iter_mut() {
        *p = if *p < negligible { T::of(0.0) } else { *p };
    }
    add_information(layout, rows, &prediction, information);
}

fn add_information<T: Real>(
    layout: Layout,
    rows: RowSlice<T>,
    prediction: &Prediction<T>,
    information: &mut [f64],
) {
    let Layout { width, outputs, .. } = layout;
    let lanes = lanes::count::<T>();
    let step = prediction.step;
    let is_curved = |&row: &usize| {
        (0..outputs).any(|output| prediction.curvature[output * step + row] > T::of(NEGLIGIBLE))
    };
    let curved: Vec<usize> = (0..rows.labels.len()).filter(is_curved).collect();
    let pairs: Vec<(usize, usize)> = (0..outputs)
        .flat_map(|a| (0..=a).map(move |b| (a, b)))
        .collect();
    for (panel, members) in pairs.chunks(PANEL_PAIRS).enumerate() {
        let columns = (width * members.len()).next_multiple_of(lanes) + lanes;
        let is_narrow = columns * size_of::<T>() <= NARROW_ROW_BYTES;
        let tile_rows = if is_narrow {
            SHORT_TILE_ROWS
        } else {
            LONG_TILE_ROWS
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
                let first = &prediction.probability[(a + 1) * step..];
                let second = &prediction.probability[(b + 1) * step..];
                let own = &prediction.curvature[a * step..];
                for (weights, &row) in spread.weights.chunks_exact_mut(PANEL_PAIRS).zip(tile) {
                    let curvature = if a == b {
                        own[row]
                    } else {
                        -first[row] * second[row]
                    };
                    weights[pair] = rows.counts[row] * curvature;
                }
            }
            spread_rows(&mut spread, rows.values, tile, members.len());
            let size = Size::new(width, columns, tile.len());
            add_lower_product(
                &spread.left,
                width,
                &spread.right,
                &mut block,
                size,
                members.len(),
            );
        }
        for (i, row) in block.chunks_exact(columns).enumerate() {
            for (j, cell) in row.chunks_exact(members.len()).take(i + 1).enumerate() {
                let start = (triangle(i) + j) * pairs.len() + panel * PANEL_PAIRS;
                information[start..]
                    .iter_mut()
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
    let mut sums = Aligned::zeros(outputs * columns);
    let residuals = Strided::rows(&prediction.residual, prediction.step);
    if whole > 0 {
        let size = Size {
            right_step: width,
            ..Size::new(outputs, columns, whole)
        };
        product(residuals, rows.values, &mut sums, size);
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
        let width = spread.width;
        let lanes = Lanes::<T, S>::COUNT;
        let lefts = spread.left.chunks_exact_mut(width);
        let rights = spread.right.chunks_exact_mut(spread.columns);
        let weights = spread.weights.chunks_exact(PANEL_PAIRS);
        for (((left, right), weights), &row) in lefts.zip(rights).zip(weights).zip(tile) {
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
                        let weights = Lanes::load(simd, &weights[at..]);
                        (Lanes::splat(simd, value) * weights).store(&mut right[j * pairs + at..]);
                    }
                }
            }
        }
    }
}
