//! Newton's method with a line search, for a batch of subspaces at once.
//!
//! It converges on the log-likelihood and adds no penalty, so under separation it reaches the
//! supremum while the weights grow.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;

use super::likelihood::{Likelihood, Local};
use crate::Result;
use crate::base::linalg::{Factor, Matrix, Vector};
use crate::base::random::{normal, stream};
use crate::base::triangular::{lower_times, upper_times};
use crate::compute::Precision;

/// Beyond this length, single precision loses the scores of rows near the decision boundary.
pub const LARGE_WEIGHTS: f64 = 500.0;
/// Armijo's condition: the share of its promise that a step must keep.
const SUFFICIENT_GAIN: f64 = 1e-4;
/// Under separation a step moves the scores by about 1 in all, however small its gain.
const DIVERGING_MOVEMENT: f64 = 0.25;
/// Under separation each full step only divides what is left by e, so a longer one is tried.
const CREEPING: Range<f64> = 0.3..0.45;
const LONG_STEP: f64 = 4.0;
/// Keeps the ridge positive where no row has any curvature.
const LEAST_CURVATURE: f64 = 1e-12;

/// What depends on the arithmetic.
struct Limits {
    passes: usize,
    /// The relative error of ℓ.
    rounding: f64,
    /// The line search gives up at this share of the Newton step.
    shortest_step: f64,
    /// As a share of the largest curvature: just above its rounding.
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
    /// For a full policy that may move in any direction, so that it need not be computed again.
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
    /// With a ceiling, these are subsets: ℓ cannot pass it, and only ℓ matters.
    pub ceiling: Option<f64>,
}

/// One subspace's way up.
struct Ascent {
    basis: Matrix,
    trial: Vector,
    /// The share of the Newton step that `trial` takes.
    size: f64,
    best: Option<Optimum>,
    finished: bool,
}

/// What the Newton step from a point says about it.
struct Outlook {
    /// Twice the gain that the step promises.
    decrement: f64,
    /// Σ over rows of the squared change in score.
    movement: f64,
    /// About the largest eigenvalue of the inverse information within the subspace, or more.
    softness: f64,
}

