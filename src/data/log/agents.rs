//! Splits a mixed log into one log per agent.
//!
//! Long stretches of one agent's rows are read where they lie. Scattered rows are copied together
//! once.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::agent_ids::{canonical, check_count, is_missing, spelled};
use super::definition::{GROUPS, Input, Log, OutcomeFilter, width_of};
use super::episodes::Episodes;
use super::marks::check_id;
use super::read::gather;
use super::selection::Selection;
use crate::base::error::refuse;
use crate::base::ranges::ranges;
use crate::data::formats::array::{Array, Kind, SCAN_VALUES, for_each_row};
use crate::data::formats::spool::{Spool, Spooled};
use crate::data::formats::stack::{Piece, stack};
use crate::{Error, Monitor, Result};

/// A read costs about as much as this many rows.
const LONG_STRETCH: usize = 128;
/// Features that wait to be stored may take one part in this many of the budget, and so may
/// actions. No fit is running yet, so they borrow from its share.
const WAITING_SHARE: usize = 8;

/// Consecutive rows of one agent.
struct Stretch {
    /// The agent's number in the [`AgentIndex`].
    agent: usize,
    id: f64,
    rows: Range<usize>,
}

/// Numbers the agents by first appearance.
struct AgentIndex<'a> {
    log: &'a Log,
    by: &'a str,
    ids: &'a dyn Array,
    numbers: HashMap<u64, usize>,
}

impl AgentIndex<'_> {
    fn stretches(&mut self, part: Range<usize>) -> Result<Vec<Stretch>> {
        let mut end = part.start;
        let mut ids = Vec::new();
        self.ids.read(part, &mut ids)?;
        let mut stretches = Vec::new();
        for same in ids.chunk_by(|a, b| a == b) {
            let id = canonical(same[0]);
            let rows = end..end + same.len();
            end = rows.end;
            if !is_missing(&self.ids.shape().kind, id) {
                let agent = self.number(id)?;
                stretches.push(Stretch { agent, id, rows });
            } else if !self.log.options.drop_missing {
                refuse!(
                    Input,
                    "{} is missing in {}. Mend it, or use [--drop-missing]",
                    self.by,
                    self.log.place(rows.start)
                );
            }
        }
        Ok(stretches)
    }

    fn name(&self, id: f64) -> String {
        spelled(&self.ids.shape().kind, id)
    }

    fn number(&mut self, id: f64) -> Result<usize> {
        let by = self.by;
        check_id(by, id)?;
        let next = self.numbers.len();
        let number = *self.numbers.entry(id.to_bits()).or_insert(next);
        check_count(by, self.numbers.len())?;
        Ok(number)
    }
}

pub struct AgentSummary {
    pub name: String,
    pub rows: usize,
    /// It reaches from the agent's first row to its last.
    pub span: Range<usize>,
}

#[derive(Default)]
struct Agent {
    id: f64,
    rows: usize,
    span: Range<usize>,
    /// Where its rows lie in the whole log. The list is incomplete if the agents' rows are
    /// scattered.
    stretches: Vec<Range<usize>>,
    episodes: Episodes,
    /// Its share of [`Log::only`], and of any filter on an outcome.
    kept: Selection,
    outcome_filter: Option<OutcomeFilter>,
    /// It maps an episode's number in the whole log to its number among this agent's.
    episode_numbers: HashMap<usize, usize>,
}

impl Agent {
    fn add(&mut self, rows: Range<usize>, log: &Log) {
        if let Some(only) = &log.only {
            self.kept.push_moved(only, rows.clone(), self.rows);
        }
        if let Some(filter) = &log.outcome_filter {
            let emptied = |(name, _): &(String, _)| (name.clone(), Selection::default());
            let own = self.outcome_filter.get_or_insert_with(|| OutcomeFilter {
                conditions: filter.conditions.iter().map(emptied).collect(),
                rows_without: Selection::default(),
            });
            own.rows_without
                .push_moved(&filter.rows_without, rows.clone(), self.rows);
            for ((_, own), (_, met)) in own.conditions.iter_mut().zip(&filter.conditions) {
                own.push_moved(met, rows.clone(), self.rows);
            }
        }
        if let Some(episodes) = &log.episodes {
            for (first, episode) in episodes.within(rows.clone()) {
                let next = self.episodes.count();
                let number = *self.episode_numbers.entry(episode).or_insert(next);
                self.episodes.mark(self.rows + first - rows.start, number);
            }
        }
        if self.rows == 0 {
            self.span.start = rows.start;
        }
        self.span.end = rows.end;
        self.rows += rows.len();
    }

