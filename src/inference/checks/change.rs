//! Whether the policy changes along the log, as a replay buffer's does.
//!
//! Under one policy, a score has the same mean all along the log. A feature that drifts can absorb
//! the change and hide it, so a claim on one is also retested against its place in the log.

use std::ops::Range;

use super::retest::{Claim, Predictor, Retest};
use super::sample::Sample;
use super::segments::{Segments, Shift};
use crate::Result;
use crate::compute::{STRIP, Table};
use crate::design::Dataset;
use crate::families::Scored;

/// For any score to change, and for any claimed term to drift.
const FALSE_CHANGES: f64 = 1e-4;
const FALSE_DRIFTS: f64 = 1e-3;

#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    /// After about this many steps.
    Sudden(usize),
    Gradual,
    /// The claim on this unit rests on its drift.
    Tracked(String),
}

impl Change {
    /// As a clause.
    pub fn cause(&self) -> String {
        match self {
            Self::Sudden(row) => {
                format!("the policy is changing along the log, most of all after {row} steps")
            }
            Self::Gradual => "the policy is changing steadily along the log".into(),
            Self::Tracked(unit) => {
                format!(
                    "the policy may be changing along the log, with {unit} only drifting beside it"
                )
            }
        }
    }
}

/// Scores persist for `time` steps. `shared` holds those of any shared weights.
pub fn change(sample: &Sample, shared: Option<&Table>, time: f64) -> Option<Change> {
    let segments = segments_in_time(sample.data, time)?;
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
    if let Some(scores) = shared {
        let sums = Sums::new(&segments, scores, |_| 1.0);
        let chance = FALSE_CHANGES / scores.width as f64;
        shifts.extend(
            (0..scores.width - 1).filter_map(|column| sums.shift(&segments, column, chance)),
        );
    }
    let strongest = shifts.into_iter().max_by(|a, b| a.t.total_cmp(&b.t))?;
    Some(strongest.row.map_or(Change::Gradual, Change::Sudden))
}

pub fn drifting_claim(
    data: &Dataset,
    fit: &dyn Scored,
    claims: &[Claim],
    time: f64,
) -> Result<Option<Change>> {
    let (Some(segments), Some(mut retest)) =
        (segments_in_time(data, time), Retest::new(data, fit, claims))
    else {
        return Ok(None);
    };
    let standardised = data.hypotheses.design.standardised(&data.sample);
    let isolated = standardised.times(&retest.isolating);
    let sums = Sums::new(&segments, &isolated, |_| 1.0);
    let chance = FALSE_DRIFTS / isolated.width as f64;
    // If the rows are sorted by a term, then to follow their order is to use it.
    let drifts = |term: usize, column: usize| {
        sums.shift(&segments, column, chance).is_some()
            && !is_monotone(|| data.sample.features.column(term))
    };
    if !retest.narrow(drifts) {
        return Ok(None);
    }
    let means = |(sums, rows): (&Vec<f32>, &Range<usize>)| {
        sums[..isolated.width]
            .iter()
            .map(|sum| sum / rows.len() as f32)
            .collect()
    };
    let means = sums
        .by_segment
        .iter()
        .zip(&segments.rows)
        .map(means)
        .collect();
    let fallen = retest.fallen(Predictor::Place(segments.starts[1..].to_vec(), means), time)?;
    Ok(fallen.map(|unit| Change::Tracked(data.hypotheses.units.name(unit))))
}

/// Rows that were sorted by their action are in no order of time.
fn segments_in_time(data: &Dataset, time: f64) -> Option<Segments> {
    if !data.executor.log.has_order() || is_monotone(|| data.sample.actions.column(0)) {
        return None;
    }
    Segments::new(data, time)
}

fn is_monotone<I: Iterator<Item = f64>>(values: impl Fn() -> I) -> bool {
    values().is_sorted() || values().is_sorted_by(|a, b| a >= b)
}

/// Of each column times a weight, and then of the weight alone.
struct Sums {
    by_segment: Vec<Vec<f32>>,
    /// Over all the rows.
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
