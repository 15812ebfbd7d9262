//! Unfolds tables with a row per episode and a list of steps in each cell, as imitation 1.0 writes
//! them.

use super::frame::{Frame, final_states};
use super::names;
use super::reader::Reader;
use crate::Result;
use crate::base::error::refuse;
use crate::data::formats::contents::Origin;
use crate::data::formats::entry::{Content, Entry};
use crate::data::formats::memory::repeated;
use crate::data::formats::stack::starts_of;

pub fn interpret(mut frame: Frame, reader: &Reader) -> Result<Frame> {
    if frame.entries.iter().all(|entry| entry.lengths.is_none()) {
        return Ok(frame);
    }
    let named = reader.options.actions.iter().chain(&frame.actions);
    let mut actions = named
        .flat_map(|name| frame.find(name))
        .map(|index| &frame.entries[index]);
    let Some(action) = actions.find(|action| action.lengths.is_some()) else {
        refuse!(
            Input,
            "each row is an episode, but the action is not a list"
        );
    };
    action.array()?;
    let steps = action.lengths.clone().unwrap_or_default();
    for entry in &mut frame.entries {
        if has_final_states(entry, &steps) {
            frame.left_out.push(final_states(&entry.name));
        }
        spread(entry, &steps);
    }
    let mut starts = starts_of(steps.iter().copied());
    starts.pop();
    let origin = |(episode, &first_row): (usize, &usize)| Origin {
        first_row,
        place: format!("episode {episode}"),
        line: None,
    };
    frame.origins = starts.iter().enumerate().map(origin).collect();
    // RLlib cuts its episodes into rows, and gives each step an id.
    let has_ids = frame
        .names()
        .into_iter()
        .any(|name| names::mark(name) == Some(names::Mark::Id));
    frame.episode_starts = (!has_ids).then_some(starts);
    frame.layout = match frame.get("acts") {
        Some(_) => "imitation trajectories",
        None => "a row per episode",
    };
    frame.features = frame.names_where(names::is_observation);
    Ok(frame)
}

fn has_final_states(entry: &Entry, steps: &[usize]) -> bool {
    let lengths = entry.lengths.as_deref().unwrap_or_default();
    lengths
        .iter()
        .zip(steps)
        .any(|(rows, steps)| *rows == steps + 1)
}

/// Gives the entry a row for each step.
fn spread(entry: &mut Entry, steps: &[usize]) {
    let Content::Array(array) = &entry.content else {
        return;
    };
    let Some(lengths) = entry.lengths.take() else {
        entry.content = Content::Array(repeated(array.clone(), steps.iter().copied()));
        return;
    };
    let misfits = |&row: &usize| !(steps[row]..=steps[row] + 1).contains(&lengths[row]);
    if let Some(row) = (0..steps.len()).find(misfits) {
        let (rows, steps) = (lengths[row], steps[row]);
        let why = message!("in episode {row} it has {rows} rows for {steps} actions");
        entry.content = Content::Faulty(why);
    } else if !steps.is_empty() {
        let starts = starts_of(lengths.iter().copied()).into_iter();
        entry.keep_rows(starts.zip(steps).map(|(start, steps)| start..start + steps));
    }
}
