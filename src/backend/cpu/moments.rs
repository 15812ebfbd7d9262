//! Cross products of centred columns, in double precision.

use super::affine::standardise;
use super::lanes::{self, Aligned, Lanes, vectorised};
use super::product::{Size, add_lower_product};
use crate::backend::Moments;
use crate::linalg::Matrix;

pub fn moments(ranges: &Moments, tables: &[(&[f64], usize)]) -> Matrix {
    let (width, inverse) = (ranges.width(), ranges.inverse_ranges());
    let step = width.next_multiple_of(lanes::count::<f64>());
    let tile_rows = (3072 / step).max(if step > 128 { 128 } else { 40 });
    let (mut tile, mut sums) = (Aligned::<f64>::zeros(tile_rows * step), Aligned::zeros(width * step));
    for rows in crate::data::ranges(ranges.rows, tile_rows) {
        standardise(tables, rows.clone(), &ranges.mean, &inverse, &mut tile, step);
        add_lower_product(&tile, step, &tile, &mut sums, Size::new(width, step, rows.len()), 1);
    }
    Matrix::from_vec(width, width, sums.chunks_exact(step).map(|row| &row[..width]).collect::<Vec<_>>().concat())
}

/// Fills in each column's extremes and mean.
pub fn column_ranges(values: &[f64], least: &mut [f64], most: &mut [f64], mean: &mut [f64]) {
    let (width, rows) = (mean.len(), values.len() / mean.len());
    let whole = vector_ranges(values, least, most, mean);
    for row in values.chunks_exact(width).take_while(|_| whole < width) {
        for column in whole..width {
            least[column] = if row[column] < least[column] { row[column] } else { least[column] };
            most[column] = if row[column] > most[column] { row[column] } else { most[column] };
            mean[column] += row[column] - values[column];
        }
    }
    // Summing distances from the first row keeps a large offset out of the rounding.
    mean.iter_mut().zip(values).for_each(|(mean, first)| *mean = first + *mean / rows as f64);
}

vectorised! {
    /// Does the columns that fill whole vectors, and returns their number.
    fn vector_ranges<T>[simd: S](values: &[T], least: &mut [T], most: &mut [T], sum: &mut [T]) -> usize {
        let (width, lanes) = (sum.len(), Lanes::<T, S>::COUNT);
        for tile in values.chunks(8 * width) {
            for at in (0..width / lanes).map(|vector| vector * lanes) {
                let first = Lanes::load(simd, &values[at..]);
                let (mut low, mut high, mut total) = (Lanes::load(simd, &least[at..]), Lanes::load(simd, &most[at..]), Lanes::load(simd, &sum[at..]));
                for row in tile.chunks_exact(width) {
                    let value = Lanes::load(simd, &row[at..]);
                    (low, high, total) = (low.min(value), high.max(value), total + (value - first));
                }
                low.store(&mut least[at..]);
                high.store(&mut most[at..]);
                total.store(&mut sum[at..]);
            }
        }
        width / lanes * lanes
    }
}
