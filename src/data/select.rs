//! Picks a log's features, actions and marks out of a frame.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::array::{Kind, Shared};
use super::episodes::{Episodes, one_per_row};
use super::frame::{Content, Entry, Frame, matching, within};
use super::layouts::names;
use super::levels::{check_level_count, distinct_numbers};
use super::log::{Feature, Input, LeftOut, Log};
use super::stack::{Piece, stack};
use crate::base::error::refuse;
use crate::base::words;
use crate::options::ReadOptions;
use crate::{Error, Result};

/// An entry of the frame, and a column of it.
type Cell = (usize, usize);

pub fn select(frame: Frame, options: &ReadOptions) -> Result<Log> {
    let actions = action_cells(&frame, options)?;
    let rows = frame.entries[actions[0].0].array()?.shape().rows;
    let agents = options
        .by
        .as_ref()
        .map(|name| frame.require("--by", name))
        .transpose()?
        .map(|found| found[0]);

    let mut taken: HashSet<usize> = actions
        .iter()
        .map(|&(entry, _)| entry)
        .chain(agents)
        .collect();
    let marks = match &options.episodes {
        Some(name) => frame.require("--episodes", name)?,
        None => Vec::new(),
    };
    taken.extend(&marks);
    let features = feature_cells(&frame, options, &taken, &actions)?;
    for &(entry, _) in features.iter().chain(&actions) {
        let (entry, action) = (&frame.entries[entry], &frame.entries[actions[0].0].name);
        let own = entry.array()?.shape().rows;
        if own != rows {
            refuse!(
                Input,
                "{} has {own} rows but {action} has {rows}; every step needs both",
                entry.name
            );
        }
    }
    if rows == 0 {
        refuse!(Input, "the log has no rows");
    }
    let (episodes, marks) = Episodes::find(&frame, options.episodes.as_deref(), rows)?;
    taken.extend(marks);

    check_axes(&frame, options, &features, actions[0].0)?;
    let mut categorical = cells_named(&frame, "--categorical", &options.categorical, &features)?;
    categorical.extend(cells(&frame, entries_within(&frame, &frame.categorical)));
    let (feature_inputs, feature_list) = inputs(&frame, &features, &categorical)?;
    for feature in &feature_list {
        check_level_count(
            &feature.name,
            feature.levels.as_ref().map_or(0, Vec::len),
            rows,
        )?;
    }
    let (action_inputs, action_list) = inputs(&frame, &actions, &BTreeSet::new())?;
    Ok(Log {
        layout: frame.layout,
        features: feature_list,
        actions: action_list,
        discrete: frame.discrete
            || action_inputs
                .iter()
                .all(|input| input.array.shape().kind != Kind::Real),
        left_out: left_out(&frame, options, &features, &taken),
        declared_bounds: frame
            .bounds
            .clone()
            .filter(|bounds| bounds.len() == actions.len()),
        options: options.clone(),
        paths: Vec::new(),
        rows,
        feature_inputs,
        action_inputs,
        episodes: episodes.map(Arc::new),
        agents: match agents.map(|index| &frame.entries[index]) {
            Some(entry) => one_per_row(entry, rows)
                .and(entry.array().cloned())
                .map(Some)?,
            None => None,
        },
        origins: frame.origins,
    })
}

/// Arrays of (episodes, steps, features) would otherwise be read as a few very wide steps.
fn check_axes(
    frame: &Frame,
    options: &ReadOptions,
    features: &[Cell],
    action: usize,
) -> Result<()> {
    let action = &frame.entries[action];
    let batched = |entry: &&Entry| {
        entry.row_axes.len() > 1
            && entry.row_axes[0] > 1
            && entry.row_axes.first() == action.row_axes.first()
    };
    match features
        .iter()
        .map(|&(entry, _)| &frame.entries[entry])
        .find(batched)
    {
        Some(Entry { name, row_axes, .. }) if options.observations.is_empty() => refuse!(
            Input,
            "{name} and {} share a second axis of {}, as batches of episodes or environments do. Reshape them to one row per step, or pass --observations {name} if each row is one step",
            action.name,
            row_axes[0]
        ),
        _ => Ok(()),
    }
}

