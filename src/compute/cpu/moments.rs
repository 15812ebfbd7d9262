//! Extremes, means and cross products of columns, in double precision and in one pass.

use super::lanes::{self, Aligned, Lanes, Real, vectorised};
use super::product::{Size, add_lower_product};
use crate::base::linalg::Matrix;
use crate::base::ranges::ranges;
use crate::compute::Moments;

type Tables<'a> = [(&'a [f64], usize)];

/// Rows whose mean stands in for the block's until that is known.
const PILOT_ROWS: usize = 16;

pub fn moments(rows: usize, tables: &Tables) -> Moments {
    let centre = pilot_mean(rows, tables);
    let first = pass(rows, tables, &centre, &vec![1.0; centre.len()], true);
    // Squares of an extreme column leave the range of f64, and those about a poor centre cancel.
    let is_sound = |column: usize| {
        let (range, shift) = (first.range(column), first.mean[column] - centre[column]);
        let variance = first.cross[(column, column)] / rows as f64 * range * range;
        range == 0.0 || ((1e-100..1e100).contains(&range) && shift * shift <= 16.0 * variance)
    };
    if (0..centre.len()).all(is_sound) {
        first
    } else {
        pass(rows, tables, &first.mean, &first.inverse_ranges(), true)
    }
}

/// Everything but the cross products.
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
    let (width, lanes) = (centre.len(), lanes::count::<f64>());
    let mut offset = 0;
    let mut parts: Vec<(usize, Columns<f64>)> = Vec::new();
    for &(_, own) in tables {
        parts.push((
            offset,
            Columns::new(&centre[offset..][..own], &factor[offset..][..own], lanes),
        ));
        offset += own;
    }
    let step = parts
        .iter()
        .map(|(offset, columns)| offset + columns.sum.len())
        .fold(0, usize::max);
    let step = step.next_multiple_of(lanes);
    let tile_rows = (4608 / step).max(if step > 128 { 128 } else { 16 });
    let mut tile = Aligned::<f64>::zeros(tile_rows * step);
    let mut sums = Aligned::zeros(if products { width * step } else { 0 });
    for some in ranges(rows, tile_rows) {
        for (&(values, own), (offset, columns)) in tables.iter().zip(&mut parts) {
            let rest = &values[some.start * own..];
            let padded =
                (rest.len() < some.len() * own + lanes).then(|| [rest, &vec![0.0; lanes]].concat());
            centre_rows(
                padded.as_deref().unwrap_or(rest),
                some.len(),
                columns,
                &mut tile[*offset..],
                step,
            );
        }
        if products {
            add_lower_product(
                &tile,
                step,
                &tile,
                &mut sums,
                Size::new(width, step, some.len()),
                1,
            );
        }
    }

    let joined = |part: fn(&Columns<f64>) -> &[f64]| -> Vec<f64> {
        parts
            .iter()
            .flat_map(|(_, columns)| &part(columns)[..columns.width])
            .copied()
            .collect()
    };
    let (least, most) = (
        joined(|columns| &columns.least),
        joined(|columns| &columns.most),
    );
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
    for (j, (out, sums)) in moments
        .cross
        .as_mut_slice()
        .chunks_exact_mut(width)
        .zip(sums.chunks(step))
        .enumerate()
    {
        for (((out, sum), own), unit) in out[..=j].iter_mut().zip(sums).zip(&shift).zip(&units) {
            *out = (sum - rows as f64 * own * shift[j]) * unit * units[j];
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
    /// Whole vectors run past the end of each row. What they store there is zero, or the next table's to overwrite.
    fn centre_rows<T>[simd: S](values: &[T], rows: usize, columns: &mut Columns<T>, out: &mut [T], step: usize) {
        let width = columns.width;
        for at in (0..width).step_by(Lanes::<T, S>::COUNT) {
            let (centre, factor) = (Lanes::load(simd, &columns.centre[at..]), Lanes::load(simd, &columns.factor[at..]));
            let (mut least, mut most) = (Lanes::load(simd, &columns.least[at..]), Lanes::load(simd, &columns.most[at..]));
            let mut sum = Lanes::load(simd, &columns.sum[at..]);
            for row in 0..rows {
                let value = Lanes::load(simd, &values[row * width + at..]);
                let centred = (value - centre) * factor;
                (least, most, sum) = (least.min(value), most.max(value), sum + centred);
                centred.store(&mut out[row * step + at..]);
            }
            least.store(&mut columns.least[at..]);
            most.store(&mut columns.most[at..]);
            sum.store(&mut columns.sum[at..]);
        }
    }
}
