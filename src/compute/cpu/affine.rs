//! Applies an affine map, such as whitening, that takes rows into the coordinates of a fit.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::lanes::{self, Aligned, Buffer, vectorised};
use super::product::{Size, Strided, product};
use crate::base::linalg::Matrix;
use crate::base::ranges::ranges;
use crate::compute::Rows;

/// This is a multiple of the height of every tile in [`product`].
const TILE_ROWS: usize = 48;
/// The width of a panel, in vectors.
const PANEL_VECTORS: usize = 2;

/// x → (x − centre)·matrix + offset.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Unpadded", into = "Unpadded")]
pub struct Affine {
    pub centre: Vec<f64>,
    panels: Vec<Panel>,
    pub width: usize,
}

/// Columns that are multiplied together. Whitening is triangular, so many panels are shallow.
#[derive(Clone)]
struct Panel {
    columns: Range<usize>,
    /// The offset comes first, and then the matrix's rows down to the last nonzero one.
    entries: Aligned<f64>,
}

impl Panel {
    fn new(columns: Range<usize>, matrix: &Matrix, offset: &[f64]) -> Self {
        let real = columns.start..columns.end.min(matrix.ncols());
        let is_used = |&row: &usize| real.clone().any(|column| matrix[(row, column)] != 0.0);
        let used = (0..matrix.nrows())
            .rfind(is_used)
            .map_or(0, |last| last + 1);
        let mut entries = Aligned::zeros((1 + used) * columns.len());
        for (place, column) in real.enumerate() {
            entries[place] = offset[column];
            for row in 0..used {
                entries[(1 + row) * columns.len() + place] = matrix[(row, column)];
            }
        }
        Self { columns, entries }
    }
}

/// The serialised form has no padding, since that depends on the processor.
#[derive(Serialize, Deserialize)]
struct Unpadded {
    centre: Vec<f64>,
    matrix: Matrix,
    offset: Vec<f64>,
}

impl From<Unpadded> for Affine {
    fn from(map: Unpadded) -> Self {
        Self::new(map.centre, &map.matrix, &map.offset)
    }
}

impl From<Affine> for Unpadded {
    fn from(map: Affine) -> Self {
        Self {
            matrix: Matrix::from_fn(map.centre.len(), map.width, |i, j| map.entry(i, j)),
            offset: (0..map.width).map(|column| map.offset(column)).collect(),
            centre: map.centre,
        }
    }
}

impl Affine {
    pub fn new(centre: Vec<f64>, matrix: &Matrix, offset: &[f64]) -> Self {
        let width = matrix.ncols();
        let lanes = lanes::count::<f64>();
        let panels = ranges(width.next_multiple_of(lanes), PANEL_VECTORS * lanes);
        Self {
            centre,
            panels: panels
                .map(|columns| Panel::new(columns, matrix, offset))
                .collect(),
            width,
        }
    }

    pub fn entry(&self, row: usize, column: usize) -> f64 {
        self.stored(1 + row, column)
    }

    pub fn offset(&self, column: usize) -> f64 {
        self.stored(0, column)
    }

    fn stored(&self, row: usize, column: usize) -> f64 {
        let Panel { columns, entries } = &self.panels[column / self.panels[0].columns.len()];
        let at = row * columns.len() + column - columns.start;
        entries.get(at).copied().unwrap_or(0.0)
    }

    /// Maps `rows` rows, whose columns are those of the `tables` side by side.
    pub fn apply(&self, rows: usize, tables: &[(&[f64], usize)]) -> Vec<f64> {
        let width = self.width;
        let step = self.width.next_multiple_of(lanes::count::<f64>());
        let inputs = self.centre.len() + 1;
        let ones = vec![1.0; self.centre.len()];
        // Each row is preceded by a 1, which multiplies the offset. The last 1 is spare.
        let mut centred = vec![1.0; TILE_ROWS * inputs + 1];
        let mut out = vec![0.0; rows * width + step];
        for tile in ranges(rows, TILE_ROWS) {
            standardise::<f64>(
                tables,
                tile.clone(),
                &self.centre,
                &ones,
                &mut centred[1..],
                inputs,
            );
            // The last panel's padding runs into the next row, so it goes first.
            for Panel { columns, entries } in self.panels.iter().rev() {
                let size = Size {
                    step: width,
                    ..Size::new(tile.len(), columns.len(), entries.len() / columns.len())
                };
                let out = &mut out[tile.start * width + columns.start..];
                let left = Strided::rows(&centred, inputs);
                product(left, entries, out, size);
            }
        }
        out.truncate(rows * width);
        out
    }
}

vectorised! {
    /// Writes (x − centre)·factor for some rows of the tables side by side, `step` apart.
    pub fn standardise<T>[_simd: S](
        tables: &[(&[f64], usize)],
        rows: Range<usize>,
        centre: &[f64],
        factor: &[f64],
        out: &mut [T],
        step: usize,
    ) {
        let mut offset = 0;
        for &(values, width) in tables {
            let centre = &centre[offset..][..width];
            let factor = &factor[offset..][..width];
            for (row, out) in rows.clone().zip(out.chunks_exact_mut(step)) {
                let row = &values[row * width..][..width];
                let out = &mut out[offset..][..width];
                for column in 0..width {
                    out[column] = T::of((row[column] - centre[column]) * factor[column]);
                }
            }
            offset += width;
        }
    }
}

vectorised! {
    fn convert<T>[_simd: S](values: &[f64]) -> Vec<T> {
        let mut out = vec![T::of(0.0); values.len()];
        for (out, &value) in out.iter_mut().zip(values) {
            *out = T::of(value);
        }
        out
    }
}

pub fn narrow(rows: Rows<f64>) -> Rows<f32> {
    Rows {
        values: convert(&rows.values),
        counts: convert(&rows.counts),
        shared: convert(&rows.shared),
        barred: convert(&rows.barred),
        labels: rows.labels,
    }
}

/// Beyond its `reach` a value grows only by its logarithm.
pub fn compressed(value: f32, reach: f32) -> f32 {
    if value.abs() > reach {
        (reach + (value.abs() - reach).ln_1p()).copysign(value)
    } else {
        value
    }
}
