//! A table of numbers that can be read a range of rows at a time.

use std::ops::Range;
use std::sync::Arc;

use crate::Result;
use crate::base::ranges::ranges;

/// What the numbers stand for.
#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    Real,
    Integer,
    /// Each number is a position in this list.
    Text(Arc<[String]>),
}

#[derive(Debug, Clone)]
pub struct Shape {
    pub rows: usize,
    pub width: usize,
    pub kind: Kind,
    /// Reading fewer rows than this costs as much as reading this many.
    pub chunk_rows: usize,
}

impl Shape {
    pub fn new(rows: usize, width: usize, kind: Kind) -> Self {
        Self {
            rows,
            width,
            kind,
            chunk_rows: 1,
        }
    }
}

pub trait Array: Send + Sync {
    fn shape(&self) -> &Shape;

    /// Appends `rows`, row by row. A gap is NaN.
    fn read(&self, rows: Range<usize>, out: &mut Vec<f64>) -> Result<()>;
}

pub type Shared = Arc<dyn Array>;

/// Visits every row in order, holding only a few at once.
pub fn for_each_row(
    array: &dyn Array,
    mut visit: impl FnMut(usize, &[f64]) -> Result<()>,
) -> Result<()> {
    let Shape {
        rows,
        width,
        chunk_rows,
        ..
    } = *array.shape();
    let mut values = Vec::new();
    for range in ranges(
        rows,
        ((1 << 16) / width).max(1).next_multiple_of(chunk_rows),
    ) {
        values.clear();
        array.read(range.clone(), &mut values)?;
        range
            .zip(values.chunks_exact(width))
            .try_for_each(|(row, values)| visit(row, values))?;
    }
    Ok(())
}

pub fn read_all(array: &dyn Array) -> Result<Vec<f64>> {
    let mut values = Vec::new();
    array.read(0..array.shape().rows, &mut values)?;
    Ok(values)
}
