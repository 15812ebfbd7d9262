//! Policies whose log-likelihood is concave in the weights, and needs passes over the rows.
//!
//! The full policy is fitted by Newton's method. Subsets start from its quadratic model and take
//! quasi-Newton steps in batches; those that are slow, or separated, finish by Newton's method.

mod newton;
mod objective;
mod quasi_newton;
mod scores;

use std::sync::OnceLock;

use newton::Start;
pub use newton::{Optimum, Status};
pub use objective::{Objective, Sharpness, Source};
use rayon::prelude::*;

use crate::Result;
use crate::base::error::refuse;
use crate::base::linalg::{Matrix, Vector, beside, damped_inverse_factor, orthonormal};
use crate::base::ordered::in_order;
use crate::base::ranges::ranges;
use crate::compute::Precision;

/// Beyond this length, single precision loses the scores of rows near the decision boundary.
const LARGE_WEIGHTS: f64 = 500.0;

pub struct Problem<'a> {
    objective: Objective<'a>,
    /// Weights that every subset can express: the best constant policy.
    origin: Vector,
    /// Directions that no fit may move in.
    pinned: Matrix,
    pub full: Optimum,
    model: quasi_newton::Model,
    /// ℓ of the full policy in f64, for subsets that finish there.
    exact: OnceLock<f64>,
}

/// A subset's best weights, and λ.
pub struct Restricted {
    pub point: Vector,
    pub statistic: f64,
    pub converged: bool,
}

impl<'a> Problem<'a> {
    /// `pilot` holds a sample of the rows, whose fit is a good start for the whole.
    pub fn new(
        objective: Objective<'a>,
        pilot: Option<Objective>,
        origin: Vector,
        start: Vector,
        pinned: Matrix,
    ) -> Result<Self> {
        objective
            .store
            .backend
            .monitor
            .begin("fitting the full policy, pass", None);
        let from = |point: Vector| {
            vec![Start {
                point,
                basis: pinned.clone(),
            }]
        };
        let piloted = pilot
            .as_ref()
            .map(|pilot| newton::maximise(pilot, from(start.clone()), Precision::Single, None))
            .transpose()?;
        let start = match (pilot.as_ref(), piloted.and_then(|mut optima| optima.pop())) {
            (Some(pilot), Some(optimum)) if optimum.status == Status::Converged => {
                approach(&objective, optimum, objective.rows / pilot.rows)?
            }
            _ => start,
        };
        let mut full =
            newton::maximise(&objective, from(start), Precision::Single, None)?.swap_remove(0);
        let exact = OnceLock::new();
        if full.status != Status::Converged {
            full = newton::maximise(&objective, from(full.point), Precision::Double, None)?
                .swap_remove(0);
            if full.status == Status::Stalled {
                full = newton::maximise(&objective, from(origin.clone()), Precision::Double, None)?
                    .swap_remove(0);
            }
            exact.get_or_init(|| full.supremum());
        }
        // Without a ridge, a flat direction would invite subsets to start absurdly far along it.
        let ridge = if full.status == Status::Converged {
            1e-12
        } else {
            1e-2 + 1e-6 * full.local.information.diagonal().max()
        };
        let Some(inverse) = damped_inverse_factor(&full.local.information, ridge) else {
            refuse!(
                Input,
                "the likelihood overflows; the features or --sigma are on an extreme scale"
            );
        };
        let rough = pilot.as_ref().unwrap_or(&objective);
        let to_origin = Matrix::from_columns(&[&origin - &full.point]);
        let origin_gain = rough.changes(&full.point, &to_origin, Precision::Single)?[0]
            * objective.rows
            / rough.rows;
        let model = quasi_newton::Model::new(&full, (&origin, origin_gain), inverse, ridge);
        Ok(Self {
            objective,
            origin,
            pinned,
            full,
            model,
            exact,
        })
    }

    fn exact_supremum(&self) -> Result<f64> {
        if let Some(&known) = self.exact.get() {
            return Ok(known);
        }
        let at_anchor = self
            .objective
            .locals(std::slice::from_ref(&self.full.point), Precision::Double)?[0]
            .log_likelihood;
        Ok(*self.exact.get_or_init(|| at_anchor + self.full.remaining))
    }