    fn in_place(&self, inputs: &[Input]) -> Result<Vec<Input>> {
        let stacked = |Input { array, columns }: &Input| {
            let pieces = self.stretches.iter().map(|rows| Piece {
                array: array.clone(),
                rows: rows.clone(),
            });
            Ok(Input {
                array: stack(pieces.collect()).map_err(Error::Input)?,
                columns: columns.clone(),
            })
        };
        inputs.iter().map(stacked).collect()
    }
}

/// The rows of a log, grouped by agent.
struct Grouping {
    /// They are in the order of their first appearance.
    agents: Vec<Agent>,
    /// Whether the stretches are too short, on average, to be read where they lie.
    scattered: bool,
}

/// Where one agent's rows are read from.
type Inputs = [Vec<Input>; GROUPS];

impl Log {
    /// Each agent's name and rows, in the order of their ids. An agent of whom `--where` keeps no row
    /// is left out.
    pub(crate) fn split_by_agent(&self, monitor: &Monitor) -> Result<Vec<(String, Log)>> {
        self.split_some(|_| true, monitor)
    }

    /// Lists the agents of [`Self::split_by_agent`], without reading their features or actions.
    pub(crate) fn list_agents(&self, monitor: &Monitor) -> Result<Vec<AgentSummary>> {
        let mut agent_index = self.agent_index()?;
        let mut agents = self.group_rows(&mut agent_index, monitor)?.agents;
        agents.retain(|agent| self.keeps_any_of(agent));
        agents.sort_by(|a, b| a.id.total_cmp(&b.id));
        let listed = |agent: Agent| AgentSummary {
            name: agent_index.name(agent.id),
            rows: agent.rows,
            span: agent.span,
        };
        Ok(agents.into_iter().map(listed).collect())
    }

    fn keeps_any_of(&self, agent: &Agent) -> bool {
        self.only.is_none() || !agent.kept.is_empty()
    }

    /// Counts the rows whose agent is missing. Only `--drop-missing` lets any through.
    pub(crate) fn rows_without_agent(&self, monitor: &Monitor) -> Result<usize> {
        let mut rows = 0;
        if let Some(ids) = self.agents.as_ref().filter(|_| self.options.drop_missing) {
            for_each_row(ids.as_ref(), "counting rows", monitor, |_, id| {
                rows += usize::from(is_missing(&ids.shape().kind, id[0]));
                Ok(())
            })?;
        }
        Ok(rows)
    }

