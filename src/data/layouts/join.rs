//! Lays frames end to end: the episodes of one file, or the shards of one log.

use std::collections::HashMap;

use super::frame::Frame;
use crate::data::formats::contents::Origin;
use crate::data::formats::entry::{Content, Entry};
use crate::data::formats::pace::Pace;
use crate::data::formats::stack::{Piece, stack};
use crate::{Monitor, Result};

/// One of the frames to be joined.
pub struct Part {
    /// The file or episode, for messages.
    pub place: String,
    pub steps: usize,
    pub frame: Frame,
}

impl Part {
    /// One episode. An array with a row too many also holds the state after the last action, which
    /// no action answers: the last row goes, never the first.
    pub fn episode(place: String, steps: usize, mut frame: Frame) -> Self {
        for entry in &mut frame.entries {
            if entry.rows() == Some(steps + 1) {
                entry.keep_rows(std::iter::once(0..steps));
            }
        }
        frame.episode_starts = Some(vec![0]);
        Self {
            place,
            steps,
            frame,
        }
    }
}

/// There must be at least one part. What the layout says of the first holds for the whole.
pub fn join(parts: &[Part], monitor: &Monitor) -> Result<Frame> {
    let mut whole = Frame {
        entries: join_entries(parts, monitor)?,
        episode_starts: Some(Vec::new()),
        shard_starts: Vec::new(),
        origins: Vec::new(),
        ..parts[0].frame.clone()
    };
    let mut offset = 0;
    for Part {
        place,
        steps,
        frame,
    } in parts
    {
        whole.shard_starts.push(offset);
        whole.origins.push(Origin {
            first_row: offset,
            place: place.clone(),
            line: None,
        });
        for origin in &frame.origins {
            whole.origins.push(Origin {
                first_row: offset + origin.first_row,
                place: format!("{place} {}", origin.place).trim_end().to_owned(),
                line: origin.line,
            });
        }
        match (&mut whole.episode_starts, &frame.episode_starts) {
            (Some(all), Some(own)) => all.extend(own.iter().map(|start| offset + start)),
            (all, _) => *all = None,
        }
        offset += steps;
    }
    Ok(whole)
}

fn join_entries(parts: &[Part], monitor: &Monitor) -> Result<Vec<Entry>> {
    let mut positions: HashMap<&str, usize> = HashMap::new();
    let mut joined: Vec<Joined> = Vec::new();
    let mut pace = Pace::begin(monitor, "joining parts", Some(parts.len()));
    for (index, part) in parts.iter().enumerate() {
        for entry in &part.frame.entries {
            let position = *positions.entry(&entry.name).or_insert(joined.len());
            if position == joined.len() {
                joined.push(Joined {
                    whole: entry.clone(),
                    pieces: Vec::new(),
                    first_lacking: 0,
                });
            }
            joined[position].add(entry, part, index);
        }
        pace.advance(1)?;
    }
    Ok(joined
        .into_iter()
        .map(|entry| entry.finish(parts))
        .collect())
}

/// The entries of one name, from the parts seen so far.
struct Joined {
    /// The first of them, until one turns out not to fit.
    whole: Entry,
    pieces: Vec<Piece>,
    /// Every part before this one has the entry.
    first_lacking: usize,
}

impl Joined {
    /// `index` is the position of `part` among the parts.
    fn add(&mut self, entry: &Entry, part: &Part, index: usize) {
        if self.first_lacking == index {
            self.first_lacking += 1;
        }
        if let Some(why) = self.fault(entry, part, index) {
            self.whole.content = Content::Faulty(why);
        } else if let Content::Array(array) = &entry.content {
            self.pieces.push(Piece {
                array: array.clone(),
                rows: 0..part.steps,
            });
        }
    }

    fn fault(&self, entry: &Entry, part: &Part, index: usize) -> Option<String> {
        let Part { place, steps, .. } = part;
        match &entry.content {
            Content::Array(array) if array.shape().rows != *steps => {
                let own = array.shape().rows;
                Some(format!("in {place} it has {own} rows for {steps} actions"))
            }
            Content::Array(_) if entry.labels != self.whole.labels && *steps > 0 => {
                Some(format!("its columns in {place} differ from those before"))
            }
            Content::Faulty(why) => Some(format!("in {place}, {why}")),
            Content::Skipped(why) if index > 0 && !self.whole.is_skipped() => {
                Some(format!("in {place}, {why}"))
            }
            Content::Array(_) | Content::Skipped(_) => None,
        }
    }

    fn finish(self, parts: &[Part]) -> Entry {
        let mut whole = self.whole;
        if let Content::Array(_) = whole.content {
            whole.content = match parts.get(self.first_lacking) {
                Some(part) => Content::Faulty(format!("{} lacks it", part.place)),
                None => stack(self.pieces).map_or_else(Content::Faulty, Content::Array),
            };
        }
        whole
    }
}
