//! Reads a log in blocks.

use std::ops::Range;

use super::block::{Block, Columns};
use super::definition::{Feature, Input, Log};
use super::selection::Selection;
use crate::Result;
use crate::base::error::refuse;
use crate::base::ranges::ranges;
use crate::data::formats::holes::is_unwritten;

/// A block may take this share of the memory, since several are in flight, each with copies.
const BLOCKS_IN_MEMORY: usize = 32;
const MOST_BLOCK_VALUES: usize = 1 << 23;
/// Blocks are whole multiples of this many rows, and so of any vector's lanes.
const ROW_MULTIPLE: usize = 64;
/// Below this many rows, the cost of a read, or of adding up a wide statistic, rivals the rows'.
const LEAST_BLOCK_ROWS: usize = 1024;
/// A cache line between two arrays keeps their rows out of the same set of the cache.
const STAGGER: usize = 8;

impl Log {
    /// Reading fewer rows than this costs as much as reading this many.
    pub(super) fn chunk_rows(&self) -> usize {
        let arrays = self.feature_inputs.iter().map(|input| input.array.shape());
        arrays.map(|array| array.chunk_rows).max().unwrap_or(1)
    }

    /// The whole log in blocks. See [`Self::block_rows`].
    pub(super) fn parts(&self, width: usize, values: usize) -> Vec<Range<usize>> {
        let step = self.block_rows(width, values, self.options.budget());
        ranges(self.rows, step).collect()
    }

    /// Rows that are cheap to read at once and hold about `values` numbers, at `width` to a row.
    pub(crate) fn block_rows(&self, width: usize, values: usize, memory: usize) -> usize {
        let arrays = self.feature_inputs.iter().map(|input| input.array.shape());
        let stored_width: usize = arrays.map(|array| array.width).sum();
        let width = width.max(stored_width) + self.actions.len();
        let affordable = memory / (BLOCKS_IN_MEMORY * size_of::<f64>() * width);
        let most = affordable.clamp(ROW_MULTIPLE, MOST_BLOCK_VALUES / width + ROW_MULTIPLE);
        let wanted = (values / width).max(LEAST_BLOCK_ROWS);
        let wanted = wanted.next_multiple_of(ROW_MULTIPLE);
        wanted.next_multiple_of(self.chunk_rows()).min(most)
    }

    /// Decodes the whole span of the selection, so that should be no more than a block.
    pub(crate) fn read(&self, selection: &Selection) -> Result<Block> {
        let span = selection.span();
        let mut episodes = Vec::with_capacity(span.len());
        for (rows, episode) in self.stretches(span.clone()) {
            episodes.resize(rows.end - span.start, episode);
        }
        let features = gather(&self.feature_inputs, span.clone())?;
        let actions = gather(&self.action_inputs, span.clone())?;
        let mut block = Block {
            positions: span.clone().collect(),
            episodes,
            features: Columns::new(self.features.len(), features),
            actions: Columns::new(self.actions.len(), actions),
            weights: Columns::default(),
        };
        if selection.rows() < span.len() {
            let mut wanted = selection.positions().peekable();
            block = block.filtered(|row| wanted.next_if_eq(&(span.start + row)).is_some());
        }
        if self.is_padded {
            block = block.filtered(|row| !are_zeros(block.features.row(row)));
        }
        if all_finite(&block.features.values) && all_finite(&block.actions.values) {
            return Ok(block);
        }
        self.without_gaps(&block)
    }

    fn without_gaps(&self, block: &Block) -> Result<Block> {
        for (row, &position) in block.positions.iter().enumerate() {
            self.check_gaps(&self.features, block.features.row(row), position)?;
            self.check_gaps(&self.actions, block.actions.row(row), position)?;
        }
        let is_whole = |values: &[f64]| values.iter().all(|value| value.is_finite());
        Ok(block
            .filtered(|row| is_whole(block.features.row(row)) && is_whole(block.actions.row(row))))
    }

    /// Refuses a gap in one row's `values`, unless such rows are to be dropped.
    pub(super) fn check_gaps(&self, columns: &[Feature], values: &[f64], row: usize) -> Result<()> {
        let gap = values
            .iter()
            .zip(columns)
            .find(|(value, _)| !value.is_finite());
        let Some((&value, column)) = gap.filter(|_| !self.options.drop_missing) else {
            return Ok(());
        };
        let what = match value {
            _ if is_unwritten(value) => "missing (its chunk was never written)",
            _ if value.is_nan() => "missing (empty or NaN)",
            _ => "infinite",
        };
        refuse!(
            Input,
            "{} is {what} in {}. Mend it, or drop such rows with --drop-missing",
            column.name,
            self.place(row)
        )
    }

    /// Where a user would look for a row.
    pub(super) fn place(&self, row: usize) -> String {
        let Some(origin) = self.origins.iter().rfind(|origin| origin.first_row <= row) else {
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
}

/// The chosen columns of several arrays, side by side.
pub fn gather(inputs: &[Input], rows: Range<usize>) -> Result<Vec<f64>> {
    let width: usize = inputs.iter().map(|input| input.columns.len()).sum();
    let mut stored = Vec::new();
    if let [Input { array, columns }] = inputs
        && width == array.shape().width
        && columns.iter().all(|(_, levels)| levels.is_none())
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
                let own = stored[start..].iter_mut().skip(*column).step_by(step);
                for value in own.filter(|value| value.is_finite()) {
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
fn all_finite(values: &[f64]) -> bool {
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
