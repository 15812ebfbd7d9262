//! Missing values, or gaps: which empty cells are not missing at all, and what a user can do about
//! the others.

use super::block::Block;
use super::definition::{Feature, Log, PLACEHOLDER, Timing, width_of};
use super::read::{all_finite, gather};
use super::selection::Selection;
use crate::base::error::refuse;
use crate::base::message::Message;
use crate::base::ranges::ranges;
use crate::base::words::list;
use crate::data::formats::array::SCAN_VALUES;
use crate::data::formats::holes::is_unwritten;
use crate::{Monitor, Result};

/// Most logs show within so many rows that enough of them are complete.
const FIRST_ROWS: usize = 64;

/// Counts of missing values, among the steps that have an action.
#[derive(Default)]
struct GapCounts {
    steps: usize,
    complete: usize,
    /// The number of gaps in each feature.
    gaps: Vec<usize>,
}

impl Log {
    /// The cells of a row of per-action features that are empty whenever their action is on offer, as
    /// the price of buying nothing is. That action's intercept takes their place.
    pub(super) fn attributes_that_never_apply(&self, monitor: &Monitor) -> Result<Vec<usize>> {
        let width = width_of(&self.per_action_inputs);
        let Some(choice_set) = self
            .choice_set
            .as_ref()
            .filter(|choice_set| choice_set.are_named && width > 0)
        else {
            return Ok(Vec::new());
        };
        let mut empty: Vec<usize> = (0..width).collect();
        let mut was_offered = vec![self.mask_inputs.is_empty(); choice_set.actions.len()];
        for part in ranges(self.rows, SCAN_VALUES / width + 1) {
            monitor.check()?;
            let values = gather(&self.per_action_inputs, part.clone())?;
            let offered = gather(&self.mask_inputs, part)?;
            let is_off = |row: usize, cell: usize| {
                offered.get(row * choice_set.actions.len() + cell / choice_set.features)
                    == Some(&0.0)
            };
            for (row, cells) in values.chunks_exact(width).enumerate() {
                empty.retain(|&cell| {
                    is_off(row, cell)
                        || cells[choice_set.order.get(cell).copied().unwrap_or(cell)].is_nan()
                });
            }
            for (index, flag) in offered.iter().enumerate() {
                was_offered[index % choice_set.actions.len()] |= *flag != 0.0;
            }
            if empty.is_empty() {
                break;
            }
        }
        empty.retain(|cell| was_offered[cell / choice_set.features]);
        Ok(empty)
    }

    /// Refuses a log of which `--drop-missing` would leave too little, so that no message advises it.
    pub(super) fn check_complete_rows(&self, monitor: &Monitor) -> Result<()> {
        let Some(GapCounts { steps, gaps, .. }) = self.counts_if_too_few(&[], monitor)? else {
            return Ok(());
        };
        // A feature and its lags have one unit.
        let units_with = |least_gaps: usize| {
            let features = self.features.iter().zip(&gaps).filter(|(feature, gaps)| {
                **gaps > least_gaps && matches!(feature.timing, Timing::State(_))
            });
            let mut units = Vec::from_iter(features.map(|(feature, _)| feature.unit.as_str()));
            units.dedup();
            units
        };
        let refusal = |missing: String, advice: Message| {
            refuse!(
                Input,
                "values of {missing} are missing (empty or NaN) in so many rows that too little would be left without them. {advice}"
            )
        };
        for units in [steps / 2, 0].map(units_with) {
            let leaves_some = self.features.iter().any(|feature| {
                !units.contains(&feature.unit.as_str())
                    && !matches!(feature.timing, Timing::Action(_))
            });
            if !units.is_empty()
                && leaves_some
                && self.counts_if_too_few(&units, monitor)?.is_none()
            {
                let names = units.join(",");
                let names = shlex::try_quote(&names).unwrap_or_default();
                return refusal(
                    list(&units),
                    message!("Mend that, or add [--exclude={names}] [--drop-missing]"),
                );
            }
        }
        let actions = list(self.actions.iter().map(|action| &action.name));
        match units_with(0) {
            units if !units.is_empty() => refusal(
                list(units),
                message!(
                    "If they are logged on other rows than {actions}, bring each action together with the last state before it, as pandas.merge_asof does"
                ),
            ),
            _ if steps > 0 && self.choice_set.is_some() => refusal(
                "some action's features".into(),
                message!(
                    "If an alternative has no attributes, name the alternatives with [--alternative], or fill in zeros"
                ),
            ),
            _ => refusal(
                actions,
                message!("Mend that, or name other columns with [--actions]"),
            ),
        }
    }

