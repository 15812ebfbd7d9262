//! Fits the full policy, and then each subset from there.

use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::lbfgs::MEMORY;
use super::likelihood::Likelihood;
use super::newton::{LARGE_WEIGHTS, Newton, Optimum, Start, Status};
use super::quasi_newton::{QuadraticModel, Restricted};
use super::surrogate::Surrogate;
use super::warm_start::{by_lbfgs, from_pilot};
use crate::Result;
use crate::base::error::refuse;
use crate::base::linalg::{Factor, Matrix, Vector, beside, orthonormal};
use crate::base::ordered::in_order;
use crate::base::ranges::ranges;
use crate::compute::Precision;
use crate::design::MODEST_PARAMETERS;

/// λ is never below 0, so a subset that has come this close has converged, whatever its optimiser
/// believes.
const NEGLIGIBLE_STATISTIC: f64 = 2e-3;
/// A batch fills whole SIMD vectors with subsets.
const BATCH_MULTIPLE: usize = 16;
const LARGEST_BATCH: usize = 4096;
/// This many subsets are looked at to size a batch.
const PROBED_SUBSETS: usize = 8;

/// What brings the full policy near its optimum, before Newton's method takes over.
pub enum WarmStart<'a> {
    None,
    /// A sample of the rows has a fit that is a good start for the whole.
    Pilot(Box<Likelihood<'a>>),
    /// L-BFGS is preconditioned by the information among the outputs, for one column at the start.
    Curvature(Matrix),
}

pub struct Problem<'a> {
    pub(super) likelihood: Likelihood<'a>,
    /// These are the best constant policy's weights, which every subset can express.
    origin: Vector,
    /// No fit may move along these directions.
    pub(super) pinned: Matrix,
    pub full: Optimum,
    model: QuadraticModel,
    surrogate: Option<Surrogate<'a>>,
    /// Subsets that finish in f64 are compared with the full policy's ℓ in f64.
    exact: OnceLock<f64>,
}

impl<'a> Problem<'a> {
    pub fn new(
        likelihood: Likelihood<'a>,
        warm_start: WarmStart<'a>,
        origin: Vector,
        start: Vector,
        pinned: Matrix,
    ) -> Result<Self> {
        let monitor = likelihood.store.executor.monitor();
        monitor.begin("fitting the full policy, pass", None);
        let from = |point: Vector| Start {
            point,
            basis: pinned.clone(),
        };
        let maximise = |point: Vector, precision: Precision| {
            Newton {
                likelihood: &likelihood,
                precision,
                ceiling: None,
            }
            .maximise_one(from(point))
        };
        let start = match &warm_start {
            WarmStart::None => start,
            WarmStart::Pilot(pilot) => from_pilot(&likelihood, pilot, from(start))?,
            WarmStart::Curvature(curvature) => by_lbfgs(&likelihood, curvature, start)?,
        };
        let mut full = maximise(start, Precision::Single)?;
        let mut exact = OnceLock::new();
        if full.status != Status::Converged {
            // Its matrices are freed first.
            let reached = { full }.point;
            full = maximise(reached, Precision::Double)?;
            if likelihood.is_newton_costly() && full.status != Status::Converged {
                refuse!(
                    Limit,
                    "the weights do not settle, as when an action is very rare or perfectly \
                     predictable, and the limit is then {MODEST_PARAMETERS} parameters. Use \
                     [--policy neural], or fit fewer with [--features] or [--exclude]"
                );
            }
            if full.status == Status::Stalled {
                full = maximise(origin.clone(), Precision::Double)?;
            }
            exact = OnceLock::from(full.supremum());
        }

        let reusable = full
            .factor
            .take()
            .filter(|_| full.status == Status::Converged);
        let Some(factor) = reusable.or_else(|| damped_factor(&full)) else {
            refuse!(
                Input,
                "the likelihood overflows; the features or [--sigma] are on an extreme scale"
            );
        };
        let rough = match &warm_start {
            WarmStart::Pilot(pilot) => pilot,
            _ => &likelihood,
        };
        let to_origin = Matrix::from_columns(&[&origin - &full.point]);
        let rough_gain = rough.changes(&full.point, &to_origin, Precision::Single)?[0];
        let origin_gain = rough_gain * likelihood.rows / rough.rows;
        let model = QuadraticModel::new(&full, &origin, origin_gain, factor);
        let surrogate = match warm_start {
            WarmStart::Pilot(pilot) => Surrogate::new(&likelihood, *pilot, &full)?,
            _ => None,
        };
        Ok(Self {
            surrogate,
            likelihood,
            origin,
            pinned,
            full,
            model,
            exact,
        })
    }

    /// Returns λ for each of `count` subsets, and whether its fit converged.
    pub fn statistics(
        &self,
        count: usize,
        normals: impl Fn(usize) -> Matrix + Sync,
        precision: Precision,
    ) -> Result<Vec<(f64, bool)>> {
        self.restricted(count, normals, precision, |fit| {
            (fit.statistic, fit.converged)
        })
    }

    /// The weights of one subset's fit.
    pub fn best_within(&self, normals: &Matrix) -> Result<Vector> {
        if normals.ncols() == 0 {
            return Ok(self.full.point.clone());
        }
        let mut points =
            self.restricted(1, |_| normals.clone(), Precision::Single, |fit| fit.point)?;
        Ok(points.swap_remove(0))
    }

