//! Rows of nothing but zeros that were never steps: a buffer's unfilled end, and the padding of
//! episodes.

use std::ops::Range;
use std::sync::Arc;

use super::definition::{LeftOut, Log};
use super::read::{gather, is_blank};
use crate::base::words::count;
use crate::data::formats::array::SCAN_VALUES;
use crate::{Monitor, Result};

/// The rows that show what this log's real steps look like.
const WITNESSES: usize = 4096;
/// A log with fewer distinct values may well hold real steps of zeros, sorted to its end.
const LEAST_DISTINCT: usize = 16;
/// An unfilled end is longer than any run of zeros among the steps, by this factor and this many.
const LONGER_BY: [usize; 2] = [4, 2];

/// Some rows, as they are stored.
struct Stretch {
    are_blank: Vec<bool>,
    is_varied: bool,
}

impl Log {
    /// Cuts off an unfilled end, and notes any padding, which reads then leave out.
    pub(super) fn find_blanks(&mut self, monitor: &Monitor) -> Result<()> {
        // A category's first level is stored as zero.
        if self.features.iter().any(|feature| feature.levels.is_some()) {
            return Ok(());
        }
        let filled = self.last_filled(monitor)?;
        let unfilled = self.rows - filled;
        if unfilled > 0 && self.is_unfilled_from(filled)? {
            self.rows = filled;
            self.unfilled = unfilled;
            if let Some(episodes) = &mut self.episodes {
                Arc::make_mut(episodes).truncate(filled);
            }
            self.left_out.push(LeftOut {
                name: format!("the last {}", count(unfilled, "row")),
                reason: "they are all zero, as in a buffer that was never filled".into(),
            });
        }
        self.is_padded = self.episodes() > Some(1) && self.shows_padding()?;
        Ok(())
    }

    fn rows_at_once(&self) -> usize {
        self.block_rows(self.features.len(), SCAN_VALUES, self.options.budget())
    }

    fn stretch(&self, rows: Range<usize>) -> Result<Stretch> {
        let mut features = gather(&self.feature_inputs, rows.clone())?;
        let actions = gather(&self.action_inputs, rows)?;
        let steps = features.chunks_exact(self.features.len());
        let steps = steps.zip(actions.chunks_exact(self.actions.len()));
        let are_blank: Vec<bool> = steps.map(|(x, action)| is_blank(x, action)).collect();
        features.retain(|&value| value != 0.0);
        features.truncate(WITNESSES);
        features.sort_unstable_by(f64::total_cmp);
        features.dedup();
        Ok(Stretch {
            are_blank,
            is_varied: features.len() > LEAST_DISTINCT,
        })
    }

    /// The end of the last row that is not blank.
    fn last_filled(&self, monitor: &Monitor) -> Result<usize> {
        let mut part = self.rows - 1..self.rows;
        while !part.is_empty() {
            monitor.check()?;
            let are_blank = self.stretch(part.clone())?.are_blank;
            if let Some(last) = are_blank.iter().rposition(|blank| !blank) {
                return Ok(part.start + last + 1);
            }
            part = part.start.saturating_sub(self.rows_at_once())..part.start;
        }
        Ok(0)
    }

    fn is_unfilled_from(&self, filled: usize) -> Result<bool> {
        if filled == 0 {
            return Ok(false);
        }
        let start = filled.saturating_sub(WITNESSES.min(self.rows_at_once()));
        let before = self.stretch(start..filled)?;
        let longest = blank_runs(&before.are_blank).map(|run| run.len()).max();
        let [factor, margin] = LONGER_BY;
        Ok(before.is_varied && self.rows - filled > factor * longest.unwrap_or(0) + margin)
    }

    /// Whether the first rows hold runs of blanks, and each lies at one end of an episode.
    fn shows_padding(&self) -> Result<bool> {
        let rows = self.rows.min(WITNESSES).min(self.rows_at_once());
        let first = self.stretch(0..rows)?;
        let ends: Vec<usize> = self.stretches(0..rows).map(|(own, _)| own.end).collect();
        let touches_an_end =
            |run: &Range<usize>| ends.iter().any(|end| (run.start..=run.end).contains(end));
        // An agent may really start at rest.
        let is_long = |run: &Range<usize>| run.len() > LONGER_BY[1];
        let runs: Vec<Range<usize>> = blank_runs(&first.are_blank).filter(is_long).collect();
        Ok(first.is_varied && runs.len() > 1 && runs.iter().all(touches_an_end))
    }
}

fn blank_runs(are_blank: &[bool]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    are_blank.chunk_by(|a, b| a == b).filter_map(move |alike| {
        end += alike.len();
        alike[0].then_some(end - alike.len()..end)
    })
}
