//! Picks a log's features, actions and marks out of a frame.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::cells::{self, Cell};
use super::choice_set_cells::{self, ChoiceSetColumns};
use super::decisions::Keys;
use super::definition::{Feature, Lags, Log, PLACEHOLDER, width_of};
use super::inputs::{columns, inputs_of};
use super::narrowing::{Narrowed, check_rows, keep_decisions};
use super::{agent_ids, filter, marks, panels};
use crate::base::error::refuse;
use crate::base::words::count;
use crate::data::formats::account::LeftOut;
use crate::data::formats::array::Kind;
use crate::data::formats::entry::{Content, Entry};
use crate::data::formats::levels::check_level_count;
use crate::data::formats::spool::SpoolBudget;
use crate::data::layouts::frame::{Caution, Frame};
use crate::data::layouts::{names, within};
use crate::options::ReadOptions;
use crate::{Monitor, Result};

pub fn select(
    mut frame: Frame,
    options: &ReadOptions,
    allowance: SpoolBudget,
    monitor: &Monitor,
) -> Result<Log> {
    monitor.check()?;
    options.validate()?;
    let options = &cells::with_whole_names(&frame, options.clone());
    let action_cells = cells::actions(&frame, options)?;
    let Narrowed {
        mut marks,
        sources,
        actions,
        mask_candidates,
    } = keep_decisions(&mut frame, options, &action_cells, monitor)?;
    let action = &frame.entries[action_cells[0].entry];
    let rows = action.array()?.shape().rows;
    let by = options
        .by
        .as_ref()
        .map(|by| agent_ids::cells(&frame, by, rows));
    let agent_cells = by.transpose()?.unwrap_or_default();
    let (whole_entries, within_entries): (Vec<Cell>, Vec<Cell>) = agent_cells
        .iter()
        .partition(|cell| frame.entries[cell.entry].labels.len() == 1);

    // The entries that have another use than as features.
    let mut ids: HashSet<usize> = whole_entries.iter().map(|cell| cell.entry).collect();
    if let Some(name) = &options.episodes {
        ids.extend(frame.require("--episodes", name)?);
    }
    let mut taken = ids.clone();
    taken.extend(action_cells.iter().map(|cell| cell.entry));
    let categories = cells::categorical(&frame, options, &action_cells).unwrap_or_default();
    let is_declared = frame.discrete
        || actions.described.len() < action_cells.len()
        || action_cells.iter().any(|cell| categories.contains(cell));
    let is_discrete = |cell: &Cell| {
        let entry = &frame.entries[cell.entry];
        entry
            .array()
            .is_ok_and(|array| array.shape().kind != Kind::Real)
    };
    let discrete = is_declared || action_cells.iter().all(is_discrete);
    let mut found = match options.decision {
        Some(_) => ChoiceSetColumns::default(),
        None => choice_set_cells::find(
            &frame,
            options,
            &actions,
            discrete,
            mask_candidates,
            monitor,
        )?,
    };
    let weight_cell = cells::single(&frame, "--weights", options.weights.as_slice())?;
    let keys = keys(&frame, options, &mut found.cells, monitor)?;
    found
        .cells
        .extend(weight_cell.into_iter().chain(within_entries));
    if let Some(cell) = action_cells.iter().find(|cell| found.cells.contains(cell)) {
        refuse!(
            Usage,
            "{} is the action, and cannot have another use too",
            cell.label(&frame)
        );
    }
    let mut feature_cells = cells::features(&frame, options, &taken, &found.cells, &action_cells)?;
    // An audited policy takes its columns by position.
    if action.name == PLACEHOLDER {
        cells::sort_as_typed(&frame, options, &mut feature_cells)?;
    }
    let conditions = filter::evaluate(
        &frame,
        options,
        &mut feature_cells,
        (&action.name, rows),
        monitor,
    )?;
    if feature_cells.is_empty() && options.per_action.is_empty() {
        refuse!(
            Input,
            "[--where] holds every feature constant, so none is left to test"
        );
    }
    let other_cells: Vec<Cell> = found.cells.into_iter().collect();
    taken.extend(other_cells.iter().map(|cell| cell.entry));
    for cell in feature_cells.iter().chain(&other_cells) {
        check_rows(&frame.entries[cell.entry], &action.name, rows)?;
    }
    if marks.episodes.is_none() && options.episodes.is_none() {
        let features = feature_cells.iter().map(|cell| cell.entry).collect();
        if let Some(people) = panels::find(&frame, options, [&taken, &features], rows, monitor)? {
            marks = marks::of_ids(&frame, people, rows, monitor)?;
        }
    }
    ids.extend(marks.entries);
    let shared_axis = shared_axis(&frame, &feature_cells, action, options)?;
    frame
        .cautions
        .extend(shared_axis.into_iter().chain(found.caution));

    let categorical = cells::categorical(&frame, options, &feature_cells)?;
    let features = columns(&frame, &feature_cells, &categorical, monitor)?;
    for feature in &features.described {
        let levels = feature.levels.as_ref().map_or(0, Vec::len);
        check_level_count(&feature.name, levels, rows)?;
    }
    let agents = options
        .by
        .as_ref()
        .map(|_| agent_ids::read(&frame, &agent_cells, options, rows, monitor));
    let (agents, outcome_split) = agents.transpose()?.unzip();
    let earlier_sources = sources.len();
    let mut log = Log {
        layout: frame.layout,
        features: features.described,
        actions: actions.described,
        discrete: discrete || found.choice_set.is_some() || keys.is_some(),
        whole_numbers: None,
        cautions: cautions(&frame, &feature_cells, options),
        unread: cells::unread(&frame, options)?,
        left_out: left_out(
            &frame,
            options,
            [&feature_cells, &action_cells, &other_cells],
            &ids,
        ),
        declared_bounds: frame
            .bounds
            .take()
            .filter(|bounds| bounds.len() == width_of(&actions.inputs)),
        options: options.clone(),
        paths: Vec::new(),
        remote: None,
        allowance,
        rows,
        unfilled: 0,
        is_padded: false,
        feature_inputs: features.inputs,
        action_inputs: actions.inputs,
        weight_inputs: inputs_of(&frame, weight_cell.as_slice())?,
        mask_inputs: found.mask,
        per_action_inputs: found.per_action,
        reward_inputs: inputs_of(&frame, cells::reward(&frame, rows).as_slice())?,
        choice_set: found.choice_set.map(Arc::new),
        weighting: None,
        lags: Lags::default(),
        lagged_actions: Vec::new(),
        sources,
        only: None,
        outcome_filter: None,
        outcome_split: outcome_split.flatten().map(Arc::new),
        parent: None,
        steps: None,
        episodes: marks.episodes.map(Arc::new),
        agents,
        origins: std::mem::take(&mut frame.origins),
    };
    let per_action = match keys {
        Some(keys) => log.gather_decisions(&keys, monitor)?,
        None => {
            log.check_not_long(&frame)?;
            found.described
        }
    };
    finish(&mut log, &frame, per_action, is_declared, monitor)?;
    if !options.r#where.is_empty() {
        log.keep_rows(&frame, &conditions, earlier_sources)?;
    }
    log.check_complete_rows(monitor)?;
    Ok(log)
}

