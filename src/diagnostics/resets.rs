//! Where a step does not follow the one before it, though the log marks no new episode.

use super::basis::{Past, is_continuous, ninth_decile, sorted_sample};
use super::cases::Cases;
use crate::base::linalg::beside;
use crate::data::Timing;

/// In multiples of the ninth decile, which makes four deviations of a normal variable.
const JUMP: f64 = 2.4;
/// The sample has skipped some steps where two lie this many times further apart than is usual.
const SKIP: f64 = 16.0;

/// Whether each step's lags reach across a reset, at which the state jumps further than the last state
/// and action account for.
pub fn have_foreign_lags(cases: &Cases) -> Vec<bool> {
    let log = cases.data.executor.log;
    let mut foreign = vec![false; cases.steps()];
    if log.lags.deepest() == 0 || log.episodes() > Some(1) {
        return foreign;
    }
    let is_state = |&own: &usize| {
        cases.data.timing(cases.terms[own]) == Timing::State(0)
            && is_continuous(cases.variable(own))
    };
    let states = cases
        .values
        .select_columns(&Vec::from_iter((0..cases.leading()).filter(is_state)));
    let earlier = Past::Lag(1).of_each(cases, &beside(&[&states, &cases.actions()]));
    let shocks = cases
        .regression(earlier)
        .residuals(&cases.centred(states), &[])
        .abs();
    for own in shocks.column_iter() {
        let limit = JUMP * ninth_decile(own.as_slice());
        for step in (0..own.len()).filter(|&step| own[step] > limit) {
            foreign[step..own.len().min(step + log.lags.deepest())].fill(true);
        }
    }
    foreign
}

/// For each step, how many of those just before it are its own past, with lags that are their own too.
pub fn steps_since_break(cases: &Cases) -> Vec<usize> {
    let block = &cases.block;
    let gap = |step: usize| block.positions[step].abs_diff(block.positions[step.max(1) - 1]) as f64;
    let gaps = sorted_sample(&Vec::from_iter((0..block.rows()).map(gap)));
    let foreign = have_foreign_lags(cases);
    let mut counts = vec![0; block.rows()];
    for step in 1..block.rows() {
        let follows = block.episodes[step] == block.episodes[step - 1]
            && gap(step) <= SKIP * gaps[gaps.len() / 2]
            && !(foreign[step] || foreign[step - 1]);
        counts[step] = if follows { counts[step - 1] + 1 } else { 0 };
    }
    counts
}
