//! Basis functions that describe a rival: splines and simple curves in a variable, and filters of a
//! series' past.

use super::cases::Cases;
use crate::base::linalg::Matrix;

/// This many values are enough to place knots at quantiles.
const QUANTILE_ROWS: usize = 512;
/// Values are winsorised at this many robust standard deviations, so that a few outliers do not
/// make a curve.
pub const CLIP: f64 = 3.5;
/// The knots lie at these quantiles, which are evenly spaced for a normal variable.
const FEW_KNOTS: [f64; 6] = [0.02, 0.11, 0.34, 0.66, 0.89, 0.98];
const MANY_KNOTS: [f64; 10] = [
    0.005, 0.023, 0.076, 0.195, 0.387, 0.613, 0.805, 0.924, 0.977, 0.995,
];
/// A spline takes `MANY_KNOTS` from this many values on.
const ROWS_FOR_MANY_KNOTS: usize = 4000;
/// A continuous variable takes at least this many distinct values.
pub const MIN_DISTINCT: usize = 20;

/// Returns a systematic sample of a column.
fn spaced(values: &[f64]) -> Vec<f64> {
    let every = values.len().div_ceil(QUANTILE_ROWS).max(1);
    // An even stride could fall in step with the actions of a choice set, or with a periodic
    // pattern.
    values.iter().step_by(every | 1).copied().collect()
}

/// Returns a systematic sample of a column, in ascending order.
pub fn sorted_sample(values: &[f64]) -> Vec<f64> {
    let mut some = spaced(values);
    some.sort_unstable_by(f64::total_cmp);
    some
}

fn quantile(sorted: &[f64], share: f64) -> f64 {
    sorted[(share * sorted.len() as f64) as usize]
}

pub fn ninth_decile(values: &[f64]) -> f64 {
    quantile(&sorted_sample(values), 0.9)
}

/// Whether a variable takes many values, and none of them at half the steps.
pub fn is_continuous(values: &[f64]) -> bool {
    let sorted = sorted_sample(values);
    let runs = || sorted.chunk_by(|a, b| a == b);
    runs().count() >= MIN_DISTINCT && runs().all(|run| 2 * run.len() < sorted.len())
}

/// Centres on the median, scales by a robust standard deviation, and clips.
pub fn winsorised(values: &[f64]) -> Vec<f64> {
    /// A normal variable's first and last deciles are this many standard deviations apart.
    const BULK: f64 = 2.56;
    let mut some = spaced(values);
    let [median, low, high] = [0.5, 0.1, 0.9].map(|share| {
        let rank = (share * some.len() as f64) as usize;
        *some.select_nth_unstable_by(rank, f64::total_cmp).1
    });
    let factor = match high - low {
        range if range.is_normal() => BULK / range,
        _ => 1.0,
    };
    let scaled = values.iter().map(|value| (value - median) * factor);
    scaled.map(|value| value.clamp(-CLIP, CLIP)).collect()
}

/// Returns a square, a cube and a sigmoid. One of them follows nearly any simple curve.
pub fn simple_curves(values: &[f64]) -> [Vec<f64>; 3] {
    let scaled = winsorised(values);
    [
        scaled.iter().map(|value| value * value).collect(),
        scaled.iter().map(|value| value * value * value).collect(),
        scaled
            .iter()
            .map(|value| value / (0.5 + value.abs()))
            .collect(),
    ]
}

/// Returns a linear spline basis with knots at quantiles. Each column rises from 0 to 1 between two
/// knots.
pub fn spline(values: &[f64]) -> Vec<Vec<f64>> {
    let sorted = sorted_sample(values);
    let shares = match values.len() {
        ..ROWS_FOR_MANY_KNOTS => &FEW_KNOTS[..],
        _ => &MANY_KNOTS[..],
    };
    let mut knots: Vec<f64> = shares
        .iter()
        .map(|&share| quantile(&sorted, share))
        .collect();
    knots.dedup();
    ramps(values, &knots)
}

pub fn ramps(values: &[f64], knots: &[f64]) -> Vec<Vec<f64>> {
    let ramp = |ends: &[f64]| {
        let factor = (ends[1] - ends[0]).max(f64::MIN_POSITIVE).recip();
        let rising = values.iter().map(|value| (value - ends[0]) * factor);
        rising.map(|value| value.clamp(0.0, 1.0)).collect()
    };
    knots.windows(2).map(ramp).collect()
}

pub fn product(one: &[f64], other: &[f64]) -> Vec<f64> {
    one.iter().zip(other).map(|(a, b)| a * b).collect()
}

pub fn matrix(rows: usize, columns: &[Vec<f64>]) -> Matrix {
    Matrix::from_vec(rows, columns.len(), columns.concat())
}

/// A summary of the earlier steps of an episode. It is zero where there are none.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Past {
    /// The value this many steps ago.
    Lag(usize),
    /// An exponentially weighted moving average over about this many steps.
    Ewma(f64),
    /// The mean so far, shrunk toward zero. It estimates an episode's own offset.
    Mean,
}

impl Past {
    /// `series` has a value for each step.
    pub fn of(self, cases: &Cases, series: &[f64]) -> Vec<f64> {
        /// The mean is shrunk as if this many zeros had come first.
        const SHRINKAGE: f64 = 8.0;
        let mut past = vec![0.0; series.len()];
        for steps in cases.episodes() {
            let (series, past) = (&series[steps.clone()], &mut past[steps]);
            if let Self::Lag(lag) = self {
                past.iter_mut()
                    .skip(lag)
                    .zip(series)
                    .for_each(|(out, value)| *out = *value);
                continue;
            }
            for step in 1..series.len() {
                let weight = match self {
                    Self::Ewma(horizon) => horizon.recip(),
                    _ => (step as f64 + SHRINKAGE).recip(),
                };
                past[step] = (1.0 - weight) * past[step - 1] + weight * series[step - 1];
            }
        }
        past
    }

    /// Summarises the series as if it had held its first value before each episode.
    pub fn of_held(self, cases: &Cases, series: &[f64]) -> Vec<f64> {
        let firsts = cases
            .episodes()
            .flat_map(|steps| std::iter::repeat_n(series[steps.start], steps.len()));
        let firsts: Vec<f64> = firsts.collect();
        let changes = Vec::from_iter(
            series
                .iter()
                .zip(&firsts)
                .map(|(value, first)| value - first),
        );
        let past = self.of(cases, &changes);
        past.iter()
            .zip(&firsts)
            .map(|(value, first)| value + first)
            .collect()
    }

    pub fn of_each(self, cases: &Cases, series: &Matrix) -> Matrix {
        let columns = series.as_slice().chunks(series.nrows().max(1));
        matrix(
            series.nrows(),
            &Vec::from_iter(columns.map(|column| self.of(cases, column))),
        )
    }
}
