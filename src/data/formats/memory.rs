//! Arrays that are held in memory.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use super::array::{Array, ArrayShape, Kind, Shared};
use super::entry::Content;
use super::levels::Dictionary;
use super::stack::starts_of;
use crate::Result;
use crate::base::ranges::overlaps;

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

/// In a file of arrays, an empty string is a gap.
pub fn stored_text_content(texts: &[String]) -> Content {
    text_content(texts.iter().map(|text| (!text.is_empty()).then_some(text)))
}

pub fn held<T, V>(values: V, width: usize, kind: Kind) -> Shared
where
    T: Copy + Into<f64> + 'static,
    V: AsRef<[T]> + Send + Sync + 'static,
{
    let shape = ArrayShape::new(values.as_ref().len() / width, width, kind);
    Arc::new(Held {
        shape,
        values,
        element: PhantomData,
    })
}

struct Held<T, V> {
    shape: ArrayShape,
    values: V,
    element: PhantomData<fn() -> T>,
}

impl<T: Copy + Into<f64> + 'static, V: AsRef<[T]> + Send + Sync + 'static> Array for Held<T, V> {
    fn shape(&self) -> &ArrayShape {
        &self.shape
    }

    fn read(&self, rows: Range<usize>, out: &mut Vec<f64>) -> Result<()> {
        let width = self.shape.width;
        let wanted = rows.start * width..rows.end * width;
        widen(&self.values.as_ref()[wanted], out);
        Ok(())
    }
}

/// Repeats each row of `rows` as many times as `counts` says, without copying.
pub fn repeated(rows: Shared, counts: impl IntoIterator<Item = usize>) -> Shared {
    let starts = starts_of(counts);
    let shape = ArrayShape {
        rows: starts[starts.len() - 1],
        ..rows.shape().clone()
    };
    Arc::new(Repeated {
        shape,
        rows,
        starts,
    })
}

/// Returns an array of nothing but gaps, for a column that is left empty.
pub fn gaps(rows: usize, width: usize, kind: Kind) -> Shared {
    repeated(held(vec![f64::NAN; width], width, kind), [rows])
}

struct Repeated {
    shape: ArrayShape,
    rows: Shared,
    starts: Vec<usize>,
}

impl Array for Repeated {
    fn shape(&self) -> &ArrayShape {
        &self.shape
    }

    fn read(&self, rows: Range<usize>, out: &mut Vec<f64>) -> Result<()> {
        let mut row = Vec::new();
        for (index, wanted) in overlaps(&self.starts, rows) {
            row.clear();
            self.rows.read(index..index + 1, &mut row)?;
            wanted.for_each(|_| out.extend_from_slice(&row));
        }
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
