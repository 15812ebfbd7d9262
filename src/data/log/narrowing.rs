//! Narrows a frame to the rows at which its agent decided, before any column is chosen.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::cells::{self, Cell};
use super::definition::Sources;
use super::inputs::{Chosen, columns, inputs_of};
use super::marks::{self, Marks};
use super::masks::Candidates;
use super::non_decisions::{self, Dropped};
use super::one_hot::decode_one_hot;
use super::{action_lists, bookkeeping, choice_set_cells, padding};
use crate::base::error::refuse;
use crate::data::formats::entry::{Content, Entry};
use crate::data::formats::picked::{Picks, picked};
use crate::data::layouts::frame::Frame;
use crate::data::layouts::names;
use crate::options::ReadOptions;
use crate::{Monitor, Result};

/// What is known of a frame once it holds only the rows that stay.
pub struct Narrowed {
    pub marks: Marks,
    /// Where the rows came from, if any were dropped.
    pub sources: Vec<Sources>,
    /// One-hot columns are decoded into one discrete action.
    pub actions: Chosen,
    pub mask_candidates: Candidates,
}

pub fn keep_decisions(
    frame: &mut Frame,
    options: &ReadOptions,
    action_cells: &[Cell],
    monitor: &Monitor,
) -> Result<Narrowed> {
    let actions = columns(frame, action_cells, &BTreeSet::new(), monitor)?;
    let (name, rows) = (
        frame.entries[action_cells[0].entry].name.clone(),
        actions.inputs[0].array.shape().rows,
    );
    let mut features = cells::usual_features(frame);
    for cell in action_cells {
        check_rows(&frame.entries[cell.entry], &name, rows)?;
    }
    if rows == 0 {
        refuse!(Input, "the log has no rows");
    }
    bookkeeping::classify_columns(frame, options, rows, monitor)?;
    let decoded = decode_one_hot(&actions, rows, monitor)?;
    action_lists::read_as_masks(
        frame,
        options,
        decoded.as_ref().unwrap_or(&actions),
        monitor,
    )?;
    choice_set_cells::read_empty_attributes(frame, options, rows);
    let mut marks = marks::find(frame, options.episodes.as_deref(), rows, monitor)?;

    let mut dropped = Dropped::none_of(rows);
    let mut mask_candidates = Candidates::default();
    choice_set_cells::drop_unanswered(
        frame,
        options,
        &actions,
        &mut mask_candidates,
        &mut dropped,
        monitor,
    )?;
    if let Some(episodes) = marks
        .episodes
        .as_ref()
        .filter(|_| options.decision.is_none())
    {
        // A shift pairs no action with a final state, whose row then holds a real one.
        let is_shifted = options.shift.unwrap_or(frame.shift) > 0;
        if !is_shifted {
            non_decisions::drop_final_states(frame, &mut dropped, monitor)?;
        }
        let has_padding = padding::drop_flagged(
            frame,
            options,
            episodes,
            &actions.inputs,
            &mut dropped,
            monitor,
        )?;
        features.retain(|cell| {
            let entry = &frame.entries[cell.entry];
            // A clock or a flag may go on changing while the state stands still.
            let is_state = entry.aside.is_none()
                && !names::is_clock(&entry.name)
                && !names::may_flag_padding(&entry.name)
                && !marks.entries.contains(&cell.entry);
            entry.rows() == Some(rows) && is_state && !action_cells.contains(cell)
        });
        let inputs = [&inputs_of(frame, &features)?[..], &actions.inputs];
        non_decisions::drop_waiting(
            frame,
            &marks,
            inputs,
            [has_padding, is_shifted],
            &mut dropped,
            monitor,
        )?;
        if dropped.account.is_empty() {
            padding::drop_repeated(episodes, inputs, is_shifted, &mut dropped, monitor)?;
        }
    }
    if dropped.account.is_empty() {
        return Ok(Narrowed {
            marks,
            sources: Vec::new(),
            actions: decoded.unwrap_or(actions),
            mask_candidates,
        });
    }
    let kept: Arc<Picks> = Arc::new(dropped.rows.zeroes().collect());
    for entry in frame
        .entries
        .iter_mut()
        .filter(|entry| entry.rows() == Some(rows))
    {
        entry.content = Content::Array(picked(entry.array()?, &kept));
    }
    for start in &mut frame.shard_starts {
        *start = dropped.rows.count_zeroes(..rows.min(*start));
    }
    frame.left_out.extend(dropped.account);
    marks.episodes = marks.episodes.map(|episodes| episodes.picked(&kept));
    // The actions may be one-hot only now that the dummy ones have gone.
    let actions = columns(frame, action_cells, &BTreeSet::new(), monitor)?;
    let actions = decode_one_hot(&actions, kept.len(), monitor)?.unwrap_or(actions);
    Ok(Narrowed {
        marks,
        sources: vec![Sources::of(kept)],
        actions,
        mask_candidates: Candidates::default(),
    })
}

pub fn check_rows(entry: &Entry, action: &str, rows: usize) -> Result<()> {
    let entry_rows = entry.array()?.shape().rows;
    if entry_rows != rows {
        refuse!(
            Input,
            "{} has {entry_rows} rows but {action} has {rows}; every step needs both",
            entry.name
        );
    }
    Ok(())
}