    /// Fits `count` subsets, whose normals (parameters × df) are made as they are needed.
    pub(super) fn restricted<T: Send>(
        &self,
        count: usize,
        normals: impl Fn(usize) -> Matrix + Sync,
        precision: Precision,
        keep: impl Fn(Restricted) -> T + Sync,
    ) -> Result<Vec<T>> {
        let capacity = self.likelihood.store.executor.capacity();
        let probed = (0..count).step_by(count.div_ceil(PROBED_SUBSETS).max(1));
        let widest = probed
            .map(|index| normals(index).ncols())
            .max()
            .unwrap_or(0);
        let size = batch_size(capacity.batch_values, self.origin.len(), widest);
        let batches: Vec<Range<usize>> = ranges(count, size).collect();
        let fit = |batch: &Range<usize>| {
            let with_pinned = |index: usize| {
                let stated = normals(batch.start + index);
                if self.pinned.is_empty() {
                    stated
                } else {
                    beside(&[&stated, &self.pinned])
                }
            };
            let fits = self.batch(batch.len(), with_pinned, precision)?;
            Ok(fits.into_iter().map(&keep).collect::<Vec<T>>())
        };
        let mut kept = Vec::with_capacity(count);
        in_order(&batches, capacity.batches_in_flight, fit, |batch| {
            kept.extend(batch);
            Ok(())
        })?;
        Ok(kept)
    }

    fn has_large_weights(&self) -> bool {
        self.full.point.norm() > LARGE_WEIGHTS
    }

    /// Normals can be as large as the information, so they are recomputed rather than kept.
    fn batch(
        &self,
        count: usize,
        normals: impl Fn(usize) -> Matrix + Sync,
        precision: Precision,
    ) -> Result<Vec<Restricted>> {
        let precision = if self.has_large_weights() {
            Precision::Double
        } else {
            precision
        };
        let all = (0..count).into_par_iter().map(&normals).collect();
        let mut fits =
            self.model
                .maximise(&self.likelihood, self.surrogate.as_ref(), all, precision)?;
        // A flat likelihood can fool the quasi-Newton estimate of what is left.
        let is_curved = self.full.status == Status::Converged;
        for fit in &mut fits {
            fit.converged = fit.statistic <= NEGLIGIBLE_STATISTIC || (fit.converged && is_curved);
        }
        let unsure: Vec<usize> = (0..fits.len())
            .filter(|&index| !fits[index].converged)
            .collect();
        for some in unsure.chunks(self.likelihood.newton_batch()) {
            let start = |&index: &usize| Start {
                point: fits[index].point.clone(),
                basis: orthonormal(normals(index)),
            };
            let finished = self.finish_by_newton(some.par_iter().map(start).collect())?;
            for (&index, fit) in some.iter().zip(finished) {
                fits[index] = fit;
            }
        }
        Ok(fits)
    }

    fn finish_by_newton(&self, mut starts: Vec<Start>) -> Result<Vec<Restricted>> {
        let ceiling = self.exact_supremum()?;
        let exact = Newton {
            likelihood: &self.likelihood,
            precision: Precision::Double,
            ceiling: Some(ceiling),
        };
        let capacity = self.likelihood.store.executor.capacity();
        if capacity.single_goes_first && !self.has_large_weights() {
            let rough = Newton {
                precision: Precision::Single,
                ..exact
            }
            .maximise(starts.clone())?;
            for (start, rough) in starts.iter_mut().zip(rough) {
                start.point = rough.point;
            }
        }
        // Long steps and single precision both drift off the subset.
        for Start { point, basis } in &mut starts {
            *point -= &*basis * (basis.transpose() * (&*point - &self.origin));
        }
        let optima = exact.maximise(starts.clone())?;
        let conclude = |(mut optimum, Start { basis, .. }): (Optimum, Start)| {
            // Rows that are confidently wrong have no curvature to steer by, and a constant policy
            // has no such rows.
            if optimum.status == Status::Stalled {
                optimum = exact.maximise_one(Start {
                    point: self.origin.clone(),
                    basis,
                })?;
            }
            Ok(Restricted {
                statistic: 2.0 * (ceiling - optimum.supremum()),
                converged: optimum.status != Status::Stalled,
                point: optimum.point,
            })
        };
        optima.into_iter().zip(starts).map(conclude).collect()
    }

    fn exact_supremum(&self) -> Result<f64> {
        if let Some(&known) = self.exact.get() {
            return Ok(known);
        }
        let anchor = std::slice::from_ref(&self.full.point);
        let at_anchor = self.likelihood.derivatives(anchor, Precision::Double)?[0].log_likelihood;
        Ok(*self.exact.get_or_init(|| at_anchor + self.full.remaining))
    }
}

/// Sizes a batch of subsets that each lose about `df` of the parameters.
fn batch_size(cached_values: usize, parameters: usize, df: usize) -> usize {
    /// A wide policy's subsets outgrow any cache, and this many share the cost of a pass.
    const WIDE_BATCH: usize = 256;
    /// Not even a vector of subsets may take more than this.
    const MAX_VALUES: usize = 1 << 26;
    let each = parameters * (df + 2 * MEMORY);
    let if_wide = (4 * parameters * parameters / each).min(WIDE_BATCH);
    let wanted = (cached_values / each).max(if_wide);
    let size = wanted
        .clamp(BATCH_MULTIPLE, LARGEST_BATCH)
        .min(MAX_VALUES / each);
    if size < BATCH_MULTIPLE {
        size.max(1)
    } else {
        size - size % BATCH_MULTIPLE
    }
}

/// Without a ridge, a flat direction would invite subsets to start absurdly far along it.
fn damped_factor(full: &Optimum) -> Option<Factor> {
    const IF_CURVED: f64 = 1e-12;
    const IF_FLAT: f64 = 1e-2;
    const OF_LARGEST_CURVATURE: f64 = 1e-6;
    let ridge = if full.status == Status::Converged {
        IF_CURVED
    } else {
        IF_FLAT + OF_LARGEST_CURVATURE * full.local.information.diagonal().max()
    };
    Factor::damped(&full.local.information, ridge)
}
