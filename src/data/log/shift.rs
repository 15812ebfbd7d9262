//! Pairs each action with the state some rows earlier in its episode.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::agent_ids::canonical;
use super::definition::{Log, Sources};
use crate::base::error::refuse;
use crate::base::words::count;
use crate::data::formats::account::LeftOut;
use crate::data::formats::picked::{Picks, picked};
use crate::{Monitor, Result};

impl Log {
    pub(super) fn shift(&mut self, by: usize, monitor: &Monitor) -> Result<()> {
        let [states, actions] = self.pair(by, monitor)?.map(Arc::new);
        if actions.len() == 0 {
            refuse!(
                Input,
                "[--shift {by}] leaves no rows, since no episode has more than {}",
                count(by, "step")
            );
        }
        self.left_out.push(LeftOut::new(
            count(self.rows - actions.len(), "row"),
            format!("no state lies {} before their actions", count(by, "row")),
        ));
        let seen = [
            &mut self.feature_inputs,
            &mut self.mask_inputs,
            &mut self.per_action_inputs,
        ];
        for input in seen.into_iter().flatten() {
            input.array = picked(&input.array, &states);
        }
        let taken = self.action_inputs.iter_mut().chain(&mut self.reward_inputs);
        for array in taken.map(|input| &mut input.array).chain(&mut self.agents) {
            *array = picked(array, &actions);
        }
        self.follow(Sources { states, actions });
        Ok(())
    }

    /// The rows of the states, and those of their actions. Episodes and agents may interleave.
    fn pair(&self, by: usize, monitor: &Monitor) -> Result<[Picks; 2]> {
        let [mut states, mut actions] = [Picks::default(), Picks::default()];
        let mut waiting: HashMap<(usize, u64), VecDeque<usize>> = HashMap::new();
        monitor.begin("shifting actions", Some(self.rows as u64));
        for part in self.parts(1) {
            monitor.check()?;
            let mut agents = Vec::new();
            match &self.agents {
                Some(ids) => ids.read(part.clone(), &mut agents)?,
                None => agents.resize(part.len(), 0.0),
            }
            for (mut rows, episode) in self.stretches(part.clone()) {
                for same in agents[rows.start - part.start..][..rows.len()].chunk_by(|a, b| a == b)
                {
                    // Adding zero turns −0 into 0.
                    let queue = waiting
                        .entry((episode, canonical(same[0]).to_bits()))
                        .or_default();
                    for row in rows.by_ref().take(same.len()) {
                        queue.push_back(row);
                        let is_due = queue.len() > by;
                        if let Some(state) = queue.pop_front_if(|_| is_due) {
                            states.push(state);
                            actions.push(row);
                        }
                    }
                }
            }
            monitor.advance(part.len());
        }
        Ok([states, actions])
    }
}
