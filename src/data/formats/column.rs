//! The arrays that a caller hands over in place of a file.

use super::array::Kind;
use super::entry::{Content, Entry, IMAGES, LISTS_OF_TEXT, RAGGED, table_width};
use super::images::{ImageReader, Images};
use super::memory::{held, text_content};
use crate::Result;
use crate::base::error::refuse;

/// A named array for [`Log::from_columns`](crate::Log::from_columns). Its values are not copied.
pub struct Column {
    entry: Entry,
    images: Option<ImageReader>,
}

impl Column {
    fn of(entry: Entry) -> Self {
        Self {
            entry,
            images: None,
        }
    }

    /// Its images are left out, unless the log keeps `images`.
    pub(in crate::data) fn into_entry(self, images: Option<&Images>) -> Entry {
        match images.zip(self.images) {
            Some((images, reader)) => {
                images.entry(&self.entry.name, &self.entry.dimensions, reader)
            }
            None => self.entry,
        }
    }

    /// Real numbers, `width` to a row, row after row. NaN marks a gap.
    pub fn real<T>(
        name: &str,
        width: usize,
        values: impl AsRef<[T]> + Send + Sync + 'static,
    ) -> Result<Self>
    where
        T: Copy + Into<f64> + 'static,
    {
        Self::numbers(name, width, values, Kind::Real)
    }

    /// Whole numbers, `width` to a row. As actions they are discrete.
    pub fn integer<T>(
        name: &str,
        width: usize,
        values: impl AsRef<[T]> + Send + Sync + 'static,
    ) -> Result<Self>
    where
        T: Copy + Into<f64> + 'static,
    {
        Self::numbers(name, width, values, Kind::Integer)
    }

    /// One category per row. `None` marks a gap.
    pub fn text<S: AsRef<str>>(name: &str, values: impl IntoIterator<Item = Option<S>>) -> Self {
        Self::of(Entry::new(name, text_content(values), false))
    }

    /// Names each column of the array, in place of `name[0]`, `name[1]` and so on.
    pub fn with_names(mut self, names: Vec<String>) -> Result<Self> {
        if !self.entry.rename(&names) {
            refuse!(
                Usage,
                "{} needs {} distinct names, and got {:?}",
                self.entry.name,
                self.entry.labels.len(),
                names
            );
        }
        Ok(self)
    }

    /// Gives the axes of the array, rows first. This and the next four serve the Python package.
    #[doc(hidden)]
    pub fn with_dimensions(mut self, dimensions: Vec<u64>) -> Self {
        self.entry.dimensions = dimensions;
        self
    }

    /// An array of these dimensions, rows first, whose images `reader` gives.
    #[doc(hidden)]
    pub fn images(name: &str, dimensions: Vec<u64>, reader: ImageReader) -> Self {
        Self {
            images: Some(reader),
            ..Self::left_out(name, IMAGES).with_dimensions(dimensions)
        }
    }

    /// An array that is only listed, with the reason.
    #[doc(hidden)]
    pub fn left_out(name: &str, reason: &str) -> Self {
        Self::of(Entry::new(name, Content::Skipped(reason.into()), false))
    }

    /// Lists of text or of whole numbers, each joined by commas. They may name a choice set.
    #[doc(hidden)]
    pub fn lists(name: &str, lists: Vec<Option<String>>, are_numbers: bool) -> Self {
        let aside = Some(if are_numbers { RAGGED } else { LISTS_OF_TEXT });
        Self::of(Entry {
            aside,
            ..Self::text(name, lists).entry
        })
    }

    /// Why a file's array of these dimensions would be left out.
    #[doc(hidden)]
    pub fn reason_to_leave_out(dimensions: &[u64]) -> Option<String> {
        match table_width(dimensions) {
            Err(Content::Skipped(reason)) => Some(reason),
            _ => None,
        }
    }

    fn numbers<T, V>(name: &str, width: usize, values: V, kind: Kind) -> Result<Self>
    where
        T: Copy + Into<f64> + 'static,
        V: AsRef<[T]> + Send + Sync + 'static,
    {
        let length = values.as_ref().len();
        if width == 0 || !length.is_multiple_of(width) {
            refuse!(
                Input,
                "{name} holds {length} values, which do not make rows of {width}"
            );
        }
        let content = Content::Array(held(values, width, kind));
        Ok(Self::of(Entry::new(name, content, width > 1)))
    }
}
