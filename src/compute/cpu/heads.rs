//! Computes a network's likelihoods, with SIMD lanes across rows. Its twin is shaders/heads.wgsl.
//!
//! Each function takes its outputs and targets as columns of a batch, finds each row's ℓ, and
//! replaces the outputs with the gradient of the batch's mean ℓ.

use super::lanes::{Lanes, vectorised};
use crate::compute::training::MIN_SCALE;

/// Where an output is 0, these are the logarithms of the scale and of the odds of a lapse.
const USUAL_LOG_SCALE: f64 = -1.0;
const USUAL_LOG_ODDS: f64 = -3.0;
/// This floor bounds the cost of one improbable action.
const MIN_ODDS: f64 = 1e-3;
/// Beyond this many scales, a continuous action's density falls only by this power of the distance.
/// A few rows far from their prediction then decide neither the fit nor a test.
const TAIL_START: f64 = 5.0;
const TAIL_POWER: f64 = 2.0;
/// Exponents stay within these, so that no product of derivatives overflows or becomes subnormal.
const MIN_EXPONENT: f64 = -20.0;
const GREATEST_EXPONENT: f64 = 10.0;
/// An action outside the choice set gets this score, so its probability is lost in rounding.
const MASKED_SCORE: f64 = -1e30;

/// Converts an output to the scale of a logistic distribution.
pub fn logistic_scale(output: f64) -> f64 {
    MIN_SCALE + (output + USUAL_LOG_SCALE).min(GREATEST_EXPONENT).exp()
}

/// Converts an output to the odds of a lapse.
pub fn lapse_odds(output: f64) -> f64 {
    MIN_ODDS + (output + USUAL_LOG_ODDS).min(GREATEST_EXPONENT).exp()
}

#[inline(always)]
fn power<T: super::Real, S: pulp::Simd>(x: Lanes<T, S>) -> Lanes<T, S> {
    let floored = x.max(x.constant(MIN_EXPONENT));
    floored.min(x.constant(GREATEST_EXPONENT)).exp().0
}

vectorised! {
    /// With z = (value − centre)/scale, ℓ is ln σ(z) at or below the value, ln σ(−z) at or above
    /// it, and their sum less ln(scale) at the value itself.
    pub fn continuous<T>[simd: S](outputs: &mut [T], targets: &[T], scores: &mut [T]) {
        let zero = Lanes::<T, S>::zero(simd);
        let one = zero + 1.0;
        let (batch, per_row) = (scores.len(), 1.0 / scores.len() as f64);
        for row in (0..batch).step_by(Lanes::<T, S>::COUNT) {
            let mut total = zero;
            for first in (row..outputs.len()).step_by(2 * batch) {
                let second = first + batch;
                let excess = power(Lanes::load(simd, &outputs[second..]) + USUAL_LOG_SCALE);
                let scale = excess + MIN_SCALE;
                let inverse = one / scale;
                let value = Lanes::load(simd, &targets[first..]);
                let z = (value - Lanes::load(simd, &outputs[first..])) * inverse;
                let side = Lanes::<T, S>::load(simd, &targets[second..]);
                let lower = side.if_below(0.5, one, zero);
                let upper = side.if_below(-0.5, zero, one);
                let inside = lower * upper;
                let small = power(-z.abs());
                let softplus = (small + 1.0).ln(small);
                let tails = lower * (z.min(zero) - softplus) - upper * (z.max(zero) + softplus);
                let beyond = (-tails - TAIL_START).max(zero) * TAIL_POWER.recip();
                let tails = tails.max(zero - TAIL_START) - (beyond + 1.0).ln(beyond) * TAIL_POWER;
                total = total + tails - inside * scale.ln(scale - 1.0);
                let sigmoid = z.if_below(0.0, small, one) / (small + 1.0);
                let slope = (lower - (lower + upper) * sigmoid) / (beyond + 1.0);
                let factor = inverse * -per_row;
                (slope * factor).store(&mut outputs[first..]);
                ((z * slope + inside) * excess * factor).store(&mut outputs[second..]);
            }
            total.store(&mut scores[row..]);
        }
    }
}

vectorised! {
    /// p = (1 − lapse)·softmax + lapse/actions, over the choice set. The last output sets the odds
    /// of a lapse.
    pub fn discrete<T>[simd: S](outputs: &mut [T], targets: &[T], scores: &mut [T]) {
        let zero = Lanes::<T, S>::zero(simd);
        let one = zero + 1.0;
        let (batch, per_row) = (scores.len(), 1.0 / scores.len() as f64);
        let (outputs, lapses) = outputs.split_at_mut(outputs.len() - batch);
        let (labels, offered) = targets.split_at(batch);
        let actions = (outputs.len() / batch) as f64;
        for row in (0..batch).step_by(Lanes::<T, S>::COUNT) {
            let label = Lanes::<T, S>::load(simd, &labels[row..]);
            let mut on_offer = zero + actions;
            for (column, flags) in outputs.chunks_exact_mut(batch).zip(offered.chunks_exact(batch)) {
                let flag = Lanes::<T, S>::load(simd, &flags[row..]);
                let score = flag.if_below(0.5, zero + MASKED_SCORE, Lanes::load(simd, &column[row..]));
                score.store(&mut column[row..]);
                on_offer = on_offer + flag - 1.0;
            }
            let uniform = one / on_offer;
            let mut most = Lanes::<T, S>::load(simd, &outputs[row..]);
            for column in outputs.chunks_exact(batch) {
                most = most.max(Lanes::load(simd, &column[row..]));
            }
            let mut total = zero;
            let mut chosen = zero;
            for (action, column) in outputs.chunks_exact_mut(batch).enumerate() {
                let weight = power(Lanes::load(simd, &column[row..]) - most);
                weight.store(&mut column[row..]);
                total = total + weight;
                chosen = (label - action as f64).abs().if_below(0.5, weight, chosen);
            }
            let inverse = one / total;
            let softmax = chosen * inverse;
            let odds = power(Lanes::load(simd, &lapses[row..]) + USUAL_LOG_ODDS);
            let no_lapse = one / (odds + (1.0 + MIN_ODDS));
            let p = no_lapse * (softmax + (odds + MIN_ODDS) * uniform);
            p.ln(p - 1.0).store(&mut scores[row..]);
            let factor = no_lapse * per_row / p;
            for (action, column) in outputs.chunks_exact_mut(batch).enumerate() {
                let is_taken = (label - action as f64).abs().if_below(0.5, one, zero);
                let residual = is_taken - Lanes::load(simd, &column[row..]) * inverse;
                (factor * softmax * residual).store(&mut column[row..]);
            }
            (factor * no_lapse * odds * (-softmax + uniform)).store(&mut lapses[row..]);
        }
    }
}
