//! Rows that an outcome may have chosen, and the log without that selection.
//!
//! No order of the rows can show that a column was set before the agent acted, so a column is a
//! possible outcome unless [`names::is_exogenous`] clears it.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use statrs::function::factorial::ln_binomial;

use super::agent_ids::canonical;
use super::definition::{Log, OutcomeSplit, Parent, Retests};
use super::selection::Selection;
use crate::data::formats::array::for_each_row;
use crate::data::layouts::names;
use crate::{Monitor, Result};

/// For each of [`Log::possible_outcomes`], whether its selection is undone.
pub type Undoing = Vec<bool>;

impl OutcomeSplit {
    /// An agent's values in the columns of `--by` that are not undone.
    fn stratum(&self, id: f64, undoing: &[bool]) -> Vec<u64> {
        let lone = [id];
        let key = self.keys.get(id as usize).map_or(&lone[..], Vec::as_slice);
        let is_undone = |column: usize| {
            let mut columns = self.columns.iter().zip(undoing);
            columns.any(|((at, _), &is_undone)| *at == column && is_undone)
        };
        let kept = (0..key.len()).filter(|&column| !is_undone(column));
        kept.map(|column| key[column].to_bits()).collect()
    }
}

/// Some rows, and the episodes that they touch.
#[derive(Default)]
struct Tally {
    rows: usize,
    episodes: HashSet<usize>,
}

impl Log {
    /// Visits each run of rows that have one agent's id, or none.
    fn for_each_run(
        &self,
        monitor: &Monitor,
        mut visit: impl FnMut(f64, Range<usize>),
    ) -> Result<()> {
        let Some(ids) = &self.agents else {
            return Ok(());
        };
        let (mut last, mut start) = (f64::NAN, 0);
        for_each_row(ids.as_ref(), "sorting rows by agent", monitor, |row, id| {
            let id = canonical(id[0]);
            if row > 0 && id.to_bits() != last.to_bits() {
                visit(last, start..row);
                start = row;
            }
            last = id;
            Ok(())
        })?;
        visit(last, start..self.rows);
        Ok(())
    }

    /// Gives the bits of an agent's id a parent, if an outcome may have chosen its rows from among
    /// more. Rows with no agent count among those, since a gap may mark a failure.
    pub(super) fn parents(&self, monitor: &Monitor) -> Result<HashMap<u64, Parent>> {
        let Some(split) = &self.outcome_split else {
            return Ok(HashMap::new());
        };
        let mut agents: HashMap<u64, Tally> = HashMap::new();
        self.for_each_run(monitor, |id, rows| {
            let tally = agents.entry(id.to_bits()).or_default();
            tally.rows += rows.len();
            tally
                .episodes
                .extend(self.stretches(rows).map(|(_, episode)| episode));
        })?;
        // Without episodes, an outcome may choose single rows.
        let size = |tally: &Tally| {
            self.episodes
                .as_ref()
                .map_or(tally.rows, |_| tally.episodes.len())
        };
        let parts: usize = agents.values().map(size).sum();
        let shares_episodes = self.episodes.is_some() && parts > self.episode_count();
        let all = vec![true; split.columns.len()];
        let stratum = |id: u64| split.stratum(f64::from_bits(id), &all);
        let mut strata: HashMap<Vec<u64>, usize> = HashMap::new();
        for (&id, tally) in &agents {
            *strata.entry(stratum(id)).or_default() += size(tally);
        }
        let (log, retests) = (Arc::new(self.clone()), Arc::default());
        let parent = |(&id, tally): (&u64, &Tally)| {
            let (own, among) = (size(tally) as u64, strata[&stratum(id)] as u64);
            let parent = Parent {
                log: Arc::clone(&log),
                id: f64::from_bits(id),
                ln_selections: match split.is_outcome || shares_episodes {
                    true => f64::INFINITY,
                    false => ln_binomial(among, own),
                },
                retests: Arc::clone(&retests),
            };
            (own < among).then_some((id, parent))
        };
        Ok(agents.iter().filter_map(parent).collect())
    }

    /// The logarithm of the number of ways in which an outcome could have split off this agent's rows.
    pub(crate) fn ln_selections(&self) -> f64 {
        self.parent
            .as_ref()
            .map_or(0.0, |parent| parent.ln_selections)
    }