fn cells(frame: &Frame, entries: impl IntoIterator<Item = usize>) -> Vec<Cell> {
    entries
        .into_iter()
        .flat_map(|entry| (0..frame.entries[entry].labels.len()).map(move |column| (entry, column)))
        .collect()
}

fn entries_within(frame: &Frame, groups: &[String]) -> Vec<usize> {
    (0..frame.entries.len())
        .filter(|&i| {
            groups
                .iter()
                .any(|group| within(&frame.entries[i].name, group))
        })
        .collect()
}

/// The cells that `typed` names: looked for among the `preferred`, and then anywhere in the frame.
fn cells_named(
    frame: &Frame,
    option: &str,
    typed: &[String],
    preferred: &[Cell],
) -> Result<BTreeSet<Cell>> {
    let everything = cells(frame, 0..frame.entries.len());
    let names_of = |cells: &[Cell]| -> Vec<Vec<&str>> {
        let entry = |index: usize| &frame.entries[index];
        cells
            .iter()
            .map(|&(i, column)| vec![entry(i).labels[column].as_str(), &entry(i).name])
            .collect()
    };
    let pools = [
        (preferred, names_of(preferred)),
        (&everything[..], names_of(&everything)),
    ];
    let mut chosen = BTreeSet::new();
    for name in typed {
        let found = pools
            .iter()
            .map(|(pool, names)| (pool, matching(name, names)))
            .find(|(_, found)| !found.is_empty());
        let Some((pool, found)) = found else {
            let mut known: Vec<&str> = pools[0].1.iter().map(|names| names[0]).collect();
            let listed: HashSet<&str> = known.iter().copied().collect();
            known.extend(
                frame
                    .names()
                    .into_iter()
                    .filter(|name| !listed.contains(name)),
            );
            refuse!(
                Input,
                "{option} {name}: the log holds nothing of that name. {}",
                words::suggest(name, &known)
            );
        };
        chosen.extend(found.into_iter().map(|i| pool[i]));
    }
    Ok(chosen)
}

fn action_cells(frame: &Frame, options: &ReadOptions) -> Result<Vec<Cell>> {
    let usual = cells(frame, entries_within(frame, &frame.actions));
    if !options.actions.is_empty() {
        return Ok(cells_named(frame, "--actions", &options.actions, &usual)?
            .into_iter()
            .collect());
    }
    if usual.is_empty() {
        refuse!(
            Input,
            "cannot tell which holds the action: name it with --actions. The log holds {}",
            words::list(frame.names())
        );
    }
    Ok(usual)
}

fn feature_cells(
    frame: &Frame,
    options: &ReadOptions,
    taken: &HashSet<usize>,
    actions: &[Cell],
) -> Result<Vec<Cell>> {
    let entries: Vec<usize> = if frame.features.is_empty() {
        let all = frame.names();
        let plain = |&i: &usize| names::not_a_feature(&frame.entries[i].name, &all).is_none();
        (0..frame.entries.len())
            .filter(plain)
            .filter(|&i| !frame.actions.contains(&frame.entries[i].name))
            .collect()
    } else {
        entries_within(frame, &frame.features)
    };
    let usable = |&(i, _): &Cell| {
        !taken.contains(&i) && !matches!(frame.entries[i].content, Content::Skipped(_))
    };
    let mut chosen: Vec<Cell> = cells(frame, entries).into_iter().filter(usable).collect();
    for (option, typed) in [
        ("--observations", &options.observations),
        ("--features", &options.features),
    ] {
        if !typed.is_empty() {
            let named = cells_named(frame, option, typed, &chosen)?;
            if let Some(&(entry, column)) = named.iter().find(|cell| actions.contains(cell)) {
                refuse!(
                    Usage,
                    "{option}: {} is the action, and cannot also be a feature",
                    frame.entries[entry].labels[column]
                );
            }
            // A group may hold images beside its vectors; one that holds nothing else is an error.
            let vectors: Vec<Cell> = named
                .iter()
                .copied()
                .filter(|&(i, _)| !matches!(frame.entries[i].content, Content::Skipped(_)))
                .collect();
            chosen = if vectors.is_empty() {
                named.into_iter().collect()
            } else {
                vectors
            };
        }
    }
    let excluded = cells_named(frame, "--exclude", &options.exclude, &chosen)?;
    chosen.retain(|cell| !excluded.contains(cell));
    if chosen.is_empty() {
        let held = frame.entries.iter().map(|entry| match &entry.content {
            Content::Skipped(why) => format!("{} ({why})", entry.name),
            _ => entry.name.clone(),
        });
        refuse!(
            Input,
            "no features are left: name them with --observations or --features. The log holds {}",
            words::list(held)
        );
    }
    Ok(chosen)
}

