//! L-BFGS's approximation to the inverse Hessian, from its last few curvature pairs.

use crate::base::linalg::Vector;

/// This many curvature pairs are kept.
pub const MEMORY: usize = 12;
/// A pair whose step and fall in gradient are closer to a right angle holds only rounding.
const MIN_COSINE: f64 = 1e-12;

/// These are the literature's s and y: a step, and the fall in gradient along it.
struct Pair {
    step: Vector,
    fall: Vector,
}

#[derive(Default)]
pub struct History {
    pairs: Vec<Pair>,
}

impl History {
    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    pub fn record(&mut self, step: Vector, fall: Vector) {
        if step.dot(&fall) > MIN_COSINE * step.norm() * fall.norm() {
            if self.pairs.len() == MEMORY {
                self.pairs.remove(0);
            }
            self.pairs.push(Pair { step, fall });
        }
    }

    /// The quasi-Newton step, by the two-loop recursion.
    pub fn direction(&self, gradient: &Vector) -> Vector {
        let mut direction = gradient.clone();
        let mut shares = Vec::with_capacity(self.pairs.len());
        for Pair { step, fall } in self.pairs.iter().rev() {
            let share = step.dot(&direction) / step.dot(fall);
            direction.axpy(-share, fall, 1.0);
            shares.push(share);
        }
        if let Some(Pair { step, fall }) = self.pairs.last() {
            direction *= step.dot(fall) / fall.norm_squared();
        }
        for (Pair { step, fall }, share) in self.pairs.iter().zip(shares.iter().rev()) {
            direction.axpy(share - fall.dot(&direction) / step.dot(fall), step, 1.0);
        }
        direction
    }
}
