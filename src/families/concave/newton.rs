//! Newton's method with a line search, for a batch of subspaces at once.
//!
//! It converges on the log-likelihood and adds no penalty, so under separation it reaches the
//! supremum while the weights grow.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;

use super::likelihood::{Derivatives, Likelihood};
use crate::Result;
use crate::base::linalg::{Factor, Matrix, Vector};
use crate::base::random::{normal, stream};
use crate::base::triangular::{lower_times, upper_times};
use crate::compute::Precision;

/// Beyond this length, single precision loses the scores of rows near the decision boundary.
pub const LARGE_WEIGHTS: f64 = 500.0;
/// By Armijo's condition, a step must achieve this share of its predicted gain.
const SUFFICIENT_GAIN: f64 = 1e-4;
/// Under separation a step moves the scores by about 1 in all, however small its gain.
const DIVERGING_MOVEMENT: f64 = 0.25;
/// Under separation each full step only divides what is left by e, so a longer one is tried.
const LINEAR_RATE: Range<f64> = 0.3..0.45;
const LONG_STEP: f64 = 4.0;
/// This keeps the ridge positive where no row has any curvature.
const MIN_CURVATURE: f64 = 1e-12;

/// These limits depend on the precision.
struct Limits {
    passes: usize,
    /// The relative error of ℓ.
    rounding: f64,
    /// The line search gives up at this share of the Newton step.
    shortest_step: f64,
    /// The ridge is this share of the largest curvature, which is just above its rounding.
    ridge: f64,
}

const SINGLE: Limits = Limits {
    passes: 40,
    rounding: 1e-6,
    shortest_step: 1e-4,
    ridge: 1e-7,
};
const DOUBLE: Limits = Limits {
    passes: 400,
    rounding: 1e-13,
    shortest_step: 1e-16,
    ridge: 1e-14,
};

#[derive(Clone)]
pub struct Start {
    pub point: Vector,
    /// The point may not move along these orthonormal directions.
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
    pub local: Derivatives,
    /// The Newton step from `point`, and the gain that it promises.
    pub step: Vector,
    pub remaining: f64,
    pub status: Status,
    /// An unconstrained full policy keeps its information's factor, so that it need not be computed
    /// again.
    pub factor: Option<Factor>,
}

impl Optimum {
    pub fn supremum(&self) -> f64 {
        let trusted = if self.status == Status::Stalled {
            0.0
        } else {
            self.remaining
        };
        self.local.log_likelihood + trusted
    }
}

#[derive(Clone, Copy)]
pub struct Newton<'a> {
    pub likelihood: &'a Likelihood<'a>,
    pub precision: Precision,
    /// Subsets have the full policy's ℓ as a ceiling. Only their ℓ matters then, and not their
    /// weights.
    pub ceiling: Option<f64>,
}

/// The state of the iteration in one subspace.
struct Iterate {
    basis: Matrix,
    trial: Vector,
    /// The share of the Newton step that `trial` takes.
    size: f64,
    best: Option<Optimum>,
    finished: bool,
}

/// What the Newton step from a point says about convergence.
struct Convergence {
    /// The squared Newton decrement is twice the gain that the step predicts.
    decrement: f64,
    /// This is the squared change in score, summed over the rows.
    movement: f64,
    /// This is about the largest eigenvalue of the inverse information within the subspace, or
    /// more.
    inverse_curvature: f64,
}

