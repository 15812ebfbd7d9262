//! L-BFGS for many subsets at once, one gradient pass per step.
//!
//! It works in coordinates u, with weights = anchor + M·u, in which the full fit's information is the
//! identity. There each subset starts at the nearest point that it can express, and the identity is
//! already a good first guess at its curvature.

use rayon::prelude::*;

use super::objective::Objective;
use super::{Optimum, Restricted};
use crate::Result;
use crate::base::linalg::{Matrix, Vector, orthonormal};
use crate::compute::Precision;
use crate::fit::tolerance;

/// Curvature pairs that each subset remembers.
const MEMORY: usize = 12;

pub struct Model {
    anchor: Vector,
    /// Mᵀ and M.
    inverse: Matrix,
    unwhitening: Matrix,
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

struct Run {
    basis: Matrix,
    trial: Vector,
    best: Option<Point>,
    /// Steps, and the falls in gradient along them.
    pairs: Vec<(Vector, Vector)>,
    trust: f64,
    /// Once converged, the gain that is thought to remain.
    remaining: Option<f64>,
}

impl Model {
    /// `inverse` is L⁻¹ for the full fit's information plus `ridge`.
    pub fn new(
        full: &Optimum,
        (origin, origin_gain): (&Vector, f64),
        inverse: Matrix,
        ridge: f64,
    ) -> Self {
        let whiten = |step: &Vector| &inverse * (&full.local.information * step + step * ridge);
        Self {
            anchor: full.point.clone(),
            peak: whiten(&full.step) * f64::from(full.status == super::Status::Converged),
            peak_gain: full.supremum() - full.local.log_likelihood,
            origin: whiten(&(origin - &full.point)),
            origin_gain,
            unwhitening: inverse.transpose(),
            inverse,
        }
    }

    pub fn maximise(
        &self,
        objective: &Objective,
        normals: &[Matrix],
        precision: Precision,
    ) -> Result<Vec<Restricted>> {
        let start = |normals: &Matrix| {
            let basis = orthonormal(&self.inverse * normals);
            let trial = &self.peak + &basis * basis.tr_mul(&(&self.origin - &self.peak));
            let remaining = (basis.ncols() == 0).then_some(self.peak_gain);
            Run {
                basis,
                trial,
                best: None,
                pairs: Vec::new(),
                trust: 1.0,
                remaining,
            }
        };
        let mut runs: Vec<Run> = normals.par_iter().map(start).collect();
        let strictness = if precision == Precision::Single {
            0.05
        } else {
            1e-4
        };
        // An information matrix costs about parameters/4 gradients, so wide policies persevere longer.
        for _ in 0..20 + self.anchor.len() / 8 {
            let mut active: Vec<&mut Run> = runs
                .iter_mut()
                .filter(|run| run.remaining.is_none())
                .collect();
            if active.is_empty() {
                break;
            }
            let trials = Matrix::from_columns(
                &active
                    .iter()
                    .map(|run| run.trial.column(0))
                    .collect::<Vec<_>>(),
            );
            let changes =
                objective.changes(&self.anchor, &(&self.unwhitening * trials), precision)?;
            let gradients = &self.inverse * changes.rows(1, self.anchor.len());
            active.par_iter_mut().enumerate().for_each(|(index, run)| {
                let reached = Point {
                    at: run.trial.clone(),
                    gain: changes[(0, index)],
                    gradient: gradients.column(index).into_owned(),
                };
                run.advance(reached, self, strictness);
            });
        }
        let finish = |run: Run| Restricted {
            point: &self.anchor
                + &self.unwhitening * run.best.as_ref().map_or(&run.trial, |best| &best.at),
            statistic: 2.0
                * (self.peak_gain
                    - run.best.map_or(0.0, |best| best.gain)
                    - run.remaining.unwrap_or(0.0)),
            converged: run.remaining.is_some(),
        };
        Ok(runs.into_par_iter().map(finish).collect())
    }
}

impl Run {
    fn advance(&mut self, mut reached: Point, model: &Model, strictness: f64) {
        reached.gradient -= &self.basis * self.basis.tr_mul(&reached.gradient);
        let best = match self.best.take() {
            // A start that is far worse than a constant policy lies where the quadratic model has failed.
            None if !(1.2 * model.origin_gain - 1.0..).contains(&reached.gain)
                && self.trial != model.origin =>
            {
                return self.trial.copy_from(&model.origin);
            }
            None => reached,
            Some(best) => {
                let (step, fall) = (&reached.at - &best.at, &best.gradient - &reached.gradient);
                if reached.gain.is_finite() && step.dot(&fall) > 1e-12 * step.norm() * fall.norm() {
                    self.pairs.drain(..usize::from(self.pairs.len() == MEMORY));
                    self.pairs.push((step, fall));
                }
                let improved = reached.gain > best.gain;
                self.trust = if improved {
                    (2.0 * self.trust).min(1.0)
                } else {
                    0.4 * self.trust
                };
                if improved { reached } else { best }
            }
        };
        let direction = self.direction(&best.gradient);
        let (promised, statistic) = (
            0.5 * best.gradient.dot(&direction),
            2.0 * (model.peak_gain - best.gain),
        );
        // Before any curvature is measured the promise is a guess, and only a tiny one is trusted.
        let allowed = strictness
            * tolerance(if self.pairs.is_empty() {
                0.0
            } else {
                statistic
            });
        // A short, sharply curved step can shrink the promise, so the first guess has a say as well.
        let doubt = promised.max(0.05 * best.gradient.norm_squared());
        if doubt < allowed || statistic < 1e-3 {
            self.remaining = Some(promised.min(allowed));
        }
        self.trial = &best.at + direction * self.trust;
        self.best = Some(best);
    }

    /// The two-loop recursion.
    fn direction(&self, gradient: &Vector) -> Vector {
        let mut direction = gradient.clone();
        let mut shares = Vec::with_capacity(self.pairs.len());
        for (step, fall) in self.pairs.iter().rev() {
            shares.push(step.dot(&direction) / step.dot(fall));
            direction.axpy(-shares[shares.len() - 1], fall, 1.0);
        }
        if let Some((step, fall)) = self.pairs.last() {
            direction *= step.dot(fall) / fall.norm_squared();
        }
        for ((step, fall), share) in self.pairs.iter().zip(shares.iter().rev()) {
            direction.axpy(share - fall.dot(&direction) / step.dot(fall), step, 1.0);
        }
        direction
    }
}
