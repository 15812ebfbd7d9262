//! Finds a mask that no option names: flags with a column for each action, which allow the chosen one.

use std::collections::BTreeMap;

use super::cells::{self, Cell};
use super::choice_set::{MAX_ACTIONS, invert};
use super::definition::Input;
use super::inputs::inputs_of;
use super::read::{are_zeros, gather};
use crate::base::ranges::ranges;
use crate::data::formats::array::SCAN_VALUES;
use crate::data::formats::entry::Entry;
use crate::data::formats::walk::natural_key;
use crate::data::layouts::frame::Frame;
use crate::data::layouts::names;
use crate::options::ReadOptions;
use crate::{Monitor, Result};

/// Most arrays show within so many rows that they are no flags.
const FIRST_ROWS: usize = 16;
/// Flags are a mask only if, were they independent of the action, they would have ruled it out at
/// least so often.
const MIN_BY_CHANCE: f64 = 8.0;
/// A mask that is added to the scores holds less than this for an action that is barred.
const BARRED_SCORE: f64 = -1e3;
/// An array that is no feature is a mask with faults if it rules out the chosen action less than
/// this share as often as chance would.
pub const FAULTY_SHARE: f64 = 0.1;

/// Whether the options and its name leave an entry free to be a mask.
pub fn is_free(entry: &Entry, options: &ReadOptions, rows: usize) -> bool {
    let name = entry.name.as_str();
    let is_typed = |typed: &&Vec<String>| {
        names::is_among(name, typed)
            || names::is_among(names::leaf(name), typed)
            || names::is_mask(name) && typed.iter().any(|other| names::is_mask(other))
    };
    let typed = [&options.exclude, &options.features, &options.observations];
    entry.rows() == Some(rows)
        && !typed.iter().any(is_typed)
        && names::not_a_feature(name, &[]).is_none()
        && !names::is_the_action(name, options)
}

/// The groups of columns that may be a mask. Finding them reads from every free array, so they are
/// kept until the frame's rows change.
#[derive(Default)]
pub struct Candidates(Option<Vec<Vec<Cell>>>);

impl Candidates {
    pub fn get(
        &mut self,
        frame: &Frame,
        options: &ReadOptions,
        rows: usize,
    ) -> Result<Vec<Vec<Cell>>> {
        match &self.0 {
            Some(found) => Ok(found.clone()),
            None => Ok(self.0.insert(candidates(frame, options, rows)?).clone()),
        }
    }
}

/// The free arrays, and the free columns with a common stem. Those with the usual name of a mask come
/// first.
fn candidates(frame: &Frame, options: &ReadOptions, rows: usize) -> Result<Vec<Vec<Cell>>> {
    let mut groups: BTreeMap<&str, Vec<Cell>> = BTreeMap::new();
    for (entry, held) in frame.entries.iter().enumerate() {
        let name = held.name.as_str();
        if is_free(held, options, rows) {
            for stem in if held.labels.len() > 1 {
                vec![name]
            } else {
                names::stems(name)
            } {
                groups
                    .entry(stem)
                    .or_default()
                    .extend((0..held.labels.len()).map(|column| Cell { entry, column }));
            }
        }
    }
    let mut found = Vec::new();
    for as_stored in groups.into_values().filter(|cells| cells.len() > 1) {
        let mut by_name = as_stored.clone();
        by_name
            .sort_by_cached_key(|cell| (natural_key(&frame.entries[cell.entry].name), cell.column));
        let first_rows = || gather(&inputs_of(frame, &as_stored)?, 0..rows.min(FIRST_ROWS));
        if is_named(frame, &by_name) {
            found.insert(0, by_name);
        } else if by_name.len() <= MAX_ACTIONS && first_rows()?.into_iter().all(is_flag_or_gap) {
            found.extend([by_name, as_stored]);
        }
    }
    found.dedup();
    Ok(found)
}

pub fn is_named(frame: &Frame, cells: &[Cell]) -> bool {
    cells
        .iter()
        .all(|cell| names::is_mask(&frame.entries[cell.entry].name))
}

fn is_flag_or_gap(value: f64) -> bool {
    value == 0.0 || value == 1.0 || value.is_nan() || value < BARRED_SCORE
}

/// Whether the flags in `cells` rule out the chosen action far less often than chance would.
/// `actions` holds the action that each column would be for. A mask that `is_inverted` holds zeros
/// for those on offer.
pub fn is_mask(
    frame: &Frame,
    options: &ReadOptions,
    cells: &[Cell],
    action: &[Input],
    actions: &[f64],
    is_inverted: bool,
    monitor: &Monitor,
) -> Result<bool> {
    let features = cells::usual_features(frame);
    let is_feature = features.contains(&cells[0]);
    let are_all_features =
        features.iter().all(|cell| cells.contains(cell)) && options.per_action.is_empty();
    // An agent that never walks into a wall does use its flags for walls.
    if is_feature && (are_all_features || is_inverted) {
        return Ok(false);
    }
    let shift = options.shift.unwrap_or(frame.shift);
    // An agent may well obey a feature most of the time.
    let tolerance = if is_feature && shift == 0 {
        0.0
    } else {
        FAULTY_SHARE
    };
    let inputs = inputs_of(frame, cells)?;
    let (mut taken, mut off) = (vec![0.0; cells.len()], vec![0.0; cells.len()]);
    let (mut faults, mut by_chance, mut leaves_a_choice) = (0.0, 0.0, false);
    for part in ranges(
        action[0].array.shape().rows.saturating_sub(shift),
        SCAN_VALUES / cells.len(),
    ) {
        monitor.check()?;
        let mut flags = gather(&inputs, part.clone())?;
        if !flags.iter().copied().all(is_flag_or_gap) {
            return Ok(false);
        }
        if is_inverted {
            invert(&mut flags);
        }
        let chosen = gather(action, part.start + shift..part.end + shift)?;
        for (flags, chosen) in flags.chunks_exact(cells.len()).zip(chosen) {
            // Padding offers nothing.
            let is_step = is_feature || !are_zeros(flags);
            let Some(column) = actions
                .iter()
                .position(|&action| action == chosen)
                .filter(|_| is_step)
            else {
                continue;
            };
            taken[column] += 1.0;
            faults += f64::from(flags[column] <= 0.0);
            leaves_a_choice |= flags.iter().sum::<f64>() > 1.0;
            off.iter_mut()
                .zip(flags)
                .for_each(|(off, &flag)| *off += f64::from(flag == 0.0));
        }
        by_chance = taken.iter().zip(&off).map(|(a, b)| a * b).sum::<f64>()
            / taken.iter().sum::<f64>().max(1.0);
        if faults > tolerance * by_chance {
            return Ok(false);
        }
    }
    Ok(leaves_a_choice && by_chance >= MIN_BY_CHANCE)
}