impl Newton<'_> {
    pub fn maximise_one(self, start: Start) -> Result<Optimum> {
        Ok(self.maximise(vec![start])?.swap_remove(0))
    }

    pub fn maximise(self, starts: Vec<Start>) -> Result<Vec<Optimum>> {
        let mut iterates: Vec<Iterate> = starts.into_iter().map(Iterate::new).collect();
        for _ in 0..self.most_passes() {
            let mut active: Vec<&mut Iterate> = iterates
                .iter_mut()
                .filter(|iterate| !iterate.finished)
                .collect();
            if active.is_empty() {
                break;
            }
            if self.precision == Precision::Single {
                // The point on record becomes an anchor, so it must be the one that the kernel saw.
                for iterate in &mut active {
                    iterate
                        .trial
                        .apply(|weight| *weight = f64::from(*weight as f32));
                }
            }
            let trials: Vec<Vector> = active.iter().map(|iterate| iterate.trial.clone()).collect();
            let derivatives = self.likelihood.derivatives(&trials, self.precision)?;
            let reached = active.into_par_iter().zip(derivatives);
            reached.for_each(|(iterate, local)| iterate.advance(local, self));
            if self.ceiling.is_none() {
                self.likelihood.store.executor.monitor().advance(1);
            }
        }
        Ok(iterates
            .into_iter()
            .filter_map(|iterate| iterate.best)
            .collect())
    }

    fn most_passes(self) -> usize {
        /// This is enough to finish from a good start, and not to follow weights that diverge.
        const IF_COSTLY: usize = 5;
        if self.likelihood.is_newton_costly() {
            IF_COSTLY
        } else {
            self.limits().passes
        }
    }

    fn limits(self) -> &'static Limits {
        match self.precision {
            Precision::Single => &SINGLE,
            Precision::Double => &DOUBLE,
        }
    }

    /// Returns None while there is more to gain.
    fn verdict(
        self,
        point: &Vector,
        local: &Derivatives,
        convergence: &Convergence,
    ) -> Option<Status> {
        if !convergence.inverse_curvature.is_finite() || !local.log_likelihood.is_finite() {
            return Some(Status::Stalled);
        }
        match (self.precision, self.ceiling) {
            (Precision::Single, _) => convergence.in_single(point, local),
            (Precision::Double, Some(ceiling)) => convergence.of_subset(ceiling, local),
            (Precision::Double, None) => convergence.of_full_policy(self.likelihood.rows),
        }
    }
}

impl Convergence {
    /// Single precision vouches only for a well-curved optimum, and hands any other to double.
    fn in_single(&self, point: &Vector, local: &Derivatives) -> Option<Status> {
        /// The quadratic model gives the rest of the gain well within the tolerance on λ.
        const CLOSE: f64 = 1e-2;
        /// Where the weights still move, further steps help until the gain is lost in rounding.
        const EXHAUSTED: f64 = 1e-6;
        const AT_REST: f64 = 0.1;
        /// Beyond this condition number, the weakest direction is rounding.
        const FLAT: f64 = 1e6;
        let flat = self.inverse_curvature * local.information.diagonal().max() > FLAT;
        if self.decrement < CLOSE && self.movement < AT_REST && !flat {
            return Some(Status::Converged);
        }
        let tolerance = if flat { CLOSE } else { EXHAUSTED };
        let diverging = point.norm() > LARGE_WEIGHTS;
        (self.decrement < tolerance || diverging).then_some(Status::Stalled)
    }

    /// Both limits are well within the tolerance on λ.
    fn of_subset(&self, ceiling: f64, local: &Derivatives) -> Option<Status> {
        const CLOSE: f64 = 2e-4;
        const AT_THE_CEILING: f64 = 1e-3;
        let done = self.decrement < CLOSE || local.log_likelihood > ceiling - AT_THE_CEILING;
        done.then_some(Status::Converged)
    }

    /// Every λ is measured from this fit, so its tolerance is tighter.
    fn of_full_policy(&self, rows: f64) -> Option<Status> {
        const CLOSE: f64 = 1e-6;
        /// Only saturated rows give an inverse curvature per row that is this large.
        const SATURATED: f64 = 1e12;
        let diverging =
            self.movement > DIVERGING_MOVEMENT || self.inverse_curvature * rows > SATURATED;
        let status = if diverging {
            Status::Separated
        } else {
            Status::Converged
        };
        (self.decrement < CLOSE).then_some(status)
    }
}

impl Iterate {
    fn new(Start { point, basis }: Start) -> Self {
        Self {
            basis,
            trial: point,
            size: 1.0,
            best: None,
            finished: false,
        }
    }

    /// `local` is at the trial point.
    fn advance(&mut self, local: Derivatives, newton: Newton) {
        if self.backtrack(&local, newton.limits()) {
            return;
        }
        // A wide policy's matrices are large, so the last point's go before this one's are made.
        let last_remaining = self.best.take().map(|best| best.remaining);
        let factor = self.factor(&local, newton.limits().ridge);
        let (step, inverse_curvature) = match &factor {
            Some(Factor { inverse, .. }) => (
                self.newton_step(&local, inverse),
                inverse_curvature(inverse),
            ),
            None => (Vector::zeros(local.gradient.len()), f64::INFINITY),
        };
        let convergence = Convergence {
            decrement: local.gradient.dot(&step).max(0.0),
            movement: newton.likelihood.rows * step.norm_squared(),
            inverse_curvature,
        };
        let verdict = newton.verdict(&self.trial, &local, &convergence);
        self.size = self.next_size(&step, &convergence, last_remaining);
        let next = &self.trial + &step * self.size;
        self.finished = verdict.is_some();
        self.best = Some(Optimum {
            point: std::mem::replace(&mut self.trial, next),
            local,
            step,
            remaining: convergence.decrement / 2.0,
            status: verdict.unwrap_or(Status::Stalled),
            factor: factor
                .filter(|_| self.finished && newton.ceiling.is_none() && self.basis.is_empty()),
        });
    }

