//! Changes in log-likelihood, and gradients, for many steps from one anchor. Lanes run across steps.
//!
//! A pass is two matrix products with the head between them: scores = X·steps, gradient = Xᵀ·residuals.

use pulp::Simd;

use super::lanes::{self, Aligned, Lanes, Real, vectorised};
use super::predict::Prediction;
use super::product::{Size, Strided, product};
use super::special::LEAST_EXPONENT;
use crate::backend::Layout;
use crate::backend::rows::RowSlice;
use crate::model::{Head, Side};

const TILE_ROWS: usize = 64;

/// A larger change of score could lift an action whose anchor probability has underflowed.
const NEAR: f64 = 20.0;

/// Steps that go through the products together, as `[column][vector of steps][output][lane]`.
pub struct Group<T: Real> {
    steps: Aligned<T>,
    vectors: usize,
}

impl<T: Real> Group<T> {
    /// Enough steps to fill the product's register tile.
    pub fn size(layout: Layout) -> usize {
        lanes::count::<T>() * if layout.outputs < 3 { 3 } else { 1 }
    }

    pub fn arrange(layout: Layout, steps: &[f64]) -> Vec<Self> {
        let (Layout { width, outputs, .. }, lanes) = (layout, lanes::count::<T>());
        let group = |steps: &[f64]| {
            let vectors = (steps.len() / layout.parameters()).div_ceil(lanes);
            let mut arranged = Aligned::zeros(width * vectors * outputs * lanes);
            for (index, weights) in steps.chunks_exact(width).enumerate() {
                let (member, output) = (index / outputs, index % outputs);
                for (j, &weight) in weights.iter().enumerate() {
                    arranged[((j * vectors + member / lanes) * outputs + output) * lanes + member % lanes] =
                        T::of(weight);
                }
            }
            Self { steps: arranged, vectors }
        };
        steps.chunks(Self::size(layout) * layout.parameters()).map(group).collect()
    }

    /// Adds these rows' share to each step's change and gradient.
    pub fn add(&self, layout: Layout, rows: RowSlice<T>, anchor: &Prediction<T>, sums: &mut [f64]) {
        let (Layout { width, outputs, head }, lanes) = (layout, lanes::count::<T>());
        let columns = self.vectors * outputs * lanes;
        let mut work = Work {
            scores: Aligned::zeros(TILE_ROWS * columns),
            totals: Aligned::zeros(3 * TILE_ROWS * lanes),
            changes: vec![0.0; self.vectors * lanes],
            vectors: self.vectors,
            outputs,
        };
        let mut gradient = Aligned::zeros(width * columns);
        for tile in crate::data::ranges(rows.labels.len(), TILE_ROWS) {
            let values = &rows.values[tile.start * width..tile.end * width];
            product(Strided::rows(values, width), &self.steps, &mut work.scores, Size::new(tile.len(), columns, width));
            let tile =
                Tile { first: tile.start, labels: &rows.labels[tile.clone()], counts: &rows.counts[tile], anchor };
            match head {
                Head::Softmax => softmax(&mut work, &tile),
                Head::Censored => censored(&mut work, &tile),
            }
            product(
                Strided::transposed(values, width),
                &work.scores,
                &mut gradient,
                Size::new(width, columns, tile.labels.len()).adding(),
            );
        }
        for (member, sums) in sums.chunks_exact_mut(1 + layout.parameters()).enumerate() {
            sums[0] += work.changes[member];
            for (output, sums) in sums[1..].chunks_exact_mut(width).enumerate() {
                let column = (member / lanes * outputs + output) * lanes + member % lanes;
                sums.iter_mut().zip(gradient.chunks_exact(columns)).for_each(|(sum, row)| *sum += row[column].into());
            }
        }
    }
}

struct Work<T: Real> {
    /// Changes of score δ on the way in, and residuals on the way out.
    scores: Aligned<T>,
    totals: Aligned<T>,
    changes: Vec<f64>,
    vectors: usize,
    outputs: usize,
}

struct Tile<'a, T: Real> {
    first: usize,
    labels: &'a [u32],
    counts: &'a [T],
    anchor: &'a Prediction<T>,
}

#[inline(always)]
fn add_lanes<T: Real, S: Simd>(sums: &mut [f64], vector: usize, change: Lanes<T, S>) {
    for (sum, &value) in sums[vector * Lanes::<T, S>::COUNT..].iter_mut().zip(change.values()) {
        *sum += value.into();
    }
}

vectorised! {
    /// With the anchor's probabilities p, a row changes by δₐ − ln(1 + Σ pₖ(exp(δₖ) − 1)).
    fn softmax<T>[simd: S](work: &mut Work<T>, tile: &Tile<T>) {
        let used = tile.labels.len() * work.vectors * work.outputs;
        let mut extents = [Lanes::<T, S>::zero(simd); 4];
        for scores in work.scores.vectors::<S>()[..used.next_multiple_of(4)].chunks_exact(4) {
            for (extent, &score) in extents.iter_mut().zip(scores) {
                *extent = extent.max(Lanes::new(simd, score).abs());
            }
        }
        let extent = extents[0].max(extents[1]).max(extents[2].max(extents[3]));
        let near = extent.values().iter().fold(true, |near, &extent| near & (extent < T::of(NEAR)));
        for vector in 0..work.vectors {
            match (near, work.outputs) {
                (true, 1) => softmax_vector::<T, S, false>(simd, work, tile, vector, 1),
                (true, 3) => softmax_vector::<T, S, false>(simd, work, tile, vector, 3),
                (true, outputs) => softmax_vector::<T, S, false>(simd, work, tile, vector, outputs),
                (false, outputs) => softmax_vector::<T, S, true>(simd, work, tile, vector, outputs),
            }
        }
    }
}

