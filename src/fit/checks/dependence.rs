//! Whether scores are correlated from step to step, which is what breaks χ².
//!
//! Each step's score is multiplied by a fading sum of the earlier ones in its episode. Under a Markov
//! policy of the fitted family these products have mean zero given the past, however the states
//! are correlated, so their self-normalised sum is close to standard normal.

use super::Sample;
use crate::compute::cpu::{FADES, LaggedProducts, Series};
use crate::fit::Space;

/// Steps over which the sums fade: neighbours, drifts, and offsets that last an episode.
const HORIZONS: [f64; FADES] = [1.0, 12.0, 150.0];
const FALSE_ALARMS: f64 = 2e-5;
/// A variance this much too large moves a p-value too little to give up the likelihood ratio for.
const HARMLESS: f64 = 1.1;

#[derive(Debug, Clone)]
pub struct Dependence {
    /// The terms whose scores are dependent, if any are.
    pub terms: Option<Vec<usize>>,
    /// The longest integrated autocorrelation time among the terms' scores, in steps.
    pub time: f64,
    /// The same for the residuals themselves.
    pub residual_time: f64,
}

/// For each column and then for the sum of the terms' columns: Σc, Σc² and Σ E[c²].
struct Sums([Vec<f64>; 3]);

impl Sums {
    /// Rare large scores make either variance too small on its own.
    fn z(&self, column: usize) -> f64 {
        self.0[0][column] / self.0[1][column].max(self.0[2][column]).max(1e-300).sqrt()
    }
}

pub fn measure(sample: &Sample, space: &Space) -> Dependence {
    let terms = sample.steps.terms.len();
    // Each term with the others projected out, which is what its test reads; then a column of ones.
    let mut directions = space.design.whitening.clone();
    directions
        .row_iter_mut()
        .for_each(|mut row| row /= row.norm().max(f64::MIN_POSITIVE));
    let mut columns = sample
        .whitened
        .times(&directions.transpose().resize_horizontally(terms + 1, 0.0));
    columns.rows_mut().for_each(|row| row[terms] = 1.0);
    let order = &sample.order[..sample
        .order
        .len()
        .min(((1 << 23) / (terms * space.outputs)).max(2048))];
    let fades = HORIZONS.map(|horizon| (1.0 - 1.0 / horizon) as f32);
    let series = Series {
        columns: &columns,
        residual: &sample.residual,
        variance: &sample.variance,
        order,
        fades,
    };
    let LaggedProducts {
        squared_scores,
        sums,
        squared_totals,
    } = series.lagged_products();
    let with_total = |own: Vec<f64>| [&own[..], &[own[..terms].iter().sum()]].concat();
    let squares = with_total(squared_scores);
    let mut sums = sums.map(|sums| Sums(sums.map(with_total)));
    sums.iter_mut()
        .zip(squared_totals)
        .for_each(|(sums, total)| sums.0[1][terms + 1] = total);
    let time_at =
        |sums: &Sums, column: usize| 1.0 + 2.0 * sums.0[0][column] / squares[column].max(1e-300);
    let time = |column: usize| {
        sums.iter()
            .filter(|sums| sums.z(column) > 3.0)
            .map(|sums| time_at(sums, column))
            .fold(1.0, f64::max)
    };
    // Φ(−z) < exp(−z²/2)/(z√(2π)), and z is about 5.
    let threshold = |tests: usize| {
        (2.0 * (tests as f64 * HORIZONS.len() as f64 / (0.5 * FALSE_ALARMS * 12.0)).ln()).sqrt()
    };
    let alarmed = |column: usize, tests: usize| {
        sums.iter()
            .any(|sums| sums.z(column) > threshold(tests) && time_at(sums, column) > HARMLESS)
    };
    let singled_out: Vec<usize> = (0..terms).filter(|&term| alarmed(term, terms)).collect();
    let widespread = || {
        alarmed(terms + 1, 1).then(|| (0..terms).filter(|&term| time(term) > HARMLESS).collect())
    };
    Dependence {
        terms: if singled_out.is_empty() {
            widespread()
        } else {
            Some(singled_out)
        },
        time: (0..terms).map(time).fold(1.0, f64::max),
        residual_time: time(terms),
    }
}