    /// Shortens the step, if the trial gained too little.
    fn backtrack(&mut self, local: &Derivatives, limits: &Limits) -> bool {
        const AFTER_OVERFLOW: f64 = 0.3;
        let Some(best) = &self.best else { return false };
        let gain = local.log_likelihood - best.local.log_likelihood;
        let promised = 2.0 * best.remaining * self.size;
        let rounding = best.local.log_likelihood.abs() * limits.rounding;
        let sufficient = gain >= SUFFICIENT_GAIN * promised - rounding;
        // A concave function that still rises at the trial has risen all the way there.
        let still_rising = local.gradient.dot(&best.step) >= 0.0;
        if gain.is_finite() && (sufficient || still_rising) {
            return false;
        }
        let parabola_peak = 0.5 * promised / (promised - gain);
        self.size *= if gain.is_finite() {
            parabola_peak.clamp(0.1, 0.5)
        } else {
            AFTER_OVERFLOW
        };
        self.trial = &best.point + &best.step * self.size;
        self.finished = self.size < limits.shortest_step;
        true
    }

    fn next_size(
        &self,
        step: &Vector,
        convergence: &Convergence,
        last_remaining: Option<f64>,
    ) -> f64 {
        let shrinks_slowly =
            |last: f64| LINEAR_RATE.contains(&(0.5 * convergence.decrement / last));
        let is_linear = self.size == 1.0
            && last_remaining.is_some_and(shrinks_slowly)
            && convergence.movement > DIVERGING_MOVEMENT;
        let wanted = if is_linear { LONG_STEP } else { 1.0 };
        // Far from the optimum, saturated rows can ask for an astronomical step.
        let reach = 10.0 + 4.0 * self.trial.norm();
        (reach / step.norm()).min(wanted)
    }

    /// Factors the information within the subspace.
    fn factor(&self, local: &Derivatives, relative_ridge: f64) -> Option<Factor> {
        let basis = &self.basis;
        let largest = local.information.diagonal().max().max(MIN_CURVATURE);
        let ridge = relative_ridge * largest;
        let mut projected = Cow::Borrowed(&local.information);
        if !basis.is_empty() {
            // PHP + cQQᵀ for the projection P = I − QQᵀ, written as H − QBᵀ − BQᵀ.
            let product = &local.information * basis;
            let penalty = Matrix::identity(basis.ncols(), basis.ncols()) * largest;
            let inner = basis.transpose() * &product + penalty;
            let half = product - basis * inner * 0.5;
            projected.to_mut().gemm(-1.0, basis, &half.transpose(), 1.0);
            projected
                .to_mut()
                .gemm(-1.0, &half, &basis.transpose(), 1.0);
        }
        Factor::damped(&projected, ridge)
    }

    fn newton_step(&self, local: &Derivatives, inverse: &Matrix) -> Vector {
        let within = |vector: &Vector| vector - &self.basis * self.basis.tr_mul(vector);
        within(&inverse.tr_mul(&(inverse * within(&local.gradient))))
    }
}

/// The trace of the inverse information bounds its largest eigenvalue, but too loosely if it has
/// many. Power iteration then finds that one, to well within the margin.
fn inverse_curvature(inverse: &Matrix) -> f64 {
    const MAX_TRACED: usize = 256;
    const ITERATIONS: usize = 6;
    const MARGIN: f64 = 4.0;
    let trace = inverse.norm_squared();
    if inverse.nrows() <= MAX_TRACED {
        return trace;
    }
    let mut random = stream(0, &[]);
    let mut eigenvector = Matrix::from_fn(inverse.nrows(), 1, |_, _| normal(&mut random));
    for _ in 0..ITERATIONS {
        eigenvector = upper_times(inverse, &lower_times(inverse, &eigenvector.normalize()));
    }
    trace.min(MARGIN * eigenvector.norm())
}
