//! Gives chosen columns their names and levels, and says which arrays they are read from.

use std::collections::{BTreeSet, HashMap};

use super::cells::Cell;
use super::definition::{Feature, Input};
use super::scans::distinct_numbers;
use crate::base::error::refuse;
use crate::data::formats::array::{Kind, Shared};
use crate::data::formats::stack::{Piece, stack};
use crate::data::layouts::frame::Frame;
use crate::{Error, Monitor, Result};

/// All of a log's features, or all of its actions.
pub struct Chosen {
    pub inputs: Vec<Input>,
    /// There is one for each column of each input, in order.
    pub described: Vec<Feature>,
}

pub fn columns(
    frame: &Frame,
    chosen: &[Cell],
    categorical: &BTreeSet<Cell>,
    monitor: &Monitor,
) -> Result<Chosen> {
    let mut inputs = Vec::new();
    let mut described = Vec::new();
    for group in chosen.chunk_by(|a, b| a.entry == b.entry) {
        let entry = &frame.entries[group[0].entry];
        let array = with_sorted_levels(entry.array()?)?;
        let mut columns = Vec::new();
        for cell in group {
            let name = cell.label(frame);
            let mut numbers = None;
            let levels = match &array.shape().kind {
                Kind::Text(levels) => Some(levels.to_vec()),
                _ if categorical.contains(cell) => {
                    let distinct =
                        distinct_numbers(name, &array, cell.column, array.shape().rows, monitor)?;
                    let levels = distinct.iter().map(f64::to_string).collect();
                    numbers = Some(distinct);
                    Some(levels)
                }
                _ => None,
            };
            columns.push((cell.column, numbers));
            described.push(Feature {
                unit: if entry.is_one_unit { &entry.name } else { name }.into(),
                ..Feature::new(name, &entry.name, levels)
            });
        }
        inputs.push(Input { array, columns });
    }
    qualify_repeated_names(&mut described)?;
    Ok(Chosen { inputs, described })
}

/// Stacking sorts the levels, even of one piece.
fn with_sorted_levels(array: &Shared) -> Result<Shared> {
    if !array.shape().kind.is_text() {
        return Ok(array.clone());
    }
    let whole = Piece {
        array: array.clone(),
        rows: 0..array.shape().rows,
    };
    stack(vec![whole]).map_err(Error::Input)
}

/// Puts the array's name before a name that is repeated, since two sensors may each have a column
/// `x`.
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
        feature.unit.clone_from(&feature.name);
    }
    Ok(())
}

/// The inputs of cells that are read as the numbers that they hold, without levels.
pub fn inputs_of(frame: &Frame, chosen: &[Cell]) -> Result<Vec<Input>> {
    let input = |group: &[Cell]| {
        Ok(Input {
            array: frame.entries[group[0].entry].array()?.clone(),
            columns: group.iter().map(|cell| (cell.column, None)).collect(),
        })
    };
    chosen
        .chunk_by(|a, b| a.entry == b.entry)
        .map(input)
        .collect()
}
