//! Finds rows of zeros that were never steps: a buffer's unfilled end, and the padding of episodes.
//!
//! To drop rows for their action would bias every test. So where a state of zeros may be real, all
//! the rows in that state go or stay together.

use std::ops::Range;
use std::sync::Arc;

use super::definition::Log;
use super::read::{are_zeros, gather};
use crate::base::words::count;
use crate::data::formats::account::LeftOut;
use crate::data::formats::holes::is_unwritten;
use crate::{Monitor, Result};

/// So many rows show what this log's real steps look like.
const ROWS_SEEN: usize = 4096;
/// Padding is looked for in this many stretches, from the log's start to its end.
const PLACES: usize = 4;
/// A log with fewer distinct values may well hold real steps of zeros, sorted to its end.
const MIN_DISTINCT: usize = 16;
/// An unfilled end is longer than any run of zeros among the steps, by this factor and this many.
const LONGER_BY: [usize; 2] = [4, 2];

/// What some consecutive stored rows show.
struct Stretch {
    are_blank: Vec<bool>,
    is_varied: bool,
    has_unwritten: bool,
    /// Whether some state of zeros has an action other than zero.
    acts_at_zero: bool,
}

impl Log {
    /// Cuts off an unfilled end, and notes any padding, which reads then leave out.
    pub(super) fn find_blanks(&mut self, monitor: &Monitor) -> Result<()> {
        if self.stretch(self.rows - 1..self.rows)?.has_unwritten {
            let filled = self.last_filled(monitor)?;
            if filled > 0 {
                self.cut_off(filled);
            }
        }
        // A category's first level is stored as zero.
        if self.features.iter().any(|feature| feature.levels.is_some()) {
            return Ok(());
        }
        let filled = self.last_filled(monitor)?;
        match self.before_unfilled(filled)? {
            Some(before) if before.acts_at_zero => self.is_padded = true,
            Some(_) => self.cut_off(filled),
            None => {}
        }
        self.is_padded |= self.episodes() > Some(1) && self.shows_padding()?;
        if self.is_padded {
            let rows = "rows whose features are all zero";
            self.left_out
                .push(LeftOut::quiet(rows, "they pad episodes"));
        }
        Ok(())
    }

    fn cut_off(&mut self, filled: usize) {
        self.unfilled = self.rows - filled;
        self.rows = filled;
        if let Some(episodes) = &mut self.episodes {
            Arc::make_mut(episodes).truncate(filled);
        }
        self.left_out.push(LeftOut::new(
            format!("the last {}", count(self.unfilled, "row")),
            "they are all zero or unwritten, as in a buffer that was never filled",
        ));
    }

    fn rows_at_once(&self) -> usize {
        self.scan_rows(self.features.len())
    }

    fn stretch(&self, rows: Range<usize>) -> Result<Stretch> {
        let mut features = gather(&self.feature_inputs, rows.clone())?;
        let actions = gather(&self.action_inputs, rows)?;
        let steps = features.chunks_exact(self.features.len());
        let steps = steps.zip(actions.chunks_exact(self.actions.len()));
        let are_zero = steps
            .clone()
            .map(|(x, action)| (are_zeros(x), are_zeros(action)));
        let acts_at_zero = are_zero.clone().any(|(x, action)| x && !action);
        let has_unwritten = |values: &[f64]| values.iter().any(|&value| is_unwritten(value));
        let are_unwritten = steps.map(|(x, action)| has_unwritten(x) || has_unwritten(action));
        let both = are_zero.zip(are_unwritten);
        let are_blank = both
            .map(|((x, action), unwritten)| x && action || unwritten)
            .collect();
        let has_unwritten = has_unwritten(&features) || has_unwritten(&actions);
        features.retain(|&value| value != 0.0);
        features.truncate(ROWS_SEEN);
        features.sort_unstable_by(f64::total_cmp);
        features.dedup();
        Ok(Stretch {
            are_blank,
            acts_at_zero,
            has_unwritten,
            is_varied: features.len() > MIN_DISTINCT,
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

    /// The last real steps, if the log is unfilled from the row `filled` on.
    fn before_unfilled(&self, filled: usize) -> Result<Option<Stretch>> {
        if filled == 0 || filled == self.rows {
            return Ok(None);
        }
        let start = filled.saturating_sub(ROWS_SEEN.min(self.rows_at_once()));
        let before = self.stretch(start..filled)?;
        let longest = blank_runs(&before.are_blank).map(|run| run.len()).max();
        let [factor, margin] = LONGER_BY;
        let is_long = self.rows - filled > factor * longest.unwrap_or(0) + margin;
        Ok((before.is_varied && is_long).then_some(before))
    }

    /// Whether there are runs of blanks, and each lies at one end of an episode.
    fn shows_padding(&self) -> Result<bool> {
        let length = self.rows.min(ROWS_SEEN).min(self.rows_at_once());
        let places = self.rows.div_ceil(length).min(PLACES);
        let mut runs = 0;
        let mut is_varied = false;
        for place in 0..places {
            let start = (self.rows - length) * place / (places - 1).max(1);
            let rows = start..start + length;
            let stretch = self.stretch(rows.clone())?;
            let ends = self.stretches(rows).map(|(rows, _)| rows.end - start);
            let ends: Vec<usize> = ends.chain([0]).collect();
            // An agent may really start at rest.
            for run in blank_runs(&stretch.are_blank).filter(|run| run.len() > LONGER_BY[1]) {
                if !ends.iter().any(|end| (run.start..=run.end).contains(end)) {
                    return Ok(false);
                }
                runs += 1;
            }
            if stretch.acts_at_zero {
                return Ok(false);
            }
            is_varied |= stretch.is_varied;
        }
        Ok(is_varied && runs > 1)
    }
}

fn blank_runs(are_blank: &[bool]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    are_blank.chunk_by(|a, b| a == b).filter_map(move |alike| {
        end += alike.len();
        alike[0].then_some(end - alike.len()..end)
    })
}
