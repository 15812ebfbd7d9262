//! Rows that an outcome may have chosen, and the log without that selection.
//!
//! No values or order of rows can show that a column was set before the agent acted. So only its
//! name or `--exogenous` exempts it, in [`names::is_exogenous`].

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use statrs::function::factorial::ln_binomial;

use super::definition::{Log, OutcomeFilter, OutcomeSplit, Parent, Retests};
use super::selection::Selection;
use crate::base::words::list;
use crate::data::formats::array::for_each_row;
use crate::data::layouts::names;
use crate::{Monitor, Result};

pub struct Unfiltered {
    /// The columns that chose the rows.
    pub names: String,
    pub log: Log,
    /// The logarithm of the number of ways to choose as many episodes. It is infinite unless the
    /// rows are whole episodes, split off by a column whose name suggests no outcome.
    pub ln_selections: f64,
    pub retests: Arc<Retests>,
}

/// The size of one agent's part of a log.
pub(super) struct Share {
    pub id: f64,
    pub rows: usize,
    pub episodes: usize,
}

impl OutcomeSplit {
    fn stratum(&self, id: f64) -> usize {
        self.strata.get(id as usize).copied().unwrap_or(0)
    }
}

impl Log {
    /// Gives each agent the rows from which an outcome may have chosen its own: those of its
    /// stratum. An agent that is alone in its stratum was not chosen.
    pub(super) fn parents(
        &self,
        agents: &[Share],
        monitor: &Monitor,
    ) -> Result<Vec<Option<Parent>>> {
        let (Some(split), Some(ids)) = (&self.outcome_split, &self.agents) else {
            return Ok(vec![None; agents.len()]);
        };
        let mut strata: HashMap<usize, (Selection, usize)> = HashMap::new();
        for_each_row(ids.as_ref(), "sorting rows by agent", monitor, |row, id| {
            if !id[0].is_nan() {
                let (rows, _) = strata.entry(split.stratum(id[0])).or_default();
                rows.push(row..row + 1);
            }
            Ok(())
        })?;
        for agent in agents {
            strata.entry(split.stratum(agent.id)).or_default().1 += agent.episodes;
        }
        let pooled = |(stratum, (rows, episodes)): (usize, (Selection, usize))| {
            let parent = Parent {
                log: Arc::new(self.pooled(&rows)),
                ln_selections: f64::INFINITY,
                retests: Arc::default(),
            };
            let are_whole = episodes == self.episodes_among(&rows);
            (
                stratum,
                (parent, rows.rows(), are_whole.then_some(episodes)),
            )
        };
        let strata: HashMap<_, _> = strata.into_iter().map(pooled).collect();
        let parent = |agent: &Share| {
            let (parent, rows, episodes) = &strata[&split.stratum(agent.id)];
            let ln_selections = match episodes {
                _ if split.is_outcome => f64::INFINITY,
                _ if self.episodes.is_none() => ln_binomial(*rows as u64, agent.rows as u64),
                Some(all) => ln_binomial(*all as u64, agent.episodes as u64),
                None => f64::INFINITY,
            };
            (agent.rows < *rows).then(|| Parent {
                ln_selections,
                ..parent.clone()
            })
        };
        Ok(agents.iter().map(parent).collect())
    }

    fn episodes_among(&self, rows: &Selection) -> usize {
        let marked = self.episodes.iter();
        let all = marked.flat_map(|episodes| rows.ranges().flat_map(|rows| episodes.within(rows)));
        HashSet::<usize>::from_iter(all.map(|(_, episode)| episode)).len()
    }

    /// The same log without the other rows, whether or not its filter is lifted.
    fn pooled(&self, rows: &Selection) -> Self {
        let narrowed = |filter: &Arc<OutcomeFilter>| {
            Arc::new(OutcomeFilter {
                names: filter.names.clone(),
                rows_without: filter.rows_without.intersection(rows),
            })
        };
        if rows.rows() == self.rows {
            return self.clone();
        }
        Self {
            outcome_filter: self.outcome_filter.as_ref().map(narrowed),
            ..self.restricted_to(rows.clone())
        }
    }

    /// The logarithm of the number of ways in which an outcome could have chosen this agent's rows.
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

    fn is_filtered(&self) -> bool {
        self.outcome_filter.is_some() || self.filtering_weights().is_some()
    }

    /// Lists the columns that split or filter the rows, and may be outcomes.
    pub(crate) fn possible_outcomes(&self) -> String {
        let names = [
            self.outcome_split.as_ref().map(|split| &split.names),
            self.outcome_filter.as_ref().map(|filter| &filter.names),
            self.filtering_weights(),
        ];
        list(names.into_iter().flatten())
    }

    /// Lifts the conditions and the weights that may be outcomes. Returns None if there are none.
    pub(crate) fn without_filters(&self) -> Result<Option<Log>> {
        self.is_filtered().then(|| self.lifted()).transpose()
    }

    fn lifted(&self) -> Result<Log> {
        let mut log = self.clone();
        if let Some(filter) = log.outcome_filter.take() {
            log.only = Some(Arc::new(filter.rows_without.clone()));
        }
        if self.filtering_weights().is_some() {
            (log.weighting, log.weight_inputs) = (None, Vec::new());
        }
        // The rows that were left out may have been left out for their gaps.
        log.options.drop_missing = true;
        log.rebroadcast()
    }

    /// Lifts the filters and the split. Returns None if no outcome can have chosen the rows.
    pub(crate) fn unfiltered(&self) -> Result<Option<Unfiltered>> {
        let parent = self.parent.as_ref();
        if parent.is_none() && !self.is_filtered() {
            return Ok(None);
        }
        let whole = parent.map_or(self, |parent| &parent.log);
        Ok(Some(Unfiltered {
            names: whole.possible_outcomes(),
            log: whole.lifted()?,
            ln_selections: if self.is_filtered() {
                f64::INFINITY
            } else {
                self.ln_selections()
            },
            retests: parent.map_or_else(Arc::default, |parent| parent.retests.clone()),
        }))
    }
}
