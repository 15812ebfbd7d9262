//! Warm starts, which bring the full policy near its optimum on gradients alone. An information
//! matrix costs as much as hundreds of gradients, and Newton's method then needs only one.

use super::lbfgs::History;
use super::likelihood::Likelihood;
use super::newton::{LARGE_WEIGHTS, Newton, Start, Status};
use crate::Result;
use crate::base::linalg::{Matrix, Vector, damped_inverse_factor};
use crate::compute::Precision;

/// Runs preconditioned L-BFGS. The columns are white, so the information is roughly `curvature`,
/// which is among the outputs, for each column alone. The search runs in coordinates where that is
/// the identity.
pub fn by_lbfgs(likelihood: &Likelihood, curvature: &Matrix, start: Vector) -> Result<Vector> {
    const MAX_PASSES: usize = 300;
    /// At this decrement Newton's method will stop after its first pass, even with rare actions.
    const CLOSE: f64 = 2e-5;
    /// A step is too long if it ends on a downward slope that is this share of the one it began on.
    const OVERSHOT: f64 = 0.5;
    const RIDGE: f64 = 1e-9;
    let Some(inverse) = damped_inverse_factor(curvature, RIDGE) else {
        return Ok(start);
    };
    let layout = likelihood.store.layout;
    let mixed = |vector: &Vector, mixing: &Matrix| {
        let by_output = Matrix::from_column_slice(layout.width, layout.outputs, vector.as_slice());
        Vector::from_column_slice((by_output * mixing).as_slice())
    };
    let transposed = inverse.transpose();
    let gradient_at = |point: &Vector| {
        likelihood.store.executor.monitor().advance(1);
        likelihood
            .gradient(point)
            .map(|gradient| mixed(&gradient, &transposed))
    };
    let mut gradient = gradient_at(&start)?;
    let mut point = start;
    let mut history = History::default();
    let mut size = 1.0;
    for _ in 0..MAX_PASSES {
        let direction = history.direction(&gradient);
        let decrement = gradient.dot(&direction);
        if !(CLOSE..).contains(&decrement) || point.norm() > LARGE_WEIGHTS {
            break;
        }
        let step = &direction * size;
        let trial = &point + mixed(&step, &inverse);
        let reached = gradient_at(&trial)?;
        let last_slope = reached.dot(&direction);
        history.record(step, &gradient - &reached);
        if last_slope > -OVERSHOT * decrement {
            point = trial;
            gradient = reached;
            size = 1.0;
        } else {
            size /= 2.0;
        }
    }
    Ok(point)
}

/// Steps from a pilot sample's optimum toward the whole log's, with the sample's information in
/// place of the log's.
pub fn from_pilot(whole: &Likelihood, sample: &Likelihood, start: Start) -> Result<Vector> {
    const MAX_STEPS: usize = 8;
    /// Only rounding needs damping, since the sample's fit has converged.
    const RIDGE: f64 = 1e-12;
    /// At this decrement Newton's method will stop after its first pass.
    const CLOSE: f64 = 2e-3;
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