    /// Fits `count` subsets, whose normals (parameters × df) are made as they are needed.
    pub fn restricted<T: Send>(
        &self,
        count: usize,
        normals: impl Fn(usize) -> Matrix + Sync,
        precision: Precision,
        keep: impl Fn(Restricted) -> T + Sync,
    ) -> Result<Vec<T>> {
        let parameters = self.origin.len();
        let backend = &self.objective.store.backend;
        let widest = (0..count)
            .step_by(count.div_ceil(8).max(1))
            .map(|index| normals(index).ncols())
            .max()
            .unwrap_or(0);
        let values = if backend.is_hardware_gpu() {
            1 << 24
        } else {
            1 << 21
        };
        let batch = (values / (parameters * (widest + 24))).clamp(16, 4096) / 16 * 16;
        let batches: Vec<_> = ranges(count, batch).collect();
        let fit = |batch: &std::ops::Range<usize>| {
            let all: Vec<Matrix> = batch
                .clone()
                .into_par_iter()
                .map(|index| beside(&[&normals(index), &self.pinned]))
                .collect();
            Ok(self
                .batch(&all, precision)?
                .into_iter()
                .map(&keep)
                .collect::<Vec<T>>())
        };
        let mut kept = Vec::with_capacity(count);
        // With two batches under way, the host solves one while the device reduces the other.
        in_order(
            &batches,
            if backend.is_hardware_gpu() { 2 } else { 1 },
            fit,
            |batch| {
                kept.extend(batch);
                Ok(())
            },
        )?;
        Ok(kept)
    }

    fn batch(&self, normals: &[Matrix], precision: Precision) -> Result<Vec<Restricted>> {
        let regular = self.full.status == Status::Converged;
        let large = self.full.point.norm() > LARGE_WEIGHTS;
        let mut fits = self.model.maximise(
            &self.objective,
            normals,
            if large { Precision::Double } else { precision },
        )?;
        // A flat likelihood can fool the quasi-Newton estimate of what is left, but λ is never below 0.
        fits.iter_mut()
            .for_each(|fit| fit.converged = fit.statistic <= 2e-3 || (fit.converged && regular));
        let unsure: Vec<usize> = (0..fits.len())
            .filter(|&index| !fits[index].converged)
            .collect();
        for some in unsure.chunks(self.objective.newton_batch()) {
            let ceiling = self.exact_supremum()?;
            let mut starts: Vec<Start> = some
                .par_iter()
                .map(|&i| Start {
                    point: fits[i].point.clone(),
                    basis: orthonormal(normals[i].clone()),
                })
                .collect();
            if self.objective.store.backend.is_hardware_gpu() && !large {
                let rough = newton::maximise(
                    &self.objective,
                    starts.clone(),
                    Precision::Single,
                    Some(ceiling),
                )?;
                starts
                    .iter_mut()
                    .zip(rough)
                    .for_each(|(start, rough)| start.point = rough.point);
            }
            // Long steps and single precision both drift off the subset.
            for Start { point, basis } in &mut starts {
                *point -= &*basis * (basis.transpose() * (&*point - &self.origin));
            }
            let optima = newton::maximise(
                &self.objective,
                starts.clone(),
                Precision::Double,
                Some(ceiling),
            )?;
            for ((&index, mut optimum), Start { basis, .. }) in some.iter().zip(optima).zip(starts)
            {
                // Rows that are confidently wrong have no curvature to steer by. A constant policy has none such.
                if optimum.status == Status::Stalled {
                    let afresh = vec![Start {
                        point: self.origin.clone(),
                        basis,
                    }];
                    optimum = newton::maximise(
                        &self.objective,
                        afresh,
                        Precision::Double,
                        Some(ceiling),
                    )?
                    .swap_remove(0);
                }
                let (statistic, converged) = (
                    2.0 * (ceiling - optimum.supremum()),
                    optimum.status != Status::Stalled,
                );
                fits[index] = Restricted {
                    point: optimum.point,
                    statistic,
                    converged,
                };
            }
        }
        Ok(fits)
    }
}

/// Steps from a sample's optimum toward the whole log's, on the sample's information times `ratio`.
/// A gradient costs a fraction of an information matrix, and this leaves only one of those to compute.
fn approach(objective: &Objective, sample: Optimum, ratio: f64) -> Result<Vector> {
    let Some(inverse) = damped_inverse_factor(&(sample.local.information * ratio), 1e-12) else {
        return Ok(sample.point);
    };
    let (mut reached, mut trial, mut last) = (sample.point.clone(), sample.point, f64::INFINITY);
    for _ in 0..8 {
        let change =
            objective.changes(&trial, &Matrix::zeros(trial.len(), 1), Precision::Single)?;
        let whitened = &inverse * change.column(0).rows(1, trial.len());
        let decrement = whitened.norm_squared();
        if !(0.0..0.5 * last).contains(&decrement) {
            break;
        }
        reached.copy_from(&trial);
        trial += inverse.tr_mul(&whitened);
        if last.is_finite() && decrement * decrement / last < 2e-3 {
            reached = trial;
            break;
        }
        last = decrement;
    }
    Ok(reached)
}
