//! Holds a few thousand rows in single precision, for diagnostics that need speed more than digits.

use super::affine::standardise;
use super::lanes::{Aligned, Buffer};
use super::product::{Size, Strided, product};
use crate::base::linalg::Matrix;
use crate::base::ranges::ranges;

/// Rows are padded with zeros to whole strips of this many numbers. A loop over one strip becomes
/// vector code.
pub const STRIP: usize = 16;
pub type Strip = [f32; STRIP];

#[derive(Clone)]
pub struct Table {
    values: Aligned<f32>,
    pub rows: usize,
    pub width: usize,
}

impl Table {
    pub fn zeros(rows: usize, width: usize) -> Self {
        Self {
            values: Aligned::zeros(rows * width.max(1).next_multiple_of(STRIP)),
            rows,
            width,
        }
    }

    /// `values` holds row after row.
    pub fn of(rows: usize, width: usize, values: &[f64]) -> Self {
        Self::standardised(rows, values, &vec![0.0; width], &vec![1.0; width])
    }

    /// Builds a table of (x − centre)·factor.
    pub fn standardised(rows: usize, values: &[f64], centre: &[f64], factor: &[f64]) -> Self {
        let mut table = Self::zeros(rows, centre.len());
        let step = table.step();
        let tables = [(values, centre.len())];
        standardise(&tables, 0..rows, centre, factor, &mut table.values, step);
        table
    }

    pub fn clamp(&mut self, limit: f32) {
        crate::base::simd::run(
            #[inline(always)]
            || {
                self.values
                    .iter_mut()
                    .for_each(|value| *value = value.clamp(-limit, limit))
            },
        );
    }

    pub fn squared(&self) -> Self {
        let mut squares = self.clone();
        squares.values.iter_mut().for_each(|value| *value *= *value);
        squares
    }

    /// Returns the mean of each column, including the padding.
    pub fn means(&self) -> Vec<f32> {
        let mut sums = vec![0.0; self.step()];
        for row in self.rows() {
            sums.iter_mut()
                .zip(row)
                .for_each(|(sum, value)| *sum += value);
        }
        sums.iter().map(|sum| sum / self.rows as f32).collect()
    }

    /// selfᵀ · other.
    pub fn products_with(&self, other: &Self) -> Matrix {
        self.against(other.width, |row, out| {
            out.copy_from_slice(other.strips(row))
        })
    }

    #[inline(always)]
    fn step(&self) -> usize {
        self.width.max(1).next_multiple_of(STRIP)
    }

    /// The row includes its padding.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.step()..][..self.step()]
    }

    #[inline(always)]
    pub fn strips(&self, row: usize) -> &[Strip] {
        self.row(row).as_chunks().0
    }

    #[inline(always)]
    pub fn rows(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks_exact(self.step())
    }

    #[inline(always)]
    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        let step = self.step();
        self.values.chunks_exact_mut(step)
    }

    /// self · matrix.
    pub fn times(&self, matrix: &Matrix) -> Self {
        let by_row = matrix.transpose();
        let right = Self::of(matrix.nrows(), matrix.ncols(), by_row.as_slice());
        let mut out = Self::zeros(self.rows, right.width);
        let columns = if self.width == 0 { 0 } else { out.step() };
        let size = Size::new(self.rows, columns, self.width);
        let left = Strided::rows(&self.values, self.step());
        product(left, &right.values, &mut out.values, size);
        out
    }

    /// selfᵀ · R, where `fill` writes each row of R, `width` wide. Only a few of them exist at
    /// once.
    #[inline(always)]
    pub fn against(&self, width: usize, mut fill: impl FnMut(usize, &mut [Strip])) -> Matrix {
        const TILE_ROWS: usize = 64;
        let mut tile = Self::zeros(TILE_ROWS, width);
        let mut sums = Self::zeros(self.width, width);
        let depth = if self.width == 0 { 0 } else { self.rows };
        for rows in ranges(depth, TILE_ROWS) {
            for (row, out) in rows.clone().zip(tile.rows_mut()) {
                fill(row, out.as_chunks_mut().0);
            }
            let left = Strided::transposed(&self.values[rows.start * self.step()..], self.step());
            let size = Size::new(self.width, tile.step(), rows.len()).adding();
            product(left, &tile.values, &mut sums.values, size);
        }
        Matrix::from_fn(self.width, width, |i, j| sums.row(i)[j].into())
    }
}
