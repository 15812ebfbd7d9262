//! Runs the penalties and the SOAP optimiser's updates. Its twin is shaders/optimiser.wgsl.

use super::table::STRIP;
use crate::base::simd;
use crate::compute::training::TrainingConfig;

/// The lasso on a row of norm w is ln(1 + K·w)/K, which spares the inputs that matter.
const LASSO_KNEE: f32 = 3.0;
/// This smooths the lasso's corner at zero.
const MIN_SQUARED_NORM: f32 = 1e-6;
/// This is Adam's ε², which keeps a weight with no gradient still.
const MIN_SQUARED_SLOPE: f32 = 1e-16;
/// Smaller numbers become zero, since their products would be subnormal, and slow.
const NEGLIGIBLE: f32 = 1e-15;
/// The scatter decays by this factor at each update of the eigenbasis.
const SCATTER_DECAY: f32 = 0.7;
/// This fraction of the scatter's trace is added to its diagonal, so that an axis with no scatter
/// stays where it is.
const AXIS_DAMPING: f32 = 1e-5;

#[inline(always)]
fn flushed(value: f32) -> f32 {
    if value.abs() < NEGLIGIBLE { 0.0 } else { value }
}

/// Both slices must hold whole strips.
#[inline(always)]
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [0.0; STRIP];
    for (a, b) in a
        .as_chunks::<STRIP>()
        .0
        .iter()
        .zip(b.as_chunks::<STRIP>().0)
    {
        for lane in 0..STRIP {
            sums[lane] += a[lane] * b[lane];
        }
    }
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            sums[lane] += sums[lane + half];
        }
    }
    sums[0]
}

#[inline(always)]
fn add_multiple(sums: &mut [f32], factor: f32, terms: &[f32]) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum += factor * term;
    }
}

pub fn ridge([gradient, weights]: [&mut [f32]; 2], strength: f32) {
    simd::run(
        #[inline(always)]
        || add_multiple(gradient, -strength, weights),
    );
}

pub fn lasso([gradient, weights, deltas, penalties]: [&mut [f32]; 4], step: usize, strength: f32) {
    simd::run(
        #[inline(always)]
        || {
            // Each delta is already divided by the size of the batch.
            let noise = ((deltas.len() / step) as f32 * dot(deltas, deltas)).sqrt();
            let rows = gradient
                .chunks_exact_mut(step)
                .zip(weights.chunks_exact(step));
            for ((gradient, weights), &penalty) in rows.zip(&*penalties) {
                if penalty < 0.0 {
                    gradient.fill(0.0);
                    continue;
                }
                let norm = (dot(weights, weights) + MIN_SQUARED_NORM).sqrt();
                let pull = strength * noise * penalty / (1.0 + LASSO_KNEE * norm);
                add_multiple(gradient, -pull / norm, weights);
            }
        },
    );
}

pub fn adam([gradient, first, second]: [&mut [f32]; 3]) {
    let [first_gain, second_gain] = TrainingConfig::MOMENT_GAINS;
    simd::run(
        #[inline(always)]
        || {
            for ((slope, first), second) in gradient.iter_mut().zip(first).zip(second) {
                *first = flushed(*first + first_gain * (*slope - *first));
                *second += second_gain * (*slope * *slope + MIN_SQUARED_SLOPE - *second);
                *slope = *first / second.sqrt();
            }
        },
    );
}

pub fn advance(
    [weights, direction]: [&mut [f32]; 2],
    step: usize,
    penalties: Option<&[f32]>,
    rate: f32,
) {
    simd::run(
        #[inline(always)]
        || {
            let rows = weights
                .chunks_exact_mut(step)
                .zip(direction.chunks_exact(step));
            for (row, (weights, direction)) in rows.enumerate() {
                if penalties.is_none_or(|penalties| penalties[row] >= 0.0) {
                    add_multiple(weights, rate, direction);
                }
            }
        },
    );
}

pub fn update_basis([axes, scatter, product]: [&mut [f32]; 3], step: usize) {
    let trace = scatter.iter().step_by(step + 1).sum::<f32>() + NEGLIGIBLE;
    simd::run(
        #[inline(always)]
        || {
            for ((axis, scatter), product) in axes.iter_mut().zip(scatter).zip(product) {
                *axis = AXIS_DAMPING * *axis + *product / trace;
                *scatter = flushed(SCATTER_DECAY * *scatter);
            }
            // Modified Gram–Schmidt makes the axes orthonormal again.
            for start in (0..axes.len()).step_by(step) {
                let (axis, later) = axes[start..].split_at_mut(step);
                let factor = dot(axis, axis).sqrt().max(NEGLIGIBLE).recip();
                for entry in axis.iter_mut() {
                    *entry = flushed(factor * *entry);
                }
                for other in later.chunks_exact_mut(step) {
                    add_multiple(other, -dot(axis, other), axis);
                }
            }
        },
    );
}
