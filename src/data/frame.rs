//! Named arrays with a row per step: what every file format is turned into.

use std::collections::{HashMap, HashSet};

use super::array::Shared;
use super::stack::{Piece, stack};
use crate::Result;
use crate::base::error::refuse;
use crate::base::words;

#[derive(Clone)]
pub enum Content {
    Array(Shared),
    /// Not a table of numbers, such as images. Left out, for the reason given.
    Skipped(String),
    /// Broken. An error if the log needs it, and harmless otherwise.
    Faulty(String),
}

#[derive(Clone)]
pub struct Entry {
    pub name: String,
    /// A name for each column.
    pub labels: Vec<String>,
    pub content: Content,
    /// The dimensions of one row, where the file stores arrays.
    pub row_axes: Vec<u64>,
}

impl Entry {
    /// The columns of a `vector` are called `name[0]`, `name[1]` and so on.
    pub fn new(name: &str, content: Content, vector: bool) -> Self {
        let labels = match &content {
            Content::Array(array) if vector => (0..array.shape().width)
                .map(|i| format!("{name}[{i}]"))
                .collect(),
            _ => vec![name.to_owned()],
        };
        Self {
            name: name.to_owned(),
            labels,
            content,
            row_axes: Vec::new(),
        }
    }

    /// For an array of these dimensions, rows first.
    pub fn shaped(name: &str, content: Content, dimensions: &[u64]) -> Self {
        Self {
            row_axes: dimensions.iter().skip(1).copied().collect(),
            ..Self::new(name, content, dimensions.len() > 1)
        }
    }

    /// The same array under another name, keeping any names that the file gave its columns.
    pub fn moved(&self, name: &str) -> Self {
        let relabel = |label: &String| match label.strip_prefix(&self.name) {
            Some(rest) if rest.is_empty() || rest.starts_with('[') => format!("{name}{rest}"),
            _ => label.clone(),
        };
        Self {
            name: name.to_owned(),
            labels: self.labels.iter().map(relabel).collect(),
            ..self.clone()
        }
    }

    /// Takes `names` if they name each column once.
    pub fn rename(&mut self, names: &[String]) -> bool {
        let distinct: HashSet<&String> = names.iter().filter(|name| !name.is_empty()).collect();
        let fits = names.len() == self.labels.len() && distinct.len() == names.len();
        if fits {
            self.labels = names.to_vec();
        }
        fits
    }

    pub fn array(&self) -> Result<&Shared> {
        match &self.content {
            Content::Array(array) => Ok(array),
            Content::Skipped(why) | Content::Faulty(why) => {
                refuse!(Input, "cannot use {}: {why}", self.name)
            }
        }
    }

    pub fn rows(&self) -> Option<usize> {
        self.array().ok().map(|array| array.shape().rows)
    }

    /// Keeps the given ranges of rows.
    pub fn keep_rows(&mut self, ranges: impl IntoIterator<Item = std::ops::Range<usize>>) {
        if let Content::Array(array) = &self.content {
            let pieces = ranges
                .into_iter()
                .map(|rows| Piece {
                    array: array.clone(),
                    rows,
                })
                .collect();
            self.content = stack(pieces).map_or_else(Content::Faulty, Content::Array);
        }
    }
}

/// Whether an array of these dimensions, rows first, can be a table; if so, its width.
pub fn table_width(dimensions: &[u64]) -> Result<usize, Content> {
    const MAX_WIDTH: u64 = 1 << 16;
    let Some((_, row)) = dimensions.split_first() else {
        return Err(Content::Skipped("a single value".into()));
    };
    let width = row
        .iter()
        .fold(1u64, |width, &size| width.saturating_mul(size));
    let axes = row.iter().filter(|&&size| size > 1).count();
    match width {
        0 => Err(Content::Skipped("it has no columns".into())),
        _ if axes > 2 || (axes == 2 && (width >= 1024 || row.len() > 2)) => {
            Err(Content::Skipped("images".into()))
        }
        _ if width > MAX_WIDTH => Err(Content::Faulty(format!(
            "it has {width} columns; the limit is {MAX_WIDTH}"
        ))),
        _ => Ok(width as usize),
    }
}

/// A header may promise more than any compression could have packed into its file.
pub fn check_declared_size(dimensions: &[u64], file_bytes: u64) -> Result<(), Content> {
    const BEST_COMPRESSION: u64 = 1100;
    let values = dimensions
        .iter()
        .fold(1u64, |values, &size| values.saturating_mul(size));
    if values / BEST_COMPRESSION > file_bytes {
        let why = format!(
            "it declares a size of {dimensions:?}, far more than a file of {file_bytes} bytes can hold"
        );
        return Err(Content::Faulty(why));
    }
    Ok(())
}

