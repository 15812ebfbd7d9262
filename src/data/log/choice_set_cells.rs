//! Finds a log's mask and its per-action features, and which action each of their columns is for.

use std::collections::BTreeSet;

use super::cells::{self, Cell};
use super::choice_set::{ChoiceSet, MAX_ACTIONS};
use super::definition::{Feature, Input, Timing};
use super::inputs::{Chosen, inputs_of};
use super::masks::{self, Candidates};
use super::non_decisions::Dropped;
use super::read::{gather, place_among};
use super::scans::distinct_numbers;
use crate::base::error::refuse;
use crate::base::words::{count, list};
use crate::data::formats::array::Kind;
use crate::data::formats::entry::{Content, EMPTY};
use crate::data::formats::memory::gaps;
use crate::data::layouts::frame::{Caution, Frame};
use crate::data::layouts::names;
use crate::options::ReadOptions;
use crate::{Monitor, Result};

/// A code for "no answer" fills at most this share of the rows, or less if it is next to the first action.
const MAX_CODES: f64 = 0.25;
const MAX_ADJACENT_CODES: f64 = 0.05;

/// A log's choice set, and where its values lie.
#[derive(Default)]
pub struct ChoiceSetColumns {
    pub choice_set: Option<ChoiceSet>,
    pub mask: Vec<Input>,
    pub per_action: Vec<Input>,
    pub described: Vec<Feature>,
    /// Every column that the mask and the per-action features take up.
    pub cells: BTreeSet<Cell>,
    pub caution: Option<Caution>,
}

/// Columns that hold something for each action.
struct Source {
    /// Messages use this name.
    name: String,
    /// They are ordered as `[action][feature]`.
    cells: Vec<Cell>,
    actions: usize,
}

impl Source {
    fn new(frame: &Frame, cells: Vec<Cell>) -> Result<Self> {
        let entry = &frame.entries[cells[0].entry];
        let is_whole = cells.len() == entry.labels.len()
            && cells.iter().all(|cell| cell.entry == cells[0].entry);
        for cell in &cells {
            if frame.entries[cell.entry].array()?.shape().kind.is_text() {
                refuse!(
                    Input,
                    "{} holds text, and must hold a number for each action",
                    cell.label(frame)
                );
            }
        }
        let actions = match entry.row_axes() {
            // A vectorised buffer may have left an axis of one before them.
            [.., actions @ (2..), _] if is_whole => *actions as usize,
            _ => cells.len(),
        };
        let name = if is_whole {
            entry.name.clone()
        } else {
            list(cells.iter().map(|cell| cell.label(frame)))
        };
        Ok(Self {
            name,
            cells,
            actions,
        })
    }

    fn features(&self) -> usize {
        self.cells.len() / self.actions
    }

    /// Refuses columns that are named after the actions, and come in another order.
    fn check_order(&self, frame: &Frame, labels: &[String]) -> Result<()> {
        let named_after = |cell: &Cell| {
            let name = cell.label(frame).to_lowercase();
            let fits = |label: &&String| {
                let label = label.to_lowercase();
                name.ends_with(&label) || name.starts_with(&format!("{label}_"))
            };
            labels.iter().filter(fits).max_by_key(|label| label.len())
        };
        let named: Vec<&String> = self.cells.iter().filter_map(named_after).collect();
        let names_each =
            named.len() == self.cells.len() && labels.iter().all(|label| named.contains(&label));
        if names_each && self.features() == 1 && !named.into_iter().eq(labels) {
            refuse!(
                Input,
                "{} must come in the order of the actions, which is {}",
                self.name,
                list(labels)
            );
        }
        Ok(())
    }

    fn is_one_array(&self) -> bool {
        self.cells
            .iter()
            .all(|cell| cell.entry == self.cells[0].entry)
    }
}

