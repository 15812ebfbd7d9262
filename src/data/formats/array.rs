//! A table of numbers that can be read a range of rows at a time.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::ranges::ranges;
use crate::{Monitor, Result};

/// A scan holds this many values at once: enough to repay a read, and few enough to stay in cache.
pub const SCAN_VALUES: usize = 1 << 16;

/// What the numbers stand for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Real,
    Integer,
    /// Each number is a position in this list.
    Text(Arc<[String]>),
}

impl Kind {
    /// Text whose levels are not yet known.
    pub fn text() -> Self {
        Self::Text([].into())
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text(_))
    }
}

/// What is known of an array without reading it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ArrayShape {
    pub rows: usize,
    pub width: usize,
    pub kind: Kind,
    /// Reading fewer rows than this costs as much as reading this many.
    pub chunk_rows: usize,
}

impl ArrayShape {
    pub fn new(rows: usize, width: usize, kind: Kind) -> Self {
        Self {
            rows,
            width,
            kind,
            chunk_rows: 1,
        }
    }
}

/// Every format gives its data through this trait, so that a log need not fit in memory.
pub trait Array: Any + Send + Sync {
    fn shape(&self) -> &ArrayShape;

    /// Appends `rows` to `out` in row-major order. A missing value, called a gap, is NaN.
    fn read(&self, rows: Range<usize>, out: &mut Vec<f64>) -> Result<()>;
}

pub type Shared = Arc<dyn Array>;

/// Downcasts `array` to its concrete type.
pub fn as_a<T: Array>(array: &Shared) -> Option<&T> {
    (array.as_ref() as &dyn Any).downcast_ref()
}

/// Visits every row in order, holding only a few at once. The scan is one `stage` of `monitor`.
pub fn for_each_row(
    array: &dyn Array,
    stage: &str,
    monitor: &Monitor,
    mut visit: impl FnMut(usize, &[f64]) -> Result<()>,
) -> Result<()> {
    let shape = array.shape();
    let rows_at_once = (SCAN_VALUES / shape.width)
        .max(1)
        .next_multiple_of(shape.chunk_rows);
    let mut values = Vec::new();
    monitor.begin(stage, Some(shape.rows as u64));
    for part in ranges(shape.rows, rows_at_once) {
        monitor.check()?;
        values.clear();
        array.read(part.clone(), &mut values)?;
        for (row, values) in part.clone().zip(values.chunks_exact(shape.width)) {
            visit(row, values)?;
        }
        monitor.advance(part.len());
    }
    Ok(())
}

pub fn read_all(array: &dyn Array) -> Result<Vec<f64>> {
    let mut values = Vec::new();
    array.read(0..array.shape().rows, &mut values)?;
    Ok(values)
}
