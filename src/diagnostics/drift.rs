//! Checks for drift: whether the policy changes along the log, as a replay buffer's does.
//!
//! Under one policy, a score has the same mean all along the log.

use super::context::Context;
use super::finding::{Check, Finding, Remedy, all_units};
use super::sample::has_time_order;
use super::segments::{Segments, Shift};
use crate::base::message::Message;
use crate::compute::{STRIP, Table};
use crate::design::Dataset;

/// The chance that any score seems to change when the policy does not.
const FALSE_CHANGES: f64 = 1e-4;
/// A sudden change is located only to within one part in this many of the log.
const RESOLUTION: usize = 16;

/// Suggests the rows after a sudden change, or else the last quarter of the log.
pub fn advice(data: &Dataset, change: Option<usize>) -> Message {
    let span = data.executor.log.kept().span();
    let start = change.map_or(span.end - span.len() / 4, |row| {
        row + span.len() / RESOLUTION
    });
    message!(
        "Test a stretch over which the agent did not learn, such as the last, with [--where='@row>={start}']"
    )
}

pub fn drift(context: &Context) -> Finding {
    let Some(shift) = strongest_shift(context) else {
        return Finding::passed(Check::Drift);
    };
    let cause = match shift.row {
        Some(row) => format!("the policy is changing along the log, most of all after {row} steps"),
        None => "the policy is changing steadily along the log".into(),
    };
    Finding {
        statistic: shift.t,
        remedy: Remedy::Retest,
        ..Finding::failed(
            Check::Drift,
            cause,
            advice(context.data, shift.row),
            all_units(context.data),
        )
    }
}

fn strongest_shift(
    Context {
        data,
        sample,
        shared,
        dependence,
        ..
    }: &Context,
) -> Option<Shift> {
    let segments = has_time_order(data).then(|| Segments::new(data, dependence.time))??;
    let outputs = sample.residual.width.min(STRIP);
    let columns = sample.standardised.width + 1;
    let chance = FALSE_CHANGES / (outputs * columns) as f64;
    let mut shifts: Vec<Shift> = Vec::new();
    for output in 0..outputs {
        let sums = Sums::new(&segments, &sample.standardised, |row| {
            sample.residual.row(row)[output]
        });
        shifts.extend((0..columns).filter_map(|column| sums.shift(&segments, column, chance)));
    }
    if let Some(scores) = shared.as_ref().map(|shared| &shared.scores) {
        let sums = Sums::new(&segments, scores, |_| 1.0);
        let chance = FALSE_CHANGES / scores.width as f64;
        shifts.extend(
            (0..scores.width - 1).filter_map(|column| sums.shift(&segments, column, chance)),
        );
    }
    shifts.into_iter().max_by(|a, b| a.t.total_cmp(&b.t))
}

/// The sums of each column times a weight, followed by the sum of the weight alone.
struct Sums {
    by_segment: Vec<Vec<f32>>,
    /// The sums of squares are over all the rows.
    squares: Vec<f32>,
    rows: usize,
}

impl Sums {
    fn new(segments: &Segments, columns: &Table, weight: impl Fn(usize) -> f32) -> Self {
        let width = columns.width;
        let mut squares = vec![0.0; width + 1];
        let mut by_segment = vec![squares.clone(); segments.rows.len()];
        crate::base::simd::run(
            #[inline(always)]
            || {
                for (rows, sums) in segments.rows.iter().zip(&mut by_segment) {
                    for row in rows.clone() {
                        let weight = weight(row);
                        let totals = sums.iter_mut().zip(&mut squares);
                        for ((sum, square), value) in totals.zip(&columns.row(row)[..width]) {
                            *sum += value * weight;
                            *square += (value * weight).powi(2);
                        }
                        sums[width] += weight;
                        squares[width] += weight * weight;
                    }
                }
            },
        );
        Self {
            by_segment,
            squares,
            rows: columns.rows,
        }
    }

    fn shift(&self, segments: &Segments, column: usize, chance: f64) -> Option<Shift> {
        let sums = self.by_segment.iter().map(|sums| sums[column].into());
        let variance = f64::from(self.squares[column]).max(1.0) / self.rows as f64;
        segments.shift(sums, variance, chance)
    }
}