/// Applies the options and the rules that need the log's values.
fn finish(
    log: &mut Log,
    frame: &Frame,
    per_action: Vec<Feature>,
    is_declared_discrete: bool,
    monitor: &Monitor,
) -> Result<()> {
    let options = log.options.clone();
    // Where actions have features, a state of zeros is not a blank row.
    if per_action.is_empty() && options.decision.is_none() {
        log.find_blanks(monitor)?;
    }
    if let shift @ 1.. = options.shift.unwrap_or(frame.shift) {
        check_order(log, "--shift", frame.is_partitioned)?;
        log.shift(shift, monitor)?;
    }
    if !is_declared_discrete && log.choice_set.is_none() {
        log.judge_whole_numbers(monitor)?;
    }
    let never_apply = log.attributes_that_never_apply(monitor)?;
    if let Some(choice_set) = &mut log.choice_set {
        Arc::make_mut(choice_set).never_apply = never_apply;
    }
    if let Some(name) = &options.weights {
        log.weigh(name, monitor)?;
    }
    if let Some(period @ 2..) = options.every {
        check_order(log, "--every", frame.is_partitioned)?;
        log.apply_every();
        let skipped = count(log.rows - log.step_count(), "row");
        log.left_out
            .push(LeftOut::new(skipped, format!("--every {period}")));
    }
    if let Some(lags @ 1..) = options.lags {
        check_order(log, "--lags", frame.is_partitioned)?;
        log.add_tested_lags(lags, monitor)?;
        let unlagged = |feature: &Feature| {
            LeftOut::new(
                format!("earlier values of {}", feature.name),
                "per-action features are not lagged",
            )
        };
        log.left_out.extend(per_action.iter().map(unlagged));
    }
    for feature in per_action {
        if log.features.iter().any(|other| other.name == feature.name) {
            refuse!(
                Usage,
                "two features would be called {}; give [--per-action] another name",
                feature.name
            );
        }
        log.features.push(feature);
    }
    if options.drop_missing {
        let gaps = LeftOut::quiet("rows with gaps", "--drop-missing");
        log.left_out.push(gaps);
    }
    Ok(())
}

