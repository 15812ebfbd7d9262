//! Finds a log's episodes from its columns of ids or flags.

use std::collections::HashMap;
use std::ops::Range;

use rayon::prelude::*;

use super::episodes::Episodes;
use crate::base::error::refuse;
use crate::base::ranges::ranges;
use crate::data::formats::array::{Array, for_each_row};
use crate::data::formats::entry::{Entry, SINGLE_VALUE};
use crate::data::formats::holes::is_unwritten;
use crate::data::formats::levels::is_exact;
use crate::data::layouts::frame::Frame;
use crate::data::layouts::names::{self, Mark};
use crate::{Error, Monitor, Result};

const STAGE: &str = "finding episodes";
/// Flags are scanned on all cores, this many rows to a task.
const FLAG_ROWS: usize = 1 << 14;
/// Zeros and ones are flags only if the episodes would average more steps than this. Otherwise
/// they are two ids.
const SHORT_EPISODE: usize = 3;

/// How a log divides its episodes.
pub struct Marks {
    /// It is None if the log marks no episodes.
    pub episodes: Option<Episodes>,
    /// The entries that were read as marks.
    pub entries: Vec<usize>,
    /// Whether those are flags, and not ids or the layout's own divisions.
    pub are_flags: bool,
}

/// `named` is the column that the user chose, which overrides the layout.
pub fn find(frame: &Frame, named: Option<&str>, rows: usize, monitor: &Monitor) -> Result<Marks> {
    let entries = match (named, &frame.episode_starts) {
        (Some(name), _) => frame.require("--episodes", name)?,
        (None, Some(starts)) => {
            return Ok(Marks {
                episodes: Some(Episodes::from_starts(starts.clone(), rows)),
                entries: Vec::new(),
                are_flags: false,
            });
        }
        (None, None) => {
            // One flag for a whole episode says how it ended, and not where.
            let mut marks = names::episode_marks(&frame.names_of_marks());
            marks.retain(|&index| !frame.entries[index].is_skipped_as(SINGLE_VALUE));
            marks
        }
    };
    let mut starts = frame.breaks.clone();
    for &index in &entries {
        let entry = &frame.entries[index];
        let array = one_per_row(entry, rows)?;
        let rows_to_start = match mark_of(entry, array, monitor)? {
            Mark::Id => return of_ids(frame, index, rows, monitor),
            Mark::Start => 0,
            Mark::End => 1,
        };
        let flagged = flagged_rows(entry, array, monitor)?;
        starts.extend(flagged.into_iter().map(|row| row + rows_to_start));
    }
    let episodes = (!starts.is_empty()).then(|| Episodes::from_starts(starts, rows));
    Ok(Marks {
        episodes,
        entries,
        are_flags: true,
    })
}

/// Finds the episodes from the ids in the entry at `index`.
pub fn of_ids(frame: &Frame, index: usize, rows: usize, monitor: &Monitor) -> Result<Marks> {
    let entry = &frame.entries[index];
    let array = one_per_row(entry, rows)?;
    Ok(Marks {
        episodes: Some(from_ids(entry, array, frame, monitor)?),
        entries: vec![index],
        are_flags: false,
    })
}

fn from_ids(
    entry: &Entry,
    array: &dyn Array,
    frame: &Frame,
    monitor: &Monitor,
) -> Result<Episodes> {
    // The partitions of a table share its ids.
    let shard_starts = if frame.is_partitioned {
        &[]
    } else {
        &frame.shard_starts[..]
    };
    // People, unlike episodes, come back after a break.
    let counts_episodes = names::mark(&entry.name) == Some(Mark::Id);
    let breaks = if counts_episodes {
        &frame.breaks[..]
    } else {
        &[]
    };
    let mut opening_ids = Vec::new();
    for &start in shard_starts {
        monitor.check()?;
        if start < array.shape().rows {
            array.read(start..start + 1, &mut opening_ids)?;
        }
    }
    let all_open_alike = opening_ids.iter().all(|&id| id == opening_ids[0]);

    let mut episodes = Episodes::default();
    let mut numbers: HashMap<u64, usize> = HashMap::new();
    let mut previous = f64::NAN;
    for_each_row(array, STAGE, monitor, |row, values| {
        let id = mark_in(values);
        if id.is_nan() {
            refuse!(
                Input,
                "{} has a gap in row {row}, so that row has no episode",
                entry.name
            );
        }
        check_id(&entry.name, id)?;
        // A shard that opens with the log's first id counts afresh, unless the first episode runs
        // on into it.
        let is_first_id = opening_ids.first() == Some(&id);
        let runs_on = previous == id && !all_open_alike;
        let counts_afresh = is_first_id && !runs_on && shard_starts.binary_search(&row).is_ok();
        if counts_afresh || breaks.binary_search(&row).is_ok() {
            numbers.clear();
        }
        previous = id;
        let number = *numbers.entry(id.to_bits()).or_insert(episodes.count());
        episodes.mark(row, number);
        Ok(())
    })?;
    Ok(episodes)
}