/// Where a stretch of rows came from, for messages.
#[derive(Clone)]
pub struct Origin {
    pub first_row: usize,
    /// The file or episode, if there are several.
    pub place: String,
    /// The line of `first_row`, in a text file.
    pub line: Option<u64>,
}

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

    /// Lays frames end to end. Each comes with its place and its number of steps.
    pub fn join(parts: Vec<(String, usize, Frame)>) -> Self {
        let mut position: HashMap<&str, usize> = HashMap::new();
        let mut joined: Vec<(Entry, Vec<Piece>, usize)> = Vec::new();
        for (part, (place, rows, frame)) in parts.iter().enumerate() {
            for entry in &frame.entries {
                let index = *position.entry(&entry.name).or_insert(joined.len());
                if index == joined.len() {
                    joined.push((entry.clone(), Vec::new(), 0));
                }
                let (whole, pieces, found) = &mut joined[index];
                *found += usize::from(*found == part);
                match &entry.content {
                    Content::Array(array) if array.shape().rows != *rows => {
                        let own = array.shape().rows;
                        whole.content = Content::Faulty(format!(
                            "in {place} it has {own} rows for {rows} actions"
                        ));
                    }
                    Content::Array(_) if entry.labels != whole.labels && *rows > 0 => {
                        whole.content = Content::Faulty(format!(
                            "its columns in {place} differ from those before"
                        ));
                    }
                    Content::Array(array) => pieces.push(Piece {
                        array: array.clone(),
                        rows: 0..*rows,
                    }),
                    Content::Faulty(why) => {
                        whole.content = Content::Faulty(format!("in {place}, {why}"))
                    }
                    Content::Skipped(why)
                        if part > 0 && !matches!(whole.content, Content::Skipped(_)) =>
                    {
                        whole.content = Content::Faulty(format!("in {place}, {why}"));
                    }
                    Content::Skipped(_) => {}
                }
            }
        }
        let entries = joined.into_iter().map(|(mut entry, pieces, found)| {
            match (&entry.content, parts.get(found)) {
                (Content::Array(_), Some((place, ..))) => {
                    entry.content = Content::Faulty(format!("{place} lacks it"))
                }
                (Content::Array(_), None) => {
                    entry.content = stack(pieces).map_or_else(Content::Faulty, Content::Array)
                }
                _ => {}
            }
            entry
        });
        let mut whole = Self {
            entries: entries.collect(),
            episode_starts: Some(Vec::new()),
            shard_starts: Vec::new(),
            origins: Vec::new(),
            ..parts[0].2.clone()
        };
        let mut offset = 0;
        for (place, rows, frame) in &parts {
            whole.shard_starts.push(offset);
            whole.origins.push(Origin {
                first_row: offset,
                place: place.clone(),
                line: None,
            });
            whole
                .origins
                .extend(frame.origins.iter().map(|origin| Origin {
                    first_row: offset + origin.first_row,
                    place: format!("{place} {}", origin.place).trim_end().to_owned(),
                    line: origin.line,
                }));
            match (&mut whole.episode_starts, &frame.episode_starts) {
                (Some(all), Some(own)) => all.extend(own.iter().map(|start| offset + start)),
                (all, _) => *all = None,
            }
            offset += rows;
        }
        whole
    }

    /// The entries called `name`, or lying in a group of that name.
    pub fn find(&self, name: &str) -> Vec<usize> {
        matching(
            name,
            &self
                .entries
                .iter()
                .map(|entry| vec![entry.name.as_str()])
                .collect::<Vec<_>>(),
        )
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

/// Whether `path` is `group` or lies under it.
pub fn within(path: &str, group: &str) -> bool {
    path.strip_prefix(group)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The items that `typed` names, each item having several names. The strictest reading that finds
/// any wins: exact, a group above it, any letter case, then without the leading groups.
pub fn matching(typed: &str, items: &[Vec<&str>]) -> Vec<usize> {
    let typed = typed.trim();
    let path = typed.trim_matches('/');
    let lower = path.to_lowercase();
    let readings: [&dyn Fn(&str) -> bool; 4] = [
        &|name| name == typed,
        &|name| within(name, path),
        &|name| within(&name.to_lowercase(), &lower),
        &|name| {
            name.match_indices('/')
                .any(|(at, _)| within(&name[at + 1..], path))
        },
    ];
    readings
        .iter()
        .map(|reading| {
            (0..items.len())
                .filter(|&i| items[i].iter().any(|name| reading(name)))
                .collect::<Vec<_>>()
        })
        .find(|found| !found.is_empty())
        .unwrap_or_default()
}
