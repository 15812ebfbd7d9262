//! Pairs each action with the state some rows earlier in its episode.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::agents::every_column;
use super::definition::{Log, width_of};
use super::episodes::Episodes;
use super::read::{are_zeros, gather};
use crate::base::error::refuse;
use crate::base::words::count;
use crate::data::formats::account::LeftOut;
use crate::data::formats::array::SCAN_VALUES;
use crate::data::formats::spool::{Spool, Spooled};
use crate::{Monitor, Result};

/// The states of one episode that still wait for their actions, for each agent in it.
type Waiting = HashMap<u64, VecDeque<State>>;

struct State {
    row: usize,
    /// The features, the mask and the per-action features, which are all seen together.
    seen: [Vec<f64>; 3],
}

/// The steps paired so far.
struct Paired {
    /// As a [`State`] has them. None for those that the log lacks.
    seen: [Option<Spooled>; 3],
    actions: Spooled,
    agents: Spooled,
    episodes: Episodes,
    /// From an episode's old number to its new one, since a short episode leaves no step.
    numbers: HashMap<usize, usize>,
    rows: usize,
}

impl Paired {
    fn push(&mut self, state: &State, action: &[f64], agent: f64, episode: usize) -> Result<()> {
        let number = *self.numbers.entry(episode).or_insert(self.episodes.count());
        self.episodes.mark(self.rows, number);
        self.rows += 1;
        for (copy, values) in self.seen.iter_mut().zip(&state.seen) {
            copy.iter_mut().try_for_each(|copy| copy.push(values))?;
        }
        self.actions.push(action)?;
        self.agents.push(&[agent])
    }
}

impl Log {
    /// The pairs are copied, out of the log's allowance, since episodes may interleave.
    pub(super) fn shift(&mut self, by: usize, monitor: &Monitor) -> Result<()> {
        let paired = self.pair(by, monitor)?;
        self.keep_shifted(paired.rows, by)?;
        let [features, mask, per_action] = paired
            .seen
            .map(|copy| copy.map_or(Ok(Vec::new()), every_column));
        self.feature_inputs = features?;
        self.mask_inputs = mask?;
        self.per_action_inputs = per_action?;
        self.action_inputs = every_column(paired.actions)?;
        if let Some(agents) = &mut self.agents {
            *agents = paired.agents.finish(agents.shape().kind.clone())?;
        }
        if let Some(episodes) = &mut self.episodes {
            *episodes = Arc::new(paired.episodes);
        }
        // Gaps were refused by their old places, or will be dropped.
        self.origins.clear();
        Ok(())
    }

    /// So many `rows` have a state.
    pub(super) fn keep_shifted(&mut self, rows: usize, by: usize) -> Result<()> {
        if rows == 0 {
            refuse!(
                Input,
                "--shift {by} leaves no rows, since no episode has more than {}",
                count(by, "step")
            );
        }
        self.left_out.push(LeftOut::new(
            count(self.rows - rows, "row"),
            format!("no state lies {} before their actions", count(by, "row")),
        ));
        self.rows = rows;
        Ok(())
    }

    fn pair(&self, by: usize, monitor: &Monitor) -> Result<Paired> {
        let spool = Spool::new(&self.allowance);
        let (width, dimensions) = (self.features.len(), self.actions.len());
        let inputs = [
            &self.feature_inputs,
            &self.mask_inputs,
            &self.per_action_inputs,
        ];
        let widths = inputs.map(|own| width_of(own));
        let mut paired = Paired {
            seen: widths.map(|width| (width > 0).then(|| spool.array(width))),
            actions: spool.array(dimensions),
            agents: spool.array(1),
            episodes: Episodes::default(),
            numbers: HashMap::new(),
            rows: 0,
        };
        let ranks = self.episode_ranks(std::iter::once(0..self.rows));
        let mut to_come: Vec<usize> = ranks.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let mut open: HashMap<usize, Waiting> = HashMap::new();
        monitor.begin("shifting actions", Some(self.rows as u64));
        for part in self.parts(width, SCAN_VALUES) {
            monitor.check()?;
            let seen = inputs.iter().map(|own| gather(own, part.clone()));
            let seen = seen.collect::<Result<Vec<_>>>()?;
            let actions = gather(&self.action_inputs, part.clone())?;
            let mut agents = Vec::new();
            if let Some(ids) = &self.agents {
                ids.read(part.clone(), &mut agents)?;
            }
            for (rows, episode) in self.stretches(part.clone()) {
                let waiting = open.entry(episode).or_default();
                for row in rows.clone() {
                    let index = row - part.start;
                    let own = |group: usize| {
                        seen[group][index * widths[group]..][..widths[group]].to_vec()
                    };
                    let seen: [Vec<f64>; 3] = std::array::from_fn(own);
                    let action = &actions[index * dimensions..][..dimensions];
                    let agent = agents.get(index).map_or(0.0, |id| id + 0.0);
                    let is_padding = self.is_padded && are_zeros(&seen[0]);
                    let states = waiting.entry(agent.to_bits()).or_default();
                    states.push_back(State { row, seen });
                    let is_due = states.len() > by;
                    if let Some(state) = states.pop_front_if(|_| is_due).filter(|_| !is_padding) {
                        self.check_gaps(&self.features, &state.seen[0], state.row)?;
                        self.check_gaps(&self.actions, action, row)?;
                        paired.push(&state, action, agent, episode)?;
                    }
                }
                to_come[episode] -= rows.len();
                if to_come[episode] == 0 {
                    open.remove(&episode);
                }
            }
            monitor.advance(part.len());
        }
        Ok(paired)
    }
}
