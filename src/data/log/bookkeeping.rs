//! Classifies the columns of a table whose names do not settle their use: identifiers, clocks, and
//! features that are named like the marks of episodes.

use std::collections::HashMap;

use super::cells;
use super::inputs::inputs_of;
use super::marks::{flags_of, one_per_row};
use super::read::gather;
use super::scans::distinct_numbers;
use crate::base::error::refuse;
use crate::base::ranges::ranges;
use crate::data::formats::array::{Array, Kind, SCAN_VALUES, read_all};
use crate::data::formats::entry::{Content, DATES, Entry};
use crate::data::formats::levels::check_level_count;
use crate::data::layouts::frame::Frame;
use crate::data::layouts::names::{self, Mark};
use crate::options::ReadOptions;
use crate::{Error, Monitor, Result};

const IDENTIFIER: &str = "it is an identifier";
/// Numeric ids make a category if there are at most so many, with at least so many rows each.
const MAX_LEVELS: usize = 256;
const MIN_ROWS_PER_LEVEL: usize = 20;
/// So many flagged rows are looked at, and a sign test above this z shows that they are resets.
const ENDS_SEEN: usize = 64;
const RESET_Z: f64 = 3.0;
/// In seconds since 1970, any time after 2001 exceeds the first, and the times of one log differ by
/// less than the second, as a share.
const RECENT: f64 = 1e9;
const DATES_DIFFER: f64 = 0.25;
/// A column that rises less often may be a condition by which the rows are sorted.
const MIN_TICKS: usize = 32;

pub fn classify_columns(
    frame: &mut Frame,
    options: &ReadOptions,
    rows: usize,
    monitor: &Monitor,
) -> Result<()> {
    if !frame.features.is_empty() {
        return Ok(());
    }
    for index in 0..frame.entries.len() {
        let entry = &frame.entries[index];
        let is_named = |typed: &[String]| names::is_among(&entry.name, typed);
        let is_chosen = is_named(&options.features) || is_named(&options.observations);
        if names::mark(&entry.name).is_some_and(|mark| mark != Mark::Id)
            && !is_named(options.episodes.as_slice())
        {
            let may_be_feature =
                names::is_everyday_word(&entry.name) && !is_named(&options.exclude);
            if is_named(&options.categorical)
                || may_be_feature && is_feature(frame, entry, is_chosen, options, rows, monitor)?
            {
                frame.ordinary.push(entry.name.clone());
            }
            continue;
        }
        let is_plain = names::not_a_feature(&entry.name, &[]).is_none()
            && !names::is_the_action(&entry.name, options);
        if is_chosen || is_named(&options.categorical) || !is_plain || entry.aside.is_some() {
            continue;
        }
        let entry = &mut frame.entries[index];
        if names::is_identifier(&entry.name) {
            classify_identifier(entry, rows, monitor)?;
        } else if names::is_clock(&entry.name)
            && one_per_row(entry, rows).map_or(Ok(false), |array| tells_time(array, monitor))?
        {
            entry.aside = Some(DATES);
        }
    }
    Ok(())
}

/// The size of an id means nothing, so it is set aside. The ids of a few things may be an input, as
/// a category.
fn classify_identifier(entry: &mut Entry, rows: usize, monitor: &Monitor) -> Result<()> {
    let is_category = match &entry.content {
        content if content.has_too_many_levels() => false,
        Content::Array(array) if one_per_row(entry, rows).is_ok() => match &array.shape().kind {
            Kind::Text(levels) => check_level_count("", levels.len(), rows).is_ok(),
            _ => match distinct_numbers("", array, 0, rows, monitor) {
                Ok(ids) if ids.iter().any(|id| id.fract() != 0.0) => return Ok(()),
                Ok(ids) => {
                    !names::names_people(&entry.name)
                        && ids.len() <= MAX_LEVELS.min(rows / MIN_ROWS_PER_LEVEL)
                }
                Err(Error::Input(_)) if array.shape().kind == Kind::Real => return Ok(()),
                Err(Error::Input(_)) => false,
                Err(other) => return Err(other),
            },
        },
        _ => return Ok(()),
    };
    match (is_category || entry.is_category) && !names::is_id_of_records(&entry.name) {
        true => entry.is_category = true,
        false => entry.aside = Some(IDENTIFIER),
    }
    Ok(())
}

