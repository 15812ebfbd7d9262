//! The work of an exhaustive Gaussian search, as plain data.

use serde::{Deserialize, Serialize};

use crate::base::linalg::Matrix;

/// A kernel walks all subsets of at most this many units below each prefix.
pub const SWEPT_UNITS: usize = 16;

/// The fit that is left once it is decided which of the other units are dropped.
///
/// Dropping unit p adds ‖B_p‖²/C_pp to the loss, and then sweeps p out of the coefficients B and
/// their covariance C. Walking the tree of subsets this way costs a constant per subset.
///
/// Bit `units − 1 − p` of a mask says that unit p is dropped. A mask is returned when its loss is
/// within `maybe`, and dropping any one more unit takes the loss beyond `surely`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Prefix {
    pub covariance: Matrix,
    /// units × outputs.
    pub coefficients: Matrix,
    /// By the number of units dropped: a greater loss is rejected.
    pub maybe: Vec<f64>,
    /// By the number of units dropped: a smaller loss is accepted.
    pub surely: Vec<f64>,
}

impl Prefix {
    pub fn units(&self) -> usize {
        self.covariance.nrows()
    }

    pub fn outputs(&self) -> usize {
        self.coefficients.ncols()
    }

    /// From the last unit to the first: its coefficients, then its covariances with itself and the
    /// units after it, last first. Sweeping a unit out then leaves the front of this same layout.
    pub(super) fn packed(&self) -> impl Iterator<Item = f64> {
        let units = self.units();
        (0..units).rev().flat_map(move |p| {
            let coefficients =
                (0..self.outputs()).map(move |output| self.coefficients[(p, output)]);
            coefficients.chain((p..units).rev().map(move |q| self.covariance[(p, q)]))
        })
    }
}
