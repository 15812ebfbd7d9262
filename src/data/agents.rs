//! Splits a mixed log into one log per agent.

use std::collections::HashMap;
use std::sync::Arc;

use super::array::{Kind, Shared};
use super::episodes::{Episodes, check_id};
use super::log::{Input, Log};
use super::spool::{Spool, Spooled};
use crate::error::refuse;
use crate::{Monitor, Result};

const MAX_AGENTS: usize = 100_000;

struct Agent {
    id: f64,
    rows: usize,
    features: Spooled,
    actions: Spooled,
    episodes: Episodes,
    episode_numbers: HashMap<usize, usize>,
}

impl Log {
    /// Each agent's name and rows, in the order of their names, and how many rows had gaps.
    pub(crate) fn split_by_agent(&self, monitor: &Monitor) -> Result<(Vec<(String, Log)>, usize)> {
        let (Some(ids), Some(by)) = (&self.agents, &self.options.by) else {
            refuse!(Usage, "name the column that tells the agents apart with --by");
        };
        let (width, action_width) = (self.features.len(), self.actions.len());
        let spool = Spool::new(self.options.budget());
        let mut agents: Vec<Agent> = Vec::new();
        let mut numbers: HashMap<u64, usize> = HashMap::new();
        monitor.begin("sorting rows by agent", Some(self.rows as u64));
        for part in self.parts(width, 1 << 16) {
            monitor.check()?;
            let block = self.read(part.clone())?;
            let mut part_ids = Vec::new();
            ids.read(part.clone(), &mut part_ids)?;
            for (row, &position) in block.positions.iter().enumerate() {
                let id = part_ids[position - part.start] + 0.0;
                match id {
                    _ if id.is_nan() && self.options.drop_missing => continue,
                    _ if id.is_nan() => {
                        refuse!(Input, "{by} is missing in {}. Mend it, or use --drop-missing", self.place(position))
                    }
                    _ => check_id(by, id)?,
                }
                let number = *numbers.entry(id.to_bits()).or_insert(agents.len());
                if number == MAX_AGENTS {
                    refuse!(Limit, "{by} has more than {MAX_AGENTS} values; it does not look like a column of agents");
                } else if number == agents.len() {
                    let (features, actions) = (spool.array(width), spool.array(action_width));
                    agents.push(Agent {
                        id,
                        rows: 0,
                        features,
                        actions,
                        episodes: Episodes::default(),
                        episode_numbers: HashMap::new(),
                    });
                }
                let agent = &mut agents[number];
                agent.features.push(&block.features[row * width..][..width])?;
                agent.actions.push(&block.actions[row * action_width..][..action_width])?;
                if let Some(episodes) = &self.episodes {
                    let episode = *agent.episode_numbers.entry(episodes.of(position)).or_insert(agent.episodes.count());
                    agent.episodes.mark(agent.rows, episode);
                }
                agent.rows += 1;
            }
            monitor.advance(part.len());
        }
        let name = |id: f64| match &ids.shape().kind {
            Kind::Text(levels) => levels[id as usize].clone(),
            _ => id.to_string(),
        };
        match ids.shape().kind {
            Kind::Text(_) => agents.sort_by_cached_key(|agent| name(agent.id)),
            _ => agents.sort_by(|a, b| a.id.total_cmp(&b.id)),
        }
        let dropped = self.rows - agents.iter().map(|agent| agent.rows).sum::<usize>();
        let logs = agents.into_iter().map(|agent| Ok((name(agent.id), self.of_agent(agent)?)));
        Ok((logs.collect::<Result<_>>()?, dropped))
    }

    fn of_agent(&self, agent: Agent) -> Result<Log> {
        let whole = |array: Shared| {
            vec![Input { columns: (0..array.shape().width).map(|column| (column, None)).collect(), array }]
        };
        Ok(Log {
            rows: agent.rows,
            feature_inputs: whole(agent.features.finish(Kind::Real)?),
            action_inputs: whole(agent.actions.finish(Kind::Real)?),
            episodes: self.episodes.is_some().then(|| Arc::new(agent.episodes)),
            agents: None,
            origins: Vec::new(),
            ..self.clone()
        })
    }
}
