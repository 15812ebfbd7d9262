//! Brings a wide policy to its optimum on gradients alone. An information matrix costs as much as
//! hundreds of them, and Newton's method then needs only one.

use super::history::History;
use super::likelihood::Likelihood;
use super::newton::LARGE_WEIGHTS;
use crate::Result;
use crate::base::linalg::{Matrix, Vector, damped_inverse_factor};

const MAX_PASSES: usize = 300;
/// A decrement at which Newton's method will stop after its first pass, even with rare actions.
const CLOSE: f64 = 2e-5;
/// A step is too long if it ends on a downward slope that is this share of the one it began on.
const OVERSHOT: f64 = 0.5;
const RIDGE: f64 = 1e-9;

/// The columns are white, so the information is roughly `curvature`, which is among the outputs,
/// for each column alone. L-BFGS runs in coordinates u where that is the identity.
pub fn ascend(likelihood: &Likelihood, curvature: &Matrix, start: Vector) -> Result<Vector> {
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
            .map(|own| mixed(&own, &transposed))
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
