//! Computes the extremes, means and cross products of columns, in f64 and usually in one pass.

use super::lanes::{self, Aligned, Buffer, Lanes, Real, vectorised};
use super::product::{Size, add_lower_product};
use crate::base::linalg::Matrix;
use crate::base::ranges::ranges;
use crate::base::triangular::add_gram;
use crate::compute::Moments;

type Tables<'a> = [(&'a [f64], usize)];

/// The mean of this many rows is the provisional centre, until the block's mean is known.
const PILOT_ROWS: usize = 16;

/// The squares of a column with any other range may leave the range of f64.
const SAFE_RANGES: std::ops::Range<f64> = 1e-100..1e100;
/// Squares about a centre cancel if it lies more than four standard deviations from the mean.
const MAX_SQUARED_SHIFT: f64 = 16.0;

/// A tile of this many numbers fits the L1 cache.
const TILE_NUMBERS: usize = 4608;
const MIN_TILE_ROWS: usize = 16;
/// Wider rows outgrow that cache. Their tiles have this many rows, and go to a product that packs
/// them.
const WIDE: usize = 256;
/// From this width, tiles have this many rows, since each tile walks all the sums.
const MIDDLING: usize = 128;

pub fn moments(rows: usize, tables: &Tables) -> Moments {
    let centre = pilot_mean(rows, tables);
    let first = pass(rows, tables, &centre, &vec![1.0; centre.len()], true);
    let is_sound = |column: usize| {
        let range = first.range(column);
        let shift = first.mean[column] - centre[column];
        let variance = first.cross[(column, column)] / rows as f64 * range * range;
        let is_centred = shift * shift <= MAX_SQUARED_SHIFT * variance;
        range == 0.0 || (SAFE_RANGES.contains(&range) && is_centred)
    };
    if (0..centre.len()).all(is_sound) {
        first
    } else {
        pass(rows, tables, &first.mean, &first.inverse_ranges(), true)
    }
}

/// Computes everything but the cross products.
pub fn extents(rows: usize, tables: &Tables) -> Moments {
    let centre = pilot_mean(rows, tables);
    pass(rows, tables, &centre, &vec![1.0; centre.len()], false)
}

/// Summing distances from the first row keeps a constant column exact.
fn pilot_mean(rows: usize, tables: &Tables) -> Vec<f64> {
    let of_column = |values: &[f64], width: usize| {
        let distances =
            (0..PILOT_ROWS).map(|index| values[index * rows / PILOT_ROWS * width] - values[0]);
        values[0] + distances.sum::<f64>() / PILOT_ROWS as f64
    };
    tables
        .iter()
        .flat_map(|&(values, width)| (0..width).map(move |at| of_column(&values[at..], width)))
        .collect()
}