    /// Names the weights, if their zeros may be an outcome's.
    fn filtering_weights(&self) -> Option<&String> {
        let has_zeros = self
            .weighting
            .is_some_and(|weighting| weighting.has_zeros && !weighting.are_frequencies);
        let name = self.options.weights.as_ref();
        name.filter(|name| has_zeros && !names::is_exogenous(name, &self.options))
    }

    pub(crate) fn is_filtered(&self) -> bool {
        self.outcome_filter.is_some() || self.filtering_weights().is_some()
    }

    /// The split that made this agent's log.
    fn split(&self) -> Option<(&Parent, &OutcomeSplit)> {
        let parent = self.parent.as_ref()?;
        Some((parent, parent.log.outcome_split.as_deref()?))
    }

    /// Names the columns that chose these rows and may be outcomes: those of `--by`, then of
    /// `--where`, and then the weights.
    pub(crate) fn possible_outcomes(&self) -> Vec<&String> {
        let split = self
            .split()
            .into_iter()
            .flat_map(|(_, split)| &split.columns);
        let conditions = self
            .outcome_filter
            .iter()
            .flat_map(|filter| &filter.conditions);
        split
            .map(|(_, name)| name)
            .chain(conditions.map(|(name, _)| name))
            .chain(self.filtering_weights())
            .collect()
    }

    /// As [`Self::possible_outcomes`], for all the agents of a log that is not yet split.
    pub(crate) fn possible_outcomes_of_agents(&self) -> Vec<&String> {
        let split = self.outcome_split.iter().flat_map(|split| &split.columns);
        split
            .map(|(_, name)| name)
            .chain(self.possible_outcomes())
            .collect()
    }

    /// Lists the ways to undo the selection, in each of which a true finding holds. Some columns may
    /// tell real agents apart, so undoing them all could lend one agent another's evidence. Hence
    /// each is also undone alone, and kept alone. For up to three, that is every subset. A result such
    /// as `success` tells no agents apart, so it is always undone.
    pub(crate) fn undoings(&self) -> Vec<Undoing> {
        let columns = self.possible_outcomes();
        let count = columns.len();
        let undoing = |one: usize, is_undone: bool| {
            let of_column = |at: usize| (at == one) == is_undone || names::is_result(columns[at]);
            Vec::from_iter((0..count).map(of_column))
        };
        let some = (0..count).flat_map(|one| [undoing(one, true), undoing(one, false)]);
        let mut undoings = Vec::from_iter(some.chain([vec![true; count]]));
        undoings.retain(|undoing| undoing.contains(&true));
        undoings.sort();
        undoings.dedup();
        undoings
    }

    /// Gives the retests that this agent shares with others, and what names an undoing's rows among them.
    pub(crate) fn shared_retests(&self, undoing: &Undoing) -> (Arc<Retests>, String) {
        self.split()
            .map_or_else(Default::default, |(parent, split)| {
                let rows = format!("{undoing:?} {:?}", split.stratum(parent.id, undoing));
                (Arc::clone(&parent.retests), rows)
            })
    }

    /// The same log with the rows that the undone columns had left out.
    pub(crate) fn undone(&self, undoing: &Undoing, monitor: &Monitor) -> Result<Log> {
        let (of_split, of_filters) =
            undoing.split_at(self.split().map_or(0, |(_, split)| split.columns.len()));
        let pooled = self.split().filter(|_| of_split.contains(&true));
        let mut log = pooled.map_or(self, |(parent, _)| &parent.log).clone();
        if let Some(filter) = log.outcome_filter.take() {
            let kept = filter
                .conditions
                .iter()
                .zip(of_filters)
                .filter(|(_, is_undone)| !**is_undone);
            let rows = kept.fold(filter.rows_without.clone(), |rows, ((_, met), _)| {
                rows.intersection(met)
            });
            log.only = Some(Arc::new(rows));
        }
        if self.filtering_weights().is_some() && of_filters.last() == Some(&true) {
            (log.weighting, log.weight_inputs) = (None, Vec::new());
        }
        if let Some((parent, split)) = pooled {
            let (own, mut rows) = (split.stratum(parent.id, of_split), Selection::default());
            parent.log.for_each_run(&monitor.silent(), |id, run| {
                if split.stratum(id, of_split) == own {
                    rows.push(run);
                }
            })?;
            log = log.restricted_to(rows);
        }
        // The rows that were left out may have been left out for their gaps.
        log.options.drop_missing = true;
        log.rebroadcast()
    }
}
