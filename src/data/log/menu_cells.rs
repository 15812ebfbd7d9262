//! Finds a log's mask and its per-action features, and which action each of their columns is for.

use std::collections::BTreeSet;

use super::cells::{self, Cell};
use super::definition::{Feature, Input, Timing};
use super::inputs::{Chosen, inputs_of};
use super::menu::{MOST_ACTIONS, Menu};
use super::scans::distinct_numbers;
use crate::base::error::refuse;
use crate::base::words::{count, list};
use crate::data::layouts::frame::{Caution, Frame};
use crate::data::layouts::names;
use crate::options::ReadOptions;
use crate::{Monitor, Result};

/// A log's menu, and where its values lie.
#[derive(Default)]
pub struct Found {
    pub menu: Option<Menu>,
    pub mask: Vec<Input>,
    pub per_action: Vec<Input>,
    pub described: Vec<Feature>,
    /// All that these take up.
    pub cells: BTreeSet<Cell>,
    pub caution: Option<Caution>,
}

/// Columns that hold something for each action.
struct Source {
    /// As messages name it.
    name: String,
    /// `[action][feature]`.
    cells: Vec<Cell>,
    actions: usize,
}

impl Source {
    fn new(frame: &Frame, cells: Vec<Cell>) -> Result<Self> {
        let entry = &frame.entries[cells[0].entry];
        let is_whole = cells.len() == entry.labels.len()
            && cells.iter().all(|own| own.entry == cells[0].entry);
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
            named.len() == self.cells.len() && labels.iter().all(|own| named.contains(&own));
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
            .all(|own| own.entry == self.cells[0].entry)
    }
}

pub fn find(
    frame: &Frame,
    options: &ReadOptions,
    action: &Chosen,
    are_choices: bool,
    monitor: &Monitor,
) -> Result<Found> {
    let mut sources = Vec::new();
    for (_, typed) in &options.per_action {
        sources.push(Source::new(
            frame,
            cells::in_typed_order(frame, "--per-action", typed)?,
        )?);
    }
    let mut found = Found::default();
    let mask = if options.mask.is_empty() {
        let usual = usual_mask(frame, options).and_then(|cells| Source::new(frame, cells).ok());
        let fits =
            |mask: &Source| mask.features() == 1 && actions_of(mask, action, monitor).is_ok();
        let (mask, unfit): (Vec<Source>, Vec<Source>) = usual.into_iter().partition(fits);
        let unfit = unfit.into_iter().next().filter(|_| are_choices);
        found.caution = unfit.map(|own| Caution::UnusedMask(own.name));
        mask.into_iter().next()
    } else {
        Some(Source::new(
            frame,
            cells::in_typed_order(frame, "--mask", &options.mask)?,
        )?)
    };
    let all = || mask.iter().chain(&sources);
    let Some(first) = all().next() else {
        return Ok(found);
    };
    if let Some(other) = all().find(|own| own.actions != first.actions) {
        refuse!(
            Input,
            "{} is for {}, but {} is for {}",
            first.name,
            count(first.actions, "action"),
            other.name,
            other.actions
        );
    }
    if let Some(mask) = mask.as_ref().filter(|own| own.features() > 1) {
        refuse!(
            Input,
            "{} has three axes, but a mask is steps × actions",
            mask.name
        );
    }
    let stored: Vec<Cell> = sources.iter().flat_map(|own| own.cells.clone()).collect();
    found.per_action = inputs_of(frame, &stored)?;
    found.mask = inputs_of(frame, mask.as_ref().map_or(&[], |own| &own.cells))?;
    found.cells = all().flat_map(|own| own.cells.clone()).collect();
    let named = options.per_action.iter().zip(&sources);
    found.described = named
        .flat_map(|((name, _), source)| describe(name, source.features()))
        .collect();
    let actions = actions_of(first, action, monitor)?;
    let labels: Vec<String> = actions
        .iter()
        .map(|&own| action.described[0].show(own))
        .collect();
    all().try_for_each(|own| own.check_order(frame, &labels))?;
    found.menu = Some(Menu {
        actions,
        are_named: true,
        mask: mask.as_ref().map(|own| own.name.clone()),
        features: found.described.len(),
        order: order(&sources),
    });
    Ok(found)
}

/// Unless the user has another use for it.
fn usual_mask(frame: &Frame, options: &ReadOptions) -> Option<Vec<Cell>> {
    let typed = [&options.exclude, &options.features, &options.observations]
        .into_iter()
        .flatten();
    if typed.into_iter().any(|name| names::is_mask(name)) {
        return None;
    }
    let mut cells = cells::cells_where(frame, |name| names::is_mask(name));
    let name = |cell: &Cell| &frame.entries[cell.entry].name;
    if cells.iter().any(|cell| cell.column > 0) {
        // A log may hold the same array in two places.
        let first = cells[0].entry;
        cells.retain(|cell| cell.entry == first);
    }
    // `action_mask_10` comes after `action_mask_9`.
    cells.sort_by_key(|cell| (name(cell).len(), name(cell), cell.column));
    (cells.len() > 1).then_some(cells)
}

fn describe(name: &str, features: usize) -> impl Iterator<Item = Feature> {
    (0..features).map(move |index| {
        let own = if features == 1 {
            name.to_owned()
        } else {
            format!("{name}[{index}]")
        };
        Feature {
            timing: Timing::PerAction,
            ..Feature::new(&own, name, None)
        }
    })
}

/// See [`Menu::order`].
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

/// The actions that occur, if there is one for each column. Otherwise they must number the columns.
fn actions_of(source: &Source, action: &Chosen, monitor: &Monitor) -> Result<Vec<f64>> {
    let Source { name, actions, .. } = source;
    let ([input], [column]) = (&action.inputs[..], &action.described[..]) else {
        refuse!(
            Input,
            "{name} needs the action to be one choice, but it has {} columns",
            action.described.len()
        );
    };
    if !(2..=MOST_ACTIONS).contains(actions) {
        refuse!(
            Input,
            "{name} must have a column for each of 2 to {MOST_ACTIONS} actions, and has {actions}. If the \
             table has a row for each alternative, name its --decision"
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
    if taken.len() == *actions {
        return Ok(taken);
    }
    let numbered_from = |first: usize| {
        let numbers: Vec<f64> = (first..first + actions).map(|own| own as f64).collect();
        let fits = column.levels.is_none() && taken.iter().all(|own| numbers.contains(own));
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
            list(taken.iter().map(|&own| column.show(own)))
        ),
    }
}
