//! Follows the cases' episodes from their first rows, including the rows that are no cases.

use std::collections::HashMap;
use std::mem::replace;

use super::cases::{Cases, action_columns};
use crate::Result;

/// One step of an episode.
pub struct Step<'a> {
    /// Its [`action_columns`].
    pub actions: &'a [f64],
    /// The standardised values of the terms that were asked for. If the log has rewards, the one
    /// before this step follows them.
    pub state: &'a [f64],
    /// The cases that lie at this step.
    pub cases: &'a [usize],
}

/// Visits the steps in order, each with its episode's own copy of `start`.
pub fn replay<T: Clone>(
    cases: &Cases,
    terms: &[usize],
    start: T,
    mut visit: impl FnMut(&mut T, Step),
) -> Result<()> {
    let Cases { data, block, .. } = cases;
    let (design, log) = (&data.hypotheses.design, data.executor.log);
    let mut order = Vec::from_iter(0..cases.len());
    order.sort_unstable_by_key(|&case| block.positions[case]);
    let (mut waiting, mut episodes) = (&order[..], HashMap::new());
    log.replay(block, |steps, rewards| {
        let actions = action_columns(data, &steps.actions).transpose();
        let states = data.encoding.terms.expand(steps.features);
        for (row, (position, episode)) in steps.positions.iter().zip(steps.episodes).enumerate() {
            let reached = waiting.partition_point(|&case| block.positions[case] <= *position);
            let standardised =
                |&term: &usize| (states.row(row)[term] - design.centre[term]) / design.scale[term];
            let (kept, reward) = episodes
                .entry(episode)
                .or_insert_with(|| (start.clone(), 0.0));
            let reward = log.has_rewards().then_some(replace(reward, rewards[row]));
            let step = Step {
                actions: &actions.as_slice()[row * actions.nrows()..][..actions.nrows()],
                state: &Vec::from_iter(terms.iter().map(standardised).chain(reward)),
                cases: waiting.split_off(..reached).unwrap_or_default(),
            };
            visit(kept, step);
        }
    })
}
