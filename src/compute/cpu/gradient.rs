//! Computes changes in log-likelihood, and gradients, for many steps from one anchor. SIMD lanes
//! run across steps.
//!
//! A pass is two matrix products with the head between them: scores = X·steps, and
//! gradient = Xᵀ·residuals.

use pulp::Simd;

use super::choice_set::SharedTile;
use super::lanes::{self, Aligned, Buffer, Lanes, Real, Registers, vectorised};
use super::predict::Prediction;
use super::product::{Size, Strided, TILE_VECTORS, product};
use super::special::MIN_EXPONENT;
use crate::base::ranges::ranges;
use crate::compute::rows::RowSlice;
use crate::compute::{Head, Layout, Side};

const TILE_ROWS: usize = 64;

/// The softmax is computed for this many rows together.
const TOGETHER: usize = 4;
type Quad<T, S> = Registers<T, S, TOGETHER>;

/// A larger change of score could lift an action whose anchor probability has underflowed.
const NEAR: f64 = 20.0;

/// A step that loses this many nats a row needs no care for cancellation, since errors of 1e-7 a
/// row are far within the relative tolerance on λ. Its twin is in shaders/narrow.wgsl.
const MIN_MEAN_LOSS: f64 = 0.02;

/// Over a shorter step, integrating the slope by Hermite's rule avoids a cancelling difference.
const SHORT_STEP_SINGLE: f64 = 0.1;
const SHORT_STEP_DOUBLE: f64 = 1e-4;

/// Steps that go through the products together, as `[column][vector of steps][output][lane]`.
pub struct Group<T: Real> {
    steps: Aligned<T>,
    /// The shared weights' steps, laid out as [`SharedTile`] describes.
    shared: Aligned<T>,
    vectors: usize,
}

impl<T: Real> Group<T> {
    /// Returns enough steps to fill the product's register tile.
    pub fn size(layout: Layout) -> usize {
        let vectors = if layout.outputs < TILE_VECTORS {
            TILE_VECTORS
        } else {
            1
        };
        lanes::count::<T>() * vectors
    }

    pub fn arrange(layout: Layout, steps: &[f64]) -> Vec<Self> {
        let Layout { width, outputs, .. } = layout;
        let lanes = lanes::count::<T>();
        let group = |steps: &[f64]| {
            let vectors = (steps.len() / layout.parameters()).div_ceil(lanes);
            let mut arranged = Aligned::zeros(width * vectors * outputs * lanes);
            let mut shared = Aligned::zeros(layout.shared * vectors * lanes);
            for (member, step) in steps.chunks_exact(layout.parameters()).enumerate() {
                let (per_output, of_shared) = step.split_at(layout.per_output_weights());
                for (output, weights) in per_output.chunks_exact(width.max(1)).enumerate() {
                    for (j, &weight) in weights.iter().enumerate() {
                        let vector = (j * vectors + member / lanes) * outputs + output;
                        arranged[vector * lanes + member % lanes] = T::of(weight);
                    }
                }
                for (j, &weight) in of_shared.iter().enumerate() {
                    shared[j * vectors * lanes + member] = T::of(weight);
                }
            }
            Self {
                steps: arranged,
                shared,
                vectors,
            }
        };
        steps
            .chunks(Self::size(layout) * layout.parameters())
            .map(group)
            .collect()
    }

