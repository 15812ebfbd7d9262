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
        let is_whole = |action: &f64| !action.is_finite() || action.fract() == 0.0;
        if !gather(&self.action_inputs, 0..FIRST_ROWS.min(self.rows))?
            .iter()
            .all(is_whole)
        {
            return Ok(false);
        }
        let Input { array, columns } = &self.action_inputs[0];
        match distinct_numbers("", array, columns[0].0, self.rows, monitor) {
            Ok(values) => {
                Ok((2..=MOST_CHOICES).contains(&values.len()) && values.iter().all(is_whole))
            }
            // They are too many. Any other fault shows again when the rows are read.
            Err(Error::Input(_)) => Ok(false),
            Err(other) => Err(other),
        }
    }
}
