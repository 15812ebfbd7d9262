//! Describes the work of an exhaustive subset search in linear regression, by the sweep operator.

use serde::{Deserialize, Serialize};

use crate::base::linalg::Matrix;

/// A kernel walks all subsets of at most this many units below each prefix.
pub const SWEPT_UNITS: usize = 16;

/// The fit that remains once each of the other units has been kept or dropped.
///
/// Dropping unit p adds ‖B_p‖²/C_pp to the loss, and then sweeps p out of the coefficients B and
/// their covariance C. Walking the tree of subsets this way costs a constant per subset.
///
/// Bit `units − 1 − p` of a mask says that unit p is dropped. A mask is returned when its loss is
/// within `maybe`, and dropping any one more unit takes the loss beyond `surely`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Prefix {
    pub covariance: Matrix,
    /// It has a row for each unit and a column for each output.
    pub coefficients: Matrix,
    /// With k units dropped, a loss above `maybe[k]` is rejected.
    pub maybe: Vec<f64>,
    /// With k units dropped, a loss below `surely[k]` is accepted.
    pub surely: Vec<f64>,
}

impl Prefix {
    pub fn units(&self) -> usize {
        self.covariance.nrows()
    }

    pub fn outputs(&self) -> usize {
        self.coefficients.ncols()
    }

    /// Lists the units from last to first. Each gives its coefficients, and then its covariances
    /// with the units from the last back to itself. Sweeping a unit out then leaves the front of
    /// this same layout.
    pub(super) fn packed(&self) -> impl Iterator<Item = f64> {
        let units = self.units();
        (0..units).rev().flat_map(move |p| {
            let coefficients =
                (0..self.outputs()).map(move |output| self.coefficients[(p, output)]);
            coefficients.chain((p..units).rev().map(move |q| self.covariance[(p, q)]))
        })
    }
}
