//! A log as the engine sees it: numbered features and actions, read in blocks.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::array::{Shared, ranges};
use super::episodes::Episodes;
use super::frame::{Frame, Origin};
use super::{Column, ReadOptions, layouts, open, select};
use crate::Result;
use crate::error::refuse;

/// An agent's logged steps. Rows stay where they are, and are read in blocks when needed.
#[derive(Clone)]
pub struct Log {
    pub(crate) layout: &'static str,
    pub(crate) features: Vec<Feature>,
    pub(crate) actions: Vec<Feature>,
    /// Whether the actions are stored as choices: integers or text.
    pub(crate) discrete: bool,
    pub(crate) left_out: Vec<LeftOut>,
    /// Limits on each action dimension, from the log's metadata.
    pub(crate) declared_bounds: Option<Vec<(f64, f64)>>,
    pub(crate) options: ReadOptions,
    pub(crate) paths: Vec<String>,
    pub(super) rows: usize,
    pub(super) feature_inputs: Vec<Input>,
    pub(super) action_inputs: Vec<Input>,
    pub(super) episodes: Option<Arc<Episodes>>,
    pub(super) agents: Option<Shared>,
    pub(super) origins: Vec<Origin>,
}

/// One column of features or of actions.
#[derive(Debug, Clone, Serialize)]
pub struct Feature {
    pub name: String,
    /// The array that it is a column of.
    pub sensor: String,
    /// For a category, whose values are positions in this list.
    pub levels: Option<Vec<String>>,
}

impl Feature {
    /// A value as the file had it.
    pub fn show(&self, value: f64) -> String {
        self.levels.as_ref().map_or_else(
            || value.to_string(),
            |levels| levels[value as usize].clone(),
        )
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct LeftOut {
    pub name: String,
    pub reason: String,
}

/// The columns taken from one array.
#[derive(Clone)]
pub struct Input {
    pub array: Shared,
    /// Each column, with its sorted values if numbers are to be read as levels.
    pub columns: Vec<(usize, Option<Vec<f64>>)>,
}

/// Some rows, free of gaps, stored row after row.
#[derive(Debug, Clone, Default)]
pub struct Block {
    /// Each row's position in the log.
    pub positions: Vec<usize>,
    pub features: Vec<f64>,
    pub actions: Vec<f64>,
}

impl Block {
    pub fn rows(&self) -> usize {
        self.positions.len()
    }

    /// Each row's position, features and actions.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &[f64], &[f64])> {
        let width = |values: &[f64]| (values.len() / self.rows().max(1)).max(1);
        let rows = self
            .features
            .chunks_exact(width(&self.features))
            .zip(self.actions.chunks_exact(width(&self.actions)));
        self.positions
            .iter()
            .zip(rows)
            .map(|(&position, (features, actions))| (position, features, actions))
    }

    pub fn push(&mut self, position: usize, features: &[f64], actions: &[f64]) {
        self.positions.push(position);
        self.features.extend(features);
        self.actions.extend(actions);
    }

    /// The rows whose positions pass.
    pub fn filtered(&self, mut keep: impl FnMut(usize) -> bool) -> Self {
        let mut kept = Self::default();
        self.iter()
            .filter(|(position, ..)| keep(*position))
            .for_each(|(position, features, actions)| kept.push(position, features, actions));
        kept
    }

    pub fn append(&mut self, mut other: Self) {
        if self.rows() == 0 {
            return *self = other;
        }
        self.positions.append(&mut other.positions);
        self.features.append(&mut other.features);
        self.actions.append(&mut other.actions);
    }
}

impl Log {
    /// Opens a file or folder, or several that make one log. The layout is recognised from the contents.
    pub fn open<P: AsRef<Path>>(paths: &[P], options: &ReadOptions) -> Result<Self> {
        let paths: Vec<&Path> = paths.iter().map(AsRef::as_ref).collect();
        let mut log = select::select(open::open(&paths, options)?, options)?;
        log.paths = paths
            .iter()
            .map(|path| path.display().to_string())
            .collect();
        Ok(log)
    }

    /// A log over arrays in memory, read like the columns of a table: `actions` is the action,
    /// `episodes` holds episode ids, and the rest are features, unless `options` says otherwise.
    pub fn from_columns(columns: Vec<Column>, options: &ReadOptions) -> Result<Self> {
        let frame = Frame::new(
            "arrays",
            columns.into_iter().map(|column| column.0).collect(),
        );
        select::select(layouts::table(frame), options)
    }

    /// The number of steps, before any with gaps are dropped.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of episodes, if the log marks them.
    pub fn episodes(&self) -> Option<usize> {
        self.episodes.as_ref().map(|episodes| episodes.count())
    }

