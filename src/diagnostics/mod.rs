//! Checks of what the tests assume. Each returns a [`Finding`], and changes nothing.
//!
//! A new check is a function and a line in one of the tables below. docs/method.md shows them too.

mod absence;
mod autoregression;
mod basis;
mod cases;
mod challenge;
mod clustering;
mod context;
mod contribution;
mod copied_actions;
mod dependence;
mod drift;
mod duplicates;
mod episode_shares;
mod excess;
mod finding;
mod influence;
mod inputs;
mod interactions;
mod memory;
mod noise;
mod nonlinearity;
mod offers;
mod outliers;
mod persistent_noise;
mod piles;
mod predictions;
mod propensity;
mod regression;
mod repeats;
mod resets;
mod retest;
mod rival_columns;
mod rivals;
mod row_filter;
mod sample;
mod score_test;
mod segments;
mod serial_correlation;
mod smoother;
#[cfg(test)]
mod tests;
mod thresholds;
mod tree;

use rayon::prelude::*;

pub use absence::missed_shape;
pub use challenge::{Standard, challenge};
pub use context::Context;
pub use copied_actions::copies;
pub use dependence::trusted_blocks;
pub use episode_shares::Clustering;
pub use finding::{Check, Finding, Inflation, Remedy};
pub use memory::explained_by_memory;
pub use nonlinearity::{curved_units, followed_units, is_linear_gaussian, missed_curve};
pub use outliers::{Outlier, find_outliers};
pub use piles::{Pile, piles};
pub use retest::Claim;
pub use row_filter::RowFilter;

use crate::design::Dataset;

/// Of the log itself. An earlier remedy is taken first.
const OF_ROWS: [fn(&Dataset) -> Finding; 6] = [
    inputs::unread_inputs,
    inputs::leakage,
    inputs::alignment,
    duplicates::duplicates,
    outliers::outliers,
    repeats::action_repeat,
];

/// Of the residuals of any policy.
const OF_ANY_FIT: [fn(&Context) -> Finding; 2] = [memory::memory, drift::drift];

/// Of what a linear policy and χ² assume besides.
const OF_LINEAR_FIT: [fn(&Context) -> Finding; 8] = [
    nonlinearity::nonlinearity,
    nonlinearity::heteroskedasticity,
    serial_correlation::serial_correlation,
    noise::overdispersion,
    noise::sparsity,
    noise::shared_noise,
    clustering::clustering,
    clustering::panel_bias,
];

pub fn diagnose_rows(data: &Dataset) -> Vec<Finding> {
    OF_ROWS.iter().map(|check| check(data)).collect()
}

pub fn diagnose_fit(context: &Context) -> Vec<Finding> {
    let linear = OF_LINEAR_FIT.iter().filter(|_| context.is_linear());
    let checks: Vec<_> = OF_ANY_FIT.iter().chain(linear).collect();
    checks.par_iter().map(|check| check(context)).collect()
}
