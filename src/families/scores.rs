//! A unit's efficient scores, summed within clusters: all that the robust test needs.
//!
//! Everything is in coordinates where the whole log's information is the identity.

use crate::base::linalg::{Matrix, outside};

/// With less expected variance than this, the fit has absorbed the scores and left only rounding.
const LEAST_EXPECTED: f64 = 1e-6;

/// Which fit the scores are taken at.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum At {
    /// Without the unit, to test it.
    Restricted,
    /// With all units, to measure the noise alone.
    Full,
}

pub struct Scores {
    /// Q, the orthonormal directions that the unit frees, as parameters × directions.
    pub(super) basis: Matrix,
    /// Outputs that share the information, and have a score each.
    outputs: usize,
    /// For each cluster Qᵀg, as directions × outputs.
    sums: Vec<f64>,
    /// For each cluster (I − QQᵀ)·H·Q: how its score moves when the other weights are refitted.
    leverage: Vec<f64>,
    /// E Σ‖Qᵀg‖² at the full fit, if steps were independent.
    expected: f64,
}

impl Scores {
    pub(super) fn new(basis: Matrix, outputs: usize) -> Self {
        Self {
            basis,
            outputs,
            sums: Vec::new(),
            leverage: Vec::new(),
            expected: 0.0,
        }
    }

    /// `gradient` is parameters × outputs, and `information` is the cluster's H·Q.
    pub(super) fn add_cluster(&mut self, gradient: &Matrix, information: &Matrix) {
        self.sums.extend((self.basis.transpose() * gradient).iter());
        self.leverage
            .extend(outside(&self.basis, information).iter());
        let left_by_fit = self.basis.dot(information) - information.norm_squared();
        self.expected += self.outputs as f64 * left_by_fit;
    }

    pub fn directions(&self) -> usize {
        self.basis.ncols()
    }

    /// The sums and the leverages, each with a column per cluster.
    pub fn by_cluster(&self, clusters: usize) -> [Matrix; 2] {
        [&self.sums, &self.leverage]
            .map(|values| Matrix::from_column_slice(values.len() / clusters, clusters, values))
    }

    /// The variance of the clusters' scores over what independent steps would give.
    pub fn design_effect(parts: &[Self]) -> f64 {
        let sums = parts.iter().flat_map(|part| &part.sums);
        let observed: f64 = sums.map(|sum| sum * sum).sum();
        let expected: f64 = parts.iter().map(|part| part.expected).sum();
        if expected > LEAST_EXPECTED {
            observed / expected
        } else {
            1.0
        }
    }
}
