//! Whether the noise in a continuous action depends on the state.
//!
//! If the policy is right, a squared residual less its variance has mean zero in every state. So it
//! is compared with each term, and with each term's square.

use super::sample::Sample;
use crate::base::linalg::Matrix;
use crate::compute::Table;

/// In standard deviations, so that a few outliers do not make a trend.
const CLIP: f32 = 4.0;
const FALSE_ALARMS: f64 = 1e-4;
/// A trend that explains less of the squared residuals' variance does not matter.
const LEAST_EXPLAINED: f64 = 0.002;

/// The term that the noise follows most evidently, if it follows any. Residuals persist for `time`
/// steps.
pub fn source(sample: &Sample, time: f64) -> Option<usize> {
    let excess = excess(sample);
    let mut plain = sample.standardised.clone();
    plain.clamp(CLIP);
    let candidates = 2 * plain.width * excess.width;
    let by_chance = 2.0 * (candidates as f64 / FALSE_ALARMS).ln();
    let threshold = (time * by_chance).max(LEAST_EXPLAINED * plain.rows as f64);
    let squares = plain.squared();
    let z_squared = trends(plain, &excess).sup(&trends(squares, &excess));
    let (term, _) = z_squared.iamax_full();
    (z_squared.max() > threshold).then_some(term)
}

/// Each squared residual less its variance, centred.
fn excess(sample: &Sample) -> Table {
    let mut excess = sample.residual.clone();
    excess.clamp(CLIP);
    for (row, variances) in excess.rows_mut().zip(sample.variance.rows()) {
        for (residual, variance) in row.iter_mut().zip(variances) {
            *residual = *residual * *residual - variance;
        }
    }
    excess.centre();
    excess
}

/// The z² of each column against each output's excess.
fn trends(mut columns: Table, excess: &Table) -> Matrix {
    columns.centre();
    let sums = columns.products_with(excess);
    let [squares, excess_squares] = [&columns, excess].map(Table::squared);
    let observed = squares.products_with(&excess_squares);
    let [column_means, excess_means] = [&squares, &excess_squares].map(Table::means);
    sums.map_with_location(|column, output, sum| {
        let expected = f64::from(column_means[column] * excess_means[output]) * columns.rows as f64;
        // Rare large products make either variance too small on its own.
        sum * sum / observed[(column, output)].max(expected).max(1.0)
    })
}
