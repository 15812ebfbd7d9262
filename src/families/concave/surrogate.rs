//! A cheap surrogate for the log-likelihood around the full fit, on which subsets take their first
//! steps.
//!
//! It is the whole log's quadratic model, plus what such a model misses on a sample. The sample's own
//! quadratic is a control variate, so only the higher orders carry sampling error.

use super::likelihood::Likelihood;
use super::newton::{Optimum, Status};
use crate::Result;
use crate::base::linalg::{Matrix, Vector};
use crate::base::triangular::times;
use crate::compute::Precision;

/// With fewer rows, its optimum is no nearer than the quadratic model's.
const MIN_ROWS_PER_WEIGHT: f64 = 24.0;

pub struct Surrogate<'a> {
    sample: Likelihood<'a>,
    anchor: Vector,
    /// The log has this many rows for each of the sample's.
    scale: f64,
    /// The whole log's gradient and Hessian at the anchor, less the sample's times that scale.
    slope: Vector,
    curvature: Matrix,
}

impl<'a> Surrogate<'a> {
    /// Returns None where it would not pay. Workers or a GPU would wait while the host went through
    /// the sample.
    pub fn new(whole: &Likelihood, sample: Likelihood<'a>, full: &Optimum) -> Result<Option<Self>> {
        let [executor, of_sample] = [whole, &sample].map(|likelihood| &likelihood.store.executor);
        if sample.rows < MIN_ROWS_PER_WEIGHT * full.point.len() as f64
            || full.status != Status::Converged
            || executor.is_distributed()
            || executor.backend.kind() != of_sample.backend.kind()
        {
            return Ok(None);
        }
        let anchor = full.point.clone();
        let sampled = sample
            .derivatives(std::slice::from_ref(&anchor), Precision::Single)?
            .swap_remove(0);
        let scale = whole.rows / sample.rows;
        Ok(Some(Self {
            slope: &full.local.gradient - sampled.gradient * scale,
            curvature: sampled.information * scale - &full.local.information,
            sample,
            anchor,
            scale,
        }))
    }

    /// Approximates [`Likelihood::changes`].
    pub fn changes(&self, steps: &Matrix) -> Result<Matrix> {
        let mut changes = self
            .sample
            .changes(&self.anchor, steps, Precision::Single)?
            * self.scale;
        let slope_changes = times(&self.curvature, steps);
        for (index, mut change) in changes.column_iter_mut().enumerate() {
            let (step, slope_change) = (steps.column(index), slope_changes.column(index));
            change[0] += step.dot(&self.slope) + 0.5 * step.dot(&slope_change);
            change
                .rows_mut(1, step.len())
                .axpy(1.0, &(&self.slope + slope_change), 1.0);
        }
        Ok(changes)
    }
}
