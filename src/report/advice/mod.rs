//! Warnings: what was noticed, which columns it concerns, and what to do.

mod actions;
mod fitting;
mod names;
mod pitfalls;
mod reading;
mod rows;
mod testing;

pub use reading::{cautions, read_against_type};
pub use rows::rows_dropped;

use super::analysis::Analysis;
use super::result::UnitResult;
use super::warning::Warning;
use crate::Error;
use crate::design::ActionKind;

pub fn warnings(analysis: &Analysis, units: &[UnitResult]) -> Vec<Warning> {
    let log = analysis.source.log;
    let is_as_read = (analysis.data.encoding.action_kind == ActionKind::Discrete) == log.discrete;
    let is_guessed = is_as_read && !analysis.plan.settings.policy.names_action_kind();
    let all = [
        read_against_type(log).filter(|_| is_guessed),
        pitfalls::changing_policy(analysis),
        pitfalls::copied_action(analysis),
        pitfalls::whole_numbers(analysis),
        rows::unfilled(analysis),
        rows::gaps(analysis),
        rows::thinned(analysis),
        rows::weighted(analysis),
        rows::few_rows(analysis),
        testing::few_episodes(analysis, units),
        rows::outlying(analysis),
        rows::repeated(analysis),
        fitting::collinear(analysis, units),
        fitting::separation(analysis),
        actions::deterministic(analysis),
        actions::beyond_bounds(analysis),
        actions::clipped(analysis),
        fitting::poor_fit(analysis),
        testing::dependent(analysis),
        fitting::not_converged(analysis),
        testing::low_power(analysis),
        testing::cut_short(analysis),
    ];
    cautions(log)
        .chain(testing::caveats(analysis))
        .chain(all.into_iter().flatten())
        .collect()
}

pub fn gpu_unavailable(cause: &Error) -> Warning {
    let message = message!(
        "This job is large enough for the GPU, but that failed, so the CPU ran it. The answer \
         is the same. The cause: {cause}"
    );
    Warning::new("gpu_unavailable", message)
}

pub fn matrices_refused(adapter: String) -> Warning {
    let message = format!(
        "The cooperative matrices of {adapter} failed a check, so its plain kernels ran. The answer is the same."
    );
    Warning::new("gpu_unavailable", message).about("matrices")
}

pub fn gpu_lost(cause: &Error) -> Warning {
    let message = message!(
        "One of the GPUs was lost, and the others did its work. The answer is the same. The cause: {cause}"
    );
    Warning::new("gpu_unavailable", message).about("lost")
}