impl Newton<'_> {
    pub fn maximise_one(self, start: Start) -> Result<Optimum> {
        Ok(self.maximise(vec![start])?.swap_remove(0))
    }

    pub fn maximise(self, starts: Vec<Start>) -> Result<Vec<Optimum>> {
        let mut ascents: Vec<Ascent> = starts.into_iter().map(Ascent::new).collect();
        for _ in 0..self.most_passes() {
            let mut active: Vec<&mut Ascent> = ascents
                .iter_mut()
                .filter(|ascent| !ascent.finished)
                .collect();
            if active.is_empty() {
                break;
            }
            if self.precision == Precision::Single {
                // The point on record becomes an anchor, so it must be the one that the kernel saw.
                for ascent in &mut active {
                    ascent
                        .trial
                        .apply(|weight| *weight = f64::from(*weight as f32));
                }
            }
            let trials: Vec<Vector> = active.iter().map(|ascent| ascent.trial.clone()).collect();
            let locals = self.likelihood.locals(&trials, self.precision)?;
            let reached = active.into_par_iter().zip(locals);
            reached.for_each(|(ascent, local)| ascent.advance(local, self));
            if self.ceiling.is_none() {
                self.likelihood.store.executor.monitor().advance(1);
            }
        }
        Ok(ascents
            .into_iter()
            .filter_map(|ascent| ascent.best)
            .collect())
    }

    fn most_passes(self) -> usize {
        /// Enough to finish from a good start, and not to follow weights that diverge.
        const IF_VAST: usize = 5;
        if self.likelihood.is_vast() {
            IF_VAST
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

    /// None while there is more to gain.
    fn verdict(self, point: &Vector, local: &Local, outlook: &Outlook) -> Option<Status> {
        if !outlook.softness.is_finite() || !local.log_likelihood.is_finite() {
            return Some(Status::Stalled);
        }
        match (self.precision, self.ceiling) {
            (Precision::Single, _) => outlook.in_single(point, local),
            (Precision::Double, Some(ceiling)) => outlook.of_subset(ceiling, local),
            (Precision::Double, None) => outlook.of_full_policy(self.likelihood.rows),
        }
    }
}

impl Outlook {
    /// Single precision vouches only for a well-curved optimum, and hands any other to double.
    fn in_single(&self, point: &Vector, local: &Local) -> Option<Status> {
        /// The quadratic model gives the rest of the gain well within the tolerance on λ.
        const CLOSE: f64 = 1e-2;
        /// Where the weights still move, further steps help until the gain is lost in rounding.
        const EXHAUSTED: f64 = 1e-6;
        const AT_REST: f64 = 0.1;
        /// Beyond this condition number, the weakest direction is rounding.
        const FLAT: f64 = 1e6;
        let flat = self.softness * local.information.diagonal().max() > FLAT;
        if self.decrement < CLOSE && self.movement < AT_REST && !flat {
            return Some(Status::Converged);
        }
        let tolerance = if flat { CLOSE } else { EXHAUSTED };
        let diverging = point.norm() > LARGE_WEIGHTS;
        (self.decrement < tolerance || diverging).then_some(Status::Stalled)
    }

    /// Both limits are well within the tolerance on λ.
    fn of_subset(&self, ceiling: f64, local: &Local) -> Option<Status> {
        const CLOSE: f64 = 2e-4;
        const AT_THE_CEILING: f64 = 1e-3;
        let done = self.decrement < CLOSE || local.log_likelihood > ceiling - AT_THE_CEILING;
        done.then_some(Status::Converged)
    }

    /// Every λ is measured from this fit, so it is held to more.
    fn of_full_policy(&self, rows: f64) -> Option<Status> {
        const CLOSE: f64 = 1e-6;
        /// The inverse of a curvature per row that only saturated rows give.
        const SATURATED: f64 = 1e12;
        let diverging = self.movement > DIVERGING_MOVEMENT || self.softness * rows > SATURATED;
        let status = if diverging {
            Status::Separated
        } else {
            Status::Converged
        };
        (self.decrement < CLOSE).then_some(status)
    }
}

impl Ascent {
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
    fn advance(&mut self, local: Local, newton: Newton) {
        if self.backtrack(&local, newton.limits()) {
            return;
        }
        // A wide policy's matrices are large, so the last point's go before this one's are made.
        let last_remaining = self.best.take().map(|best| best.remaining);
        let factor = self.factor(&local, newton.limits().ridge);
        let (step, softness) = match &factor {
            Some(Factor { inverse, .. }) => (self.newton_step(&local, inverse), softness(inverse)),
            None => (Vector::zeros(local.gradient.len()), f64::INFINITY),
        };
        let outlook = Outlook {
            decrement: local.gradient.dot(&step).max(0.0),
            movement: newton.likelihood.rows * step.norm_squared(),
            softness,
        };
        let verdict = newton.verdict(&self.trial, &local, &outlook);
        self.size = self.next_size(&step, &outlook, last_remaining);
        let next = &self.trial + &step * self.size;
        self.finished = verdict.is_some();
        self.best = Some(Optimum {
            point: std::mem::replace(&mut self.trial, next),
            local,
            step,
            remaining: outlook.decrement / 2.0,
            status: verdict.unwrap_or(Status::Stalled),
            factor: factor
                .filter(|_| self.finished && newton.ceiling.is_none() && self.basis.is_empty()),
        });
    }

    /// Shortens the step, if the trial gained too little.
    fn backtrack(&mut self, local: &Local, limits: &Limits) -> bool {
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

    fn next_size(&self, step: &Vector, outlook: &Outlook, last_remaining: Option<f64>) -> f64 {
        let shrinks_slowly = |last: f64| CREEPING.contains(&(0.5 * outlook.decrement / last));
        let creeping = self.size == 1.0
            && last_remaining.is_some_and(shrinks_slowly)
            && outlook.movement > DIVERGING_MOVEMENT;
        let wanted = if creeping { LONG_STEP } else { 1.0 };
        // Far from the optimum, saturated rows can ask for an astronomical step.
        let reach = 10.0 + 4.0 * self.trial.norm();
        (reach / step.norm()).min(wanted)
    }

    /// Of the information within the subspace.
    fn factor(&self, local: &Local, relative_ridge: f64) -> Option<Factor> {
        let basis = &self.basis;
        let largest = local.information.diagonal().max().max(LEAST_CURVATURE);
        let ridge = relative_ridge * largest;
        let mut projected = Cow::Borrowed(&local.information);
        if !basis.is_empty() {
            // PHP + cQQᵀ for the projection P = I − QQᵀ, written as H − QBᵀ − BQᵀ.
            let product = &local.information * basis;
            let stiffness = Matrix::identity(basis.ncols(), basis.ncols()) * largest;
            let inner = basis.transpose() * &product + stiffness;
            let half = product - basis * inner * 0.5;
            projected.to_mut().gemm(-1.0, basis, &half.transpose(), 1.0);
            projected
                .to_mut()
                .gemm(-1.0, &half, &basis.transpose(), 1.0);
        }
        Factor::damped(&projected, ridge)
    }

    fn newton_step(&self, local: &Local, inverse: &Matrix) -> Vector {
        let within = |vector: &Vector| vector - &self.basis * self.basis.tr_mul(vector);
        within(&inverse.tr_mul(&(inverse * within(&local.gradient))))
    }
}

/// The trace of the inverse information bounds its largest eigenvalue, but too loosely if it has
/// many. Power iteration then finds that one, to well within the margin.
fn softness(inverse: &Matrix) -> f64 {
    const MOST_TRACED: usize = 256;
    const ITERATIONS: usize = 6;
    const MARGIN: f64 = 4.0;
    let trace = inverse.norm_squared();
    if inverse.nrows() <= MOST_TRACED {
        return trace;
    }
    let mut random = stream(0, &[]);
    let mut softest = Matrix::from_fn(inverse.nrows(), 1, |_, _| normal(&mut random));
    for _ in 0..ITERATIONS {
        softest = upper_times(inverse, &lower_times(inverse, &softest.normalize()));
    }
    trace.min(MARGIN * softest.norm())
}