/// Whether the array holds dates, or never falls along the log. A time that starts afresh in each
/// episode may be an input.
fn tells_time(array: &dyn Array, monitor: &Monitor) -> Result<bool> {
    let (mut times, mut ticks) = (Vec::new(), 0);
    for part in ranges(array.shape().rows, SCAN_VALUES) {
        monitor.check()?;
        times.drain(..times.len().saturating_sub(1));
        array.read(part, &mut times)?;
        times.retain(|time| !time.is_nan());
        let is_near_first =
            |time: &f64| (RECENT..).contains(time) && (time / times[0] - 1.0).abs() < DATES_DIFFER;
        if !times.is_empty() && times.iter().all(is_near_first) {
            return Ok(true);
        }
        if array.shape().kind.is_text() || !times.is_sorted() {
            return Ok(false);
        }
        ticks += times.windows(2).filter(|pair| pair[0] < pair[1]).count();
    }
    Ok(ticks >= MIN_TICKS)
}

/// Whether a column such as `terminal` cannot be marking the ends of episodes.
fn is_feature(
    frame: &Frame,
    entry: &Entry,
    is_chosen: bool,
    options: &ReadOptions,
    rows: usize,
    monitor: &Monitor,
) -> Result<bool> {
    if one_per_row(entry, rows).is_err() {
        return Ok(false);
    }
    let Some(flagged) = flags_of(entry, rows, monitor)? else {
        return Ok(true);
    };
    let holds_ids = |other: &&Entry| {
        names::mark(&other.name) == Some(Mark::Id)
            || names::is_among(&other.name, options.episodes.as_slice())
    };
    if let Some(ids) = frame
        .entries
        .iter()
        .filter(holds_ids)
        .find_map(|entry| one_per_row(entry, rows).ok())
    {
        // An episode neither starts with its end, nor goes on after it.
        let (mut has_ended, mut misplaced) = (HashMap::new(), 0);
        for (row, id) in read_all(ids)?.into_iter().enumerate() {
            let is_end = flagged.binary_search(&row).is_ok();
            let (at_first, at_last) = has_ended.entry(id.to_bits()).or_insert((None, false));
            misplaced += usize::from(*at_last && (!is_end || *at_first == Some(true)));
            at_first.get_or_insert(is_end);
            *at_last = is_end;
        }
        return Ok(misplaced > 1 && flagged.len() < rows);
    }
    let is_from_rl = frame
        .names()
        .into_iter()
        .any(|name| name != entry.name && names::is_one_per_step(name));
    let is_regular = flagged
        .windows(3)
        .all(|flags| flags[2] - flags[1] == flags[1] - flags[0]);
    let is_rare = 3 * flagged.len() <= rows;
    let is_spaced = is_regular && flagged.windows(2).all(|flags| flags[0] + 1 < flags[1]);
    let is_in_doubt = frame.breaks.is_empty()
        && flagged.len() < rows
        && !is_spaced
        && !(is_rare && (is_from_rl || state_jumps_after(frame, &flagged, rows)?));
    if is_in_doubt && !is_chosen {
        let name = &entry.name;
        refuse!(
            Input,
            "{name} is 1 in {} of {rows} rows. If it ends episodes, add [--episodes={name}]. If it is a \
             feature, add [--categorical={name}]",
            flagged.len()
        );
    }
    Ok(is_in_doubt)
}

/// A sign test of whether continuous features change more after the flagged rows than before them, as at a
/// reset. One that merely tracks the flag changes alike both ways.
fn state_jumps_after(frame: &Frame, flagged: &[usize], rows: usize) -> Result<bool> {
    let mut features = cells::usual_features(frame);
    features.retain(|cell| frame.entries[cell.entry].rows() == Some(rows));
    let (inputs, width) = (inputs_of(frame, &features)?, features.len());
    let inner = flagged.iter().filter(|row| (1..rows - 1).contains(row));
    let mut signs = Vec::new();
    for &row in inner.take(ENDS_SEEN) {
        let states = gather(&inputs, row - 1..row + 2)?;
        let steps = (0..width).map(|column| [0, 1, 2].map(|step| states[step * width + column]));
        let changes = steps
            .filter(|values| values[1].fract() != 0.0)
            .map(|[last, now, next]| (next - now).abs() - (now - last).abs());
        signs.extend(changes.filter(|change| change.is_normal()).map(f64::signum));
    }
    Ok(signs.iter().sum::<f64>() > RESET_Z * (signs.len() as f64).sqrt())
}
