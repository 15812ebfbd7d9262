//! L-BFGS for many subsets at once, one gradient pass per step.
//!
//! It works in coordinates u, with weights = anchor + M·u, in which the full fit's information is
//! the identity. There each subset starts at the nearest point that it can express, and the
//! identity is already a good first guess at its curvature.

use rayon::prelude::*;

use super::lbfgs::History;
use super::likelihood::Likelihood;
use super::newton::{Optimum, Status};
use super::surrogate::Surrogate;
use crate::Result;
use crate::base::linalg::{Factor, Matrix, Vector, orthonormal};
use crate::base::triangular::{lower_times, lower_times_each, upper_times};
use crate::compute::Precision;
use crate::families::fitted::tolerance;

/// A fit may leave this share of the tolerance on λ ungained.
const SINGLE_STRICTNESS: f64 = 0.05;
const DOUBLE_STRICTNESS: f64 = 1e-4;
/// On a surrogate, fits take so many passes at most, and stop about where its own error lies.
const SURROGATE_PASSES: usize = 4;
const SURROGATE_STRICTNESS: f64 = 10.0;
/// A fit that has learned its curvature there predicts the rest of its gain well. So it may leave this
/// many times as much, and λ is still within its tolerance if the true gain is nothing, or twice that.
const SURROGATE_LEEWAY: f64 = 8.0;
/// λ is never below 0, so a fit that has come this close has converged.
const NEGLIGIBLE_STATISTIC: f64 = 1e-3;
/// This share of the first guess at the remaining gain still counts once curvature is known.
const FIRST_GUESS_SHARE: f64 = 0.05;
/// A step that loses shortens the next one by this factor.
const SHRINK: f64 = 0.4;

/// A subset's best weights, and λ.
pub struct Restricted {
    pub point: Vector,
    pub statistic: f64,
    pub converged: bool,
}

/// The full fit's quadratic model.
pub struct QuadraticModel {
    anchor: Vector,
    /// This is Mᵀ, which is lower triangular.
    inverse: Matrix,
    /// The full fit's optimum, and the gain over the anchor there.
    peak: Vector,
    peak_gain: f64,
    /// The best constant policy, which lies in every subset, and roughly its gain.
    origin: Vector,
    origin_gain: f64,
}

struct Point {
    at: Vector,
    gain: f64,
    gradient: Vector,
}

/// When a fit has converged.
#[derive(Clone, Copy)]
struct Criterion {
    strictness: f64,
    /// This multiplies the part of the tolerance that grows with λ.
    leeway: f64,
}

/// The state of one subset's L-BFGS iteration.
struct Iterate {
    basis: Matrix,
    trial: Vector,
    best: Option<Point>,
    history: History,
    /// The share of the quasi-Newton step that is tried.
    step_size: f64,
    /// Once it has converged, this is the gain that is thought to remain.
    remaining: Option<f64>,
}

impl QuadraticModel {
    pub fn new(full: &Optimum, origin: &Vector, origin_gain: f64, factor: Factor) -> Self {
        let Factor { inverse, ridge } = factor;
        let whiten = |step: &Vector| &inverse * (&full.local.information * step + step * ridge);
        Self {
            anchor: full.point.clone(),
            peak: whiten(&full.step) * f64::from(full.status == Status::Converged),
            peak_gain: full.supremum() - full.local.log_likelihood,
            origin: whiten(&(origin - &full.point)),
            origin_gain,
            inverse,
        }
    }

    pub fn maximise(
        &self,
        likelihood: &Likelihood,
        surrogate: Option<&Surrogate>,
        mut normals: Vec<Matrix>,
        precision: Precision,
    ) -> Result<Vec<Restricted>> {
        lower_times_each(&self.inverse, &mut normals);
        let starts = normals.into_par_iter().map(|whitened| self.start(whitened));
        let mut iterates: Vec<Iterate> = starts.collect();
        let plain = |strictness: f64| Criterion {
            strictness,
            leeway: 1.0,
        };
        let mut criterion = plain(match precision {
            Precision::Single => SINGLE_STRICTNESS,
            Precision::Double => DOUBLE_STRICTNESS,
        });
        if let Some(surrogate) = surrogate.filter(|_| precision == Precision::Single) {
            let changes = |steps: &Matrix| surrogate.changes(steps);
            self.run(
                &mut iterates,
                SURROGATE_PASSES,
                plain(SURROGATE_STRICTNESS),
                changes,
            )?;
            iterates.iter_mut().for_each(Iterate::restart);
            criterion.leeway = SURROGATE_LEEWAY;
        }
        // An information matrix costs about parameters/4 gradients, so wide policies persevere.
        let passes = 20 + self.anchor.len() / 8;
        let changes = |steps: &Matrix| likelihood.changes(&self.anchor, steps, precision);
        self.run(&mut iterates, passes, criterion, changes)?;
        Ok(self.finish(&iterates))
    }