/// An unwritten mark counts as zero, since a writer need not touch those.
fn mark_in(row: &[f64]) -> f64 {
    if is_unwritten(row[0]) { 0.0 } else { row[0] }
}

/// The rows that an entry flags. Gives None unless it holds a flag for each of the `rows`.
pub fn flags_of(entry: &Entry, rows: usize, monitor: &Monitor) -> Result<Option<Vec<usize>>> {
    let array = one_per_row(entry, rows)
        .ok()
        .filter(|array| !array.shape().kind.is_text());
    match array
        .map(|array| flagged_rows(entry, array, monitor))
        .transpose()
    {
        Err(Error::Input(_)) => Ok(None),
        outcome => outcome,
    }
}

fn flagged_rows(entry: &Entry, array: &dyn Array, monitor: &Monitor) -> Result<Vec<usize>> {
    let of_part = |part: &Range<usize>| {
        monitor.check()?;
        let mut flags = Vec::new();
        let mut flagged = Vec::new();
        array.read(part.clone(), &mut flags)?;
        for (row, flag) in part.clone().zip(flags).filter(|(_, flag)| flag.abs() > 0.0) {
            if flag.abs() != 1.0 {
                refuse!(
                    Input,
                    "by its name {} marks episodes, but row {row} holds {flag} where a flag is 0 \
                     or 1. If it is a feature, rename it, or name it with [--categorical]",
                    entry.name
                );
            }
            flagged.push(row);
        }
        monitor.advance(part.len());
        Ok(flagged)
    };
    let shape = array.shape();
    let rows_at_once = FLAG_ROWS.next_multiple_of(shape.chunk_rows);
    let parts: Vec<_> = ranges(shape.rows, rows_at_once).collect();
    monitor.begin(STAGE, Some(shape.rows as u64));
    // All outcomes are kept, so that the error is the earliest row's on any number of threads.
    let found: Vec<Result<Vec<usize>>> = parts.par_iter().map(of_part).collect();
    Ok(found.into_iter().collect::<Result<Vec<_>>>()?.concat())
}

pub fn check_id(name: &str, id: f64) -> Result<()> {
    if !is_exact(id) {
        refuse!(
            Input,
            "the ids in {name} are too long to tell apart as numbers; store them as text"
        );
    }
    Ok(())
}

pub fn one_per_row(entry: &Entry, rows: usize) -> Result<&dyn Array> {
    let array = entry.array()?;
    let shape = array.shape();
    if shape.width != 1 || shape.rows != rows {
        refuse!(
            Input,
            "{} must hold one value for each of the {rows} steps, but is {} × {}",
            entry.name,
            shape.rows,
            shape.width
        );
    }
    Ok(array.as_ref())
}

/// The kind of mark goes by the entry's name where that is known, and otherwise by its values.
fn mark_of(entry: &Entry, array: &dyn Array, monitor: &Monitor) -> Result<Mark> {
    let text = array.shape().kind.is_text();
    match names::mark(&entry.name) {
        Some(Mark::Start | Mark::End) if text => {
            refuse!(
                Input,
                "{} should hold flags (0 and 1, or true and false), but holds text",
                entry.name
            )
        }
        Some(mark) => Ok(mark),
        None if text => Ok(Mark::Id),
        None => mark_by_values(array, monitor),
    }
}

/// Zeros with scattered ones are flags, and anything else is ids.
fn mark_by_values(array: &dyn Array, monitor: &Monitor) -> Result<Mark> {
    let mut binary = true;
    let mut ones = 0;
    let mut changes = 0;
    let mut first = 0.0;
    let mut last = 0.0;
    for_each_row(array, STAGE, monitor, |row, values| {
        let value = mark_in(values);
        binary &= value == 0.0 || value == 1.0;
        ones += usize::from(value == 1.0);
        if row == 0 {
            first = value;
        } else if value != last {
            changes += 1;
        }
        last = value;
        Ok(())
    })?;
    let scattered = changes > 1 && SHORT_EPISODE * ones < array.shape().rows;
    Ok(if !(binary && scattered) {
        Mark::Id
    } else if first == 1.0 && last == 0.0 {
        Mark::Start
    } else {
        Mark::End
    })
}
