//! Writes our HDF5 formats: logs, results and policies.

use std::path::{Path, PathBuf};

use crate::data::formats::hdf5::library;
use crate::data::formats::written::Written;
use crate::{Error, Result};

/// Numbers that can be written.
pub trait Number: library::Element + Copy {}
impl Number for f32 {}
impl Number for f64 {}
impl Number for i64 {}
impl Number for u8 {}

fn failure(path: &Path, cause: library::Error) -> Error {
    Error::file_of_kind(path, library::io_kind(&cause), cause)
}

/// Writes one of our versioned formats.
pub struct Writer {
    file: library::File,
    path: PathBuf,
}

impl Writer {
    pub fn create(path: &Path, kind: Written, version: i64) -> Result<Self> {
        let file = library::File::create(path).map_err(|cause| failure(path, cause))?;
        let writer = Self {
            file,
            path: path.to_owned(),
        };
        writer.text_attribute("format", kind.format())?;
        writer.checked(writer.file.set_integer("format_version", version))?;
        Ok(writer)
    }

    fn checked<T>(&self, outcome: library::Result<T>) -> Result<T> {
        outcome.map_err(|cause| failure(&self.path, cause))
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
        let texts: Vec<&str> = texts.iter().map(AsRef::as_ref).collect();
        self.checked(self.file.write_texts(name, &texts))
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
            .map_err(|cause| failure(&self.path, cause))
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
        let rows = first_row..first_row + values.len() / width as usize;
        self.writer.checked(self.dataset.write(rows, values))
    }

    pub fn name_columns(&self, names: &[String]) -> Result<()> {
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        self.writer
            .checked(self.dataset.set_names("feature_names", &names))
    }
}