    fn run(
        &self,
        iterates: &mut [Iterate],
        passes: usize,
        criterion: Criterion,
        changes: impl Fn(&Matrix) -> Result<Matrix>,
    ) -> Result<()> {
        for _ in 0..passes {
            let mut active: Vec<&mut Iterate> = iterates
                .iter_mut()
                .filter(|iterate| iterate.remaining.is_none())
                .collect();
            if active.is_empty() {
                break;
            }
            let trials: Vec<_> = active
                .iter()
                .map(|iterate| iterate.trial.column(0))
                .collect();
            let steps = upper_times(&self.inverse, &Matrix::from_columns(&trials));
            let changes = changes(&steps)?;
            let gradients = lower_times(
                &self.inverse,
                &changes.rows(1, self.anchor.len()).into_owned(),
            );
            active
                .par_iter_mut()
                .enumerate()
                .for_each(|(index, iterate)| {
                    let reached = Point {
                        at: iterate.trial.clone(),
                        gain: changes[(0, index)],
                        gradient: gradients.column(index).into_owned(),
                    };
                    iterate.advance(reached, self, criterion);
                });
        }
        Ok(())
    }

    /// `normals` are whitened.
    fn start(&self, normals: Matrix) -> Iterate {
        let basis = orthonormal(normals);
        Iterate {
            trial: &self.peak + &basis * basis.tr_mul(&(&self.origin - &self.peak)),
            remaining: (basis.ncols() == 0).then_some(self.peak_gain),
            basis,
            best: None,
            history: History::default(),
            step_size: 1.0,
        }
    }

    fn finish(&self, iterates: &[Iterate]) -> Vec<Restricted> {
        let reached = iterates.iter().map(|iterate| match &iterate.best {
            Some(best) => (best.at.column(0), best.gain),
            None => (iterate.trial.column(0), 0.0),
        });
        let (ends, gains): (Vec<_>, Vec<f64>) = reached.unzip();
        let steps = upper_times(&self.inverse, &Matrix::from_columns(&ends));
        let fit = |(index, iterate): (usize, &Iterate)| Restricted {
            point: &self.anchor + steps.column(index),
            statistic: 2.0 * (self.peak_gain - gains[index] - iterate.remaining.unwrap_or(0.0)),
            converged: iterate.remaining.is_some(),
        };
        iterates.iter().enumerate().map(fit).collect()
    }

    /// A start that is far worse than a constant policy lies where this model has failed.
    fn has_failed_at(&self, start: &Point) -> bool {
        let least_gain = 1.2 * self.origin_gain - 1.0;
        !(least_gain..).contains(&start.gain) && start.at != self.origin
    }
}

impl Iterate {
    /// Goes on with another function, from the next trial and with the curvature that it has
    /// learned.
    fn restart(&mut self) {
        if self.best.take().is_some() {
            (self.remaining, self.step_size) = (None, 1.0);
        }
    }

    fn advance(&mut self, mut reached: Point, model: &QuadraticModel, criterion: Criterion) {
        reached.gradient -= &self.basis * self.basis.tr_mul(&reached.gradient);
        let best = match self.best.take() {
            None if model.has_failed_at(&reached) => return self.trial.copy_from(&model.origin),
            None => reached,
            Some(best) => self.learn(best, reached),
        };
        let direction = self.history.direction(&best.gradient);
        let promised = 0.5 * best.gradient.dot(&direction);
        let statistic = 2.0 * (model.peak_gain - best.gain);
        // Before any curvature is measured the promise is a guess, and only a tiny one is trusted.
        let allowed = criterion.strictness
            * tolerance(if self.history.is_empty() {
                0.0
            } else {
                criterion.leeway * statistic
            });
        // A short, sharply curved step can shrink the promise, so the first guess has a say as
        // well.
        let doubt = promised.max(FIRST_GUESS_SHARE * best.gradient.norm_squared());
        if doubt < allowed || statistic < NEGLIGIBLE_STATISTIC {
            self.remaining = Some(promised.min(allowed));
        }
        self.trial = &best.at + direction * self.step_size;
        self.best = Some(best);
    }

    /// Records the curvature between two points, and returns the better.
    fn learn(&mut self, best: Point, reached: Point) -> Point {
        if reached.gain.is_finite() {
            let fall = &best.gradient - &reached.gradient;
            self.history.record(&reached.at - &best.at, fall);
        }
        if reached.gain > best.gain {
            self.step_size = (2.0 * self.step_size).min(1.0);
            reached
        } else {
            self.step_size *= SHRINK;
            best
        }
    }
}
