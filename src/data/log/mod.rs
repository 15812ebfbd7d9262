//! A log as the engine sees it: numbered features and actions, read in blocks.

mod block;
mod read;

use std::path::Path;
use std::sync::Arc;

pub use block::Block;
pub(super) use read::gather;
use serde::Serialize;

use super::array::Shared;
use super::episodes::Episodes;
use super::frame::{Frame, Origin};
use super::{Column, layouts, open, select};
use crate::Result;
use crate::options::ReadOptions;

/// An agent's logged steps. Rows stay where they are, and are read in blocks when needed.
#[derive(Clone)]
pub struct Log {
    pub(crate) layout: &'static str,
    pub(crate) features: Vec<Feature>,
    pub(crate) actions: Vec<Feature>,
    /// Whether the actions are stored as choices: integers or text.
    pub(crate) discrete: bool,
    pub(crate) left_out: Vec<LeftOut>,
    /// Limits on each action dimension, from the log's metadata.
    pub(crate) declared_bounds: Option<Vec<(f64, f64)>>,
    pub(crate) options: ReadOptions,
    pub(crate) paths: Vec<String>,
    pub(super) rows: usize,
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

#[derive(Debug, Clone, Serialize)]
pub struct LeftOut {
    pub name: String,
    pub reason: String,
}

/// The columns taken from one array.
#[derive(Clone)]
pub struct Input {
    pub array: Shared,
    /// Each column, with its sorted values if numbers are to be read as levels.
    pub columns: Vec<(usize, Option<Vec<f64>>)>,
}

impl Log {
    /// Opens a file or folder, or several that make one log. The layout is recognised from the contents.
    pub fn open<P: AsRef<Path>>(paths: &[P], options: &ReadOptions) -> Result<Self> {
        let paths: Vec<&Path> = paths.iter().map(AsRef::as_ref).collect();
        let mut log = select::select(open::open(&paths, options)?, options)?;
        log.paths = paths
            .iter()
            .map(|path| path.display().to_string())
            .collect();
        Ok(log)
    }

    /// A log over arrays in memory, read like the columns of a table: `actions` is the action,
    /// `episodes` holds episode ids, and the rest are features, unless `options` says otherwise.
    pub fn from_columns(columns: Vec<Column>, options: &ReadOptions) -> Result<Self> {
        let frame = Frame::new(
            "arrays",
            columns.into_iter().map(|column| column.0).collect(),
        );
        select::select(layouts::table(frame), options)
    }

    /// The number of steps, before any with gaps are dropped.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of episodes, if the log marks them.
    pub fn episodes(&self) -> Option<usize> {
        self.episodes.as_ref().map(|episodes| episodes.count())
    }

    /// The features, in the log's order.
    pub fn feature_names(&self) -> Vec<&str> {
        self.features
            .iter()
            .map(|feature| feature.name.as_str())
            .collect()
    }
}
