//! Converts between a discrete action and indicators of its values.

use super::definition::{Feature, Input, Log, Timing};
use super::inputs::Chosen;
use super::read::gather;
use super::scans::distinct_numbers;
use crate::base::ranges::ranges;
use crate::data::formats::array::{Kind, SCAN_VALUES};
use crate::data::formats::memory::held;
use crate::data::layouts::frame::Caution;
use crate::{Error, Monitor, Result};

/// Up to so many combinations, several discrete columns are fitted as one joint action.
const MAX_JOINT: usize = 32;
const MAX_INDICATORS: usize = 256;
/// Most actions show within so many rows that they are not one-hot.
const FIRST_ROWS: usize = 16;

/// Gives one discrete action whose levels are the columns' names, if in every row exactly one
/// column is 1 and the others are 0.
pub fn decode_one_hot(actions: &Chosen, rows: usize, monitor: &Monitor) -> Result<Option<Chosen>> {
    let columns = &actions.described;
    if columns.len() < 2 || columns.iter().any(|column| column.levels.is_some()) {
        return Ok(None);
    }
    let mut choices: Vec<f32> = Vec::new();
    let first = 0..rows.min(FIRST_ROWS);
    let later = ranges(rows - first.end, SCAN_VALUES / columns.len() + 1)
        .map(|part| first.end + part.start..first.end + part.end);
    for part in [first.clone()].into_iter().chain(later) {
        monitor.check()?;
        for row in gather(&actions.inputs, part)?.chunks_exact(columns.len()) {
            let zeros = row.iter().filter(|&&value| value == 0.0).count();
            match row.iter().position(|&value| value == 1.0) {
                Some(column) if zeros + 1 == row.len() => choices.push(column as f32),
                None if row.iter().all(|value| value.is_nan()) => choices.push(f32::NAN),
                _ => return Ok(None),
            }
        }
    }
    if choices.iter().all(|choice| choice.is_nan()) {
        return Ok(None);
    }
    let labels = columns.iter().map(|column| column.name.clone()).collect();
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
    /// Where several discrete columns have many combinations, gives the same log with a thermometer
    /// code as its action: an indicator for each value of each column but its first, which is 1
    /// from that value on.
    pub(crate) fn with_factored_actions(&self, monitor: &Monitor) -> Result<Option<Self>> {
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
        if combinations <= MAX_JOINT || indicators.len() > MAX_INDICATORS {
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
                .retain(|feature| matches!(feature.timing, Timing::State(0)));
            log.add_lags(self.lags, false, monitor)?;
        }
        log.cautions
            .push(Caution::SeveralDiscreteActions(self.actions.len()));
        log.rebroadcast().map(Some)
    }
}
