//! HDF5 files, through the pure-Rust library or, with the `libhdf5` feature, the system's.

#[cfg_attr(not(feature = "libhdf5"), path = "pure.rs")]
#[cfg_attr(feature = "libhdf5", path = "system.rs")]
mod library;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::array::{Array, Kind, Shape};
use super::frame::{Content, Entry, Frame, check_declared_size, table_width};
use super::memory::text_content;
use super::open::{damaged, guarded, natural_key};
use crate::base::error::refuse;
use crate::{Error, Result};

/// The root attribute `format` of a log that we wrote. Results and policies have their own.
pub const LOG_FORMAT: &str = "policyspace-log";

/// What a dataset's elements are.
#[derive(Clone, Copy, PartialEq)]
enum Element {
    Real,
    Integer,
    /// Long doubles.
    Long,
    Text,
    Other,
}

/// The format of one of our files other than a log.
fn result_format(file: &library::File) -> Option<String> {
    file.text_attribute("format")
        .filter(|format| format.starts_with("policyspace-") && format != LOG_FORMAT)
}

pub(super) fn is_result(path: &Path) -> bool {
    guarded(path, || {
        Ok(library::File::open(path).is_ok_and(|file| result_format(&file).is_some()))
    })
    .unwrap_or(false)
}

pub(super) fn read(path: &Path) -> Result<Frame> {
    let file = library::File::open(path).map_err(|cause| damaged(path, cause))?;
    if let Some(format) = result_format(&file) {
        refuse!(Input, "{} is a {format} file, not a log", path.display());
    }
    let bytes = path
        .metadata()
        .map_err(|cause| Error::file(path, cause))?
        .len();
    let mut names = file.dataset_names().map_err(|cause| damaged(path, cause))?;
    names.sort_by_cached_key(|name| natural_key(name));
    let path = Arc::new(path.to_owned());
    let entry = |name: &String| match file.dataset(name) {
        Ok(dataset) => entry(&path, bytes, name.trim_start_matches('/'), dataset),
        Err(cause) => Entry::new(name, Content::Faulty(cause.to_string()), false),
    };
    Ok(Frame::new("flat HDF5", names.iter().map(entry).collect()))
}

fn entry(path: &Arc<PathBuf>, file_bytes: u64, name: &str, dataset: library::Dataset) -> Entry {
    let (dimensions, labels) = (
        dataset.dimensions.clone(),
        dataset.names_attribute("feature_names"),
    );
    let mut entry = Entry::shaped(
        name,
        content(path, file_bytes, name, dataset).unwrap_or_else(|content| content),
        &dimensions,
    );
    entry.rename(&labels.unwrap_or_default());
    entry
}

fn content(
    path: &Arc<PathBuf>,
    file_bytes: u64,
    name: &str,
    dataset: library::Dataset,
) -> Result<Content, Content> {
    // d3rlpy keeps this one fact as a scalar.
    if name == "discrete_action" && dataset.dimensions.is_empty() && dataset.is_true() {
        return Err(Content::Skipped(super::layouts::TRUE_SCALAR.into()));
    }
    let width = table_width(&dataset.dimensions)?;
    if !dataset.is_stored_elsewhere() {
        check_declared_size(&dataset.dimensions, file_bytes)?;
    }
    let kind = match dataset.element {
        Element::Real => Kind::Real,
        Element::Integer => Kind::Integer,
        Element::Long => {
            return Err(Content::Faulty(
                "its numbers are wider than 64 bits; save them as float64".into(),
            ));
        }
        Element::Text if width == 1 => {
            let texts = dataset
                .texts()
                .map_err(|cause| Content::Faulty(cause.to_string()))?;
            return Ok(text_content(
                texts
                    .iter()
                    .map(|text| Some(text).filter(|text| !text.is_empty())),
            ));
        }
        Element::Text | Element::Other => return Err(Content::Skipped("not numbers".into())),
    };
    let shape = Shape {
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
    path: Arc<PathBuf>,
    name: String,
    dataset: library::Dataset,
    shape: Shape,
}

impl Array for Stored {
    fn shape(&self) -> &Shape {
        &self.shape
    }

    fn read(&self, rows: Range<usize>, out: &mut Vec<f64>) -> Result<()> {
        let expected = out.len() + rows.len() * self.shape.width;
        guarded(&self.path, || {
            self.dataset.read(rows, out).map_err(|cause| {
                damaged(
                    &self.path,
                    format!("{}: {cause}{}", self.name, library::FILTER_ADVICE),
                )
            })
        })?;
        if out.len() == expected {
            Ok(())
        } else {
            Err(damaged(
                &self.path,
                format!("{} is shorter than it declares", self.name),
            ))
        }
    }
}

/// Numbers that can be written.
pub trait Number: library::Element + Copy {}
impl Number for f32 {}
impl Number for f64 {}
impl Number for i64 {}
impl Number for u8 {}

/// Writes one of our versioned formats.
pub struct Writer {
    file: library::File,
    path: PathBuf,
}

impl Writer {
    pub fn create(path: &Path, format: &str, version: i64) -> Result<Self> {
        let file = library::File::create(path).map_err(|cause| Error::file(path, cause))?;
        let writer = Self {
            file,
            path: path.to_owned(),
        };
        writer.text_attribute("format", format)?;
        writer.checked(writer.file.set_integer("format_version", version))?;
        Ok(writer)
    }

    fn checked<T>(&self, outcome: library::Result<T>) -> Result<T> {
        outcome.map_err(|cause| Error::file(&self.path, cause))
    }

    pub fn text_attribute(&self, name: &str, text: &str) -> Result<()> {
        self.checked(self.file.set_text(name, text))
    }

    pub fn integers_attribute(&self, name: &str, values: &[i64]) -> Result<()> {
        self.checked(self.file.set_integers(name, values))
    }

    pub fn group(&self, name: &str) -> Result<()> {
        self.checked(self.file.create_group(name))
    }

    pub fn texts<S: AsRef<str>>(&self, name: &str, texts: &[S]) -> Result<()> {
        self.checked(
            self.file
                .write_texts(name, &texts.iter().map(AsRef::as_ref).collect::<Vec<_>>()),
        )
    }

    pub fn array<T: Number>(&self, name: &str, dimensions: &[usize], values: &[T]) -> Result<()> {
        self.rows::<T>(name, dimensions)?.write(0, values)
    }

    /// A dataset to be filled some rows at a time.
    pub fn rows<T: Number>(&self, name: &str, dimensions: &[usize]) -> Result<RowWriter<'_>> {
        Ok(RowWriter {
            dataset: self.checked(self.file.create_dataset::<T>(name, dimensions))?,
            writer: self,
        })
    }

    pub fn close(self) -> Result<()> {
        self.file
            .close()
            .map_err(|cause| Error::file(&self.path, cause))
    }
}

pub struct RowWriter<'a> {
    writer: &'a Writer,
    dataset: library::Dataset,
}

impl RowWriter<'_> {
    pub fn write<T: Number>(&self, first_row: usize, values: &[T]) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        let width: u64 = self.dataset.dimensions[1..].iter().product();
        self.writer.checked(
            self.dataset
                .write(first_row..first_row + values.len() / width as usize, values),
        )
    }

    pub fn name_columns(&self, names: &[String]) -> Result<()> {
        self.writer.checked(self.dataset.set_names(
            "feature_names",
            &names.iter().map(String::as_str).collect::<Vec<_>>(),
        ))
    }
}