    /// Adds these rows' share to each step's change and gradient.
    pub fn add(&self, layout: Layout, rows: RowSlice<T>, anchor: &Prediction<T>, sums: &mut [f64]) {
        let Layout {
            width,
            outputs,
            head,
            ..
        } = layout;
        let lanes = lanes::count::<T>();
        let columns = self.vectors * outputs * lanes;
        let stride = 1 + layout.parameters();
        let mut work = Work {
            scores: Aligned::zeros(TILE_ROWS * columns),
            changes: vec![0.0; self.vectors * lanes],
            members: sums.len() / stride,
            vectors: self.vectors,
            outputs,
        };
        let mut gradient = Aligned::zeros(width * columns);
        let mut shared_gradient = Aligned::zeros(self.shared.len());
        for tile in ranges(rows.labels.len(), TILE_ROWS) {
            let values = &rows.values[tile.start * width..tile.end * width];
            let size = Size::new(tile.len(), columns, width);
            product(
                Strided::rows(values, width),
                &self.steps,
                &mut work.scores,
                size,
            );
            let shared = SharedTile {
                layout,
                values: &rows.shared[tile.start * outputs * layout.shared..],
                rows: tile.len(),
                vectors: self.vectors,
            };
            shared.add_scores(&self.shared, &mut work.scores);
            let tile = Tile {
                first: tile.start,
                labels: &rows.labels[tile.clone()],
                counts: &rows.counts[tile],
                anchor,
            };
            match head {
                Head::Softmax => softmax(&mut work, &tile),
                Head::Censored => censored(&mut work, &tile),
            }
            let transposed = Strided::transposed(values, width);
            let size = Size::new(width, columns, tile.labels.len()).adding();
            product(transposed, &work.scores, &mut gradient, size);
            shared.gradient(&work.scores, &mut shared_gradient);
            for (j, of_column) in shared_gradient
                .chunks_exact(self.vectors * lanes)
                .enumerate()
            {
                for (sums, &sum) in sums.chunks_exact_mut(stride).zip(of_column) {
                    sums[1 + layout.per_output_weights() + j] += sum.into();
                }
            }
        }
        for (member, sums) in sums.chunks_exact_mut(stride).enumerate() {
            sums[0] += work.changes[member];
            let per_output = &mut sums[1..][..layout.per_output_weights()];
            for (output, sums) in per_output.chunks_exact_mut(width.max(1)).enumerate() {
                let column = (member / lanes * outputs + output) * lanes + member % lanes;
                sums.iter_mut()
                    .zip(gradient.chunks_exact(columns))
                    .for_each(|(sum, row)| *sum += row[column].into());
            }
        }
    }
}

struct Work<T: Real> {
    /// These hold the changes of score δ on entry, and the residuals on exit.
    scores: Aligned<T>,
    changes: Vec<f64>,
    /// The lanes after these are padding.
    members: usize,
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
    for (sum, &value) in sums[vector * Lanes::<T, S>::COUNT..]
        .iter_mut()
        .zip(change.values())
    {
        *sum += value.into();
    }
}

vectorised! {
    /// With the anchor's probabilities p, a row changes by δₐ − ln(1 + Σ pₖ(exp(δₖ) − 1)).
    fn softmax<T>[simd: S](work: &mut Work<T>, tile: &Tile<T>) {
        let rows = tile.labels.len();
        let row_step = work.vectors * work.outputs;
        let padded_rows = rows.next_multiple_of(TOGETHER);
        let scores = &mut work.scores.vectors_mut::<S>()[..padded_rows * row_step];
        scores[rows * row_step..].fill(Lanes::<T, S>::zero(simd).vector());
        let mut extent = Quad::<T, S>::zero(simd);
        for &scores in scores.as_chunks().0 {
            extent = extent.max(Quad::of(simd, scores).abs());
        }
        let is_near = |near: bool, &extent: &T| near & (extent < T::of(NEAR));
        let near = extent.values().iter().fold(true, is_near);
        let is_single = |count: &T| (*count).into() == 1.0;
        let is_plain = !T::DOUBLE && rows == TILE_ROWS && tile.counts.iter().all(is_single);
        let lanes = Lanes::<T, S>::COUNT;
        for vector in 0..work.vectors {
            let mut changes = work.changes[..work.members].iter().skip(vector * lanes).take(lanes);
            let most = -MIN_MEAN_LOSS * tile.first as f64;
            if !near {
                softmax_vector::<T, S, true>(simd, work, tile, vector);
            } else if is_plain && changes.all(|&change| change < most) {
                rough_softmax(simd, work, tile, vector);
            } else {
                softmax_vector::<T, S, false>(simd, work, tile, vector);
            }
        }
    }
}

