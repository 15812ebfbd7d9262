//! Diagnostics, which check what the tests assume. Each returns a [`Finding`], and changes nothing.
//!
//! To add one, write a function in a new file, declare its module here, and add a line to
//! [`DIAGNOSTICS`]. It names itself with [`Check::Other`], and its [`Remedy`] says what a run does
//! about a failure. `inputs.rs` has the shortest examples. docs/method.md shows the same table.

mod absence;
mod autoregression;
mod basis;
mod beyond_history;
mod cases;
mod challenge;
mod clustering;
mod context;
mod contribution;
mod copied_actions;
mod dependence;
mod disturbances;
mod drift;
mod duplicates;
mod episode_shares;
mod excess;
mod finding;
mod history;
mod immediate;
mod influence;
mod inputs;
mod interactions;
mod lagged_series;
mod memory;
mod noise;
mod nonlinearity;
mod offers;
mod outliers;
mod persistent_noise;
mod piles;
mod posterior;
mod predictions;
mod propensity;
mod random_slopes;
mod regression;
mod repeats;
mod replay;
mod resets;
mod retest;
mod reverse_causation;
mod rival_columns;
mod rivals;
mod row_filter;
mod sample;
mod score_test;
mod segments;
mod serial_correlation;
mod smoother;
mod strata;
#[cfg(test)]
mod tests;
mod thresholds;
mod transitions;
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
pub use random_slopes::random_slopes;
pub use retest::Claim;
pub use row_filter::RowFilter;

use self::Diagnostic::{AnyFit, LinearFit, Rows};
use crate::design::Dataset;
use crate::families::Fitted;

/// A diagnostic holds about this many copies of the sample, so the memory limits how many run at
/// once.
const SAMPLE_COPIES: usize = 4;

/// A diagnostic, by what it reads.
enum Diagnostic {
    /// It reads the log, before any fit.
    Rows(fn(&Dataset) -> Finding),
    /// It reads the residuals of any policy.
    AnyFit(fn(&Context) -> Finding),
    /// It checks what only a linear policy and χ² assume.
    LinearFit(fn(&Context) -> Finding),
}

/// Findings come in this order, and an earlier row filter is applied first.
const DIAGNOSTICS: &[Diagnostic] = &[
    Rows(inputs::unread_inputs),
    Rows(inputs::leakage),
    Rows(inputs::alignment),
    Rows(duplicates::duplicates),
    Rows(outliers::outliers),
    Rows(repeats::action_repeat),
    AnyFit(memory::memory),
    AnyFit(drift::drift),
    LinearFit(nonlinearity::nonlinearity),
    LinearFit(nonlinearity::heteroskedasticity),
    LinearFit(serial_correlation::serial_correlation),
    LinearFit(noise::overdispersion),
    LinearFit(noise::sparsity),
    LinearFit(noise::shared_noise),
    LinearFit(clustering::clustering),
    LinearFit(clustering::panel_bias),
];

pub fn diagnose_rows(data: &Dataset) -> Vec<Finding> {
    let run = |diagnostic: &Diagnostic| match diagnostic {
        Rows(check) => Some(check(data)),
        AnyFit(_) | LinearFit(_) => None,
    };
    DIAGNOSTICS.iter().filter_map(run).collect()
}

/// Also returns the context, for the retests. A fit that gives no residuals has none, and no
/// findings.
pub fn diagnose_fit<'a>(
    data: &'a Dataset,
    fitted: &dyn Fitted,
) -> (Option<Context<'a>>, Vec<Finding>) {
    let Some(residualiser) = fitted.residualiser() else {
        return (None, Vec::new());
    };
    let context = Context::new(data, fitted, residualiser);
    let run = |diagnostic: &Diagnostic| match diagnostic {
        Rows(_) => None,
        AnyFit(check) => Some(check(&context)),
        LinearFit(check) => context.is_linear().then(|| check(&context)),
    };
    let sample_bytes = size_of_val(context.views[0].cases.values.as_slice());
    let at_once = data.memory.resident_rows / (SAMPLE_COPIES * sample_bytes).max(1);
    let waves = DIAGNOSTICS.chunks(at_once.max(1));
    let findings = waves
        .flat_map(|wave| wave.par_iter().filter_map(run).collect::<Vec<_>>())
        .collect();
    (Some(context), findings)
}
