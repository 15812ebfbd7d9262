//! The proximal Newton method, which maximises a smooth function less the elastic net penalty Σ
//! squares·w² + Σ absolute·|w|.

use crate::Result;
use crate::base::linalg::{Matrix, Vector, damped_inverse_factor};

const MAX_STEPS: usize = 300;
/// A step that promises fewer nats per step than this ends the search.
const CONVERGED: f64 = 1e-12;
/// When rounding stops the line search, a promise this small still counts as convergence.
const NEARLY_CONVERGED: f64 = 1e-8;
/// By Armijo's condition, a step must achieve this share of its predicted gain.
const SUFFICIENT_GAIN: f64 = 1e-4;
const SHORTEST_STEP: f64 = 1e-9;
/// This lets an absent intercept, whose column is zero, be solved for.
const RIDGE: f64 = 1e-15;
const MAX_SWEEPS: usize = 2000;
/// Coordinate ascent ends when no coordinate gains this much.
const SWEEP_CONVERGED: f64 = 1e-16;

pub struct Penalty {
    pub squares: Vector,
    pub absolute: Vector,
}

impl Penalty {
    fn at(&self, weights: &Vector) -> f64 {
        self.squares.dot(&weights.component_mul(weights)) + self.absolute.dot(&weights.abs())
    }
}

/// A function's local quadratic model. The curvature is minus its Hessian, or an approximation to
/// that.
pub struct Quadratic {
    pub value: f64,
    pub gradient: Vector,
    pub curvature: Matrix,
}

/// Starts from zero, and returns the best weights and whether the search converged.
pub fn maximise(
    evaluate: impl Fn(&Vector) -> Result<Quadratic>,
    penalty: &Penalty,
) -> Result<(Vector, bool)> {
    let mut weights = Vector::zeros(penalty.squares.len());
    let mut local = evaluate(&weights)?;
    for _ in 0..MAX_STEPS {
        let step = best_step(&local, &weights, penalty);
        let before = local.value - penalty.at(&weights);
        let promised =
            local.gradient.dot(&step) + penalty.at(&weights) - penalty.at(&(&weights + &step));
        if promised < CONVERGED {
            return Ok((weights + step, true));
        }
        let mut size = 1.0;
        (weights, local) = loop {
            let trial = &weights + &step * size;
            let reached = evaluate(&trial)?;
            if reached.value - penalty.at(&trial) >= before + SUFFICIENT_GAIN * size * promised {
                break (trial, reached);
            }
            if size < SHORTEST_STEP {
                return Ok((weights, promised < NEARLY_CONVERGED));
            }
            size /= 2.0;
        };
    }
    Ok((weights, false))
}

/// The step that maximises the penalised quadratic: directly, or by coordinate ascent for a lasso.
fn best_step(local: &Quadratic, weights: &Vector, penalty: &Penalty) -> Vector {
    let curvature = &local.curvature + Matrix::from_diagonal(&penalty.squares) * 2.0;
    let mut slope = &local.gradient - penalty.squares.component_mul(weights) * 2.0;
    let mut step = Vector::zeros(weights.len());
    if penalty.absolute.max() == 0.0 {
        let inverse = damped_inverse_factor(&curvature, RIDGE);
        return inverse.map_or(step, |inverse| inverse.tr_mul(&(&inverse * slope)));
    }
    for _ in 0..MAX_SWEEPS {
        let mut largest_gain: f64 = 0.0;
        for i in 0..weights.len() {
            let diagonal = curvature[(i, i)];
            let now = weights[i] + step[i];
            let wanted = now + slope[i] / diagonal;
            let shrunk = wanted.signum() * (wanted.abs() - penalty.absolute[i] / diagonal).max(0.0);
            let change = shrunk - now;
            step[i] += change;
            slope.axpy(-change, &curvature.column(i), 1.0);
            largest_gain = largest_gain.max(diagonal * change * change);
        }
        if largest_gain < SWEEP_CONVERGED {
            break;
        }
    }
    step
}
