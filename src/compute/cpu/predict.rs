//! Computes each row's probabilities, residuals and curvatures under one set of weights. SIMD lanes
//! run across rows.

use super::choice_set;
use super::lanes::{self, Aligned, Buffer, Real, Registers, vectorised};
use super::product::{Size, Strided, product};
use crate::base::ranges::ranges;
use crate::compute::rows::RowSlice;
use crate::compute::{Head, Layout, Side};

const TILE_ROWS: usize = 64;
/// Tables are padded to a multiple of this many vectors, which is a whole number of [`Pair`]s.
const PADDING_VECTORS: usize = 4;
/// Labels are whole numbers, so two that are closer than this are equal.
const SAME_LABEL: f64 = 0.5;

type Pair<T, S> = Registers<T, S, 2>;

/// Each table is `[class][row]`, with rows `step` apart.
pub struct Prediction<T: Real> {
    pub step: usize,
    pub log_likelihood: Aligned<T>,
    /// For a softmax this is every class's probability, and for a censored head the derivative of
    /// ln Φ.
    pub probability: Aligned<T>,
    /// For a softmax this is every class's log-probability, and for a censored head the score t,
    /// signed to point into the tail.
    pub log_probability: Aligned<T>,
    /// ∂ℓ/∂score for each output.
    pub residual: Aligned<T>,
    /// −∂²ℓ/∂score² for each output.
    pub curvature: Aligned<T>,
}

impl<T: Real> Prediction<T> {
    pub fn new(layout: Layout, rows: RowSlice<T>, weights: &[f64]) -> Self {
        let Layout {
            width,
            outputs,
            head,
            ..
        } = layout;
        let lanes = lanes::count::<T>();
        let step = rows.labels.len().next_multiple_of(PADDING_VECTORS * lanes);
        let columns = outputs.next_multiple_of(lanes);
        let table = |classes: usize| Aligned::zeros(classes * step);
        let mut prediction = Self {
            step,
            log_likelihood: table(1),
            probability: table(outputs + 1),
            log_probability: table(outputs + 1),
            residual: table(outputs),
            curvature: table(outputs),
        };
        let mut arranged = Aligned::zeros(width * columns);
        let (per_output, shared) = weights.split_at(layout.per_output_weights());
        for (output, weights) in per_output.chunks_exact(width.max(1)).enumerate() {
            for (j, &weight) in weights.iter().enumerate() {
                arranged[j * columns + output] = T::of(weight);
            }
        }
        let mut scores = Aligned::zeros(TILE_ROWS * columns);
        for tile in ranges(rows.labels.len(), TILE_ROWS) {
            let values = Strided::rows(&rows.values[tile.start * width..], width);
            let size = Size::new(tile.len(), columns, width);
            product(values, &arranged, &mut scores, size);
            for output in 0..outputs {
                let out = &mut prediction.log_probability[(output + 1) * step..][tile.clone()];
                out.iter_mut()
                    .zip(scores.chunks_exact(columns))
                    .for_each(|(out, scores)| *out = scores[output]);
            }
        }
        choice_set::add_to_scores(layout, rows, shared, &mut prediction.log_probability, step);
        let mut labels = table(1);
        labels
            .iter_mut()
            .zip(rows.labels)
            .for_each(|(out, &label)| *out = T::of(label.into()));
        match head {
            Head::Softmax => softmax(&mut prediction, &labels, outputs + 1),
            Head::Censored => censored(&mut prediction, &labels),
        }
        prediction
    }
}

vectorised! {
    fn softmax<T>[simd: S](out: &mut Prediction<T>, labels: &[T], classes: usize) {
        let step = out.step;
        let zero = Pair::<T, S>::zero(simd);
        let one = zero + 1.0;
        let logs = &mut out.log_probability[..];
        let probabilities = &mut out.probability[..];
        for row in (0..step).step_by(Pair::<T, S>::COUNT) {
            let mut most = Pair::load(simd, &logs[row..]);
            for class in 1..classes {
                most = most.max(Pair::load(simd, &logs[class * step + row..]));
            }
            // Leaving the largest term out of the sum keeps it accurate when that term is nearly
            // all of it.
            let mut lesser = zero;
            let mut ties = -one;
            for at in (0..classes).map(|class| class * step + row) {
                let score = Pair::load(simd, &logs[at..]) - most;
                let power = score.exp_negative();
                power.store(&mut probabilities[at..]);
                lesser = lesser + score.if_below(0.0, power, zero);
                ties = ties + score.if_below(0.0, zero, one);
            }
            let rest = lesser + ties;
            let log_total = (rest + 1.0).ln(rest);
            let inverse = one / (rest + 1.0);
            let label = Pair::load(simd, &labels[row..]);
            let mut log_likelihood = zero;
            for class in 0..classes {
                let at = class * step + row;
                let score = Pair::load(simd, &logs[at..]) - most;
                let p = Pair::load(simd, &probabilities[at..]) * inverse;
                let others = score.if_below(0.0, one - p, rest * inverse);
                let distance = (label - class as f64).abs();
                p.store(&mut probabilities[at..]);
                (score - log_total).store(&mut logs[at..]);
                log_likelihood = distance.if_below(SAME_LABEL, score - log_total, log_likelihood);
                if class > 0 {
                    let residual = distance.if_below(SAME_LABEL, others, -p);
                    residual.store(&mut out.residual[at - step..]);
                    (p * others).store(&mut out.curvature[at - step..]);
                }
            }
            log_likelihood.store(&mut out.log_likelihood[row..]);
        }
    }
}

vectorised! {
    fn censored<T>[simd: S](out: &mut Prediction<T>, labels: &[T]) {
        let one = Pair::<T, S>::zero(simd) + 1.0;
        for row in (0..out.step).step_by(Pair::<T, S>::COUNT) {
            let label = Pair::load(simd, &labels[row..]);
            let from_low = (label - f64::from(Side::Low as u8)).abs();
            let sign = from_low.if_below(SAME_LABEL, -one, one);
            let t = Pair::load(simd, &out.log_probability[out.step + row..]) * sign;
            let tail = t.normal_tail();
            t.store(&mut out.log_probability[row..]);
            tail.slope.store(&mut out.probability[row..]);
            // The first of each pair is for `Side::Inside`, whose label is 0.
            let log_likelihood = label.if_below(SAME_LABEL, t * t * -0.5, tail.log);
            log_likelihood.store(&mut out.log_likelihood[row..]);
            let residual = label.if_below(SAME_LABEL, -t, tail.slope * sign);
            residual.store(&mut out.residual[row..]);
            let curvature = label.if_below(SAME_LABEL, one, tail.curvature);
            curvature.store(&mut out.curvature[row..]);
        }
    }
}