    /// Gives None if the log has no gaps but in the `ignored` units, or if its complete rows are
    /// enough for a fit and differ in their action.
    fn counts_if_too_few(&self, ignored: &[&str], monitor: &Monitor) -> Result<Option<GapCounts>> {
        let width = self.features.len();
        let counted = Vec::from_iter(
            (0..width).filter(|&feature| !ignored.contains(&self.features[feature].unit.as_str())),
        );
        let mut counts = GapCounts {
            gaps: vec![0; width],
            ..GapCounts::default()
        };
        let (mut first_action, mut rows) = (None, 0);
        let mut do_differ = self.actions[0].name == PLACEHOLDER;
        let mut part = 0..self.rows.min(FIRST_ROWS);
        while !part.is_empty() {
            monitor.check()?;
            let block = self.with_gaps(&Selection::of(part.clone()))?;
            rows += block.rows();
            for row in (0..block.rows()).filter(|&row| all_finite(block.actions.row(row))) {
                let (state, action) = (block.features.row(row), block.actions.row(row));
                let mut is_complete = all_finite(block.per_action.row(row));
                for &feature in counted
                    .iter()
                    .filter(|&&feature| !state[feature].is_finite())
                {
                    counts.gaps[feature] += 1;
                    is_complete = false;
                }
                counts.steps += 1;
                counts.complete += usize::from(is_complete);
                do_differ |=
                    is_complete && first_action.get_or_insert_with(|| action.to_vec()) != action;
            }
            if counts.complete > width + 1 && (do_differ || counts.complete == rows) {
                return Ok(None);
            }
            part = part.end..self.rows.min(part.end + self.scan_rows(width));
        }
        // A log that is short anyway is refused for that.
        Ok((rows > 2 * (width + 1)).then_some(counts))
    }

    /// Drops the rows that have gaps, or refuses the first of them unless `--drop-missing` is
    /// given.
    pub(super) fn without_gaps(&self, block: &Block) -> Result<Block> {
        let named = |name: Option<&str>| [Feature::new(name.unwrap_or_default(), "", None)];
        let weights = named(self.options.weights.as_deref());
        let mask = named(
            self.choice_set
                .as_ref()
                .and_then(|choice_set| choice_set.mask.as_deref()),
        );
        let per_action = self
            .choice_set
            .as_ref()
            .map_or(0, |choice_set| choice_set.features);
        let per_action = &self.features[self.features.len() - per_action..];
        let described = [
            &self.features[..],
            &self.actions,
            &weights,
            &mask,
            per_action,
        ];
        for (row, &position) in block
            .positions
            .iter()
            .enumerate()
            .filter(|_| !self.options.drop_missing)
        {
            for (columns, group) in described.into_iter().zip(block.groups()) {
                let mut cells = group.row(row).iter().zip(columns.iter().cycle());
                let Some((&value, column)) = cells.find(|(value, _)| !value.is_finite()) else {
                    continue;
                };
                let what = match value {
                    _ if is_unwritten(value) => "missing (its chunk was never written)",
                    _ if value.is_nan() => "missing (empty or NaN)",
                    _ => "infinite",
                };
                let place = match std::ptr::eq(group, &block.actions) {
                    true => self.place(position),
                    false => self.place_of_state(position),
                };
                refuse!(
                    Input,
                    "{} is {what} in {place}. Mend it, or drop such rows with [--drop-missing]",
                    column.name
                );
            }
        }
        Ok(block.filtered(|row| {
            block
                .groups()
                .iter()
                .all(|group| all_finite(group.row(row)))
        }))
    }
}
