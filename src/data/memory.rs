//! Arrays that the caller already holds in memory.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use super::array::{Array, Kind, Shape, Shared};
use super::frame::{Content, Entry};
use super::levels::Dictionary;
use crate::Result;
use crate::base::error::refuse;

/// A named array for [`Log::from_columns`](super::Log::from_columns). Its values are not copied.
pub struct Column(pub(super) Entry);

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
        Ok(Self(Entry::new(
            name,
            Content::Array(held(values, width, kind)),
            width > 1,
        )))
    }
}

pub fn text_content<S: AsRef<str>>(values: impl IntoIterator<Item = Option<S>>) -> Content {
    let mut dictionary = Dictionary::unlimited();
    let codes: Vec<f64> = values
        .into_iter()
        .map(|value| dictionary.code(value.as_ref().map(S::as_ref)))
        .collect();
    dictionary
        .kind()
        .map_or_else(Content::Faulty, |kind| Content::Array(held(codes, 1, kind)))
}

pub fn held<T, V>(values: V, width: usize, kind: Kind) -> Shared
where
    T: Copy + Into<f64> + 'static,
    V: AsRef<[T]> + Send + Sync + 'static,
{
    let shape = Shape::new(values.as_ref().len() / width, width, kind);
    Arc::new(Held {
        shape,
        values,
        element: PhantomData,
    })
}

struct Held<T, V> {
    shape: Shape,
    values: V,
    element: PhantomData<fn() -> T>,
}

impl<T: Copy + Into<f64>, V: AsRef<[T]> + Send + Sync> Array for Held<T, V> {
    fn shape(&self) -> &Shape {
        &self.shape
    }

    fn read(&self, rows: Range<usize>, out: &mut Vec<f64>) -> Result<()> {
        widen(
            &self.values.as_ref()[rows.start * self.shape.width..rows.end * self.shape.width],
            out,
        );
        Ok(())
    }
}

/// Appends `values` as f64, with the widest vectors that the processor has.
pub fn widen<T: Copy + Into<f64>>(values: &[T], out: &mut Vec<f64>) {
    crate::base::simd::run(
        #[inline(always)]
        || out.extend(values.iter().map(|&value| value.into())),
    );
}
