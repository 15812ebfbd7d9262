//! Finds unmarked resets, where a step does not follow the one before it though no new episode
//! starts.

use super::basis::{Past, is_continuous, ninth_decile, sorted_sample};
use super::cases::Cases;
use crate::base::linalg::beside;
use crate::data::Timing;

/// A shock is a jump from this multiple of the ninth decile, which is four standard deviations of a
/// normal variable.
const JUMP: f64 = 2.4;
/// The sample has skipped some steps where two lie this many times further apart than is usual.
const SKIP: f64 = 16.0;

/// Whether each step's lags reach across a reset, at which the state jumps further than the last
/// state and action account for.
pub fn lags_cross_reset(cases: &Cases) -> Vec<bool> {
    let log = cases.data.executor.log;
    let mut crossing = vec![false; cases.steps()];
    if log.lags.deepest() == 0 || log.episodes() > Some(1) {
        return crossing;
    }
    let is_state = |&variable: &usize| {
        cases.data.timing(cases.terms[variable]) == Timing::State(0)
            && is_continuous(cases.variable(variable))
    };
    let states = cases
        .values
        .select_columns(&Vec::from_iter((0..cases.leading()).filter(is_state)));
    let earlier = Past::Lag(1).of_each(cases, &beside(&[&states, &cases.actions()]));
    let shocks = cases
        .regression(earlier)
        .residuals(&cases.centred(states), &[])
        .abs();
    for column in shocks.column_iter() {
        let limit = JUMP * ninth_decile(column.as_slice());
        for step in (0..column.len()).filter(|&step| column[step] > limit) {
            crossing[step..column.len().min(step + log.lags.deepest())].fill(true);
        }
    }
    crossing
}

/// Counts, for each step, the unbroken steps just before it. A new episode, a gap in the sample and
/// lags that cross a reset are breaks.
pub fn steps_since_break(cases: &Cases) -> Vec<usize> {
    let block = &cases.block;
    let gap = |step: usize| block.positions[step].abs_diff(block.positions[step.max(1) - 1]) as f64;
    let gaps = sorted_sample(&Vec::from_iter((0..block.rows()).map(gap)));
    let crossing = lags_cross_reset(cases);
    let mut counts = vec![0; block.rows()];
    for step in 1..block.rows() {
        let follows = block.episodes[step] == block.episodes[step - 1]
            && gap(step) <= SKIP * gaps[gaps.len() / 2]
            && !(crossing[step] || crossing[step - 1]);
        counts[step] = if follows { counts[step - 1] + 1 } else { 0 };
    }
    counts
}