pub fn find(
    frame: &Frame,
    options: &ReadOptions,
    action: &Chosen,
    is_discrete: bool,
    candidates: Candidates,
    monitor: &Monitor,
) -> Result<ChoiceSetColumns> {
    let mut sources = Vec::new();
    for (_, typed) in &options.per_action {
        sources.push(Source::new(
            frame,
            cells::in_typed_order(frame, "--per-action", typed)?,
        )?);
    }
    let mut found = ChoiceSetColumns::default();
    let (mask, is_inverted) = match options.mask.is_empty() {
        true => usual_mask(
            frame,
            options,
            action,
            candidates,
            &mut found.caution,
            monitor,
        )?
        .unzip(),
        false => (
            Some(Source::new(
                frame,
                cells::in_typed_order(frame, "--mask", &options.mask)?,
            )?),
            None,
        ),
    };
    found.caution.take_if(|_| mask.is_some() || !is_discrete);
    let all = || mask.iter().chain(&sources);
    let Some(first) = all().next() else {
        return Ok(found);
    };
    if let Some(other) = all().find(|source| source.actions != first.actions) {
        refuse!(
            Input,
            "{} is for {}, but {} is for {}",
            first.name,
            count(first.actions, "action"),
            other.name,
            other.actions
        );
    }
    if let Some(mask) = mask.as_ref().filter(|mask| mask.features() > 1) {
        refuse!(
            Input,
            "{} has three axes, but a mask is steps × actions",
            mask.name
        );
    }
    let stored: Vec<Cell> = sources
        .iter()
        .flat_map(|source| source.cells.clone())
        .collect();
    found.per_action = inputs_of(frame, &stored)?;
    found.mask = inputs_of(frame, mask.as_ref().map_or(&[], |mask| &mask.cells))?;
    found.cells = all().flat_map(|source| source.cells.clone()).collect();
    let named = options.per_action.iter().zip(&sources);
    found.described = named
        .flat_map(|((name, _), source)| describe(name, source.features()))
        .collect();
    let actions = actions_of(first, action, monitor)?;
    let labels: Vec<String> = actions
        .iter()
        .map(|&value| action.described[0].show(value))
        .collect();
    all().try_for_each(|source| source.check_order(frame, &labels))?;
    found.choice_set = Some(ChoiceSet {
        actions,
        are_named: true,
        mask: mask.as_ref().map(|mask| mask.name.clone()),
        features: found.described.len(),
        order: order(&sources),
        is_inverted: is_inverted.unwrap_or(false),
        never_apply: Vec::new(),
    });
    Ok(found)
}

/// Finds the mask that no option names, and whether it is inverted. One that has the usual name and
/// does not fit the actions gets a `caution`.
fn usual_mask(
    frame: &Frame,
    options: &ReadOptions,
    action: &Chosen,
    mut candidates: Candidates,
    caution: &mut Option<Caution>,
    monitor: &Monitor,
) -> Result<Option<(Source, bool)>> {
    for cells in candidates.get(frame, options, action.inputs[0].array.shape().rows)? {
        let is_named = masks::is_named(frame, &cells);
        let Ok(mut source) = Source::new(frame, cells) else {
            continue;
        };
        // A board has a cell for each action.
        source.actions = source.cells.len();
        let Ok(actions) = actions_of(&source, action, monitor) else {
            if is_named {
                *caution = Some(Caution::UnusedMask(source.name));
            }
            continue;
        };
        for is_inverted in [false, true] {
            if is_named
                || masks::is_mask(
                    frame,
                    options,
                    &source.cells,
                    &action.inputs,
                    &actions,
                    is_inverted,
                    monitor,
                )?
            {
                return Ok(Some((source, is_inverted)));
            }
        }
    }
    Ok(None)
}

/// Reads per-action columns that are wholly empty, since a survey leaves the attributes of an
/// alternative such as "none of these" so.
pub fn read_empty_attributes(frame: &mut Frame, options: &ReadOptions, rows: usize) {
    let is_attribute = |name: &str| {
        options
            .per_action
            .iter()
            .any(|(_, typed)| names::is_among(name, typed))
    };
    for entry in frame
        .entries
        .iter_mut()
        .filter(|entry| entry.is_skipped_as(EMPTY) && is_attribute(&entry.name))
    {
        entry.content = Content::Array(gaps(rows, 1, Kind::Real));
    }
}

/// Drops the rows whose action is a code for "no answer": a rare number beside those that count the
/// columns of a mask or per-action feature.
pub fn drop_unanswered(
    frame: &Frame,
    options: &ReadOptions,
    action: &Chosen,
    candidates: &mut Candidates,
    dropped: &mut Dropped,
    monitor: &Monitor,
) -> Result<()> {
    let ([column @ Feature { levels: None, .. }], None) =
        (&action.described[..], &options.decision)
    else {
        return Ok(());
    };
    let per_action = options
        .per_action
        .iter()
        .map(|(_, typed)| ("--per-action", typed));
    let typed = per_action
        .chain([("--mask", &options.mask)])
        .find(|(_, typed)| !typed.is_empty());
    let rows = dropped.rows.len();
    let groups = match typed {
        Some((option, typed)) => vec![cells::in_typed_order(frame, option, typed)?],
        None => candidates.get(frame, options, rows)?,
    };
    let sources = groups
        .into_iter()
        .filter_map(|cells| Source::new(frame, cells).ok());
    for source in sources.filter(|source| actions_of(source, action, monitor).is_err()) {
        let taken = gather(&action.inputs, 0..rows)?;
        for first in [1, 0] {
            let numbers =
                Vec::from_iter((first..first + source.actions).map(|number| number as f64));
            let Some(codes) = codes_beside(&numbers, &taken) else {
                continue;
            };
            if typed.is_some()
                || masks::is_mask(
                    frame,
                    options,
                    &source.cells,
                    &action.inputs,
                    &numbers,
                    false,
                    monitor,
                )?
            {
                let (code, place) = (taken[codes[0]], place_among(&frame.origins, codes[0]));
                if typed.is_none() && code == 0.0 {
                    let flags = Vec::from_iter(source.cells.iter().map(|cell| cell.label(frame)));
                    refuse!(
                        Input,
                        "{} is 0 in {place}, and {} say which of the other actions were on offer. If 0 means no answer, add \
                         [--mask={}]. If it is an action, give it a column too",
                        column.name,
                        source.name,
                        flags.join(",")
                    );
                }
                let reason = format!(
                    "{} names none of the {} actions there, as with {code} in {place}",
                    column.name, source.actions
                );
                dropped.add(codes, &reason);
                return Ok(());
            }
        }
    }
    Ok(())
}

