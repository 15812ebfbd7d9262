//! Warnings: what was noticed, which columns it concerns, and what to do.

mod actions;
mod fitting;
mod groups;
mod names;
mod power;
mod reading;
mod rows;
mod testing;
mod traps;

pub use reading::{cautions, whole_reals};
pub use rows::rows_dropped;

use super::findings::Findings;
use super::result::UnitResult;
use super::warning::Warning;
use crate::Error;
use crate::design::ActionKind;

pub fn warnings(findings: &Findings, units: &[UnitResult]) -> Vec<Warning> {
    let log = findings.data.executor.log;
    let has_choices = findings.data.encoding.action_kind == ActionKind::Choices;
    let is_guessed = has_choices && !findings.plan.settings.policy.names_action_kind();
    let all = [
        whole_reals(log).filter(|_| is_guessed),
        traps::changing_policy(findings),
        traps::copied_action(findings),
        traps::whole_numbers(findings),
        rows::unfilled(findings),
        rows::gaps(findings),
        rows::thinned(findings),
        rows::weighted(findings),
        rows::few_rows(findings),
        testing::few_episodes(findings, units),
        rows::outlying(findings),
        fitting::collinear(findings, units),
        fitting::separation(findings),
        actions::deterministic(findings),
        actions::beyond_bounds(findings),
        actions::clipped(findings),
        fitting::poor_fit(findings),
        testing::dependent(findings),
        fitting::not_converged(findings),
        power::low_power(findings),
        testing::cut_short(findings),
    ];
    cautions(log)
        .chain(testing::caveats(findings))
        .chain(all.into_iter().flatten())
        .collect()
}

pub fn gpu_unavailable(cause: &Error) -> Warning {
    let message = format!(
        "This job is large enough for the GPU, but that failed, so the CPU ran it. The answer \
         is the same. The cause: {cause}"
    );
    Warning::new("gpu_unavailable", message)
}

pub fn gpu_lost(cause: &Error) -> Warning {
    let message = format!(
        "One of the GPUs was lost, and the others did its work. The answer is the same. The cause: {cause}"
    );
    Warning::new("gpu_unavailable", message).about("lost")
}
