//! Decides whether an action of whole numbers is discrete or continuous, whatever type it was saved
//! as.

use std::collections::BTreeMap;

use super::definition::{Input, Log, WholeNumbers, width_of};
use super::read::gather;
use super::scans::distinct_numbers;
use crate::base::linalg::standardised;
use crate::{Error, Monitor, Result};

/// With more values, whole numbers are as likely to be a continuous action.
const FEW_ACTIONS: usize = 10;
/// Ordered integers with more values are continuous. Atari has 18 actions.
const MAX_ORDERED_ACTIONS: usize = 20;
/// A continuous action nearly always shows within the first rows, which are read by themselves.
const FIRST_ROWS: usize = 64;
/// Order is looked for in so many stretches of the log, of up to so many rows.
const STRETCHES: usize = 4;
const STRETCH_ROWS: usize = 2048;
/// A linear trend in the action's value must explain this share of how the states differ between
/// its values.
const TREND_SHARE: f64 = 0.5;
/// The trend's χ² for each feature must also exceed this.
const EVIDENT_TREND: f64 = 4.0;
/// Neighbouring counts of a bell differ by less than this share of what shuffled ones would.
const SMOOTH: f64 = 0.25;

/// The sampled steps that took one value.
struct Taken {
    rows: f64,
    /// The sum of each standardised feature.
    sums: Vec<f64>,
}

impl Log {
    /// This is for an action that nothing declares to be discrete.
    pub(super) fn judge_whole_numbers(&mut self, monitor: &Monitor) -> Result<()> {
        self.whole_numbers = match self.discrete {
            false => self
                .has_few_whole_actions(monitor)?
                .then_some(WholeNumbers::RealsAsDiscrete),
            true if self.has_text_actions() => None,
            true => self
                .most_ordered_values()?
                .map(|values| match values > MAX_ORDERED_ACTIONS {
                    true => WholeNumbers::IntegersAsContinuous,
                    false => WholeNumbers::OrderedChoices,
                }),
        };
        if let Some(found) = self.whole_numbers {
            self.discrete = found != WholeNumbers::IntegersAsContinuous;
        }
        Ok(())
    }

    /// Whether the action is one column of whole numbers, with a few values.
    fn has_few_whole_actions(&self, monitor: &Monitor) -> Result<bool> {
        if self.actions.len() > 1 {
            return Ok(false);
        }
        let is_discrete = |values: &[f64]| {
            values.len() <= FEW_ACTIONS && values.iter().all(|value| value.fract() == 0.0)
        };
        if !is_discrete(&distinct(gather(
            &self.action_inputs,
            0..FIRST_ROWS.min(self.rows),
        )?)) {
            return Ok(false);
        }
        let Input { array, columns } = &self.action_inputs[0];
        match distinct_numbers("", array, columns[0].0, self.rows, monitor) {
            Ok(values) => Ok(values.len() > 1 && is_discrete(&values)),
            // They are too many. Any other fault shows again when the rows are read.
            Err(Error::Input(_)) => Ok(false),
            Err(other) => Err(other),
        }
    }

    /// The most values in any of the action's columns that look ordered: their neighbouring values
    /// are taken in like states, or about as often.
    fn most_ordered_values(&self) -> Result<Option<usize>> {
        let width = width_of(&self.feature_inputs);
        let length = STRETCH_ROWS.min(self.scan_rows(width));
        let sample = |inputs: &[Input]| -> Result<Vec<f64>> {
            let starts = (0..self.rows).step_by(length.max(self.rows / STRETCHES + 1));
            let parts = starts.map(|start| gather(inputs, start..self.rows.min(start + length)));
            Ok(parts.collect::<Result<Vec<_>>>()?.concat())
        };
        let actions = sample(&self.action_inputs)?;
        let column = |index| {
            Vec::from_iter(
                actions
                    .iter()
                    .copied()
                    .skip(index)
                    .step_by(self.actions.len()),
            )
        };
        let mut columns = Vec::from_iter((0..self.actions.len()).map(column));
        columns.retain(|column| distinct(column.clone()).len() > FEW_ACTIONS);
        if columns.is_empty() || width == 0 {
            return Ok(None);
        }
        let states = standardised(sample(&self.feature_inputs)?, width);
        let ordered_values = |column: &Vec<f64>| {
            let mut by_value: BTreeMap<i64, Taken> = BTreeMap::new();
            for (value, state) in column
                .iter()
                .zip(states.chunks_exact(width))
                .filter(|(value, _)| value.is_finite())
            {
                let taken = by_value.entry(*value as i64).or_insert_with(|| Taken {
                    rows: 0.0,
                    sums: vec![0.0; width],
                });
                taken.rows += 1.0;
                taken
                    .sums
                    .iter_mut()
                    .zip(state)
                    .for_each(|(sum, feature)| *sum += feature);
            }
            (follows_a_trend(&by_value, width) || forms_a_bell(&by_value)).then_some(by_value.len())
        };
        Ok(columns.iter().filter_map(ordered_values).max())
    }
}

fn distinct(mut values: Vec<f64>) -> Vec<f64> {
    values.retain(|value| value.is_finite());
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    values
}

/// Compares the states' sum of squares for a linear trend with that between all the values, as in
/// an analysis of variance.
fn follows_a_trend(by_value: &BTreeMap<i64, Taken>, width: usize) -> bool {
    let values = || by_value.iter().map(|(&value, taken)| (value as f64, taken));
    let rows: f64 = values().map(|(_, taken)| taken.rows).sum();
    let mean = values()
        .map(|(value, taken)| value * taken.rows)
        .sum::<f64>()
        / rows;
    let squares: f64 = values()
        .map(|(value, taken)| (value - mean).powi(2) * taken.rows)
        .sum();
    let (mut trend, mut between) = (0.0, 0.0);
    for feature in
        (0..width).filter(|&feature| values().any(|(_, taken)| taken.sums[feature] != 0.0))
    {
        let product: f64 = values()
            .map(|(value, taken)| (value - mean) * taken.sums[feature])
            .sum();
        trend += product * product / squares;
        // Each value adds 1 by chance.
        between += values()
            .map(|(_, taken)| taken.sums[feature].powi(2) / taken.rows - 1.0)
            .sum::<f64>();
    }
    trend > (TREND_SHARE * between).max(EVIDENT_TREND * (width as f64 + EVIDENT_TREND))
}

/// Whether the counts rise and fall smoothly. Ids that are ranked by popularity also fall smoothly,
/// but from the first.
fn forms_a_bell(by_value: &BTreeMap<i64, Taken>) -> bool {
    let counts: Vec<f64> = by_value.values().map(|taken| taken.rows).collect();
    let mean = counts.iter().sum::<f64>() / counts.len() as f64;
    let if_shuffled: f64 = counts
        .iter()
        .map(|count| 2.0 * (count - mean).powi(2))
        .sum();
    let steps: f64 = counts
        .windows(2)
        .map(|pair| (pair[1] - pair[0]).powi(2))
        .sum();
    steps < SMOOTH * if_shuffled && counts[0].max(counts[counts.len() - 1]) < mean
}