/// The rows that hold none of some consecutive `numbers`, if they are few and all those are taken.
fn codes_beside(numbers: &[f64], taken: &[f64]) -> Option<Vec<usize>> {
    let (first, last) = (numbers[0], numbers[numbers.len() - 1]);
    let is_code = |&row: &usize| taken[row].is_finite() && !numbers.contains(&taken[row]);
    let most = match taken.contains(&(first - 1.0)) {
        true => MAX_ADJACENT_CODES,
        false => MAX_CODES,
    };
    // The number after the last may be an action whose column was forgotten.
    if taken.contains(&(last + 1.0)) || !numbers.iter().all(|number| taken.contains(number)) {
        return None;
    }
    let codes = Vec::from_iter((0..taken.len()).filter(is_code));
    (!codes.is_empty() && codes.len() as f64 <= most * taken.len() as f64).then_some(codes)
}

fn describe(name: &str, features: usize) -> impl Iterator<Item = Feature> {
    (0..features).map(move |index| {
        let label = if features == 1 {
            name.to_owned()
        } else {
            format!("{name}[{index}]")
        };
        Feature {
            timing: Timing::PerAction,
            ..Feature::new(&label, name, None)
        }
    })
}

/// See [`ChoiceSet::order`].
fn order(sources: &[Source]) -> Vec<usize> {
    let mut order = Vec::new();
    if let [first, _, ..] = sources {
        for action in 0..first.actions {
            let mut start = 0;
            for source in sources {
                let features = source.features();
                order.extend(start + action * features..start + (action + 1) * features);
                start += source.cells.len();
            }
        }
    }
    order
}

/// The action that each column is for. These are the actions that occur, if there is one for each
/// column. Otherwise the actions must number the columns.
fn actions_of(source: &Source, action: &Chosen, monitor: &Monitor) -> Result<Vec<f64>> {
    let Source { name, actions, .. } = source;
    let ([input], [column]) = (&action.inputs[..], &action.described[..]) else {
        refuse!(
            Input,
            "{name} needs the action to be one choice, but it has {} columns",
            action.described.len()
        );
    };
    if !(2..=MAX_ACTIONS).contains(actions) {
        refuse!(
            Input,
            "{name} must have a column for each of 2 to {MAX_ACTIONS} actions, and has {actions}. If the \
             table has a row for each alternative, name its [--decision]"
        );
    }
    let taken = match distinct_numbers(
        &column.name,
        &input.array,
        input.columns[0].0,
        input.array.shape().rows,
        monitor,
    ) {
        Err(crate::Error::Input(_)) => refuse!(
            Input,
            "{name} is for choices, but {} takes thousands of values",
            column.name
        ),
        taken => taken?,
    };
    if column
        .levels
        .as_ref()
        .is_some_and(|levels| levels.len() == *actions)
    {
        return Ok((0..*actions).map(|number| number as f64).collect());
    }
    if taken.len() == *actions {
        return Ok(taken);
    }
    let numbered_from = |first: usize| {
        let numbers: Vec<f64> = (first..first + actions)
            .map(|number| number as f64)
            .collect();
        let fits = column.levels.is_none() && taken.iter().all(|value| numbers.contains(value));
        fits.then_some(numbers)
    };
    match [0, 1].map(numbered_from) {
        [Some(_), Some(_)] if !source.is_one_array() => refuse!(
            Input,
            "neither action 0 nor {actions} is ever taken, so {name} may count them from 0 or from 1. \
             Leave out the column of the one that is never taken"
        ),
        [Some(numbers), _] | [_, Some(numbers)] => Ok(numbers),
        _ => refuse!(
            Input,
            "{name} is for {actions} actions, but {} takes {}: {}. Give a column for each, in that order",
            column.name,
            count(taken.len(), "value"),
            list(taken.iter().map(|&value| column.show(value)))
        ),
    }
}
