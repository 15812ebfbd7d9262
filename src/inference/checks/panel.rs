//! Features that never change within an episode, such as a goal, beside states that actions move.
//!
//! Such features act as intercepts for the episodes. Where the agent's own noise walks the state
//! about, those bias the other weights, as in any short dynamic panel, and the bias leaks back into
//! their own tests. With k of them in N episodes it moves √λ by up to about k/√N.

use super::sample::Sample;
use crate::design::ActionKind;

/// How much of √λ may be that bias.
pub fn margin(Sample { data, order, .. }: &Sample) -> f64 {
    let (Some(episodes), ActionKind::Amounts) =
        (data.executor.log.episodes(), data.encoding.action_kind)
    else {
        return 0.0;
    };
    let value = |row: usize, term: usize| data.sample.features.row(row)[term];
    let changes = |&term: &usize| {
        let mut neighbours = order.iter().zip(order.iter().skip(1));
        neighbours.any(|(&(episode, row), &(next_episode, next_row))| {
            episode == next_episode && value(row, term) != value(next_row, term)
        })
    };
    let live = (0..data.terms()).filter(|&term| data.hypotheses.design.is_live(term));
    let (moving, fixed): (Vec<usize>, Vec<usize>) = live.partition(changes);
    if moving.is_empty() {
        return 0.0;
    }
    fixed.len().min(episodes - 1) as f64 / (episodes as f64).sqrt()
}
