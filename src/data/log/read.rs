//! Reads a log in blocks.

use std::ops::Range;

use super::{Block, Input, Log};
use crate::Result;
use crate::base::error::refuse;
use crate::base::ranges::ranges;

impl Log {
    /// 0 for every row if none are marked.
    pub(crate) fn episode_of(&self, position: usize) -> usize {
        self.episodes
            .as_ref()
            .map_or(0, |episodes| episodes.of(position))
    }

    /// Reading fewer rows than this costs as much as reading this many.
    pub(in crate::data) fn chunk_rows(&self) -> usize {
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

    pub(in crate::data) fn place(&self, row: usize) -> String {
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
    crate::base::simd::run(
        #[inline(always)]
        || {
            values
                .iter()
                .fold(0, |most, value| (value.to_bits() & EXPONENT).max(most))
                != EXPONENT
        },
    )
}
