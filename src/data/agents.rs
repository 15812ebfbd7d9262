//! Splits a mixed log into one log per agent.
//!
//! Long stretches of one agent's rows are read where they lie. Scattered rows are copied together once.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::array::{Array, Kind, Shared};
use super::episodes::{Episodes, check_id};
use super::log::{Input, Log, gather};
use super::spool::{Spool, Spooled};
use super::stack::{Piece, stack};
use crate::base::error::refuse;
use crate::base::ranges::ranges;
use crate::{Error, Monitor, Result};

const MAX_AGENTS: usize = 100_000;
/// A read costs about as much as this many rows.
const LONG_STRETCH: usize = 128;

#[derive(Default)]
struct Agent {
    id: f64,
    rows: usize,
    stretches: Vec<Range<usize>>,
    episodes: Episodes,
    episode_numbers: HashMap<usize, usize>,
}

/// Numbers the agents by first appearance.
struct Roll<'a> {
    log: &'a Log,
    by: &'a str,
    ids: &'a dyn Array,
    numbers: HashMap<u64, usize>,
}

impl Roll<'_> {
    /// The stretches of `part` that have one agent, each with that agent's number and id.
    fn stretches(&mut self, part: Range<usize>) -> Result<Vec<(usize, f64, Range<usize>)>> {
        let (by, mut ids, mut stretches, mut end) = (self.by, Vec::new(), Vec::new(), part.start);
        self.ids.read(part, &mut ids)?;
        for same in ids.chunk_by(|a, b| a == b) {
            // Adding zero turns −0 into 0.
            let (id, rows, next) = (same[0] + 0.0, end..end + same.len(), self.numbers.len());
            end = rows.end;
            if id.is_nan() && self.log.options.drop_missing {
                continue;
            } else if id.is_nan() {
                refuse!(
                    Input,
                    "{by} is missing in {}. Mend it, or use --drop-missing",
                    self.log.place(rows.start)
                );
            }
            check_id(by, id)?;
            stretches.push((*self.numbers.entry(id.to_bits()).or_insert(next), id, rows));
            if self.numbers.len() > MAX_AGENTS {
                refuse!(
                    Limit,
                    "{by} has more than {MAX_AGENTS} values; it does not look like a column of agents"
                );
            }
        }
        Ok(stretches)
    }
}

impl Agent {
    fn add(&mut self, rows: Range<usize>, episodes: Option<&Episodes>) {
        for (first, episode) in episodes
            .into_iter()
            .flat_map(|episodes| episodes.within(rows.clone()))
        {
            let number = *self
                .episode_numbers
                .entry(episode)
                .or_insert(self.episodes.count());
            self.episodes.mark(self.rows + first - rows.start, number);
        }
        self.rows += rows.len();
    }

    fn in_place(&self, inputs: &[Input]) -> Result<Vec<Input>> {
        let own = |Input { array, columns }: &Input| {
            let pieces = self.stretches.iter().map(|rows| Piece {
                array: array.clone(),
                rows: rows.clone(),
            });
            Ok(Input {
                array: stack(pieces.collect()).map_err(Error::Input)?,
                columns: columns.clone(),
            })
        };
        inputs.iter().map(own).collect()
    }
}

impl Log {
    /// Each agent's name and rows, in the order of their names. Rows that name no agent are in none.
    pub(crate) fn split_by_agent(&self, monitor: &Monitor) -> Result<Vec<(String, Log)>> {
        let (Some(ids), Some(by)) = (&self.agents, &self.options.by) else {
            refuse!(
                Usage,
                "name the column that tells the agents apart with --by"
            );
        };
        let mut roll = Roll {
            log: self,
            by,
            ids: ids.as_ref(),
            numbers: HashMap::new(),
        };
        let most = self.rows / self.chunk_rows().max(LONG_STRETCH);
        let (mut agents, mut stretches) = (Vec::<Agent>::new(), 0);
        monitor.begin("sorting rows by agent", Some(self.rows as u64));
        for part in ranges(
            self.rows,
            (1usize << 16).next_multiple_of(ids.shape().chunk_rows),
        ) {
            monitor.check()?;
            for (number, id, rows) in roll.stretches(part.clone())? {
                agents.extend((number == agents.len()).then(|| Agent {
                    id,
                    ..Agent::default()
                }));
                agents[number].add(rows.clone(), self.episodes.as_deref());
                stretches += 1;
                agents[number]
                    .stretches
                    .extend((stretches <= most).then_some(rows));
            }
            monitor.advance(part.len());
        }
        let in_place = |agent: &Agent| {
            Ok([
                agent.in_place(&self.feature_inputs)?,
                agent.in_place(&self.action_inputs)?,
            ])
        };
        let inputs = match stretches <= most {
            true => agents.iter().map(in_place).collect::<Result<_>>()?,
            false => self.copied(&mut roll, monitor)?,
        };

        let mut agents: Vec<(Agent, [Vec<Input>; 2])> = agents.into_iter().zip(inputs).collect();
        let name = |id: f64| match &ids.shape().kind {
            Kind::Text(levels) => levels[id as usize].clone(),
            _ => id.to_string(),
        };
        match ids.shape().kind {
            Kind::Text(_) => agents.sort_by_cached_key(|(agent, _)| name(agent.id)),
            _ => agents.sort_by(|a, b| a.0.id.total_cmp(&b.0.id)),
        }
        let shared = Log {
            agents: None,
            origins: Vec::new(),
            ..self.clone()
        };
        let log = |(agent, [feature_inputs, action_inputs]): (Agent, [Vec<Input>; 2])| {
            let episodes = self.episodes.is_some().then(|| Arc::new(agent.episodes));
            (
                name(agent.id),
                Log {
                    rows: agent.rows,
                    feature_inputs,
                    action_inputs,
                    episodes,
                    ..shared.clone()
                },
            )
        };
        Ok(agents.into_iter().map(log).collect())
    }

    /// Each agent's features and actions, with any gaps still in them.
    fn copied(&self, roll: &mut Roll, monitor: &Monitor) -> Result<Vec<[Vec<Input>; 2]>> {
        let (spool, widths) = (
            Spool::new(self.options.budget()),
            [self.features.len(), self.actions.len()],
        );
        let mut copies: Vec<[Spooled; 2]> = (0..roll.numbers.len())
            .map(|_| widths.map(|width| spool.array(width)))
            .collect();
        monitor.begin("gathering each agent's rows", Some(self.rows as u64));
        for part in self.parts(widths[0], 1 << 16) {
            monitor.check()?;
            let values = [
                gather(&self.feature_inputs, part.clone())?,
                gather(&self.action_inputs, part.clone())?,
            ];
            for (number, _, rows) in roll.stretches(part.clone())? {
                for ((copy, values), width) in copies[number].iter_mut().zip(&values).zip(widths) {
                    copy.push(&values[(rows.start - part.start) * width..][..rows.len() * width])?;
                }
            }
            monitor.advance(part.len());
        }
        let whole = |array: Shared| {
            vec![Input {
                columns: (0..array.shape().width)
                    .map(|column| (column, None))
                    .collect(),
                array,
            }]
        };
        let finish = |[features, actions]: [Spooled; 2]| {
            Ok([
                whole(features.finish(Kind::Real)?),
                whole(actions.finish(Kind::Real)?),
            ])
        };
        copies.into_iter().map(finish).collect()
    }
}
