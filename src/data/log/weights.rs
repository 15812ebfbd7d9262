//! Row weights: each row stands for a number of steps.

use std::collections::HashSet;

use super::definition::{Log, Weighting, width_of};
use super::read::gather;
use super::scans;
use super::selection::Selection;
use crate::base::error::refuse;
use crate::base::random::GOLDEN_SECTION;
use crate::{Monitor, Result};

/// Single precision still holds the sums of so many steps.
const MAX_STEPS: f64 = 1e15;
/// So many rows show whether a log is a frequency table.
const ROWS_SEEN: usize = 4096;
/// In a frequency table, no column has more distinct values than this share of the rows, or than a
/// few.
const MAX_DISTINCT_SHARE: f64 = 0.8;
const FEW_VALUES: usize = 4;
/// A frequency table holds each kind of step once, or a few times if a column has been left out.
const MAX_ROWS_PER_KIND: usize = 2;

/// How often a row is drawn, if each draw stands for `steps_each`. Rounding goes up or down by the
/// row's position, and never falls in step with a period in the log.
pub fn copies(position: usize, weight: f64, steps_each: f64) -> usize {
    (weight / steps_each + (position as f64 * GOLDEN_SECTION).fract()) as usize
}

impl Log {
    /// Finds out what kind of weights the rows have, and refuses those that are no numbers of
    /// steps.
    pub(super) fn weigh(&mut self, name: &str, monitor: &Monitor) -> Result<()> {
        let weights = scans::weights(&self.weight_inputs[0], self.rows, monitor)?;
        if let Some((row, weight)) = weights.negative {
            refuse!(
                Input,
                "{name} is {weight} in {}, but a row cannot stand for fewer than no steps",
                self.place(row)
            );
        }
        let total = weights.total;
        if !(1.0..=MAX_STEPS).contains(&total) {
            refuse!(
                Input,
                "{name} adds up to {total:e}, but the rows must stand for 1 to {MAX_STEPS:e} steps in all"
            );
        }
        let are_frequencies = !weights.has_fractions
            && weights.differ_from_one
            && self.repeats_its_values()?
            && self.lists_each_kind_once()?;
        self.weighting = Some(Weighting {
            mean: total / weights.count as f64,
            has_zeros: weights.count < self.rows,
            are_frequencies,
            scales_noise: !are_frequencies && weights.differ_from_one,
        });
        Ok(())
    }

    fn lists_each_kind_once(&self) -> Result<bool> {
        let rows = self.rows.min(ROWS_SEEN);
        let block = self.stored(&Selection::of(0..rows))?;
        let mut agents = Vec::new();
        if let Some(ids) = &self.agents {
            ids.read(0..rows, &mut agents)?;
        }
        let kind = |row: usize| {
            let groups = [
                &block.features,
                &block.actions,
                &block.offered,
                &block.per_action,
            ];
            let values = groups
                .into_iter()
                .flat_map(|group| group.row(row))
                .chain(agents.get(row));
            (
                block.episodes[row],
                values.map(|value| value.to_bits()).collect::<Vec<_>>(),
            )
        };
        let kinds: HashSet<_> = (0..rows).map(kind).collect();
        Ok(rows <= MAX_ROWS_PER_KIND * kinds.len())
    }

    /// Steps are only alike by chance where every column takes a few values.
    fn repeats_its_values(&self) -> Result<bool> {
        let rows = self.rows.min(ROWS_SEEN);
        let most = FEW_VALUES.max((MAX_DISTINCT_SHARE * rows as f64) as usize);
        for inputs in [
            &self.feature_inputs,
            &self.action_inputs,
            &self.per_action_inputs,
        ] {
            let values = gather(inputs, 0..rows)?;
            let width = width_of(inputs);
            for column in 0..width {
                let mut distinct: Vec<f64> =
                    values[column..].iter().step_by(width).copied().collect();
                distinct.sort_unstable_by(f64::total_cmp);
                distinct.dedup();
                if distinct.len() > most {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}
