//! Proximal Newton: maximises a smooth function less Σ squares·w² + Σ absolute·|w|.

use crate::Result;
use crate::base::linalg::{Matrix, Vector, damped_inverse_factor};

pub struct Penalty {
    pub squares: Vector,
    pub absolute: Vector,
}

impl Penalty {
    fn at(&self, weights: &Vector) -> f64 {
        self.squares.dot(&weights.component_mul(weights)) + self.absolute.dot(&weights.abs())
    }
}

/// A function near a point. The curvature is minus its second derivative, or a stand-in for it.
pub struct Quadratic {
    pub value: f64,
    pub gradient: Vector,
    pub curvature: Matrix,
}

/// The best weights, starting from zero, and whether the search converged.
pub fn maximise(
    evaluate: impl Fn(&Vector) -> Result<Quadratic>,
    penalty: &Penalty,
) -> Result<(Vector, bool)> {
    let mut weights = Vector::zeros(penalty.squares.len());
    let mut local = evaluate(&weights)?;
    for _ in 0..300 {
        let (step, before) = (
            best_step(&local, &weights, penalty),
            local.value - penalty.at(&weights),
        );
        let promised =
            local.gradient.dot(&step) + penalty.at(&weights) - penalty.at(&(&weights + &step));
        if promised < 1e-12 {
            return Ok((weights + step, true));
        }
        let mut size = 1.0;
        (weights, local) = loop {
            let trial = &weights + &step * size;
            let reached = evaluate(&trial)?;
            if reached.value - penalty.at(&trial) >= before + 1e-4 * size * promised {
                break (trial, reached);
            } else if size < 1e-9 {
                return Ok((weights, promised < 1e-8));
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
        return damped_inverse_factor(&curvature, 1e-15)
            .map_or(step, |inverse| inverse.tr_mul(&(&inverse * slope)));
    }
    for _ in 0..2000 {
        let mut largest: f64 = 0.0;
        for i in 0..weights.len() {
            let (own, now) = (curvature[(i, i)], weights[i] + step[i]);
            let wanted = now + slope[i] / own;
            let change =
                wanted.signum() * (wanted.abs() - penalty.absolute[i] / own).max(0.0) - now;
            step[i] += change;
            slope.axpy(-change, &curvature.column(i), 1.0);
            largest = largest.max(own * change * change);
        }
        if largest < 1e-16 {
            break;
        }
    }
    step
}