/// Gives None unless the table has a row for each alternative. The keys' cells are added to
/// `taken`.
fn keys(
    frame: &Frame,
    options: &ReadOptions,
    taken: &mut BTreeSet<Cell>,
    monitor: &Monitor,
) -> Result<Option<Keys>> {
    let Some(decision) = cells::single(frame, "--decision", options.decision.as_slice())? else {
        return Ok(None);
    };
    let alternative = cells::single(frame, "--alternative", options.alternative.as_slice())?;
    let mask = cells::single(frame, "--mask", &options.mask)?;
    taken.extend([Some(decision), alternative, mask].into_iter().flatten());
    let as_levels = |cell: Cell| columns(frame, &[cell], &BTreeSet::from([cell]), monitor);
    Ok(Some(Keys {
        decision: columns(frame, &[decision], &BTreeSet::new(), monitor)?,
        alternative: alternative.map(as_levels).transpose()?,
        mask: inputs_of(frame, mask.as_slice())?,
    }))
}

/// The frame's cautions that bear on the chosen features.
fn cautions(frame: &Frame, features: &[Cell], options: &ReadOptions) -> Vec<Caution> {
    let uses = |group| {
        features
            .iter()
            .any(|cell| within(&frame.entries[cell.entry].name, group))
    };
    let applies = |caution: &&Caution| match caution {
        Caution::RecordedLate(group) => options.shift.is_none() && uses(group),
        Caution::OpensWithZeros => options.shift.is_none(),
        _ => true,
    };
    frame.cautions.iter().filter(applies).cloned().collect()
}

fn check_order(log: &Log, option: &str, is_partitioned: bool) -> Result<()> {
    if is_partitioned
        && log
            .episodes
            .as_ref()
            .is_none_or(|episodes| episodes.are_interleaved())
    {
        refuse!(
            Input,
            "[{option}] needs each episode's rows in order, but folders named column=value have \
             parted them. Save the log as one table"
        );
    }
    Ok(())
}

/// Catches arrays of (episodes, steps, features), which would otherwise be read as a few very wide
/// steps.
fn shared_axis(
    frame: &Frame,
    features: &[Cell],
    action: &Entry,
    options: &ReadOptions,
) -> Result<Option<Caution>> {
    let shares_axis = |entry: &&Entry| match entry.row_axes() {
        [second @ (2..), _, ..] => action.row_axes().first() == Some(second),
        _ => false,
    };
    let mut entries = features.iter().map(|cell| &frame.entries[cell.entry]);
    let Some(Entry { name, .. }) = entries.find(shares_axis) else {
        return Ok(None);
    };
    if !options.observations.is_empty() {
        return Ok(None);
    }
    // Columns were given a row per step on purpose.
    if frame.is_table || frame.features.is_empty() {
        return Ok(Some(Caution::SharedAxis(name.clone())));
    }
    refuse!(
        Input,
        "{name} and {} share a second axis of {}, as batches of episodes or environments do. \
         Reshape them to one row per step, or pass [--observations {}] if each row is one step",
        action.name,
        action.row_axes()[0],
        names::root(name)
    )
}

/// Says what a frame holds that its log does not use, and why. `used` holds the cells that are
/// read, and `marks` the entries of episodes and agents.
pub fn left_out(
    frame: &Frame,
    options: &ReadOptions,
    used: [&[Cell]; 3],
    marks: &HashSet<usize>,
) -> Vec<LeftOut> {
    let used: HashSet<&Cell> = used.into_iter().flatten().collect();
    let all_names = frame.names();
    let mut left_out = Vec::new();
    for (index, entry) in frame.entries.iter().enumerate() {
        if marks.contains(&index) {
            continue;
        }
        let mut unused: Vec<&str> = (0..entry.labels.len())
            .map(|column| Cell {
                entry: index,
                column,
            })
            .filter(|cell| !used.contains(cell))
            .map(|cell| cell.label(frame))
            .collect();
        if unused.len() == entry.labels.len() {
            unused = vec![&entry.name];
        }
        let why = why_unused(entry, frame, &all_names, options);
        left_out.extend(unused.into_iter().map(|name| LeftOut::new(name, why)));
    }
    left_out.extend(frame.left_out.iter().cloned());
    left_out
}

fn why_unused<'a>(
    entry: &'a Entry,
    frame: &Frame,
    all_names: &[&str],
    options: &ReadOptions,
) -> &'a str {
    if let Content::Skipped(why) = &entry.content {
        return why;
    }
    if let Some(why) = entry.aside.or(names::not_a_feature(&entry.name, all_names)) {
        return why;
    }
    let groups = &frame.features;
    let observed = groups.is_empty() || groups.iter().any(|group| within(&entry.name, group));
    if observed || !options.observations.is_empty() {
        "not selected"
    } else {
        "not an observation"
    }
}
