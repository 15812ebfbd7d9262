//! What these optimisers cost.

use crate::design::{Dataset, Hypotheses};
use crate::families::family::Workload;

/// Five gradient passes per subset, at four flops for each row and parameter.
const FLOPS_PER_WEIGHT: f64 = 5.0 * 4.0;
/// Stands in for the outputs until the log has been read.
const TYPICAL_OUTPUTS: f64 = 3.0;

pub fn rough_flops(
    Workload {
        rows,
        features,
        subsets,
    }: Workload,
) -> f64 {
    rows * subsets * TYPICAL_OUTPUTS * features * FLOPS_PER_WEIGHT
}

pub fn flops_per_subset(data: &Dataset) -> f64 {
    let Hypotheses {
        design,
        shared,
        outputs,
        ..
    } = &data.hypotheses;
    let weights = (design.width() + shared.rank()) * outputs;
    data.records() as f64 * weights as f64 * FLOPS_PER_WEIGHT
}
