//! A log's arrays as a policy or an encoder takes them: whole, in their own shapes, and with images.

use std::path::PathBuf;

use serde::Serialize;

use crate::Result;
use crate::data::formats::array::Kind;
use crate::data::formats::entry::Entry;
use crate::data::layouts::frame::Frame;
use crate::data::layouts::{self, Held, Reader};

/// Where a log lies.
pub enum LogSource {
    /// Files or folders.
    Paths(Vec<PathBuf>),
    /// In memory.
    Held(Held),
}

/// One array of observations.
#[derive(Serialize)]
pub struct Sensor {
    /// As the log has it.
    pub name: String,
    /// The name of each column. An image has one, which holds its handle.
    pub labels: Vec<String>,
    /// Those of one row.
    pub axes: Vec<u64>,
    /// `real`, `integer`, `text` or `image`.
    pub kind: &'static str,
    /// For each column whose values are places in a list, that list.
    pub levels: Vec<Option<Vec<String>>>,
}

impl LogSource {
    /// With its paths, as reports spell them.
    pub(super) fn read(self, reader: &Reader) -> Result<(Frame, Vec<String>)> {
        match self {
            Self::Held(held) => Ok((layouts::from_memory(held, reader)?, Vec::new())),
            Self::Paths(paths) => {
                let spelled = paths.iter().map(|own| own.display().to_string());
                Ok((layouts::open(&paths, reader)?, spelled.collect()))
            }
        }
    }
}

impl Sensor {
    pub(super) fn of(entry: &Entry) -> Result<Self> {
        let shape = entry.array()?.shape();
        let (kind, levels) = match &shape.kind {
            _ if entry.is_images() => ("image", None),
            Kind::Real => ("real", None),
            Kind::Integer => ("integer", None),
            Kind::Text(levels) => ("text", Some(levels.to_vec())),
        };
        Ok(Self {
            name: entry.name.clone(),
            labels: entry.labels.clone(),
            axes: entry.row_axes().to_vec(),
            levels: vec![levels; shape.width],
            kind,
        })
    }
}
