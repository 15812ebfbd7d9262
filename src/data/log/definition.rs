//! What a log consists of.

use std::sync::Arc;

use serde::Serialize;

use super::description::Description;
use super::episodes::Episodes;
use crate::data::formats::account::LeftOut;
use crate::data::formats::array::Shared;
use crate::data::formats::contents::Origin;
use crate::data::formats::spool::Allowance;
use crate::data::layouts::frame::Caution;
use crate::options::ReadOptions;

/// An agent's logged steps. Rows stay where they are, and are read in blocks when needed.
#[derive(Clone)]
pub struct Log {
    pub(crate) layout: &'static str,
    pub(crate) features: Vec<Feature>,
    pub(crate) actions: Vec<Feature>,
    /// Whether the actions are choices, unless an option says otherwise.
    pub(crate) discrete: bool,
    /// Whether they are so only by their values, being stored as reals.
    pub(crate) has_whole_reals: bool,
    pub(crate) left_out: Vec<LeftOut>,
    pub(crate) cautions: Vec<Caution>,
    /// Limits on each action dimension, from the log's metadata.
    pub(crate) declared_bounds: Option<Vec<(f64, f64)>>,
    pub(crate) options: ReadOptions,
    /// As messages and reports spell them. Empty for arrays in memory.
    pub(crate) paths: Vec<String>,
    pub(super) description: Option<Arc<Description>>,
    /// What its decoded rows have left of their share of the budget.
    pub(super) allowance: Allowance,
    pub(super) rows: usize,
    /// Rows of zeros that followed those, and were cut off.
    pub(crate) unfilled: usize,
    /// Whether rows of zeros pad it. Reads then leave out every state of zeros.
    pub(crate) is_padded: bool,
    pub(super) feature_inputs: Vec<Input>,
    pub(super) action_inputs: Vec<Input>,
    pub(super) episodes: Option<Arc<Episodes>>,
    pub(super) agents: Option<Shared>,
    pub(super) origins: Vec<Origin>,
}

/// One column of features or of actions.
#[derive(Debug, Clone, Serialize)]
pub struct Feature {
    pub name: String,
    /// The array that it is a column of.
    pub sensor: String,
    /// For a category, whose values are positions in this list.
    pub levels: Option<Vec<String>>,
}

impl Feature {
    /// A value as the file had it.
    pub fn show(&self, value: f64) -> String {
        self.levels.as_ref().map_or_else(
            || value.to_string(),
            |levels| levels[value as usize].clone(),
        )
    }
}

/// The columns taken from one array.
#[derive(Clone)]
pub struct Input {
    pub array: Shared,
    /// Each column, with its sorted values if numbers are to be read as levels.
    pub columns: Vec<(usize, Option<Vec<f64>>)>,
}

impl Log {
    /// What reopens this log. None for arrays in memory and for one agent's share of a log, which
    /// no path names.
    #[allow(dead_code, reason = "an executor in another process will need it")]
    pub(crate) fn description(&self) -> Option<&Description> {
        self.description.as_deref()
    }

    /// The number of steps, before any with gaps are dropped.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of episodes, if the log marks them.
    pub fn episodes(&self) -> Option<usize> {
        self.episodes.as_ref().map(|episodes| episodes.count())
    }

    pub(crate) fn has_text_actions(&self) -> bool {
        self.actions.iter().any(|action| action.levels.is_some())
    }

    /// The features, in the log's order.
    pub fn feature_names(&self) -> Vec<&str> {
        self.features
            .iter()
            .map(|feature| feature.name.as_str())
            .collect()
    }
}
