//! Pairs each action with the state some rows earlier in its episode.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::agents::every_column;
use super::definition::Log;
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
    features: Vec<f64>,
}

/// The steps paired so far.
struct Paired {
    features: Spooled,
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
        self.features.push(&state.features)?;
        self.actions.push(action)?;
        self.agents.push(&[agent])
    }
}

impl Log {
    /// The pairs are copied, out of the log's allowance, since episodes may interleave.
    pub(super) fn shift(&mut self, by: usize, monitor: &Monitor) -> Result<()> {
        let paired = self.pair(by, monitor)?;
        if paired.rows == 0 {
            refuse!(
                Input,
                "--shift {by} leaves no rows, since no episode has more than {}",
                count(by, "step")
            );
        }
        self.left_out.push(LeftOut::new(
            count(self.rows - paired.rows, "row"),
            format!("no state lies {} before their actions", count(by, "row")),
        ));
        self.rows = paired.rows;
        self.feature_inputs = every_column(paired.features)?;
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

    fn pair(&self, by: usize, monitor: &Monitor) -> Result<Paired> {
        let spool = Spool::new(&self.allowance);
        let (width, dimensions) = (self.features.len(), self.actions.len());
        let mut paired = Paired {
            features: spool.array(width),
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
            let features = gather(&self.feature_inputs, part.clone())?;
            let actions = gather(&self.action_inputs, part.clone())?;
            let mut agents = Vec::new();
            if let Some(ids) = &self.agents {
                ids.read(part.clone(), &mut agents)?;
            }
            for (rows, episode) in self.stretches(part.clone()) {
                let waiting = open.entry(episode).or_default();
                for row in rows.clone() {
                    let index = row - part.start;
                    let features = features[index * width..][..width].to_vec();
                    let action = &actions[index * dimensions..][..dimensions];
                    let agent = agents.get(index).map_or(0.0, |id| id + 0.0);
                    let is_padding = self.is_padded && are_zeros(&features);
                    let states = waiting.entry(agent.to_bits()).or_default();
                    states.push_back(State { row, features });
                    let is_due = states.len() > by;
                    if let Some(state) = states.pop_front_if(|_| is_due).filter(|_| !is_padding) {
                        self.check_gaps(&self.features, &state.features, state.row)?;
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