/// This needs a full tile of unweighted rows. Four rows share one logarithm, of the product of
/// their sums.
#[inline(always)]
fn rough_softmax<T: Real, S: Simd>(simd: S, work: &mut Work<T>, tile: &Tile<T>, vector: usize) {
    let (outputs, step) = (work.outputs, tile.anchor.step);
    let probability = &tile.anchor.probability[tile.first..];
    let row_step = work.vectors * outputs;
    let one = Lanes::<T, S>::zero(simd) + 1.0;
    let mut change = Lanes::<T, S>::zero(simd);
    let quads = work
        .scores
        .vectors_mut::<S>()
        .chunks_exact_mut(TOGETHER * row_step);
    for (row, scores) in (0..TILE_ROWS).step_by(TOGETHER).zip(quads) {
        let [a, b, c, d] = four_rows(scores, row_step, vector * outputs, outputs);
        let labels: [u32; TOGETHER] = tile.labels.as_chunks().0[row / TOGETHER];
        let [i, j, k, l] = labels.map(|label| label.saturating_sub(1) as usize);
        let moved = Quad::splat_each(simd, &labels.map(|label| T::of(label.min(1).into())));
        let chosen = Quad::of(simd, [a[i], b[j], c[k], d[l]]) * moved;
        let mut total = Quad::splat_each(simd, &probability[row..]);
        for o in 0..outputs {
            let factor = Quad::splat_each(simd, &probability[(o + 1) * step + row..]);
            let term = factor * Quad::of(simd, [a[o], b[o], c[o], d[o]]).exp().0;
            [a[o], b[o], c[o], d[o]] = term.vectors;
            total = total + term;
        }
        let factor = total.constant(-1.0) / total;
        for o in 0..outputs {
            [a[o], b[o], c[o], d[o]] = (Quad::of(simd, [a[o], b[o], c[o], d[o]]) * factor).vectors;
        }
        [a[i], b[j], c[k], d[l]] = (Quad::of(simd, [a[i], b[j], c[k], d[l]]) + moved).vectors;
        // Each sum lies within e^±20, so their product is a normal number.
        let [p, q, r, s] = total.each();
        let product = (p * q) * (r * s);
        let [p, q, r, s] = chosen.each();
        change = change + (((p + q) + (r + s)) - product.ln(product - one));
    }
    add_lanes(&mut work.changes, vector, change);
}

/// Borrows `outputs` entries from `first` on, in each of four rows.
#[inline(always)]
fn four_rows<V>(
    scores: &mut [V],
    row_step: usize,
    first: usize,
    outputs: usize,
) -> [&mut [V]; TOGETHER] {
    let (a, rest) = scores[first..].split_at_mut(row_step);
    let (b, rest) = rest.split_at_mut(row_step);
    let (c, d) = rest.split_at_mut(row_step);
    [
        &mut a[..outputs],
        &mut b[..outputs],
        &mut c[..outputs],
        &mut d[..outputs],
    ]
}

