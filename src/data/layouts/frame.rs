//! Named arrays with a row per step, and what their layout says of them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::matching::{matching, within};
use super::names;
use crate::Result;
use crate::base::error::refuse;
use crate::base::wire::{Word, word};
use crate::base::words;
use crate::data::formats::account::LeftOut;
use crate::data::formats::contents::{Contents, Origin};
use crate::data::formats::entry::Entry;
use crate::options::ReadOptions;

pub const INDEX: &str = "it is the frame's index";

/// Something about how a log was read that may affect the answer, and becomes a warning.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Caution {
    /// The layout usually records this group after the action.
    RecordedLate(#[serde(deserialize_with = "word")] Word),
    /// The first action is zeros, and may be a dummy.
    OpensWithZeros,
    /// These two files seem to hold the same rows.
    Alike([String; 2]),
    /// Features and actions that share a second axis were read as wide steps.
    SharedAxis(String),
    /// By its name this is a mask of actions, but it does not fit them.
    UnusedMask(String),
    /// Lags were taken across the whole log, which marks no episodes.
    LagsWithoutEpisodes,
    /// This many discrete actions at each step were fitted as the indicators of their values.
    SeveralDiscreteActions(usize),
    /// These arrays went through the user's encoders.
    Encoded(Vec<String>),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Frame {
    #[serde(deserialize_with = "word")]
    pub layout: Word,
    pub entries: Vec<Entry>,
    /// Names of the entries or groups that the layout takes for features. Empty in a table, where
    /// every column is one unless it is known not to be.
    pub features: Vec<String>,
    pub actions: Vec<String>,
    /// Features that happen to be named like the marks of episodes.
    pub ordinary: Vec<String>,
    /// The layout says that the actions are discrete, whatever their type.
    pub discrete: bool,
    /// The first row of each episode, if the layout itself divides them.
    pub episode_starts: Option<Vec<usize>>,
    /// Rows that begin an episode, beside any that the log's marks give.
    pub breaks: Vec<usize>,
    /// The first row of each file that was joined.
    pub shard_starts: Vec<usize>,
    pub origins: Vec<Origin>,
    /// Limits on each action dimension, from the log's metadata.
    pub bounds: Option<Vec<(f64, f64)>>,
    /// By how many rows the layout stores each action after its state.
    pub shift: usize,
    /// Its entries are the columns of one table.
    pub is_table: bool,
    /// The rows were partitioned into folders by a column's value.
    pub is_partitioned: bool,
    /// What the files hold beside the entries.
    pub left_out: Vec<LeftOut>,
    pub cautions: Vec<Caution>,
    pub attributes: Vec<String>,
    /// The files that it links into, each with whether it holds actions.
    pub linked_files: BTreeMap<PathBuf, bool>,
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

    /// Whether any array is among those that the layout takes for features.
    pub fn has_named_features(&self) -> bool {
        self.entries
            .iter()
            .any(|entry| self.is_named_feature(&entry.name))
    }

    pub fn is_named_feature(&self, name: &str) -> bool {
        self.features.iter().any(|group| within(name, group))
    }

    pub fn caution(&mut self, caution: Caution) {
        if !self.cautions.contains(&caution) {
            self.cautions.push(caution);
        }
    }

    /// Finds the first of `candidates` at the top of the file, and returns it as the file spells
    /// it.
    pub fn first_present(&self, candidates: &[&str]) -> Option<String> {
        let present = |candidate: &&str| {
            let mut roots = self.entries.iter().map(|entry| names::root(&entry.name));
            roots.find(|root| root.eq_ignore_ascii_case(candidate))
        };
        candidates.iter().find_map(present).map(String::from)
    }

    pub fn names_where(&self, passes: impl Fn(&str) -> bool) -> Vec<String> {
        let names = self.names().into_iter().filter(|name| passes(name));
        names.map(String::from).collect()
    }

    /// Returns each entry's name, or an empty one for an entry that is known not to mark episodes.
    pub fn names_of_marks(&self) -> Vec<&str> {
        let is_ordinary = |name: &str| self.ordinary.iter().any(|ordinary| ordinary == name);
        Vec::from_iter(
            self.names()
                .into_iter()
                .map(|name| if is_ordinary(name) { "" } else { name }),
        )
    }

    /// Counts the actions of one episode. `place` names it in the error.
    pub fn action_rows(&self, place: &str, options: &ReadOptions) -> Result<usize> {
        match first_action(&self.entries, options).map(Entry::array) {
            Some(Ok(actions)) => Ok(actions.shape().rows),
            Some(Err(cause)) => refuse!(Input, "in {place}, {cause}"),
            None => refuse!(Input, "{place} has no actions; name them with [--actions]"),
        }
    }

    /// In an episode, an array with one row too many also holds the state after the last action.
    /// That state has no action, so the last row is dropped, and never the first.
    pub fn drop_final_state(&mut self, steps: usize) {
        for entry in &mut self.entries {
            if entry.rows() == Some(steps + 1) {
                entry.keep_rows(std::iter::once(0..steps));
                self.left_out.push(final_states(&entry.name));
            }
        }
    }

    /// Keeps what lies in `group`, under its names there.
    pub fn descend(&mut self, group: &str) {
        let prefix = format!("{group}/");
        for entry in std::mem::take(&mut self.entries) {
            match entry.name.strip_prefix(&prefix) {
                Some(name) => self.entries.push(entry.moved(name)),
                None => self
                    .left_out
                    .push(LeftOut::new(entry.name, format!("outside {group}"))),
            }
        }
        self.is_table = true;
    }

    /// Finds the entries that are called `name`, or lie in a group of that name.
    pub fn find(&self, name: &str) -> Vec<usize> {
        let items: Vec<Vec<&str>> = self.names().into_iter().map(|name| vec![name]).collect();
        matching(name, &items)
    }

    pub fn require(&self, option: &str, name: &str) -> Result<Vec<usize>> {
        let found = self.find(name);
        if found.is_empty() {
            refuse!(
                Input,
                "[{option} {name}]: the log holds nothing of that name. {}",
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
            left_out: contents.left_out,
            attributes: contents.attributes,
            ..Self::new(contents.format.name(), contents.entries)
        }
    }
}

/// Finds the first entry that holds the action, or else a part of it.
pub fn first_action<'a>(entries: &'a [Entry], options: &ReadOptions) -> Option<&'a Entry> {
    let whole = entries
        .iter()
        .find(|entry| names::is_the_action(&entry.name, options));
    whole.or_else(|| {
        entries
            .iter()
            .find(|entry| names::is_part_of_action(&entry.name))
    })
}

pub fn final_states(name: &str) -> LeftOut {
    LeftOut::quiet(
        format!("each episode's last row of {name}"),
        "no action answers it",
    )
}
