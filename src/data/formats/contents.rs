//! The named arrays and the metadata that every format is decoded into.

use serde::{Deserialize, Serialize};

use super::account::LeftOut;
use super::entry::Entry;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Hdf5,
    Npz,
    Zarr,
    Parquet,
    Arrow,
    Text,
}

impl Format {
    /// What a log in this format is called, if it has no layout of its own.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hdf5 => "flat HDF5",
            Self::Npz => "npz",
            Self::Zarr => "zarr",
            Self::Parquet => "Parquet table",
            Self::Arrow => "Arrow table",
            Self::Text => "text table",
        }
    }

    /// Whether it holds the columns of one table, and not arrays of any size.
    pub fn is_table(self) -> bool {
        matches!(self, Self::Parquet | Self::Arrow | Self::Text)
    }
}

/// Where a range of rows came from, for messages.
#[derive(Clone, Serialize, Deserialize)]
pub struct Origin {
    pub first_row: usize,
    /// The file or episode, if there are several.
    pub place: String,
    /// The line of `first_row`, in a text file.
    pub line: Option<u64>,
}

/// The named arrays of one file.
pub struct Contents {
    pub format: Format,
    pub entries: Vec<Entry>,
    pub origins: Vec<Origin>,
    /// What the file holds beside its entries.
    pub left_out: Vec<LeftOut>,
    /// The names of the attributes of its outermost groups, as `group/attribute`.
    pub attributes: Vec<String>,
}

impl Contents {
    pub fn new(format: Format, entries: Vec<Entry>) -> Self {
        Self {
            format,
            entries,
            origins: Vec::new(),
            left_out: Vec::new(),
            attributes: Vec::new(),
        }
    }
}