/// With `FAR`, lanes that moved a score by more than [`NEAR`] take the usual softmax, shifted by
/// its largest term.
#[inline(always)]
fn softmax_vector<T: Real, S: Simd, const FAR: bool>(
    simd: S,
    work: &mut Work<T>,
    tile: &Tile<T>,
    vector: usize,
) {
    let rows = tile.labels.len();
    let outputs = work.outputs;
    let step = tile.anchor.step;
    let zero = Quad::<T, S>::zero(simd);
    let probability = &tile.anchor.probability[tile.first..];
    let log_probability = &tile.anchor.log_probability[tile.first..];
    // Rows past the end count for nothing. `moved` is 0 for the reference action, which has no
    // score; multiplying by it replaces a branch that the labels would defeat.
    let mut counts = [T::of(0.0); TILE_ROWS];
    let mut moved = [T::of(0.0); TILE_ROWS];
    let mut chosen_output = [0; TILE_ROWS];
    counts[..rows].copy_from_slice(tile.counts);
    for ((moved, output), &label) in moved.iter_mut().zip(&mut chosen_output).zip(tile.labels) {
        *moved = T::of(label.min(1).into());
        *output = label.saturating_sub(1) as usize;
    }
    let row_step = work.vectors * outputs;
    let mut change = zero;
    let quads = work
        .scores
        .vectors_mut::<S>()
        .chunks_exact_mut(TOGETHER * row_step);
    for (row, scores) in (0..rows).step_by(TOGETHER).zip(quads) {
        let [a, b, c, d] = four_rows(scores, row_step, vector * outputs, outputs);
        let [i, j, k, l] = chosen_output.as_chunks().0[row / TOGETHER];
        let count = Quad::splat_each(simd, &counts[row..]);
        let moved = Quad::splat_each(simd, &moved[row..]);

        let mut chosen = Quad::of(simd, [a[i], b[j], c[k], d[l]]) * moved;
        let mut total = Quad::splat_each(simd, &probability[row..]);
        let mut excess = zero;
        let mut extent = zero;
        let mut shift = zero;
        if FAR {
            shift = Quad::splat_each(simd, &log_probability[row..]);
            for o in 0..outputs {
                let score = Quad::of(simd, [a[o], b[o], c[o], d[o]]);
                extent = extent.max(score.abs());
                let anchored = Quad::splat_each(simd, &log_probability[(o + 1) * step + row..]);
                shift = shift.max(score + anchored);
            }
            let reference = Quad::splat_each(simd, &log_probability[row..]) - shift;
            total = extent.if_below(NEAR, total, reference.exp_negative());
        }
        for o in 0..outputs {
            let at = (o + 1) * step + row;
            let mut exponent = Quad::of(simd, [a[o], b[o], c[o], d[o]]);
            let mut factor = Quad::splat_each(simd, &probability[at..]);
            if FAR {
                let anchored = Quad::splat_each(simd, &log_probability[at..]);
                let shifted = (exponent + anchored - shift).max(zero + MIN_EXPONENT);
                exponent = extent.if_below(NEAR, exponent, shifted);
                factor = extent.if_below(NEAR, factor, zero + 1.0);
            }
            let (power, less_one) = exponent.exp();
            let term = factor * power;
            [a[o], b[o], c[o], d[o]] = term.vectors;
            total = total + term;
            excess = factor.mul_add(less_one, excess);
        }
        if FAR {
            chosen = extent.if_below(NEAR, chosen, chosen - shift);
            excess = extent.if_below(NEAR, excess, total - 1.0);
        }
        let factor = -count / total;
        change = (chosen - total.ln(excess)).mul_add(count, change);
        for o in 0..outputs {
            [a[o], b[o], c[o], d[o]] = (Quad::of(simd, [a[o], b[o], c[o], d[o]]) * factor).vectors;
        }
        let unchosen = Quad::of(simd, [a[i], b[j], c[k], d[l]]);
        [a[i], b[j], c[k], d[l]] = count.mul_add(moved, unchosen).vectors;
    }
    let [a, b, c, d] = change.each();
    add_lanes(&mut work.changes, vector, (a + b) + (c + d));
}

vectorised! {
    fn censored<T>[simd: S](work: &mut Work<T>, tile: &Tile<T>) {
        let anchor = tile.anchor;
        let scores = work.scores.vectors_mut::<S>();
        for vector in 0..work.vectors {
            let mut change = Lanes::<T, S>::zero(simd);
            for (row, (&label, &count)) in tile.labels.iter().zip(tile.counts).enumerate() {
                let at = tile.first + row;
                let score = &mut scores[row * work.vectors + vector];
                let sign = if label == Side::Low as u32 { -1.0 } else { 1.0 };
                let t = Lanes::splat(simd, anchor.log_probability[at]);
                let step = Lanes::new(simd, *score) * sign;
                let (difference, residual) = if label == Side::Inside as u32 {
                    (-step * (t + step * 0.5), -(t + step))
                } else {
                    let old_log = Lanes::splat(simd, anchor.log_likelihood[at]);
                    let old_slope = Lanes::splat(simd, anchor.probability[at]);
                    let old_curvature = Lanes::splat(simd, anchor.curvature[at]);
                    let tail = (t + step).normal_tail();
                    let correction = (tail.curvature - old_curvature) * step * (1.0 / 12.0);
                    let integral = step * ((tail.slope + old_slope) * 0.5 + correction);
                    let short = if T::DOUBLE {
                        SHORT_STEP_DOUBLE
                    } else {
                        SHORT_STEP_SINGLE
                    };
                    let difference = step.abs().if_below(short, integral, tail.log - old_log);
                    (difference, tail.slope * sign)
                };
                change = difference.mul_add(Lanes::splat(simd, count), change);
                *score = (residual * Lanes::splat(simd, count)).vector();
            }
            add_lanes(&mut work.changes, vector, change);
        }
    }
}
