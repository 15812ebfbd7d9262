//! A named array, or the reason that it cannot be used.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::array::Shared;
use super::stack::{Piece, stack};
use crate::base::error::refuse;
use crate::base::message::Message;
use crate::base::wire::{Word, any_word};
use crate::{Error, Result};

/// No fit could take more columns, and a damaged header may declare any number.
const MAX_WIDTH: u64 = 1 << 16;
/// A row with two axes is taken for a picture from 32 × 32 values on, and for a small grid below.
const IMAGE_PIXELS: u64 = 1024;
/// No file holds more values than this per byte, since deflate packs at most 1,032 bytes into one.
const BEST_COMPRESSION: u64 = 1100;

// Several formats give these reasons for skipping an array.
pub const EMPTY: &str = "it is empty";
pub const IMAGES: &str = "images";
pub const MAYBE_IMAGES: &str = "images or other data that is not numbers";
pub const LISTS_OF_TEXT: &str = "lists of text";
pub const RAGGED: &str = "its lists differ in length";
pub const DATES: &str = "dates or times";
pub const NOT_NUMBERS: &str = "not numbers";
pub const SINGLE_VALUE: &str = "a single value";
pub const PICKLED: &str = "pickled objects, which are never loaded; Python can pass their arrays";

#[derive(Clone, Serialize, Deserialize)]
pub enum Content {
    #[serde(skip)]
    Array(Shared),
    /// The array is not a table of numbers, as images are not, and is left out for this reason.
    Skipped(String),
    /// The array is broken, which is an error only if the log needs it.
    Faulty(Message),
}

impl Content {
    /// No other fault of an array is mended by leaving it out.
    pub fn has_too_many_levels(&self) -> bool {
        matches!(self, Self::Faulty(why) if why.fields().any(|field| field == "exclude"))
    }

    pub fn is_skipped_images(&self) -> bool {
        matches!(self, Self::Skipped(why) if why == IMAGES || why == MAYBE_IMAGES)
    }
}

/// Why an array was not decoded.
pub enum Failure {
    /// The array is skipped or faulty, but the file's other arrays may still be usable.
    Unusable(Content),
    /// The whole read ends, as it does when it is cancelled.
    Fatal(Error),
}

impl From<Content> for Failure {
    fn from(content: Content) -> Self {
        Self::Unusable(content)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Input(why) => Content::Faulty(why).into(),
            fatal => Self::Fatal(fatal),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    /// A name for each column.
    pub labels: Vec<String>,
    pub content: Content,
    /// The dimensions as the file stores them, rows first. A text table has none.
    pub dimensions: Vec<u64>,
    /// The file declares that its numbers are labels.
    pub is_category: bool,
    /// Its columns are tested together.
    pub is_one_unit: bool,
    /// The reason that it is not a feature unless the user asks for it.
    #[serde(deserialize_with = "any_word")]
    pub aside: Option<Word>,
    /// A link leads to it, so it may also have been met under another name.
    pub is_link: bool,
    /// The other files that its values lie in.
    pub linked_files: Vec<PathBuf>,
    /// The attributes of a PyTables dataset that hold text.
    pub notes: Option<Arc<HashMap<String, String>>>,
    /// In a table with a row per episode, this gives the number of the array's rows in each
    /// episode.
    pub lengths: Option<Arc<[usize]>>,
    /// A hash of its first rows, which a worker computes so that the client need not fetch them.
    pub fingerprint: Option<u64>,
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
            dimensions: Vec::new(),
            is_category: false,
            is_one_unit: false,
            aside: None,
            is_link: false,
            linked_files: Vec::new(),
            notes: None,
            lengths: None,
            fingerprint: None,
        }
    }

    /// Makes an entry for an array of these dimensions, rows first.
    pub fn shaped(name: &str, content: Content, dimensions: &[u64]) -> Self {
        Self {
            dimensions: dimensions.to_vec(),
            ..Self::new(name, content, dimensions.len() > 1)
        }
    }

    /// Returns the same array under another name, keeping any names that the file gave its columns.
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

    /// Labels the columns with `names`, and returns whether they fit. They must name each column
    /// once, or each position along the last of three axes.
    pub fn rename(&mut self, names: &[String]) -> bool {
        if let [_, repeats @ (2..), last] = self.dimensions[..]
            && last == names.len() as u64
            && self.labels.len() as u64 == repeats.saturating_mul(last)
        {
            let repeat = |index| names.iter().map(move |name| format!("{name}[{index}]"));
            return self.rename(&(0..repeats).flat_map(repeat).collect::<Vec<_>>());
        }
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
            Content::Skipped(why) => refuse!(Input, "cannot use {}: {why}", self.name),
            Content::Faulty(why) => refuse!(Input, "cannot use {}: {why}", self.name),
        }
    }

    pub fn rows(&self) -> Option<usize> {
        self.array().ok().map(|array| array.shape().rows)
    }

    pub fn is_skipped(&self) -> bool {
        matches!(self.content, Content::Skipped(_))
    }

    /// Whether it holds [handles](super::images) for images.
    pub fn is_images(&self) -> bool {
        self.aside == Some(IMAGES)
    }

    pub fn is_skipped_as(&self, reason: &str) -> bool {
        matches!(&self.content, Content::Skipped(why) if why == reason)
    }

    /// Returns an empty string if there is no such attribute.
    pub fn note(&self, name: &str) -> &str {
        let note = self.notes.as_ref().and_then(|notes| notes.get(name));
        note.map_or("", String::as_str)
    }

    /// The dimensions of one row.
    pub fn row_axes(&self) -> &[u64] {
        self.dimensions.get(1..).unwrap_or_default()
    }

    /// Keeps the given ranges of rows.
    pub fn keep_rows(&mut self, ranges: impl IntoIterator<Item = Range<usize>>) {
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

/// Returns the width of an array of these dimensions, rows first, or why it cannot be a table.
pub fn table_width(dimensions: &[u64]) -> Result<usize, Content> {
    let Some((_, row)) = dimensions.split_first() else {
        return Err(Content::Skipped(SINGLE_VALUE.into()));
    };
    let width = value_count(row);
    let axes = row.iter().filter(|&&size| size > 1).count();
    let has_channels = row.len() > 2;
    let is_image = axes > 2 || (axes == 2 && (width >= IMAGE_PIXELS || has_channels));
    match width {
        0 => Err(Content::Skipped("it has no columns".into())),
        _ if is_image => Err(Content::Skipped(IMAGES.into())),
        _ if width > MAX_WIDTH => Err(Content::Faulty(message!(
            "it has {width} columns; the limit is {MAX_WIDTH}"
        ))),
        _ => Ok(width as usize),
    }
}

/// A header may promise more than any compression could have packed into its file.
pub fn check_declared_size(dimensions: &[u64], file_bytes: u64) -> Result<(), Content> {
    if value_count(dimensions) / BEST_COMPRESSION > file_bytes {
        let why = message!(
            "it declares a size of {dimensions:?}, far more than a file of {file_bytes} bytes can \
             hold"
        );
        return Err(Content::Faulty(why));
    }
    Ok(())
}

fn value_count(dimensions: &[u64]) -> u64 {
    dimensions
        .iter()
        .fold(1, |count, &size| count.saturating_mul(size))
}