/// Sums u = (x − centre)·factor, and with `products` uuᵀ.
fn pass(rows: usize, tables: &Tables, centre: &[f64], factor: &[f64], products: bool) -> Moments {
    let width = centre.len();
    let lanes = lanes::count::<f64>();
    let mut offset = 0;
    let mut parts: Vec<(usize, Columns<f64>)> = Vec::new();
    for &(_, table_width) in tables {
        let columns = Columns::new(
            &centre[offset..][..table_width],
            &factor[offset..][..table_width],
            lanes,
        );
        parts.push((offset, columns));
        offset += table_width;
    }
    let step = parts
        .iter()
        .map(|(offset, columns)| offset + columns.sum.len())
        .fold(0, usize::max);
    let step = step.next_multiple_of(lanes);
    let least_rows = [WIDE, MIDDLING].into_iter().find(|&limit| step > limit);
    let least_rows = least_rows.unwrap_or(MIN_TILE_ROWS);
    let tile_rows = (TILE_NUMBERS / step).max(least_rows);
    let mut tile = Aligned::<f64>::zeros(tile_rows * step);
    let product_rows = if products { width } else { 0 };
    let mut sums = Aligned::zeros(product_rows * step);
    for some in ranges(rows, tile_rows) {
        for (&(values, table_width), (offset, columns)) in tables.iter().zip(&mut parts) {
            let rest = &values[some.start * table_width..];
            let would_overrun = rest.len() < some.len() * table_width + lanes;
            let padded = would_overrun.then(|| [rest, &vec![0.0; lanes]].concat());
            let values = padded.as_deref().unwrap_or(rest);
            centre_rows(values, some.len(), columns, &mut tile[*offset..], step);
        }
        if products && step > WIDE {
            add_gram(&tile[..some.len() * step], width, step, &mut sums);
        } else if products {
            let size = Size::new(width, step, some.len());
            add_lower_product(&tile, &mut sums, size);
        }
    }

    let joined = |part: fn(&Columns<f64>) -> &[f64]| -> Vec<f64> {
        parts
            .iter()
            .flat_map(|(_, columns)| &part(columns)[..columns.width])
            .copied()
            .collect()
    };
    let least = joined(|columns| &columns.least);
    let most = joined(|columns| &columns.most);
    let shift: Vec<f64> = joined(|columns| &columns.sum)
        .iter()
        .map(|sum| sum / rows as f64)
        .collect();
    let unscaled = |value: f64, column: usize| {
        if factor[column] > 0.0 {
            value / factor[column]
        } else {
            0.0
        }
    };
    let mean = (0..width)
        .map(|column| centre[column] + unscaled(shift[column], column))
        .collect();
    let mut moments = Moments {
        rows,
        steps: rows as f64,
        least,
        most,
        mean,
        cross: Matrix::zeros(width, width),
    };
    let units: Vec<f64> = moments
        .inverse_ranges()
        .into_iter()
        .zip(0..)
        .map(|(unit, at)| unscaled(unit, at))
        .collect();
    let cross_columns = moments.cross.as_mut_slice().chunks_exact_mut(width);
    for (j, (out, sums)) in cross_columns.zip(sums.chunks(step)).enumerate() {
        for (((out, sum), shift_i), unit) in out[..=j].iter_mut().zip(sums).zip(&shift).zip(&units)
        {
            *out = (sum - rows as f64 * shift_i * shift[j]) * unit * units[j];
        }
    }
    moments
}

/// One table's columns, padded to whole vectors.
struct Columns<T> {
    width: usize,
    centre: Vec<T>,
    factor: Vec<T>,
    least: Vec<T>,
    most: Vec<T>,
    sum: Vec<T>,
}

impl<T: Real> Columns<T> {
    fn new(centre: &[T], factor: &[T], lanes: usize) -> Self {
        let filled = |value: f64| vec![T::of(value); centre.len().next_multiple_of(lanes)];
        let padded = |values: &[T]| [values, &filled(0.0)[values.len()..]].concat();
        Self {
            width: centre.len(),
            centre: padded(centre),
            factor: padded(factor),
            least: filled(f64::INFINITY),
            most: filled(f64::NEG_INFINITY),
            sum: filled(0.0),
        }
    }
}

vectorised! {
    /// Whole vectors run past the end of each row. What they store there is zero, or the next
    /// table's to overwrite.
    fn centre_rows<T>[simd: S](
        values: &[T],
        rows: usize,
        columns: &mut Columns<T>,
        out: &mut [T],
        step: usize,
    ) {
        let width = columns.width;
        for at in (0..width).step_by(Lanes::<T, S>::COUNT) {
            let centre = Lanes::load(simd, &columns.centre[at..]);
            let factor = Lanes::load(simd, &columns.factor[at..]);
            let mut least = Lanes::load(simd, &columns.least[at..]);
            let mut most = Lanes::load(simd, &columns.most[at..]);
            let mut sum = Lanes::load(simd, &columns.sum[at..]);
            for row in 0..rows {
                let value = Lanes::load(simd, &values[row * width + at..]);
                let centred = (value - centre) * factor;
                least = least.min(value);
                most = most.max(value);
                sum = sum + centred;
                centred.store(&mut out[row * step + at..]);
            }
            least.store(&mut columns.least[at..]);
            most.store(&mut columns.most[at..]);
            sum.store(&mut columns.sum[at..]);
        }
    }
}
