//! Moves rows into the coordinates that a fit works in.

use super::lanes::{self, Aligned, vectorised};
use super::product::{Size, Strided, product};
use crate::backend::Rows;
use crate::linalg::Matrix;

const TILE_ROWS: usize = 32;

/// x → (x − centre)·matrix + offset.
#[derive(Clone)]
pub struct Affine {
    centre: Vec<f64>,
    /// With the offset as its last row.
    matrix: Aligned<f64>,
    pub width: usize,
}

impl Affine {
    pub fn new(centre: Vec<f64>, matrix: &Matrix, offset: &[f64]) -> Self {
        let (width, step) = (matrix.ncols(), matrix.ncols().next_multiple_of(lanes::count::<f64>()));
        let mut padded = Aligned::zeros((centre.len() + 1) * step);
        for (i, j) in (0..centre.len()).flat_map(|i| (0..width).map(move |j| (i, j))) {
            padded[i * step + j] = matrix[(i, j)];
        }
        padded[centre.len() * step..][..width].copy_from_slice(offset);
        Self { centre, matrix: padded, width }
    }

    /// `rows` rows, whose columns are those of the `tables` side by side.
    pub fn apply(&self, rows: usize, tables: &[(&[f64], usize)]) -> Vec<f64> {
        let (depth, step) = (self.centre.len() + 1, self.width.next_multiple_of(lanes::count::<f64>()));
        let (mut centred, mut mapped) = (vec![1.0; TILE_ROWS * depth], Aligned::zeros(TILE_ROWS * step));
        let (mut out, ones) = (Vec::with_capacity(rows * self.width), vec![1.0; depth]);
        for tile in crate::data::ranges(if step == 0 { 0 } else { rows }, TILE_ROWS) {
            standardise::<f64>(tables, tile.clone(), &self.centre, &ones, &mut centred, depth);
            product(Strided::rows(&centred, depth), &self.matrix, &mut mapped, Size::new(tile.len(), step, depth));
            mapped.chunks_exact(step).take(tile.len()).for_each(|row| out.extend_from_slice(&row[..self.width]));
        }
        out
    }
}

vectorised! {
    /// Writes (x − centre)·factor for some rows of the tables side by side, `step` apart.
    pub fn standardise<T>[_simd: S](tables: &[(&[f64], usize)], rows: std::ops::Range<usize>, centre: &[f64], factor: &[f64], out: &mut [T], step: usize) {
        let mut offset = 0;
        for &(values, width) in tables {
            let (centre, factor) = (&centre[offset..][..width], &factor[offset..][..width]);
            for (row, out) in rows.clone().zip(out.chunks_exact_mut(step)) {
                let (row, out) = (&values[row * width..][..width], &mut out[offset..][..width]);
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
    Rows { values: convert(&rows.values), counts: convert(&rows.counts), labels: rows.labels }
}
