//! Keeps the rows that the survey has sent to a GPU. The device can then prepare them for every fit
//! of the run, and the host neither reads nor sends them again.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use rayon::prelude::*;

use super::counters::Counters;
use super::cpu::Affine;
use super::gpu::{Buffer, FixedRows, Format, Gpu, Projection, Scaling, Slab, Transfer};
use crate::Result;
use crate::base::monitor::lock;
use crate::data::{Block, Columns, Selection};

/// The matrix of a wider map might not fit one buffer.
pub const MAX_UPLOADED_COLUMNS: usize = 2048;

pub struct Uploaded {
    pub gpu: Arc<Gpu>,
    /// Blocks start at the multiples of this position.
    block_rows: usize,
    /// A block is missing if the device had no room for it, and all are missing after `release`.
    blocks: Mutex<Blocks>,
}

type Blocks = Arc<[OnceLock<UploadedBlock>]>;

struct UploadedBlock {
    positions: Vec<usize>,
    /// The actions are encoded.
    actions: Columns,
    rows: FixedRows,
}

/// Rows whose values are an affine map of the terms, and of any continuous actions after those.
pub trait AffineRows: Sync {
    fn affine(&self) -> &Affine;

    /// `action` is encoded.
    fn label(&self, action: &[f64]) -> u32;
}

/// How a network's rows derive from the log's. Each holds the mapped terms, a 1, and its targets.
pub struct Origin {
    pub affine: Affine,
    /// Beyond this a mapped value grows only by its logarithm.
    pub reach: f32,
    /// The position of each row in the log.
    pub positions: Vec<usize>,
}

impl Uploaded {
    pub fn new(gpu: Arc<Gpu>, rows: usize, block_rows: usize) -> Self {
        Self {
            gpu,
            block_rows,
            blocks: Mutex::new(
                (0..rows.div_ceil(block_rows))
                    .map(|_| OnceLock::new())
                    .collect(),
            ),
        }
    }

    /// Returns the bytes that a row takes on the device, and on the host.
    pub fn row_bytes(columns: usize, actions: usize) -> (usize, usize) {
        (
            FixedRows::row_bytes(columns),
            size_of::<usize>() + actions * size_of::<f64>(),
        )
    }

    /// `block` is encoded, and is not empty.
    pub fn keep(&self, block: &Block, rows: FixedRows) {
        if self.gpu.has_room(rows.bytes()) {
            self.blocks()[block.positions[0] / self.block_rows].get_or_init(|| UploadedBlock {
                positions: block.positions.clone(),
                actions: block.actions.clone(),
                rows,
            });
        }
    }

    fn blocks(&self) -> Blocks {
        lock(&self.blocks).clone()
    }

    /// Frees the device's rows, so the host prepares all rows from now on.
    pub fn release(&self) {
        *lock(&self.blocks) = Blocks::default();
    }

    /// Whether the device can apply this map to most of its rows.
    pub fn serves(&self, affine: &Affine) -> bool {
        let (blocks, scaling) = (self.blocks(), Scaling::new(affine));
        let held = blocks.iter().filter_map(OnceLock::get);
        2 * held
            .clone()
            .filter(|block| scaling.bound(&block.rows).is_some())
            .count()
            > held.count()
    }

    /// Fills the parts of a slab that it can, and returns the indices of the others.
    pub fn fill(
        &self,
        slab: &Slab,
        parts: &[Selection],
        (projection, labelling): (&Projection, &dyn AffineRows),
        counters: &Counters,
    ) -> Result<Vec<usize>> {
        let label = |action: &[f64], _, given: &mut Vec<f32>| {
            given.push(labelling.label(action) as f32);
        };
        self.gpu.test_affine()?;
        let blocks = self.blocks();
        let of_part = |(index, part): (usize, &Selection)| {
            self.transfers(
                &blocks,
                projection,
                part.ranges(),
                slab.first_row(index),
                label,
            )
        };
        let planned: Vec<_> = parts.par_iter().enumerate().map(of_part).collect();
        let (mut transfers, mut others) = (Vec::new(), Vec::new());
        for (index, plan) in planned.into_iter().enumerate() {
            match plan {
                Some((of_part, bound)) => {
                    slab.note_values_up_to(bound as f32);
                    transfers.extend(of_part);
                }
                None => others.push(index),
            }
        }
        self.gpu
            .project(projection, &transfers, &slab.buffer, counters)?;
        Ok(others)
    }

    /// Computes a network's `values` on the device, if it can.
    pub fn resident(
        &self,
        origin: &Origin,
        values: &[f32],
        counters: &Counters,
    ) -> Result<Option<Buffer>> {
        // Resident rows stay on the device too, and cannot be streamed.
        if !self.gpu.has_room(size_of_val(values)) {
            self.release();
            return Ok(None);
        }
        let columns = values.len() / origin.positions.len();
        let first_given = origin.affine.width + 1;
        let format = Format {
            columns: columns as u32,
            interleaved: 1,
            first_given: first_given as u32,
            given: (columns - first_given) as u32,
            reach: origin.reach,
        };
        self.gpu.test_affine()?;
        let projection = self.gpu.projection(&origin.affine, format)?;
        let runs = origin.positions.chunk_by(|a, b| a + 1 == *b);
        let runs = runs.map(|run| run[0]..run[0] + run.len());
        let targets = |_: &[f64], place: usize, given: &mut Vec<f32>| {
            given.extend(&values[place * columns..][first_given..columns]);
        };
        let blocks = self.blocks();
        let Some((transfers, _)) = self.transfers(&blocks, &projection, runs, 0, targets) else {
            return Ok(None);
        };
        let buffer = self.gpu.storage(values.len());
        self.gpu
            .project(&projection, &transfers, &buffer, counters)?;
        // This lets every unit test prove that an origin reproduces its rows.
        #[cfg(test)]
        super::tests::assert_holds(&self.gpu, &buffer, values)?;
        Ok(Some(buffer))
    }

    /// Plans the transfers that write the rows at `positions` from row `place` on, and bounds their
    /// values. `give` appends the columns that the host supplies, from a row's action and place.
    /// Returns `None` if the host must prepare some of the rows.
    fn transfers<'b>(
        &self,
        blocks: &'b Blocks,
        projection: &Projection,
        positions: impl Iterator<Item = Range<usize>>,
        mut place: usize,
        give: impl Fn(&[f64], usize, &mut Vec<f32>),
    ) -> Option<(Vec<Transfer<'b>>, f64)> {
        let mut transfers = BTreeMap::new();
        let mut bound: f64 = 0.0;
        for run in positions {
            for index in run.start / self.block_rows..run.end.div_ceil(self.block_rows) {
                let block = blocks.get(index)?.get()?;
                let [start, end] = [run.start, run.end]
                    .map(|position| block.positions.partition_point(|&held| held < position));
                if start == end {
                    continue;
                }
                if !transfers.contains_key(&index) {
                    bound = bound.max(projection.scaling.bound(&block.rows)?);
                }
                let transfer = transfers
                    .entry(index)
                    .or_insert_with(|| Transfer::new(&block.rows));
                transfer.add(start..end, place);
                for row in start..end {
                    give(block.actions.row(row), place, &mut transfer.given);
                    place += 1;
                }
            }
        }
        Some((transfers.into_values().collect(), bound))
    }
}
