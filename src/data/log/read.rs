//! Reads a log in blocks.

use std::ops::Range;

use super::block::{Block, Columns};
use super::definition::{Input, Log, Sources, width_of};
use super::selection::Selection;
use crate::Result;
use crate::base::ranges::ranges;
use crate::data::formats::array::SCAN_VALUES;
use crate::data::formats::contents::Origin;
use crate::data::formats::picked::Picks;

/// A block may take this share of the memory, since several are in flight, each with copies.
const BLOCKS_IN_MEMORY: usize = 32;
const MAX_BLOCK_VALUES: usize = 1 << 23;
/// Blocks are whole multiples of this many rows, and so of any vector's lanes.
const ROW_MULTIPLE: usize = 64;
/// Below this many rows, the cost of a read, or of adding up a wide statistic, rivals the rows'.
const MIN_BLOCK_ROWS: usize = 1024;
/// A row with features for each action is as much work as many others.
const MIN_BLOCK_DECISIONS: usize = 256;
/// A cache line between two arrays keeps their rows out of the same set of the cache.
const STAGGER: usize = 8;

impl Log {
    /// Reading fewer rows than this costs as much as reading this many.
    pub(super) fn chunk_rows(&self) -> usize {
        let arrays = self.feature_inputs.iter().chain(&self.per_action_inputs);
        arrays
            .map(|input| input.array.shape().chunk_rows)
            .max()
            .unwrap_or(1)
    }

    /// Cuts the whole log into parts of [`Self::scan_rows`].
    pub(super) fn parts(&self, width: usize) -> Vec<Range<usize>> {
        ranges(self.rows, self.scan_rows(width)).collect()
    }

    /// How many rows a scan reads at once, at `width` numbers to a row.
    pub(super) fn scan_rows(&self, width: usize) -> usize {
        self.block_rows(width, SCAN_VALUES, self.options.budget())
    }

    /// A number of rows that is cheap to read at once and holds about `values` numbers, at `width`
    /// to a row.
    pub(crate) fn block_rows(&self, width: usize, values: usize, memory: usize) -> usize {
        let arrays = self.feature_inputs.iter().map(|input| input.array.shape());
        let stored_width: usize = arrays.map(|array| array.width).sum();
        let width = width.max(stored_width) + self.actions.len() + self.choice_set_width();
        let affordable = memory / (BLOCKS_IN_MEMORY * size_of::<f64>() * width);
        let most = affordable.clamp(ROW_MULTIPLE, MAX_BLOCK_VALUES / width + ROW_MULTIPLE);
        let least = if self.per_action_inputs.is_empty() {
            MIN_BLOCK_ROWS
        } else {
            MIN_BLOCK_DECISIONS
        };
        let wanted = (values / width).max(least);
        let wanted = wanted.next_multiple_of(ROW_MULTIPLE);
        wanted.next_multiple_of(self.chunk_rows()).min(most)
    }

    /// The rows as they are stored, with any gaps. It decodes the whole span of the selection.
    pub(super) fn stored(&self, selection: &Selection) -> Result<Block> {
        let span = selection.span();
        let mut episodes = Vec::with_capacity(span.len());
        for (rows, episode) in self.stretches(span.clone()) {
            episodes.resize(rows.end - span.start, episode);
        }
        let group = |inputs: &[Input]| {
            Ok(Columns::new(
                width_of(inputs),
                gather(inputs, span.clone())?,
            ))
        };
        let [inputs @ .., _] = self.inputs();
        let [features, actions, weights, offered, per_action]: [Result<Columns>; _] =
            inputs.map(group);
        let block = Block {
            positions: span.clone().collect(),
            episodes,
            features: features?,
            actions: actions?,
            weights: weights?,
            offered: offered?,
            per_action: per_action?,
        };
        if selection.rows() == span.len() {
            return Ok(block);
        }
        Ok(block.picked(selection.positions().map(|row| row - span.start)))
    }

