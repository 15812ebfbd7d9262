//! Picks a log's features, actions and marks out of a frame.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::cells::{self, Cell};
use super::definition::{Input, Log};
use super::inputs::columns;
use super::left_out::left_out;
use super::marks::{self, one_per_row};
use super::panels;
use crate::base::error::refuse;
use crate::data::formats::array::{Kind, Shared};
use crate::data::formats::entry::Entry;
use crate::data::formats::levels::check_level_count;
use crate::data::formats::spool::Allowance;
use crate::data::layouts::frame::Frame;
use crate::options::ReadOptions;
use crate::{Monitor, Result};

pub fn select(
    frame: Frame,
    options: &ReadOptions,
    allowance: Allowance,
    monitor: &Monitor,
) -> Result<Log> {
    monitor.check()?;
    let action_cells = cells::actions(&frame, options)?;
    let action = &frame.entries[action_cells[0].entry];
    let rows = action.array()?.shape().rows;
    let agent_entry = match &options.by {
        Some(name) => Some(frame.require("--by", name)?[0]),
        None => None,
    };

    // The entries that have another use than as features.
    let mut taken: HashSet<usize> = action_cells.iter().map(|cell| cell.entry).collect();
    taken.extend(agent_entry);
    if let Some(name) = &options.episodes {
        taken.extend(frame.require("--episodes", name)?);
    }
    let feature_cells = cells::features(&frame, options, &taken, &action_cells)?;
    for cell in feature_cells.iter().chain(&action_cells) {
        check_rows(&frame.entries[cell.entry], &action.name, rows)?;
    }
    if rows == 0 {
        refuse!(Input, "the log has no rows");
    }
    let mut marks = marks::find(&frame, options.episodes.as_deref(), rows, monitor)?;
    if marks.episodes.is_none() && options.episodes.is_none() {
        let features = feature_cells.iter().map(|cell| cell.entry).collect();
        if let Some(ids) = panels::find(&frame, options, [&taken, &features], rows, monitor)? {
            marks = marks::of_ids(&frame, ids, rows, monitor)?;
        }
    }
    taken.extend(marks.entries);
    if options.observations.is_empty() {
        check_axes(&frame, &feature_cells, action)?;
    }

    let categorical = cells::categorical(&frame, options, &feature_cells)?;
    let features = columns(&frame, &feature_cells, &categorical, monitor)?;
    for feature in &features.described {
        let levels = feature.levels.as_ref().map_or(0, Vec::len);
        check_level_count(&feature.name, levels, rows)?;
    }
    let actions = columns(&frame, &action_cells, &BTreeSet::new(), monitor)?;
    let holds_choices = |input: &Input| input.array.shape().kind != Kind::Real;
    let agents = agent_entry.map(|index| agent_ids(&frame.entries[index], rows));
    let mut log = Log {
        layout: frame.layout,
        features: features.described,
        actions: actions.described,
        discrete: frame.discrete || actions.inputs.iter().all(holds_choices),
        left_out: left_out(&frame, options, &feature_cells, &taken),
        declared_bounds: frame
            .bounds
            .filter(|bounds| bounds.len() == action_cells.len()),
        options: options.clone(),
        paths: Vec::new(),
        description: None,
        allowance,
        rows,
        unfilled: 0,
        is_padded: false,
        feature_inputs: features.inputs,
        action_inputs: actions.inputs,
        episodes: marks.episodes.map(Arc::new),
        agents: agents.transpose()?,
        origins: frame.origins,
    };
    log.find_blanks(monitor)?;
    Ok(log)
}

fn check_rows(entry: &Entry, action: &str, rows: usize) -> Result<()> {
    let own = entry.array()?.shape().rows;
    if own != rows {
        refuse!(
            Input,
            "{} has {own} rows but {action} has {rows}; every step needs both",
            entry.name
        );
    }
    Ok(())
}

/// Arrays of (episodes, steps, features) would otherwise be read as a few very wide steps.
fn check_axes(frame: &Frame, features: &[Cell], action: &Entry) -> Result<()> {
    for cell in features {
        let entry = &frame.entries[cell.entry];
        let (name, row_axes) = (&entry.name, entry.row_axes());
        let is_grid = row_axes.len() > 1 && row_axes[0] > 1;
        if is_grid && row_axes.first() == action.row_axes().first() {
            refuse!(
                Input,
                "{name} and {} share a second axis of {}, as batches of episodes or environments \
                 do. Reshape them to one row per step, or pass --observations {name} if each row \
                 is one step",
                action.name,
                row_axes[0]
            );
        }
    }
    Ok(())
}

fn agent_ids(entry: &Entry, rows: usize) -> Result<Shared> {
    one_per_row(entry, rows)?;
    entry.array().cloned()
}
