//! Leaves out the rows that are no evidence of their own.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::error::refuse;
use crate::compute::{Backend, Statistic, statistic};
use crate::data::Block;
use crate::design::{Dataset, Encoding, fingerprint};
use crate::{Log, Result};

/// A pass holds this much for each row: its position, its key, and a place in a table of keys.
const BYTES_PER_ROW: usize = 40;

/// Says which rows stay.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum RowFilter {
    /// Keeps the steps whose number is `phase` modulo `period`. With no phase, the actions change
    /// only once a period, and each episode's first change shows when.
    Periodic { period: usize, phase: Option<usize> },
    /// Keeps the rows whose action differs from the one before.
    Changes,
    /// Keeps the first of each set of equal rows.
    FirstCopies,
    /// Keeps the rows in which none of these columns has its value. See
    /// [`Outlier`](super::Outlier).
    Without(Vec<(usize, f64)>),
}

impl RowFilter {
    /// Whether a unit may matter in the rows that it leaves out, and nowhere else.
    pub fn may_hide_use(&self) -> bool {
        !matches!(self, Self::FirstCopies | Self::Periodic { phase: None, .. })
    }

    pub fn apply(&self, data: &Dataset) -> Result<Log> {
        let log = data.executor.log;
        if let Self::Periodic {
            period,
            phase: Some(phase),
        } = *self
        {
            return log.with_steps(|_, _, step| step % period == phase);
        }
        if log.rows() > log.options.budget() / BYTES_PER_ROW {
            refuse!(Limit, "[--memory] leaves no room to compare the rows");
        }
        let keying = Keying {
            encoding: data.encoding.clone(),
            filter: self.clone(),
        };
        let keys =
            data.executor
                .on_host()
                .fold("comparing rows", &keying, &data.executor.all_rows())?;
        let (mut last_actions, mut seen) = (HashMap::new(), HashSet::new());
        let mut keys = keys.into_iter().peekable();
        let mut stays = |row: usize, episode: usize| {
            let (_, key) = keys.next_if(|(position, _)| *position == row)?;
            Some(match self {
                Self::Periodic { .. } => last_actions
                    .insert(episode, key)
                    .is_some_and(|last| last != key),
                Self::Changes => last_actions.insert(episode, key) != Some(key),
                Self::FirstCopies => seen.insert(key),
                Self::Without(_) => key == 0,
            })
        };
        // Reads already leave out the rows that have no key.
        let Self::Periodic { period, .. } = *self else {
            return log.with_steps(|row, episode, _| stays(row, episode).unwrap_or(true));
        };
        let mut phases = HashMap::new();
        log.for_each_step(|row, episode, step| {
            if stays(row, episode) == Some(true) {
                phases.entry(episode).or_insert(step % period);
            }
        });
        log.with_steps(|_, episode, step| {
            step % period == phases.get(&episode).copied().unwrap_or(0)
        })
    }
}

/// The pass that gives each row's position, and a key for what the filter compares of it.
#[derive(Serialize, Deserialize)]
struct Keying {
    encoding: Arc<Encoding>,
    filter: RowFilter,
}

statistic!(Keying);

impl Statistic for Keying {
    type Value = Vec<(usize, u64)>;

    fn zero(&self) -> Self::Value {
        Vec::new()
    }

    fn of(&self, block: Block, _: &Backend) -> Result<Self::Value> {
        let block = self.encoding.encode(block)?;
        let key = |row: usize| {
            let (features, action) = (block.features.row(row), block.actions.row(row));
            let value = |column: usize| {
                features
                    .get(column)
                    .unwrap_or_else(|| &action[column - features.len()])
            };
            match &self.filter {
                RowFilter::Periodic { .. } | RowFilter::Changes => fingerprint(&[action]),
                RowFilter::FirstCopies => {
                    fingerprint(&[features, block.per_action.row(row), action])
                }
                RowFilter::Without(codes) => codes
                    .iter()
                    .any(|(column, code)| value(*column) == code)
                    .into(),
            }
        };
        Ok(block
            .positions
            .iter()
            .copied()
            .zip((0..block.rows()).map(key))
            .collect())
    }

    fn merge(&self, total: &mut Self::Value, later: Self::Value) -> Result<()> {
        total.extend(later);
        Ok(())
    }

    fn size(&self) -> Option<usize> {
        None
    }
}