/// Separate short loops let the processor overlap the rows. With `FAR`, lanes that moved a score by
/// more than [`NEAR`] take the usual softmax, shifted by its largest term.
#[inline(always)]
fn softmax_vector<T: Real, S: Simd, const FAR: bool>(
    simd: S,
    work: &mut Work<T>,
    tile: &Tile<T>,
    vector: usize,
    outputs: usize,
) {
    let (rows, step, zero) = (tile.labels.len(), tile.anchor.step, Lanes::<T, S>::zero(simd));
    let (probability, log_probability) =
        (&tile.anchor.probability[tile.first..], &tile.anchor.log_probability[tile.first..]);
    let (scores, row_step) = (work.scores.vectors_mut::<S>(), work.vectors * outputs);
    let totals = &mut work.totals.vectors_mut::<S>().as_chunks_mut::<3>().0[..rows];
    for (row, (totals, &label)) in totals.iter_mut().zip(tile.labels).enumerate() {
        let scores = &mut scores[row * row_step + vector * outputs..][..outputs];
        // Arithmetic in place of a branch, which the labels would defeat.
        let mut chosen = Lanes::new(simd, scores[label.saturating_sub(1) as usize]) * f64::from(label.min(1));
        let (mut total, mut excess) = (Lanes::splat(simd, probability[row]), zero);
        let (mut extent, mut shift) = (zero, zero);
        if FAR {
            shift = Lanes::splat(simd, log_probability[row]);
            for (output, &score) in scores.iter().enumerate() {
                let score = Lanes::new(simd, score);
                (extent, shift) = (
                    extent.max(score.abs()),
                    shift.max(score + Lanes::splat(simd, log_probability[(output + 1) * step + row])),
                );
            }
            total = extent.if_below(NEAR, total, (Lanes::splat(simd, log_probability[row]) - shift).exp_negative());
        }
        for (output, score) in scores.iter_mut().enumerate() {
            let at = (output + 1) * step + row;
            let (mut exponent, mut factor) = (Lanes::new(simd, *score), Lanes::splat(simd, probability[at]));
            if FAR {
                let shifted = (exponent + Lanes::splat(simd, log_probability[at]) - shift).max(zero + LEAST_EXPONENT);
                (exponent, factor) =
                    (extent.if_below(NEAR, exponent, shifted), extent.if_below(NEAR, factor, zero + 1.0));
            }
            let (power, less_one) = exponent.exp();
            let term = factor * power;
            (*score, total, excess) = (term.vector, total + term, factor.mul_add(less_one, excess));
        }
        if FAR {
            (chosen, excess) =
                (extent.if_below(NEAR, chosen, chosen - shift), extent.if_below(NEAR, excess, total - 1.0));
        }
        *totals = [total.vector, excess.vector, chosen.vector];
    }
    let mut change = zero;
    for ([total, excess, chosen], &count) in totals.iter().zip(tile.counts) {
        let log_total = Lanes::new(simd, *total).ln(Lanes::new(simd, *excess));
        change = (Lanes::new(simd, *chosen) - log_total).mul_add(Lanes::splat(simd, count), change);
    }
    add_lanes(&mut work.changes, vector, change);
    for (row, (totals, (&label, &count))) in totals.iter().zip(tile.labels.iter().zip(tile.counts)).enumerate() {
        let scores = &mut scores[row * row_step + vector * outputs..][..outputs];
        let factor = Lanes::splat(simd, -count) / Lanes::new(simd, totals[0]);
        for score in scores.iter_mut() {
            *score = (Lanes::new(simd, *score) * factor).vector;
        }
        let chosen = &mut scores[label.saturating_sub(1) as usize];
        *chosen = (Lanes::new(simd, *chosen) + Lanes::splat(simd, count * T::of(label.min(1).into()))).vector;
    }
}

vectorised! {
    fn censored<T>[simd: S](work: &mut Work<T>, tile: &Tile<T>) {
        let (anchor, scores) = (tile.anchor, work.scores.vectors_mut::<S>());
        for vector in 0..work.vectors {
            let mut change = Lanes::<T, S>::zero(simd);
            for (row, (&label, &count)) in tile.labels.iter().zip(tile.counts).enumerate() {
                let (at, score) = (tile.first + row, &mut scores[row * work.vectors + vector]);
                let sign = if label == Side::Low as u32 { -1.0 } else { 1.0 };
                let (t, step) = (Lanes::splat(simd, anchor.log_probability[at]), Lanes::new(simd, *score) * sign);
                let (difference, residual) = if label == Side::Inside as u32 {
                    (-step * (t + step * 0.5), -(t + step))
                } else {
                    // Over a short step, integrating the slope by Hermite's rule avoids a cancelling difference.
                    let tail = (t + step).normal_tail();
                    let bend = (tail.curvature - Lanes::splat(simd, anchor.curvature[at])) * step * (1.0 / 12.0);
                    let integral = step * ((tail.slope + Lanes::splat(simd, anchor.probability[at])) * 0.5 + bend);
                    let short = if T::DOUBLE { 1e-4 } else { 0.1 };
                    (step.abs().if_below(short, integral, tail.log - Lanes::splat(simd, anchor.log_likelihood[at])), tail.slope * sign)
                };
                change = difference.mul_add(Lanes::splat(simd, count), change);
                *score = (residual * Lanes::splat(simd, count)).vector;
            }
            add_lanes(&mut work.changes, vector, change);
        }
    }
}
