//! Between one choice and the indicators of its values.

use super::definition::{Feature, Input, Log, Timing};
use super::inputs::Chosen;
use super::read::gather;
use super::scans::distinct_numbers;
use crate::base::ranges::ranges;
use crate::data::formats::array::{Kind, SCAN_VALUES};
use crate::data::formats::memory::held;
use crate::data::layouts::frame::Caution;
use crate::{Error, Monitor, Result};

/// Up to so many combinations, several choices are fitted as one joint choice.
const MOST_JOINT: usize = 32;
const MOST_INDICATORS: usize = 256;
/// Most actions show within so many rows that they are not one-hot.
const FIRST_ROWS: usize = 16;

/// One choice among the columns' names, if exactly one column is 1 in every row and the others are 0.
pub fn as_one_choice(actions: &Chosen, rows: usize, monitor: &Monitor) -> Result<Option<Chosen>> {
    let columns = &actions.described;
    if columns.len() < 2 || columns.iter().any(|own| own.levels.is_some()) {
        return Ok(None);
    }
    let mut choices: Vec<f32> = Vec::new();
    let first = 0..rows.min(FIRST_ROWS);
    let later = ranges(rows - first.end, SCAN_VALUES / columns.len() + 1)
        .map(|own| first.end + own.start..first.end + own.end);
    for part in [first.clone()].into_iter().chain(later) {
        monitor.check()?;
        for row in gather(&actions.inputs, part)?.chunks_exact(columns.len()) {
            let zeros = row.iter().filter(|&&own| own == 0.0).count();
            match row.iter().position(|&own| own == 1.0) {
                Some(column) if zeros + 1 == row.len() => choices.push(column as f32),
                None if row.iter().all(|own| own.is_nan()) => choices.push(f32::NAN),
                _ => return Ok(None),
            }
        }
    }
    if choices.iter().all(|own| own.is_nan()) {
        return Ok(None);
    }
    let labels = columns.iter().map(|own| own.name.clone()).collect();
    let name = if columns[0].sensor == columns[1].sensor {
        &columns[0].sensor
    } else {
        "action"
    };
    Ok(Some(Chosen {
        inputs: vec![Input::whole(held(choices, 1, Kind::Integer))],
        described: vec![Feature::new(name, name, Some(labels))],
    }))
}

impl Log {
    /// For several choices with many combinations: the same log, whose action is an indicator for each
    /// value of each choice but its first. An indicator is 1 from its value on.
    pub(crate) fn with_separate_choices(&self, monitor: &Monitor) -> Result<Option<Self>> {
        if !self.discrete || self.actions.len() < 2 {
            return Ok(None);
        }
        let (mut inputs, mut indicators, mut combinations) = (Vec::new(), Vec::new(), 1_usize);
        for (action, (array, column)) in self.actions.iter().zip(self.action_columns()) {
            let values = match distinct_numbers(&action.name, array, column, self.rows, monitor) {
                Err(Error::Input(_)) => return Ok(None),
                values => values?,
            };
            combinations = combinations.saturating_mul(values.len());
            for pair in values.windows(2) {
                let name = format!("{}>={}", action.name, action.show(pair[1]));
                indicators.push(Feature::new(&name, &action.sensor, None));
                inputs.push(Input {
                    array: array.clone(),
                    columns: vec![(column, Some(vec![pair[0]]))],
                });
            }
        }
        if combinations <= MOST_JOINT || indicators.len() > MOST_INDICATORS {
            return Ok(None);
        }
        let mut log = Self {
            actions: indicators,
            action_inputs: inputs,
            discrete: false,
            declared_bounds: None,
            ..self.clone()
        };
        if self.lags.deepest() > 0 {
            log.features
                .retain(|own| matches!(own.timing, Timing::State(0)));
            log.add_lags(self.lags, false, monitor)?;
        }
        log.cautions
            .push(Caution::SeparateChoices(self.actions.len()));
        log.resent().map(Some)
    }
}
