//! The arrays that a caller hands over in place of a file.

use super::array::Kind;
use super::entry::{Content, Entry, LISTS_OF_TEXT, RAGGED, table_width};
use super::memory::{held, text_content};
use crate::Result;
use crate::base::error::refuse;

/// A named array for [`Log::from_columns`](crate::Log::from_columns). Its values are not copied.
pub struct Column(pub(in crate::data) Entry);

impl Column {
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

    /// Whole numbers, `width` to a row. As actions they are discrete choices.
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
        Self(Entry::new(name, text_content(values), false))
    }

    /// Names each column of the array, in place of `name[0]`, `name[1]` and so on.
    pub fn with_names(mut self, names: Vec<String>) -> Result<Self> {
        if !self.0.rename(&names) {
            refuse!(
                Usage,
                "{} needs {} distinct names, and got {:?}",
                self.0.name,
                self.0.labels.len(),
                names
            );
        }
        Ok(self)
    }

    /// Gives the axes of the array, rows first. For the Python package, like the next three.
    #[doc(hidden)]
    pub fn with_dimensions(mut self, dimensions: Vec<u64>) -> Self {
        self.0.dimensions = dimensions;
        self
    }

    /// An array that is only listed, with the reason.
    #[doc(hidden)]
    pub fn left_out(name: &str, reason: &str) -> Self {
        Self(Entry::new(name, Content::Skipped(reason.into()), false))
    }

    /// Lists of text or of whole numbers, each joined by commas. They may name the actions on offer.
    #[doc(hidden)]
    pub fn lists(name: &str, lists: Vec<Option<String>>, are_numbers: bool) -> Self {
        let aside = Some(if are_numbers { RAGGED } else { LISTS_OF_TEXT });
        Self(Entry {
            aside,
            ..Self::text(name, lists).0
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
        Ok(Self(Entry::new(name, content, width > 1)))
    }
}
