//! Named arrays with a row per step, and what their layout says of them.

use super::matching::{matching, within};
use super::names::ACTIONS;
use crate::Result;
use crate::base::error::refuse;
use crate::base::words;
use crate::data::formats::contents::{Contents, Origin};
use crate::data::formats::entry::Entry;

#[derive(Clone, Default)]
pub struct Frame {
    pub layout: &'static str,
    pub entries: Vec<Entry>,
    /// Names of the entries or groups that the layout takes for features. Empty in a table, where
    /// every column is one unless it is known not to be.
    pub features: Vec<String>,
    pub actions: Vec<String>,
    /// The layout says that the actions are choices, whatever their type.
    pub discrete: bool,
    /// Features that the layout knows to be categories.
    pub categorical: Vec<String>,
    /// First rows, where the layout itself divides episodes.
    pub episode_starts: Option<Vec<usize>>,
    /// First rows of the files that were joined.
    pub shard_starts: Vec<usize>,
    pub origins: Vec<Origin>,
    /// Limits on each action dimension, from the log's metadata.
    pub bounds: Option<Vec<(f64, f64)>>,
}

impl Frame {
    pub fn new(layout: &'static str, entries: Vec<Entry>) -> Self {
        Self {
            layout,
            entries,
            ..Self::default()
        }
    }

    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name == name)
    }

    /// How many actions one episode holds. `place` names it in the error.
    pub fn action_rows(&self, place: &str) -> Result<usize> {
        let is_action = |entry: &&Entry| ACTIONS.iter().any(|name| within(&entry.name, name));
        match self.entries.iter().find(is_action) {
            Some(actions) => Ok(actions.array()?.shape().rows),
            None => refuse!(Input, "{place} has no actions"),
        }
    }

    /// The entries called `name`, or lying in a group of that name.
    pub fn find(&self, name: &str) -> Vec<usize> {
        let items: Vec<Vec<&str>> = self.names().into_iter().map(|name| vec![name]).collect();
        matching(name, &items)
    }

    pub fn require(&self, option: &str, name: &str) -> Result<Vec<usize>> {
        let found = self.find(name);
        if found.is_empty() {
            refuse!(
                Input,
                "{option} {name}: the log holds nothing of that name. {}",
                words::suggest(name, &self.names())
            );
        }
        Ok(found)
    }

    pub fn names(&self) -> Vec<&str> {
        self.entries
            .iter()
            .map(|entry| entry.name.as_str())
            .collect()
    }
}

impl From<Contents> for Frame {
    fn from(contents: Contents) -> Self {
        Self {
            origins: contents.origins,
            ..Self::new(contents.format.name(), contents.entries)
        }
    }
}
