//! Choices that were saved as real numbers, such as 0.0 and 1.0.

use super::definition::Log;
use super::read::gather;
use crate::base::ranges::ranges;
use crate::data::formats::array::SCAN_VALUES;
use crate::{Monitor, Result};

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
        let first = 0..FIRST_ROWS.min(self.rows);
        let mut values = Vec::new();
        for part in std::iter::once(first).chain(ranges(self.rows, SCAN_VALUES)) {
            monitor.check()?;
            for action in gather(&self.action_inputs, part)? {
                if !action.is_finite() || values.contains(&action) {
                    continue;
                }
                values.push(action);
                if action.fract() != 0.0 || values.len() > MOST_CHOICES {
                    return Ok(false);
                }
            }
        }
        Ok(values.len() > 1)
    }
}
