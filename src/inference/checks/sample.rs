//! The sample as the checks read it.

use crate::base::linalg::Matrix;
use crate::compute::Table;
use crate::design::Dataset;
use crate::families::{Residuals, Scored};

/// Products of smaller numbers would be subnormal, and slow.
const NEGLIGIBLE: f64 = 1e-7;

pub struct Sample<'a> {
    pub data: &'a Dataset<'a>,
    pub standardised: Table,
    pub whitened: Table,
    /// See [`Residuals`].
    pub residual: Table,
    pub variance: Table,
    /// Each step's episode and row, one episode after another.
    pub order: Vec<(usize, usize)>,
}

impl<'a> Sample<'a> {
    pub fn new(data: &'a Dataset, fit: &dyn Scored) -> Self {
        let design = &data.hypotheses.design;
        let block = &data.sample;
        let standardised = design.standardised(block);
        let (whitened, Residuals { residual, variance }) = rayon::join(
            || standardised.times(&design.whitening),
            || fit.residuals(block),
        );
        let mut order: Vec<(usize, usize)> = block.episodes.iter().copied().zip(0..).collect();
        order.sort_unstable();
        Self {
            data,
            standardised,
            whitened,
            residual: flushed(residual),
            variance: flushed(variance),
            order,
        }
    }
}

/// From outputs × rows.
fn flushed(mut values: Matrix) -> Table {
    for value in values.as_mut_slice() {
        *value = if value.abs() < NEGLIGIBLE {
            0.0
        } else {
            *value
        };
    }
    Table::of(values.ncols(), values.nrows(), values.as_slice())
}