    /// The features, in the log's order.
    pub fn feature_names(&self) -> Vec<&str> {
        self.features
            .iter()
            .map(|feature| feature.name.as_str())
            .collect()
    }

    /// 0 for every row if none are marked.
    pub(crate) fn episode_of(&self, position: usize) -> usize {
        self.episodes
            .as_ref()
            .map_or(0, |episodes| episodes.of(position))
    }

    /// Reading fewer rows than this costs as much as reading this many.
    pub(super) fn chunk_rows(&self) -> usize {
        self.feature_inputs
            .iter()
            .map(|input| input.array.shape().chunk_rows)
            .max()
            .unwrap_or(1)
    }

    /// Fails at the log's first gap, or other row that cannot be read.
    pub(crate) fn check_rows(&self) -> Result<()> {
        self.parts(1, 1 << 16)
            .into_iter()
            .try_for_each(|part| self.read(part).map(drop))
    }

    /// Ranges that are cheap to read and hold about `values` numbers, at `width` to a row.
    pub(crate) fn parts(&self, width: usize, values: usize) -> Vec<Range<usize>> {
        let stored = || self.feature_inputs.iter().map(|input| input.array.shape());
        let width = width.max(stored().map(|shape| shape.width).sum()) + self.actions.len();
        let most = (self.options.budget() / (32 * size_of::<f64>() * width))
            .clamp(64, (1 << 23) / width + 64);
        let wanted = (values / width).max(512).next_multiple_of(64);
        ranges(
            self.rows,
            wanted.next_multiple_of(self.chunk_rows()).min(most),
        )
        .collect()
    }

    pub(crate) fn read(&self, rows: Range<usize>) -> Result<Block> {
        let mut block = Block {
            positions: rows.clone().collect(),
            features: gather(&self.feature_inputs, rows.clone())?,
            actions: gather(&self.action_inputs, rows)?,
        };
        if !(all_finite(&block.features) && all_finite(&block.actions)) {
            block = self.without_gaps(&block)?;
        }
        Ok(block)
    }

    fn without_gaps(&self, block: &Block) -> Result<Block> {
        let mut kept = Block::default();
        for (position, features, actions) in block.iter() {
            let mut cells = features
                .iter()
                .zip(&self.features)
                .chain(actions.iter().zip(&self.actions));
            match cells.find(|(value, _)| !value.is_finite()) {
                None => kept.push(position, features, actions),
                Some(_) if self.options.drop_missing => {}
                Some((value, column)) => {
                    let what = if value.is_nan() {
                        "missing (empty or NaN)"
                    } else {
                        "infinite"
                    };
                    let place = self.place(position);
                    refuse!(
                        Input,
                        "{} is {what} in {place}. Mend it, or drop such rows with --drop-missing",
                        column.name
                    );
                }
            }
        }
        Ok(kept)
    }

    pub(super) fn place(&self, row: usize) -> String {
        let Some(origin) = self.origins.iter().rfind(|origin| origin.first_row <= row) else {
            return format!("row {row}");
        };
        let offset = row - origin.first_row;
        let spot = origin.line.map_or(format!("row {offset}"), |line| {
            format!("line {}", line + offset as u64)
        });
        if origin.place.is_empty() {
            spot
        } else {
            format!("{spot} of {}", origin.place)
        }
    }
}

pub(super) fn gather(inputs: &[Input], rows: Range<usize>) -> Result<Vec<f64>> {
    let width: usize = inputs.iter().map(|input| input.columns.len()).sum();
    let mut stored = Vec::new();
    if let [Input { array, columns }] = inputs
        && width == array.shape().width
        && columns.iter().all(|(_, levels)| levels.is_none())
    {
        array.read(rows, &mut stored)?;
        return Ok(stored);
    }
    let mut gathered = vec![0.0; rows.len() * width];
    let mut offset = 0;
    for Input { array, columns } in inputs {
        stored.clear();
        array.read(rows.clone(), &mut stored)?;
        for (to, from) in gathered
            .chunks_exact_mut(width)
            .zip(stored.chunks_exact(array.shape().width))
        {
            for (cell, (column, levels)) in to[offset..].iter_mut().zip(columns) {
                *cell = match (levels, from[*column]) {
                    (Some(levels), value) if value.is_finite() => {
                        levels.partition_point(|&level| level < value) as f64
                    }
                    (_, value) => value,
                };
            }
        }
        offset += columns.len();
    }
    Ok(gathered)
}

fn all_finite(values: &[f64]) -> bool {
    const EXPONENT: u64 = 0x7ff << 52;
    crate::simd::run(
        #[inline(always)]
        || {
            values
                .iter()
                .fold(0, |most, value| (value.to_bits() & EXPONENT).max(most))
                != EXPONENT
        },
    )
}
