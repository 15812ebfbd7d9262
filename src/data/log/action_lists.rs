//! Turns lists of the actions on offer, such as OpenSpiel's `legal_actions`, into masks.

use std::ops::Range;
use std::sync::Arc;

use super::choice_set::MAX_ACTIONS;
use super::definition::Feature;
use super::inputs::Chosen;
use super::masks::{self, FAULTY_SHARE};
use super::read::gather;
use super::scans::distinct_numbers;
use crate::data::formats::array::{Array, ArrayShape, Kind, SCAN_VALUES, Shared};
use crate::data::formats::entry::{Content, Entry, LISTS_OF_TEXT, RAGGED};
use crate::data::layouts::frame::Frame;
use crate::data::layouts::names;
use crate::options::ReadOptions;
use crate::{Error, Monitor, Result};

/// So many of the first rows show whether a column lists actions.
const ROWS_SEEN: usize = 2048;

/// A flag for each action, which is set if the row's list holds it.
struct ListMask {
    shape: ArrayShape,
    lists: Shared,
    actions: Vec<f64>,
    /// If the lists are text, the actions in each level.
    levels: Vec<Vec<f64>>,
}

/// The items of a row's list. Missing values and negative numbers may pad it.
fn items<'a>(row: &'a [f64], levels: &'a [Vec<f64>]) -> &'a [f64] {
    let level = levels.get(row[0] as usize).filter(|_| !row[0].is_nan());
    level.map_or(row, Vec::as_slice)
}

impl Array for ListMask {
    fn shape(&self) -> &ArrayShape {
        &self.shape
    }

    fn read(&self, rows: Range<usize>, out: &mut Vec<f64>) -> Result<()> {
        let mut values = Vec::new();
        self.lists.read(rows, &mut values)?;
        for row in values.chunks_exact(self.lists.shape().width) {
            let items = items(row, &self.levels);
            out.extend(
                self.actions
                    .iter()
                    .map(|action| f64::from(items.contains(action))),
            );
        }
        Ok(())
    }
}

/// Replaces each entry that lists the actions on offer by a mask. Other ragged lists cannot be
/// read, and are marked as faulty. A one-hot `action` must already be decoded.
pub fn read_as_masks(
    frame: &mut Frame,
    options: &ReadOptions,
    action: &Chosen,
    monitor: &Monitor,
) -> Result<()> {
    let rows = action.inputs[0].array.shape().rows;
    let shift = options.shift.unwrap_or(frame.shift).min(rows);
    let is_free = |entry: &Entry| {
        masks::is_free(entry, options, rows) && !names::is_among(&entry.name, &options.categorical)
    };
    for entry in &mut frame.entries {
        if is_free(entry)
            && let Some(flags) = as_flags(entry, action, shift, monitor)?
        {
            *entry = Entry::new(&entry.name, Content::Array(Arc::new(flags)), true);
        } else if entry.aside == Some(RAGGED) {
            (entry.content, entry.aside) = (Content::Faulty(RAGGED.into()), None);
        }
    }
    Ok(())
}

/// Gives None unless the entry's rows list actions: each once, the chosen one among them, and not
/// always all.
fn as_flags(
    entry: &Entry,
    action: &Chosen,
    shift: usize,
    monitor: &Monitor,
) -> Result<Option<ListMask>> {
    let ([input], [column], lists) = (&action.inputs[..], &action.described[..], entry.array()?)
    else {
        return Ok(None);
    };
    let ArrayShape {
        rows,
        width,
        ref kind,
        ..
    } = *lists.shape();
    let is_declared = [Some(LISTS_OF_TEXT), Some(RAGGED)].contains(&entry.aside);
    let levels = match kind {
        Kind::Text(texts) => texts
            .iter()
            .map(|text| actions_in(text, column, is_declared))
            .collect(),
        _ => (2..=MAX_ACTIONS).contains(&width).then(Vec::new),
    };
    let Some(levels) = levels else {
        return Ok(None);
    };
    let seen = (rows - shift).min(SCAN_VALUES / width).min(ROWS_SEEN);
    let (chosen, mut values) = (gather(&action.inputs, shift..shift + seen)?, Vec::new());
    lists.read(0..seen, &mut values)?;
    let each = values.chunks_exact(width).map(|row| items(row, &levels));
    let is_step =
        |(list, taken): &(&[f64], f64)| *taken >= 0.0 && list.iter().any(|item| *item >= 0.0);
    let (mut faults, mut steps) = (0.0, 0.0);
    for (list, taken) in each.zip(chosen).filter(is_step) {
        faults += f64::from(list.iter().filter(|&&item| item == taken).count() != 1);
        steps += 1.0;
    }
    let tolerance = if is_declared || shift > 0 {
        FAULTY_SHARE
    } else {
        0.0
    };
    let are_flags = !kind.is_text() && values.iter().all(|value| [0.0, 1.0].contains(value));
    if steps == 0.0 || faults > tolerance * steps || are_flags {
        return Ok(None);
    }
    let mut actions = match distinct_numbers("", &input.array, input.columns[0].0, rows, monitor) {
        Err(Error::Input(_)) => return Ok(None),
        outcome => outcome?,
    };
    actions.retain(|action| *action >= 0.0);
    let offers = Vec::from_iter(values.chunks_exact(width).map(|row| {
        let list = items(row, &levels);
        actions
            .iter()
            .filter(|action| list.contains(action))
            .count()
    }));
    let restricts = offers.iter().any(|&offered| offered > 1)
        && offers
            .iter()
            .any(|offered| (1..actions.len()).contains(offered));
    Ok(
        (restricts && actions.len() <= MAX_ACTIONS).then(|| ListMask {
            shape: ArrayShape {
                width: actions.len(),
                kind: Kind::Integer,
                ..lists.shape().clone()
            },
            lists: lists.clone(),
            actions,
            levels,
        }),
    )
}

/// Gives None if the text holds anything but actions, unless it `is_declared` a list, which may
/// offer an action that is never taken.
fn actions_in(text: &str, action: &Feature, is_declared: bool) -> Option<Vec<f64>> {
    let labels = action.levels.as_deref().unwrap_or_default();
    let named = |item: &str| {
        let item = item
            .trim_matches(|letter: char| letter.is_whitespace() || "[](){}'\"".contains(letter));
        let label = labels.iter().position(|known| known == item);
        label.map(|code| code as f64).or(item.parse().ok())
    };
    let items = text.split([',', ';', '|']).map(named);
    items
        .filter(|item| item.is_some() || !is_declared)
        .collect()
}
