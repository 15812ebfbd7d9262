//! Estimates the optimisers' work, for the plan.

use crate::design::{Dataset, Hypotheses};
use crate::families::family::Workload;

/// A subset takes about five gradient passes, at four flops for each row and parameter.
const FLOPS_PER_WEIGHT: f64 = 5.0 * 4.0;
/// This many outputs are assumed until the log has been read.
const TYPICAL_OUTPUTS: f64 = 3.0;

pub fn rough_flops(workload: Workload) -> f64 {
    workload.rows * workload.subsets * TYPICAL_OUTPUTS * workload.features * FLOPS_PER_WEIGHT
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
