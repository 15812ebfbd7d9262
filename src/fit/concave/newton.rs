//! Newton's method with a line search, for a batch of subspaces at once.
//!
//! It converges on the log-likelihood and adds no penalty, so under separation it reaches the
//! supremum while the weights grow.

use rayon::prelude::*;

use super::LARGE_WEIGHTS;
use super::objective::{Local, Objective};
use crate::Result;
use crate::base::linalg::{Matrix, Vector, damped_inverse_factor};
use crate::compute::Precision;

#[derive(Clone)]
pub struct Start {
    pub point: Vector,
    /// Orthonormal directions in which the point may not move.
    pub basis: Matrix,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Status {
    Converged,
    /// ℓ has converged, and the weights have not.
    Separated,
    /// In single precision this asks for double; in double it is a failed fit.
    Stalled,
}

pub struct Optimum {
    pub point: Vector,
    pub local: Local,
    /// The Newton step from `point`, and the gain that it promises.
    pub step: Vector,
    pub remaining: f64,
    pub status: Status,
}

impl Optimum {
    pub fn supremum(&self) -> f64 {
        self.local.log_likelihood
            + if self.status == Status::Stalled {
                0.0
            } else {
                self.remaining
            }
    }
}

struct Run {
    basis: Matrix,
    trial: Vector,
    /// The share of the Newton step that `trial` takes.
    size: f64,
    best: Option<Optimum>,
    finished: bool,
}

/// With a `ceiling`, these are subsets: ℓ cannot pass it, and only ℓ matters.
pub fn maximise(
    objective: &Objective,
    starts: Vec<Start>,
    precision: Precision,
    ceiling: Option<f64>,
) -> Result<Vec<Optimum>> {
    let mut runs: Vec<Run> = starts
        .into_iter()
        .map(|Start { point, basis }| Run {
            basis,
            trial: point,
            size: 1.0,
            best: None,
            finished: false,
        })
        .collect();
    for _ in 0..if precision == Precision::Single {
        40
    } else {
        400
    } {
        let mut active: Vec<&mut Run> = runs.iter_mut().filter(|run| !run.finished).collect();
        if active.is_empty() {
            break;
        }
        if precision == Precision::Single {
            // The point on record must be the one that the kernel saw, since it becomes an anchor.
            active.iter_mut().for_each(|run| {
                run.trial
                    .apply(|weight| *weight = f64::from(*weight as f32))
            });
        }
        let locals = objective.locals(
            &active
                .iter()
                .map(|run| run.trial.clone())
                .collect::<Vec<_>>(),
            precision,
        )?;
        active
            .into_par_iter()
            .zip(locals)
            .for_each(|(run, local)| run.advance(local, objective.rows, precision, ceiling));
        objective
            .store
            .backend
            .monitor
            .advance(usize::from(ceiling.is_none()));
    }
    Ok(runs.into_iter().filter_map(|run| run.best).collect())
}

impl Run {
    fn advance(&mut self, local: Local, rows: f64, precision: Precision, ceiling: Option<f64>) {
        let single = precision == Precision::Single;
        if let Some(best) = &self.best {
            let gain = local.log_likelihood - best.local.log_likelihood;
            let promised = 2.0 * best.remaining * self.size;
            let rounding = best.local.log_likelihood.abs() * if single { 1e-6 } else { 1e-13 };
            // A concave function that still rises at the trial has risen all the way there.
            let accepted = gain.is_finite()
                && (gain >= 1e-4 * promised - rounding || local.gradient.dot(&best.step) >= 0.0);
            if !accepted {
                self.size *= if gain.is_finite() {
                    (0.5 * promised / (promised - gain)).clamp(0.1, 0.5)
                } else {
                    0.3
                };
                self.trial = &best.point + &best.step * self.size;
                self.finished = self.size < if single { 1e-4 } else { 1e-16 };
                return;
            }
        }
        let (step, inverse_trace) = self.newton_step(&local, if single { 1e-7 } else { 1e-14 });
        let decrement = local.gradient.dot(&step).max(0.0);
        // Σ over rows of the squared change in score. Under separation it stays near 1 or above.
        let movement = rows * step.norm_squared();
        let verdict = if !inverse_trace.is_finite() || !local.log_likelihood.is_finite() {
            Some(Status::Stalled)
        } else if single {
            let flat = inverse_trace * local.information.diagonal().max() > 1e6;
            match decrement {
                ..1e-2 if movement < 0.1 && !flat => Some(Status::Converged),
                _ if decrement < if flat { 1e-2 } else { 1e-6 }
                    || self.trial.norm() > LARGE_WEIGHTS =>
                {
                    Some(Status::Stalled)
                }
                _ => None,
            }
        } else if let Some(ceiling) = ceiling {
            (decrement < 2e-4 || local.log_likelihood > ceiling - 1e-3).then_some(Status::Converged)
        } else {
            (decrement < 1e-6).then_some(if movement > 0.25 || inverse_trace * rows > 1e12 {
                Status::Separated
            } else {
                Status::Converged
            })
        };
        // Under separation each full step only divides what is left by e, so a longer one is tried.
        let creeping = self.size == 1.0
            && self
                .best
                .as_ref()
                .is_some_and(|best| (0.3..0.45).contains(&(0.5 * decrement / best.remaining)));
        // Far from the optimum, saturated rows can ask for an astronomical step.
        self.size =
            ((10.0 + 4.0 * self.trial.norm()) / step.norm()).min(if creeping && movement > 0.25 {
                4.0
            } else {
                1.0
            });
        let next = &self.trial + &step * self.size;
        let point = std::mem::replace(&mut self.trial, next);
        self.finished = verdict.is_some();
        self.best = Some(Optimum {
            point,
            local,
            step,
            remaining: decrement / 2.0,
            status: verdict.unwrap_or(Status::Stalled),
        });
    }

    /// The step within the subspace, and the trace of the inverse information there.
    fn newton_step(&self, local: &Local, relative_ridge: f64) -> (Vector, f64) {
        let (basis, largest) = (&self.basis, local.information.diagonal().max().max(1e-12));
        let within = |vector: &Vector| vector - basis * basis.tr_mul(vector);
        // PHP + cQQᵀ for the projection P = I − QQᵀ, written as H − QBᵀ − BQᵀ.
        let product = &local.information * basis;
        let inner =
            basis.transpose() * &product + Matrix::identity(basis.ncols(), basis.ncols()) * largest;
        let half = basis * (product - basis * inner * 0.5).transpose();
        let projected = &local.information - &half - half.transpose();
        match damped_inverse_factor(&projected, relative_ridge * largest) {
            Some(inverse) => (
                within(&inverse.tr_mul(&(&inverse * within(&local.gradient)))),
                inverse.norm_squared(),
            ),
            None => (Vector::zeros(local.gradient.len()), f64::INFINITY),
        }
    }
}
