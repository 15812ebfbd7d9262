//! Which episode each row belongs to.

use std::collections::HashMap;
use std::ops::Range;

use rayon::prelude::*;

use super::array::{Array, for_each_row};
use super::frame::{Entry, Frame};
use super::layouts::names::{self, Mark};
use crate::Result;
use crate::base::error::refuse;
use crate::base::ranges::ranges;

/// Stretches of rows that share an episode. Episodes are numbered by first appearance, and the
/// stretches of several may interleave, as vectorised environments write them.
#[derive(Debug, Clone, Default)]
pub struct Episodes {
    stretches: Vec<(usize, usize)>,
    count: usize,
}

impl Episodes {
    pub fn count(&self) -> usize {
        self.count
    }

    fn stretch_of(&self, row: usize) -> usize {
        self.stretches.partition_point(|&(start, _)| start <= row) - 1
    }

    pub fn of(&self, row: usize) -> usize {
        self.stretches[self.stretch_of(row)].1
    }

    /// The first row and the episode of each stretch, cut to `rows`.
    pub fn within(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
        let begun = self.stretches[self.stretch_of(rows.start)..]
            .iter()
            .take_while(move |(start, _)| *start < rows.end);
        begun.map(move |&(start, episode)| (start.max(rows.start), episode))
    }

    /// Each stretch's rows and episode, in the order of a log of `rows` rows.
    pub fn stretches(&self, rows: usize) -> impl Iterator<Item = (Range<usize>, usize)> {
        let later_starts = self.stretches.iter().skip(1).map(|&(start, _)| start);
        let ends = later_starts.chain([rows]);
        let stretches = self.stretches.iter().zip(ends);
        stretches.map(|(&(start, episode), end)| (start..end, episode))
    }

    /// Rows must come in order.
    pub fn mark(&mut self, row: usize, episode: usize) {
        if self
            .stretches
            .last()
            .is_none_or(|&(_, last)| last != episode)
        {
            self.stretches.push((row, episode));
            self.count = self.count.max(episode + 1);
        }
    }

    fn from_starts(mut starts: Vec<usize>, rows: usize) -> Self {
        starts.push(0);
        starts.retain(|&start| start < rows);
        starts.sort_unstable();
        starts.dedup();
        Self {
            count: starts.len(),
            stretches: starts.into_iter().zip(0..).collect(),
        }
    }

    /// The log's episodes, if it marks any, and the entries that did so.
    pub fn find(
        frame: &Frame,
        named: Option<&str>,
        rows: usize,
    ) -> Result<(Option<Self>, Vec<usize>)> {
        let used = match (named, &frame.episode_starts) {
            (Some(name), _) => frame.require("--episodes", name)?,
            (None, Some(starts)) => {
                return Ok((Some(Self::from_starts(starts.clone(), rows)), Vec::new()));
            }
            (None, None) => names::episode_marks(&frame.names()),
        };
        let mut starts = Vec::new();
        for &index in &used {
            let entry = &frame.entries[index];
            let array = one_per_row(entry, rows)?;
            let shift = match mark_of(entry, array)? {
                Mark::Id => {
                    return Ok((
                        Some(Self::from_ids(entry, array, &frame.shard_starts)?),
                        vec![index],
                    ));
                }
                Mark::Start => 0,
                Mark::End => 1,
            };
            starts.extend(
                flagged_rows(entry, array)?
                    .into_iter()
                    .map(|row| row + shift),
            );
        }
        Ok((
            (!starts.is_empty()).then(|| Self::from_starts(starts, rows)),
            used,
        ))
    }

    fn from_ids(entry: &Entry, array: &dyn Array, shard_starts: &[usize]) -> Result<Self> {
        let mut episodes = Self::default();
        let mut numbers: HashMap<u64, usize> = HashMap::new();
        let mut openings = Vec::new();
        let starts = || {
            shard_starts
                .iter()
                .filter(|&&start| start < array.shape().rows)
        };
        starts().try_for_each(|&start| array.read(start..start + 1, &mut openings))?;
        let (all_open_alike, mut previous) =
            (openings.iter().all(|&id| id == openings[0]), f64::NAN);
        for_each_row(array, |row, id| {
            if id[0].is_nan() {
                refuse!(
                    Input,
                    "{} has a gap in row {row}, so that row has no episode",
                    entry.name
                );
            }
            check_id(&entry.name, id[0])?;
            // A shard that opens with the log's first id counts afresh, unless the first episode runs on into it.
            let runs_on = std::mem::replace(&mut previous, id[0]) == id[0] && !all_open_alike;
            if openings.first() == Some(&id[0])
                && !runs_on
                && shard_starts.binary_search(&row).is_ok()
            {
                numbers.clear();
            }
            let number = *numbers.entry(id[0].to_bits()).or_insert(episodes.count);
            episodes.mark(row, number);
            Ok(())
        })?;
        Ok(episodes)
    }
}

fn flagged_rows(entry: &Entry, array: &dyn Array) -> Result<Vec<usize>> {
    let of_part = |part: &Range<usize>| {
        let (mut flags, mut flagged) = (Vec::new(), Vec::new());
        array.read(part.clone(), &mut flags)?;
        for (row, flag) in part.clone().zip(flags).filter(|(_, flag)| flag.abs() > 0.0) {
            if flag.abs() != 1.0 {
                refuse!(
                    Input,
                    "by its name {} marks episodes, but row {row} holds {flag} where a flag is 0 or 1. If it is a feature, rename it",
                    entry.name
                );
            }
            flagged.push(row);
        }
        Ok(flagged)
    };
    let parts: Vec<_> = ranges(
        array.shape().rows,
        (1usize << 14).next_multiple_of(array.shape().chunk_rows),
    )
    .collect();
    let found: Vec<Result<Vec<usize>>> = parts.par_iter().map(of_part).collect();
    Ok(found.into_iter().collect::<Result<Vec<_>>>()?.concat())
}

pub fn check_id(name: &str, id: f64) -> Result<()> {
    if id.abs() >= (1u64 << f64::MANTISSA_DIGITS) as f64 {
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

/// By name where that is known. Otherwise zeros with scattered ones end episodes, and the rest are ids.
fn mark_of(entry: &Entry, array: &dyn Array) -> Result<Mark> {
    let text = matches!(array.shape().kind, super::array::Kind::Text(_));
    match names::mark(&entry.name) {
        Some(Mark::Start | Mark::End) if text => {
            refuse!(
                Input,
                "{} should hold flags (0 and 1, or true and false), but holds text",
                entry.name
            )
        }
        Some(mark) => return Ok(mark),
        None => {}
    }
    let (mut binary, mut ones, mut changes, mut previous, mut opens_set) =
        (!text, 0, 0, 0.0, false);
    for_each_row(array, |row, value| {
        binary &= value[0] == 0.0 || value[0] == 1.0;
        ones += usize::from(value[0] == 1.0);
        changes += usize::from(row > 0 && value[0] != previous);
        opens_set |= row == 0 && value[0] == 1.0;
        previous = value[0];
        Ok(())
    })?;
    Ok(
        match binary && changes > 1 && 3 * ones < array.shape().rows {
            true if opens_set && previous == 0.0 => Mark::Start,
            true => Mark::End,
            false => Mark::Id,
        },
    )
}
