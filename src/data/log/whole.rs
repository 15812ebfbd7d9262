//! Choices that were saved as real numbers, such as 0.0 and 1.0.

use super::definition::{Input, Log};
use super::read::gather;
use super::scans::distinct_numbers;
use crate::{Error, Monitor, Result};

/// With more values, whole numbers are as likely to be amounts.
const MOST_CHOICES: usize = 10;
/// Amounts nearly always show within the first rows, which are read by themselves.
const FIRST_ROWS: usize = 64;

impl Log {
    /// Whether the action is one column of whole numbers, with a few values.
    pub(super) fn has_few_whole_actions(&self, monitor: &Monitor) -> Result<bool> {
        if self.actions.len() > 1 {
            return Ok(false);
        }
        let are_choices = |values: &[f64]| {
            values.len() <= MOST_CHOICES && values.iter().all(|own| own.fract() == 0.0)
        };
        let mut first = gather(&self.action_inputs, 0..FIRST_ROWS.min(self.rows))?;
        first.retain(|own| own.is_finite());
        first.sort_by(f64::total_cmp);
        first.dedup();
        if !are_choices(&first) {
            return Ok(false);
        }
        let Input { array, columns } = &self.action_inputs[0];
        match distinct_numbers("", array, columns[0].0, self.rows, monitor) {
            Ok(values) => Ok(values.len() > 1 && are_choices(&values)),
            // They are too many. Any other fault shows again when the rows are read.
            Err(Error::Input(_)) => Ok(false),
            Err(other) => Err(other),
        }
    }
}
