//! Empty cells: which are no gaps at all, and what a user can do about the others.

use super::block::Block;
use super::definition::{Feature, Log, width_of};
use super::read::{all_finite, gather};
use super::selection::Selection;
use crate::base::error::refuse;
use crate::base::ranges::ranges;
use crate::base::words::{count, list};
use crate::data::formats::array::SCAN_VALUES;
use crate::data::formats::holes::is_unwritten;
use crate::{Monitor, Result};

/// Most logs show within so many rows that enough of them are complete.
const FIRST_ROWS: usize = 64;

/// Of the rows that have an action.
struct Census {
    rows: usize,
    complete: usize,
    /// For each feature.
    gaps: Vec<usize>,
}

impl Log {
    /// The cells of a row of per-action features that are empty whenever their action is on offer, as
    /// the price of buying nothing is. That action's intercept takes their place.
    pub(super) fn attributes_that_never_apply(&self, monitor: &Monitor) -> Result<Vec<usize>> {
        let width = width_of(&self.per_action_inputs);
        let Some(menu) = self.menu.as_ref().filter(|own| own.are_named && width > 0) else {
            return Ok(Vec::new());
        };
        let mut empty: Vec<usize> = (0..width).collect();
        let mut was_offered = vec![self.mask_inputs.is_empty(); menu.actions.len()];
        for part in ranges(self.rows, SCAN_VALUES / width + 1) {
            monitor.check()?;
            let values = gather(&self.per_action_inputs, part.clone())?;
            let offered = gather(&self.mask_inputs, part)?;
            let is_off = |row: usize, cell: usize| {
                offered.get(row * menu.actions.len() + cell / menu.features) == Some(&0.0)
            };
            for (row, own) in values.chunks_exact(width).enumerate() {
                empty.retain(|&cell| {
                    is_off(row, cell) || own[menu.order.get(cell).copied().unwrap_or(cell)].is_nan()
                });
            }
            for (index, flag) in offered.iter().enumerate() {
                was_offered[index % menu.actions.len()] |= *flag != 0.0;
            }
            if empty.is_empty() {
                break;
            }
        }
        empty.retain(|cell| was_offered[cell / menu.features]);
        Ok(empty)
    }

    /// Refuses a log of which `--drop-missing` would leave too little, so that no message advises it.
    pub(super) fn check_complete_rows(&self, monitor: &Monitor) -> Result<()> {
        let Some(Census {
            rows,
            complete,
            gaps,
        }) = self.census_if_too_few(&[], monitor)?
        else {
            return Ok(());
        };
        let sparse = Vec::from_iter((0..gaps.len()).filter(|&own| 2 * gaps[own] > rows));
        let names = |features: &[usize]| {
            Vec::from_iter(features.iter().map(|&own| self.features[own].name.as_str()))
        };
        let actions = list(self.actions.iter().map(|own| &own.name));
        let is_cure = !sparse.is_empty()
            && sparse.len() < gaps.len()
            && self.census_if_too_few(&sparse, monitor)?.is_none();
        let (missing, advice) = match rows {
            0 => (actions.clone(), "Name the right columns with --actions".into()),
            _ if is_cure => (
                list(names(&sparse)),
                format!("Mend that, or add --exclude={} --drop-missing", shlex::try_quote(&names(&sparse).join(",")).unwrap_or_default()),
            ),
            _ if gaps.iter().any(|&own| own > 0) => (
                list(names(&Vec::from_iter((0..gaps.len()).filter(|&own| gaps[own] > 0)))),
                format!("If they are logged on other rows than {actions}, bring each action together with the last state before it, as pandas.merge_asof does"),
            ),
            _ => (
                "a value for some action".into(),
                "If an alternative has no attributes, name the alternatives with --alternative, or fill in zeros".into(),
            ),
        };
        refuse!(
            Input,
            "{missing} is missing (empty or NaN) so often that only {} of {} would be left. {advice}",
            complete,
            count(self.rows, "row")
        )
    }

    /// None if the log has no gaps but in the `ignored` features, or enough rows without any for a fit.
    fn census_if_too_few(&self, ignored: &[usize], monitor: &Monitor) -> Result<Option<Census>> {
        let width = width_of(&self.feature_inputs);
        let mut census = Census {
            rows: 0,
            complete: 0,
            gaps: vec![0; width],
        };
        let mut part = 0..self.rows.min(FIRST_ROWS);
        while !part.is_empty() && census.complete <= width + 1 {
            monitor.check()?;
            let mut block = self.stored(&Selection::of(part.clone()))?;
            self.menu.iter().for_each(|menu| menu.arrange(&mut block));
            for row in (0..block.rows()).filter(|&row| all_finite(block.actions.row(row))) {
                let state = block.features.row(row);
                let mut is_complete = all_finite(block.per_action.row(row));
                for feature in
                    (0..width).filter(|own| !state[*own].is_finite() && !ignored.contains(own))
                {
                    census.gaps[feature] += 1;
                    is_complete = false;
                }
                census.rows += 1;
                census.complete += usize::from(is_complete);
            }
            part = part.end
                ..self
                    .rows
                    .min(part.end + self.block_rows(width, SCAN_VALUES, self.options.budget()));
        }
        // A log that is short anyway is refused for that.
        Ok((census.complete <= width + 1 && self.rows > 2 * (width + 1)).then_some(census))
    }

    pub(super) fn without_gaps(&self, block: &Block) -> Result<Block> {
        let named = |name: Option<&str>| [Feature::new(name.unwrap_or_default(), "", None)];
        let weights = named(self.options.weights.as_deref());
        let mask = named(self.menu.as_ref().and_then(|menu| menu.mask.as_deref()));
        let per_action = self.menu.as_ref().map_or(0, |menu| menu.features);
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
                    "{} is {what} in {place}. Mend it, or drop such rows with --drop-missing",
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
