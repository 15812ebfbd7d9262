//! Rows that an outcome may have chosen, and the log without that selection.

use std::sync::Arc;

use super::definition::{Log, Retests};
use crate::base::words::list;
use crate::data::layouts::names;
use crate::{ReadOptions, Result};

pub struct Unfiltered {
    /// The columns that chose the rows.
    pub names: String,
    pub log: Log,
    /// The logarithm of the number of ways to choose as many episodes. It is infinite unless the
    /// rows are whole episodes, split off by a column whose name suggests no outcome.
    pub ln_selections: f64,
    pub retests: Arc<Retests>,
}

impl Log {
    /// Whether a column of `--by` is named like an outcome.
    pub(super) fn is_by_outcome(&self) -> bool {
        let by = self.options.by_names();
        by.iter().any(|name| names::is_outcome(name))
    }

    /// Whether every column of `--by` is named like something that no action can change.
    pub(super) fn is_by_setting(&self) -> bool {
        let is_setting = |name: &String| {
            name == names::LOG || names::precedes_actions(name, &ReadOptions::default())
        };
        self.options.by_names().iter().all(is_setting)
    }

    /// The logarithm of the number of ways in which an outcome could have chosen this agent's rows.
    pub(crate) fn ln_selections(&self) -> f64 {
        self.parent
            .as_ref()
            .map_or(0.0, |parent| parent.ln_selections)
    }

    /// Returns None if no outcome can have chosen the rows.
    pub(crate) fn unfiltered(&self) -> Result<Option<Unfiltered>> {
        let has_zero_weights = self
            .weighting
            .is_some_and(|weighting| weighting.has_zeros && !weighting.are_frequencies);
        let (parent, filter) = (self.parent.as_ref(), self.outcome_filter.as_ref());
        let names = [
            parent.and_then(|parent| parent.log.options.by.clone()),
            filter.map(|filter| filter.names.clone()),
            self.options.weights.clone().filter(|_| has_zero_weights),
        ];
        if self.options.exogenous || names.iter().all(Option::is_none) {
            return Ok(None);
        }
        let mut log = parent.map_or(self, |parent| &parent.log).clone();
        if let Some(filter) = log.outcome_filter.take() {
            log.only = Some(Arc::new(filter.rows_without.clone()));
        }
        if has_zero_weights {
            (log.weighting, log.weight_inputs) = (None, Vec::new());
        }
        // The rows that were left out may have been left out for their gaps.
        log.options.drop_missing = true;
        let is_filtered = filter.is_some() || has_zero_weights;
        Ok(Some(Unfiltered {
            names: list(names.iter().flatten()),
            log: log.rebroadcast()?,
            ln_selections: if is_filtered {
                f64::INFINITY
            } else {
                self.ln_selections()
            },
            retests: parent.map_or_else(Arc::default, |parent| parent.retests.clone()),
        }))
    }
}