    fn agent_index(&self) -> Result<AgentIndex<'_>> {
        let (Some(ids), Some(by)) = (&self.agents, &self.options.by) else {
            refuse!(
                Usage,
                "name the column that tells the agents apart with [--by]"
            );
        };
        Ok(AgentIndex {
            log: self,
            by,
            ids: ids.as_ref(),
            numbers: HashMap::new(),
        })
    }

    /// As [`Self::split_by_agent`], for those whose names pass.
    pub(crate) fn split_some(
        &self,
        is_wanted: impl Fn(&str) -> bool,
        monitor: &Monitor,
    ) -> Result<Vec<(String, Log)>> {
        let mut agent_index = self.agent_index()?;
        let Grouping { agents, scattered } = self.group_rows(&mut agent_index, monitor)?;
        let parents = self.parents(monitor)?;
        let wanted: Vec<bool> = agents
            .iter()
            .map(|agent| self.keeps_any_of(agent) && is_wanted(&agent_index.name(agent.id)))
            .collect();
        let inputs = if scattered {
            self.copied(&mut agent_index, &wanted, monitor)?
        } else {
            self.in_place(&agents)?
        };
        let all = agents.into_iter().zip(inputs).zip(wanted);
        let mut agents: Vec<(Agent, Inputs)> = all
            .filter_map(|(pair, is_wanted)| is_wanted.then_some(pair))
            .collect();
        agents.sort_by(|a, b| a.0.id.total_cmp(&b.0.id));
        let shared = Log {
            agents: None,
            outcome_split: None,
            origins: Vec::new(),
            remote: None,
            sources: Vec::new(),
            ..self.clone()
        };
        let named_log = |(agent, inputs): (Agent, Inputs)| {
            let mut log = Log {
                parent: parents.get(&agent.id.to_bits()).cloned(),
                rows: agent.rows,
                episodes: self.episodes.is_some().then(|| Arc::new(agent.episodes)),
                only: self.only.is_some().then(|| Arc::new(agent.kept)),
                outcome_filter: agent.outcome_filter.map(Arc::new),
                ..shared.clone()
            };
            log.set_inputs(inputs);
            log.apply_every();
            log.apply_counters()?;
            Ok((agent_index.name(agent.id), log))
        };
        agents.into_iter().map(named_log).collect()
    }

    fn group_rows(&self, agent_index: &mut AgentIndex, monitor: &Monitor) -> Result<Grouping> {
        let most_stretches = self.rows / self.chunk_rows().max(LONG_STRETCH);
        let rows_at_once = SCAN_VALUES.next_multiple_of(agent_index.ids.shape().chunk_rows);
        let mut agents: Vec<Agent> = Vec::new();
        let mut stretches = 0;
        monitor.begin("sorting rows by agent", Some(self.rows as u64));
        for part in ranges(self.rows, rows_at_once) {
            monitor.check()?;
            for Stretch { agent, id, rows } in agent_index.stretches(part.clone())? {
                if agent == agents.len() {
                    agents.push(Agent {
                        id,
                        ..Agent::default()
                    });
                }
                agents[agent].add(rows.clone(), self);
                stretches += 1;
                if stretches <= most_stretches {
                    agents[agent].stretches.push(rows);
                }
            }
            monitor.advance(part.len());
        }
        Ok(Grouping {
            agents,
            scattered: stretches > most_stretches,
        })
    }

    fn in_place(&self, agents: &[Agent]) -> Result<Vec<Inputs>> {
        let inputs = |agent: &Agent| {
            let mut groups = Inputs::default();
            for (group, whole) in groups.iter_mut().zip(self.inputs()) {
                *group = agent.in_place(whole)?;
            }
            Ok(groups)
        };
        agents.iter().map(inputs).collect()
    }

    /// Copies each agent's rows, with any gaps still in them. The copies share the log's allowance
    /// with the rows that it has decoded.
    fn copied(
        &self,
        agent_index: &mut AgentIndex,
        wanted: &[bool],
        monitor: &Monitor,
    ) -> Result<Vec<Inputs>> {
        let spool = Spool::new(&self.allowance);
        let agents = agent_index.numbers.len();
        let waiting_bytes = self.options.budget() / WAITING_SHARE;
        let groups = self.inputs().into_iter().enumerate();
        let groups: Vec<(usize, &[Input])> =
            groups.filter(|(_, inputs)| !inputs.is_empty()).collect();
        let empty =
            |(_, inputs): &(usize, &[Input])| spool.arrays(agents, width_of(inputs), waiting_bytes);
        let mut copies: Vec<Vec<Spooled>> = groups.iter().map(empty).collect();
        monitor.begin("gathering each agent's rows", Some(self.rows as u64));
        for part in self.parts(self.features.len()) {
            monitor.check()?;
            let mut stretches = agent_index.stretches(part.clone())?;
            stretches.retain(|stretch| wanted[stretch.agent]);
            for ((_, inputs), copies) in groups
                .iter()
                .zip(&mut copies)
                .filter(|_| !stretches.is_empty())
            {
                let values = gather(inputs, part.clone())?;
                let width = width_of(inputs);
                for Stretch { agent, rows, .. } in &stretches {
                    let [start, end] = [rows.start, rows.end].map(|row| (row - part.start) * width);
                    copies[*agent].push(&values[start..end])?;
                }
            }
            monitor.advance(part.len());
        }
        let mut all = vec![Inputs::default(); agents];
        for ((group, _), copies) in groups.into_iter().zip(copies) {
            for (of_agent, copy) in all.iter_mut().zip(copies) {
                of_agent[group] = vec![Input::whole(copy.finish(Kind::Real)?)];
            }
        }
        Ok(all)
    }
}
