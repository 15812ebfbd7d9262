//! Starts the whole log's fit from a sample's.

use super::likelihood::Likelihood;
use super::newton::{Newton, Start, Status};
use crate::Result;
use crate::base::linalg::{Vector, damped_inverse_factor};
use crate::compute::Precision;

const MAX_STEPS: usize = 8;
/// Only rounding needs damping, since the sample's fit has converged.
const RIDGE: f64 = 1e-12;
/// A decrement at which Newton's method will stop after its first pass.
const CLOSE: f64 = 2e-3;

/// Steps from the sample's optimum toward the whole log's, on the sample's information. A gradient
/// costs a fraction of an information matrix, and this leaves only one of those to compute.
pub fn approach(whole: &Likelihood, sample: &Likelihood, start: Start) -> Result<Vector> {
    let newton = Newton {
        likelihood: sample,
        precision: Precision::Single,
        ceiling: None,
    };
    let optimum = newton.maximise_one(start.clone())?;
    if optimum.status != Status::Converged {
        return Ok(start.point);
    }
    let information = optimum.local.information * (whole.rows / sample.rows);
    let Some(inverse) = damped_inverse_factor(&information, RIDGE) else {
        return Ok(optimum.point);
    };
    let mut reached = optimum.point.clone();
    let mut trial = optimum.point;
    let mut last_decrement = f64::INFINITY;
    for _ in 0..MAX_STEPS {
        let whitened = &inverse * whole.gradient(&trial)?;
        let decrement = whitened.norm_squared();
        let has_halved = (0.0..0.5 * last_decrement).contains(&decrement);
        if !has_halved {
            break;
        }
        reached.copy_from(&trial);
        trial += inverse.tr_mul(&whitened);
        let next_decrement = decrement * decrement / last_decrement;
        if last_decrement.is_finite() && next_decrement < CLOSE {
            return Ok(trial);
        }
        last_decrement = decrement;
    }
    Ok(reached)
}
