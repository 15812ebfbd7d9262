//! Reads an HDF5 file's datasets as arrays. Their rows stay in the file until they are needed.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::class::Class;
use super::library;
use crate::base::error::refuse;
use crate::data::formats::array::{Array, ArrayShape, Kind};
use crate::data::formats::contents::{Contents, Format};
use crate::data::formats::context::Context;
use crate::data::formats::entry::{Content, Entry, check_declared_size, table_width};
use crate::data::formats::guard::{damaged, guarded};
use crate::data::formats::memory::stored_text_content;
use crate::data::formats::pace::map_watched;
use crate::data::formats::walk::natural_key;
use crate::{Error, Result};

/// The root attribute `format` of a log that we wrote. Results and policies have their own.
pub const LOG_FORMAT: &str = "policyspace-log";

/// Why a scalar `discrete_action` is skipped when it is set. d3rlpy keeps this one fact as a
/// scalar.
pub const TRUE_SCALAR: &str = "a single value (true)";

/// The format of one of our files other than a log.
fn result_format(file: &library::File) -> Option<String> {
    file.text_attribute("format")
        .filter(|format| format.starts_with("policyspace-") && format != LOG_FORMAT)
}

/// Whether we wrote this file, and not as a log.
pub fn is_result(path: &Path) -> bool {
    let format = || result_format(&library::File::open(path).ok()?);
    guarded(path, || Ok(format().is_some())).unwrap_or(false)
}

pub fn read(path: &Path, context: &Context) -> Result<Contents> {
    let file = library::File::open(path).map_err(|cause| damaged(path, cause))?;
    if let Some(format) = result_format(&file) {
        refuse!(Input, "{} is a {format} file, not a log", path.display());
    }
    let metadata = path.metadata().map_err(|cause| Error::file(path, cause))?;
    let mut names = file.dataset_names().map_err(|cause| damaged(path, cause))?;
    names.sort_by_cached_key(|name| natural_key(name));
    let path: Arc<Path> = path.into();
    let entries = map_watched(names.iter(), "opening datasets", context.monitor, |name| {
        Ok(match file.dataset(name) {
            Ok(dataset) => entry(&path, metadata.len(), name.trim_start_matches('/'), dataset),
            Err(cause) => Entry::new(name, Content::Faulty(cause.to_string()), false),
        })
    })?;
    Ok(Contents::new(Format::Hdf5, entries))
}

fn entry(path: &Arc<Path>, file_bytes: u64, name: &str, dataset: library::Dataset) -> Entry {
    let dimensions = dataset.dimensions.clone();
    let labels = dataset.names_attribute("feature_names");
    let content = content(path, file_bytes, name, dataset).unwrap_or_else(|unusable| unusable);
    let mut entry = Entry::shaped(name, content, &dimensions);
    entry.rename(&labels.unwrap_or_default());
    entry
}

fn content(
    path: &Arc<Path>,
    file_bytes: u64,
    name: &str,
    dataset: library::Dataset,
) -> Result<Content, Content> {
    if name == "discrete_action" && dataset.dimensions.is_empty() && dataset.is_true() {
        return Err(Content::Skipped(TRUE_SCALAR.into()));
    }
    let width = table_width(&dataset.dimensions)?;
    if !dataset.is_stored_elsewhere() {
        check_declared_size(&dataset.dimensions, file_bytes)?;
    }
    let kind = match dataset.class {
        Class::Real => Kind::Real,
        Class::Integer => Kind::Integer,
        Class::Long => {
            return Err(Content::Faulty(
                "its numbers are wider than 64 bits; save them as float64".into(),
            ));
        }
        Class::Text if width == 1 => {
            let texts = dataset
                .texts()
                .map_err(|cause| Content::Faulty(cause.to_string()))?;
            return Ok(stored_text_content(&texts));
        }
        Class::Text | Class::Other => return Err(Content::Skipped("not numbers".into())),
    };
    let shape = ArrayShape {
        rows: dataset.dimensions[0] as usize,
        width,
        kind,
        chunk_rows: dataset.chunk_rows().max(1),
    };
    Ok(Content::Array(Arc::new(Stored {
        path: path.clone(),
        name: name.to_owned(),
        dataset,
        shape,
    })))
}

struct Stored {
    path: Arc<Path>,
    name: String,
    dataset: library::Dataset,
    shape: ArrayShape,
}

impl Array for Stored {
    fn shape(&self) -> &ArrayShape {
        &self.shape
    }

    fn read(&self, rows: Range<usize>, out: &mut Vec<f64>) -> Result<()> {
        let expected = out.len() + rows.len() * self.shape.width;
        guarded(&self.path, || {
            self.dataset.read(rows, out).map_err(|cause| {
                let why = format!("{}: {cause}{}", self.name, library::FILTER_ADVICE);
                damaged(&self.path, why)
            })
        })?;
        if out.len() != expected {
            let why = format!("{} is shorter than it declares", self.name);
            return Err(damaged(&self.path, why));
        }
        Ok(())
    }
}