    /// The steps among some rows, with any gaps.
    pub(super) fn with_gaps(&self, selection: &Selection) -> Result<Block> {
        let mut block = self.stored(selection)?;
        if let Some(only) = &self.only {
            block = block.filtered(|row| only.contains(block.positions[row]));
        }
        if let Some(steps) = &self.steps {
            block = block.filtered(|row| steps.contains(block.positions[row]));
        }
        if self.is_padded {
            block = block.filtered(|row| !are_zeros(block.features.row(row)));
        }
        if block.weights.values.contains(&0.0) {
            block = block.filtered(|row| block.weight(row) != 0.0);
        }
        if self.lags.deepest() > 0 {
            block = self.with_lags(&block)?;
        }
        if let Some(choice_set) = &self.choice_set {
            choice_set.arrange(&mut block);
        }
        Ok(block)
    }

    /// The complete steps among some rows. The selection should span no more than a block.
    pub(crate) fn read(&self, selection: &Selection) -> Result<Block> {
        let mut block = self.with_gaps(selection)?;
        if !block.groups().iter().all(|group| all_finite(&group.values)) {
            block = self.without_gaps(&block)?;
        }
        if let Some(choice_set) = &self.choice_set {
            choice_set.check(
                &block,
                |value| self.actions[0].show(value),
                |row| self.place(row),
            )?;
        }
        Ok(block)
    }

    /// Where a user would look for a row's action.
    pub(super) fn place(&self, row: usize) -> String {
        self.place_by(row, |sources| &sources.actions)
    }

    pub(super) fn place_of_state(&self, row: usize) -> String {
        self.place_by(row, |sources| &sources.states)
    }

    fn place_by(&self, row: usize, picks: fn(&Sources) -> &Picks) -> String {
        let place = place_among(
            &self.origins,
            self.sources
                .iter()
                .rfold(row, |row, sources| picks(sources).row_at(row)),
        );
        match self.options.decision.is_some() && self.choice_set.is_some() {
            true => format!("the decision of {place}"),
            false => place,
        }
    }
}

/// Where a user would look for a row, which is numbered as in the files.
pub fn place_among(origins: &[Origin], row: usize) -> String {
    let Some(origin) = origins.iter().rfind(|origin| origin.first_row <= row) else {
        return format!("row {row}");
    };
    let offset = row - origin.first_row;
    let spot = match origin.line {
        Some(line) => format!("line {}", line + offset as u64),
        None => format!("row {offset}"),
    };
    if origin.place.is_empty() {
        spot
    } else {
        format!("{spot} of {}", origin.place)
    }
}

/// The chosen columns of several arrays, side by side.
pub fn gather(inputs: &[Input], rows: Range<usize>) -> Result<Vec<f64>> {
    let width = width_of(inputs);
    let mut stored = Vec::new();
    if let [Input { array, columns }] = inputs
        && width == array.shape().width
        && columns
            .iter()
            .zip(0..)
            .all(|((column, levels), place)| *column == place && levels.is_none())
    {
        array.read(rows, &mut stored)?;
        return Ok(stored);
    }
    // Where each column begins among the stored values, and the step to its next row.
    let mut columns = Vec::with_capacity(width);
    let stored_width: usize = inputs.iter().map(|input| input.array.shape().width).sum();
    stored.reserve(rows.len() * stored_width + inputs.len() * STAGGER);
    for input in inputs {
        let start = stored.len();
        let step = input.array.shape().width;
        input.array.read(rows.clone(), &mut stored)?;
        for (column, levels) in &input.columns {
            columns.push((start + column, step));
            if let Some(levels) = levels {
                let values = stored[start..].iter_mut().skip(*column).step_by(step);
                for value in values.filter(|value| value.is_finite()) {
                    *value = levels.partition_point(|level| level < value) as f64;
                }
            }
        }
        stored.extend([0.0; STAGGER]);
    }
    let mut gathered = Vec::with_capacity(rows.len() * width);
    for row in 0..rows.len() {
        gathered.extend(
            columns
                .iter()
                .map(|(start, step)| stored[start + row * step]),
        );
    }
    Ok(gathered)
}

pub fn are_zeros(values: &[f64]) -> bool {
    values.iter().all(|&value| value == 0.0)
}

/// NaN and the infinities alone have every bit of the exponent set.
pub fn all_finite(values: &[f64]) -> bool {
    const EXPONENT: u64 = 0x7ff << 52;
    let greatest = crate::base::simd::run(
        #[inline(always)]
        || {
            values
                .iter()
                .fold(0, |most, value| (value.to_bits() & EXPONENT).max(most))
        },
    );
    greatest != EXPONENT
}
