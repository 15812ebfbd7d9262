//! Recognises panel data: a log that marks no episodes, but has a column of ids that repeat.
//!
//! The rows of one respondent are not independent, and no check can see that unless it is told.

use std::collections::HashSet;

use crate::base::error::refuse;
use crate::data::formats::array::{Array, for_each_row};
use crate::data::layouts::frame::Frame;
use crate::data::layouts::names;
use crate::options::ReadOptions;
use crate::{Monitor, Result};

/// With fewer rows for each id, the repeats are stray duplicates.
const MIN_ROWS_PER_ID: f64 = 1.5;
/// More ids than this are not remembered.
const MAX_IDS: usize = 1 << 22;

enum Repeats {
    Hardly,
    /// Each id's rows lie together.
    Together,
    /// So many ids come back after others.
    Apart(usize),
}

/// The column whose ids mark episodes, if one clearly does. `taken` holds the entries that have
/// another use, and `features` those that are read as features.
pub fn find(
    frame: &Frame,
    options: &ReadOptions,
    [taken, features]: [&HashSet<usize>; 2],
    rows: usize,
    monitor: &Monitor,
) -> Result<Option<usize>> {
    for (index, entry) in frame.entries.iter().enumerate() {
        let name = &entry.name;
        let is_chosen = [&options.exclude, &options.features, &options.categorical]
            .iter()
            .any(|typed| names::is_among(name, typed));
        let names_people = names::names_people(name);
        let is_identifier = names::is_id_of_records(name);
        if !(names_people || is_identifier || names::is_bare_id(name))
            || is_chosen
            || taken.contains(&index)
        {
            continue;
        }
        let Ok(array) = super::marks::one_per_row(entry, rows) else {
            continue;
        };
        // As a category, it already gives each respondent an intercept.
        if features.contains(&index) && array.shape().kind.is_text() {
            continue;
        }
        match repeats(array, &frame.shard_starts, monitor)? {
            Repeats::Hardly => {}
            Repeats::Apart(_) if is_identifier && !names_people => {}
            Repeats::Apart(ids) if !names_people => refuse!(
                Input,
                "{name} takes only {ids} values in {rows} rows. If it tells who acted, those rows \
                 depend on each other: add [--episodes={name}]. If it only counts steps, add \
                 [--exclude={name}]"
            ),
            _ => return Ok(Some(index)),
        }
    }
    Ok(None)
}

/// Counts ids within each shard, since each may number its rows afresh.
fn repeats(array: &dyn Array, shard_starts: &[usize], monitor: &Monitor) -> Result<Repeats> {
    let mut seen = HashSet::new();
    let mut has_gaps = false;
    let mut ids = 0;
    let mut runs = 0;
    let mut previous = f64::NAN;
    if only_rises(array, monitor)? {
        return Ok(Repeats::Hardly);
    }
    for_each_row(array, "looking for repeated ids", monitor, |row, values| {
        if shard_starts.binary_search(&row).is_ok() {
            seen.clear();
            previous = f64::NAN;
        }
        has_gaps |= values[0].is_nan();
        if values[0] != previous {
            runs += 1;
            ids += usize::from(seen.len() == MAX_IDS || seen.insert(values[0].to_bits()));
        }
        previous = values[0];
        Ok(())
    })?;
    let do_repeat = array.shape().rows as f64 >= MIN_ROWS_PER_ID * ids as f64;
    Ok(match runs {
        _ if has_gaps || !do_repeat || runs == 1 => Repeats::Hardly,
        _ if runs == ids => Repeats::Together,
        _ => Repeats::Apart(ids),
    })
}

/// Row numbers only rise, and this test shows that without remembering them.
fn only_rises(array: &dyn Array, monitor: &Monitor) -> Result<bool> {
    let mut previous = f64::NEG_INFINITY;
    let mut rises = true;
    for_each_row(array, "looking for repeated ids", monitor, |_, values| {
        rises &= values[0] > previous;
        previous = values[0];
        Ok(())
    })?;
    Ok(rises)
}
