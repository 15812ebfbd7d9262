//! Turns lists of the actions on offer, such as OpenSpiel's `legal_actions`, into masks.

use std::ops::Range;
use std::sync::Arc;

use super::cells::Cell;
use super::inputs::Chosen;
use super::masks::{self, FIRST_ROWS};
use super::menu::MOST_ACTIONS;
use super::read::gather;
use super::scans::distinct_numbers;
use crate::data::formats::array::{Array, ArrayShape, Kind, Shared};
use crate::data::formats::entry::{Content, Entry};
use crate::data::layouts::frame::Frame;
use crate::data::layouts::names;
use crate::options::ReadOptions;
use crate::{Error, Monitor, Result};

/// A flag for each action, which is set if the row's list holds it.
struct Listed {
    shape: ArrayShape,
    lists: Shared,
    actions: Vec<f64>,
    /// If the lists are text, the actions in each level.
    levels: Vec<Vec<f64>>,
}

/// A row's items. Gaps and negative numbers may fill the list up.
fn items<'a>(row: &'a [f64], levels: &'a [Vec<f64>]) -> &'a [f64] {
    let level = levels.get(row[0] as usize).filter(|_| !row[0].is_nan());
    level.map_or(row, Vec::as_slice)
}

impl Array for Listed {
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
                    .map(|own| f64::from(items.contains(own))),
            );
        }
        Ok(())
    }
}

/// A list names no action twice, and always holds the chosen one.
pub fn read_as_masks(
    frame: &mut Frame,
    options: &ReadOptions,
    action: &Chosen,
    monitor: &Monitor,
) -> Result<()> {
    let ([input], [column]) = (&action.inputs[..], &action.described[..]) else {
        return Ok(());
    };
    let rows = input.array.shape().rows;
    let first = gather(&action.inputs, 0..rows.min(FIRST_ROWS))?;
    let action_named = |word: &str| match &column.levels {
        Some(labels) => labels
            .iter()
            .position(|own| own == word)
            .map(|own| own as f64),
        None => word.parse().ok(),
    };
    for index in 0..frame.entries.len() {
        let entry = &frame.entries[index];
        if !masks::is_free(entry, options, rows) {
            continue;
        }
        let lists = entry.array()?.clone();
        let in_text = |text: &String| {
            let words = text.split(|own: char| own.is_whitespace() || "[](){},;|'\"".contains(own));
            words.filter_map(action_named).collect()
        };
        let levels: Vec<Vec<f64>> = match &lists.shape().kind {
            Kind::Text(texts) => texts.iter().map(in_text).collect(),
            _ if lists.shape().width > 1 && column.levels.is_none() => Vec::new(),
            _ => continue,
        };
        let mut values = Vec::new();
        lists.read(0..first.len(), &mut values)?;
        let each = values.chunks_exact(lists.shape().width);
        let each = Vec::from_iter(each.map(|row| items(row, &levels)));
        let count = |list: &[f64], item: &f64| list.iter().filter(|&own| own == item).count();
        let holding = first
            .iter()
            .filter(|own| each.iter().any(|list| list.contains(own)));
        let has_repeats = |list: &&[f64]| first.iter().any(|own| count(list, own) > 1);
        if 2 * holding.count() <= first.len() || each.iter().any(has_repeats) {
            continue;
        }
        let actions = match distinct_numbers("", &input.array, input.columns[0].0, rows, monitor) {
            Ok(actions) if actions.len() <= MOST_ACTIONS => actions,
            Ok(_) | Err(Error::Input(_)) => return Ok(()),
            Err(other) => return Err(other),
        };
        let cells = Vec::from_iter((0..actions.len()).map(|column| Cell {
            entry: index,
            column,
        }));
        let flags = Listed {
            shape: ArrayShape {
                width: actions.len(),
                kind: Kind::Integer,
                ..lists.shape().clone()
            },
            lists,
            actions: actions.clone(),
            levels,
        };
        let is_typed = names::is_among(&entry.name, &options.mask);
        let flags = Entry::new(&entry.name, Content::Array(Arc::new(flags)), true);
        let lists = std::mem::replace(&mut frame.entries[index], flags);
        if !is_typed
            && !masks::is_mask(
                frame,
                options,
                &cells,
                &action.inputs,
                &actions,
                false,
                monitor,
            )?
        {
            frame.entries[index] = lists;
        }
    }
    Ok(())
}
