//! The efficient scores of some dropped units, summed within clusters. The cluster-robust test
//! needs nothing else.
//!
//! Everything is in coordinates where the whole log's information is the identity.

use rand::RngExt;

use crate::base::linalg::{Matrix, Vector, beside, outside};
use crate::base::random::stream;

/// With less expected variance than this, the fit has absorbed the scores and left only rounding.
const MIN_EXPECTED: f64 = 1e-6;
/// Leverage is followed along every direction if that takes no more numbers than this. Otherwise
/// it is followed along a few random ones, since only its mean square is used.
const MAX_LEVERAGE_VALUES: usize = 512;
const RANDOM_PROBES: usize = 2;

/// Which fit the scores are taken at.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum At {
    /// The fit without the units serves to test them.
    Restricted,
    /// The fit with all units serves to measure the noise alone.
    Full,
}

#[derive(Clone)]
pub struct Scores {
    /// Q holds the orthonormal directions that the units free, as parameters × directions.
    pub(super) basis: Matrix,
    /// Z holds probe vectors of unit length within Q, for Hutchinson's trace estimator. It is Q
    /// itself if that is small.
    pub(super) probes: Matrix,
    /// This many outputs share the information, and have a score each.
    outputs: usize,
    /// Each cluster adds Qᵀg, as directions × outputs.
    sums: Vec<f64>,
    /// Each cluster adds (I − QQᵀ)·H·Z, which is how its score moves when the other weights are
    /// refitted.
    leverage: Vec<f64>,
    /// This is E Σ‖Qᵀg‖² at the full fit, if steps were independent.
    expected: f64,
}

/// One cluster's part in some [`Scores`].
pub(super) struct Share {
    sums: Matrix,
    leverage: Matrix,
    left_by_fit: f64,
}

impl Scores {
    /// The most numbers that one cluster adds, for a likelihood of this size.
    pub(super) fn size(parameters: usize, outputs: usize) -> usize {
        parameters * outputs + MAX_LEVERAGE_VALUES.max(RANDOM_PROBES * parameters)
    }

    pub(super) fn new(basis: Matrix, outputs: usize) -> Self {
        let directions = basis.ncols();
        let probes = if directions <= RANDOM_PROBES || basis.len() <= MAX_LEVERAGE_VALUES {
            basis.clone()
        } else {
            let mut random = stream(0, &[]);
            let sign = |_, _| if random.random() { 1.0 } else { -1.0 };
            &basis * Matrix::from_fn(directions, RANDOM_PROBES, sign) / (directions as f64).sqrt()
        };
        Self {
            basis,
            probes,
            outputs,
            sums: Vec::new(),
            leverage: Vec::new(),
            expected: 0.0,
        }
    }

    /// `gradient` is parameters × outputs, and `information` is the cluster's H·Z.
    pub(super) fn share(&self, gradient: &Matrix, information: &Matrix) -> Share {
        Share {
            sums: self.basis.tr_mul(gradient),
            leverage: outside(&self.basis, information),
            left_by_fit: self.probes.dot(information) - information.norm_squared(),
        }
    }

    pub(super) fn add(&mut self, cluster: Share) {
        self.sums.extend(cluster.sums.iter());
        self.leverage.extend(cluster.leverage.iter());
        self.expected += self.weight_of_probe() * cluster.left_by_fit;
    }

    pub fn df(&self) -> usize {
        self.basis.ncols() * self.outputs
    }

    /// The degrees of freedom that each probe stands for.
    fn weight_of_probe(&self) -> f64 {
        self.df() as f64 / self.probes.ncols().max(1) as f64
    }

    /// Returns the Gram matrices between clusters, of their scores and of their leverages.
    pub fn products(&self, clusters: usize) -> [Matrix; 2] {
        let [of_sums, of_leverage] = [&self.sums, &self.leverage].map(|values| {
            let columns = Matrix::from_column_slice(values.len() / clusters, clusters, values);
            columns.transpose() * columns
        });
        [of_sums, of_leverage * self.weight_of_probe()]
    }

    /// Returns the scatter of the clusters' scores about their `shares` of the total, over what
    /// independent steps would give: first in the mean over all directions, and then along that
    /// total.
    pub fn scatter(parts: &[Self], shares: &[f64]) -> [f64; 2] {
        let parts = || parts.iter().filter(|part| part.df() > 0);
        let by_cluster = |part: &Self| Matrix::from_row_slice(shares.len(), part.df(), &part.sums);
        let expected: f64 = parts().map(|part| part.expected).sum();
        if expected <= MIN_EXPECTED {
            return [1.0, f64::INFINITY];
        }
        let sums: Vec<Matrix> = parts().map(by_cluster).collect();
        let sums = beside(&sums.iter().collect::<Vec<_>>());
        let total = sums.row_sum();
        let centred = &sums - Vector::from_column_slice(shares) * &total;
        let along = (&centred * total.transpose()).norm_squared()
            / total.norm_squared().max(f64::MIN_POSITIVE);
        [centred.norm_squared(), along * sums.ncols() as f64].map(|scatter| scatter / expected)
    }

    /// The variance of the clusters' scores over what independent steps would give.
    pub fn design_effect(parts: &[Self]) -> f64 {
        let sums = parts.iter().flat_map(|part| &part.sums);
        let observed: f64 = sums.map(|sum| sum * sum).sum();
        let expected: f64 = parts.iter().map(|part| part.expected).sum();
        if expected > MIN_EXPECTED {
            observed / expected
        } else {
            1.0
        }
    }
}