fn inputs(
    frame: &Frame,
    chosen: &[Cell],
    categorical: &BTreeSet<Cell>,
) -> Result<(Vec<Input>, Vec<Feature>)> {
    let (mut inputs, mut features) = (Vec::new(), Vec::new());
    for group in chosen.chunk_by(|a, b| a.0 == b.0) {
        let entry = &frame.entries[group[0].0];
        let array = with_sorted_levels(entry.array()?)?;
        let mut columns = Vec::new();
        for cell in group {
            let name = entry.labels[cell.1].clone();
            let (levels, numbers) = match &array.shape().kind {
                Kind::Text(levels) => (Some(levels.to_vec()), None),
                _ if categorical.contains(cell) => {
                    let numbers = distinct_numbers(&name, array.as_ref(), cell.1)?;
                    (
                        Some(numbers.iter().map(f64::to_string).collect()),
                        Some(numbers),
                    )
                }
                _ => (None, None),
            };
            columns.push((cell.1, numbers));
            features.push(Feature {
                name,
                sensor: entry.name.clone(),
                levels,
            });
        }
        inputs.push(Input { array, columns });
    }
    qualify_repeated_names(&mut features)?;
    Ok((inputs, features))
}

fn with_sorted_levels(array: &Shared) -> Result<Shared> {
    match array.shape().kind {
        Kind::Text(_) => stack(vec![Piece {
            array: array.clone(),
            rows: 0..array.shape().rows,
        }])
        .map_err(Error::Input),
        _ => Ok(array.clone()),
    }
}

/// Two sensors may each have a column `x`.
fn qualify_repeated_names(features: &mut [Feature]) -> Result<()> {
    let mut uses: HashMap<String, usize> = HashMap::new();
    for feature in features.iter() {
        *uses.entry(feature.name.clone()).or_default() += 1;
    }
    for feature in features
        .iter_mut()
        .filter(|feature| uses[&feature.name] > 1)
    {
        if feature.name == feature.sensor {
            refuse!(
                Input,
                "more than one column is called {}; give each its own name",
                feature.name
            );
        }
        feature.name = format!("{}/{}", feature.sensor, feature.name);
    }
    Ok(())
}

fn left_out(
    frame: &Frame,
    options: &ReadOptions,
    features: &[Cell],
    taken: &HashSet<usize>,
) -> Vec<LeftOut> {
    let features: HashSet<&Cell> = features.iter().collect();
    let (mut left_out, all) = (Vec::new(), frame.names());
    for (index, entry) in frame
        .entries
        .iter()
        .enumerate()
        .filter(|(index, _)| !taken.contains(index))
    {
        let unused: Vec<&String> = entry
            .labels
            .iter()
            .enumerate()
            .filter(|(column, _)| !features.contains(&(index, *column)))
            .map(|(_, label)| label)
            .collect();
        let eligible = frame.features.is_empty()
            || frame
                .features
                .iter()
                .any(|group| within(&entry.name, group));
        let reason = match (&entry.content, names::not_a_feature(&entry.name, &all)) {
            (Content::Skipped(why), _) => why,
            (_, Some(why)) => why,
            _ if eligible || !options.observations.is_empty() => "not selected",
            _ => "not an observation",
        };
        let names = if unused.len() == entry.labels.len() {
            vec![&entry.name]
        } else {
            unused
        };
        left_out.extend(names.into_iter().map(|name| LeftOut {
            name: name.clone(),
            reason: reason.to_owned(),
        }));
    }
    left_out
}
