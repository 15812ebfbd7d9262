//! Checks for rows that are copies of others, as in a log that was resampled, oversampled or merged
//! twice.
//!
//! A state of a small grid also comes again, but the agent then decides anew, and often otherwise.
//! A copy always has the same action.

use super::basis::sorted_sample;
use super::finding::{Check, Finding, Remedy, all_units};
use super::row_filter::RowFilter;
use crate::design::Dataset;

/// Copies matter when they multiply a score's variance by this much.
const HARMLESS: f64 = 1.02;
/// One state may recur because every episode starts in it.
const MIN_COPIED_STATES: usize = 3;
/// If more of the recurring states have met several actions, they recur by chance.
const MAX_DISAGREEING: f64 = 0.1;
/// A feature with more values than this does not lie on a small grid.
const GRID_VALUES: usize = 32;

pub fn duplicates(data: &Dataset) -> Finding {
    let states = || data.survey.recurrences.states();
    let recurring = || states().filter(|state| state.rows > 1);
    let copied = recurring().filter(|state| state.has_one_action).count();
    let are_copies = copied >= MIN_COPIED_STATES
        && copied as f64 >= (1.0 - MAX_DISAGREEING) * recurring().count() as f64
        && has_continuous_feature(data);
    if !are_copies {
        return Finding::passed(Check::Duplicates);
    }
    // A row that comes m times has m² times the variance, where λ allows for m.
    let rows: f64 = states().map(|state| state.rows as f64).sum();
    let squares: f64 = states().map(|state| (state.rows as f64).powi(2)).sum();
    let percent = (100.0 * (1.0 - states().count() as f64 / rows)).ceil();
    let cause =
        format!("the log repeats itself, and about {percent}% of its rows are copies of others");
    Finding {
        statistic: squares / rows,
        threshold: HARMLESS,
        remedy: Remedy::FilterRows(RowFilter::FirstCopies),
        ..Finding::failed(
            Check::Duplicates,
            cause,
            "Leave the copies out of the log",
            all_units(data),
        )
    }
}

fn has_continuous_feature(data: &Dataset) -> bool {
    [&data.sample.features, &data.sample.per_action]
        .iter()
        .any(|group| {
            (0..group.width).any(|column| {
                let mut values = sorted_sample(&Vec::from_iter(group.column(column)));
                values.dedup();
                values.len() > GRID_VALUES
            })
        })
}
