//! The rows that the survey has sent to a GPU. They stay there, so that the device can prepare them
//! for every fit of the run, and the host neither reads nor sends them again.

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
pub const MOST_UPLOADED_COLUMNS: usize = 2048;

pub struct Uploaded {
    pub gpu: Arc<Gpu>,
    /// Blocks start at the multiples of this position.
    block_rows: usize,
    /// One for which the device had no room is missing, and so are all once they are released.
    blocks: Mutex<Blocks>,
}

type Blocks = Arc<[OnceLock<UploadedBlock>]>;

struct UploadedBlock {
    positions: Vec<usize>,
    /// Encoded.
    actions: Columns,
    rows: FixedRows,
}

/// Rows whose values are an affine map of the terms, and of any continuous actions after those.
pub trait AffineRows: Sync {
    fn affine(&self) -> &Affine;

    /// `action` is encoded.
    fn label(&self, action: &[f64]) -> u32;
}

/// How a network's rows follow from the log's. Each holds the map of its terms, a 1, and its targets.
pub struct Origin {
    pub affine: Affine,
    /// Beyond this a mapped value grows only by its logarithm.
    pub reach: f32,
    /// Of each row in the log.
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

    /// Bytes that a row takes on the device, and on the host.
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

    /// The host prepares all rows from now on.
    pub fn release(&self) {
        *lock(&self.blocks) = Blocks::default();
    }

    /// Whether the device can apply this map to most of its rows.
    pub fn serves(&self, affine: &Affine) -> bool {
        let (blocks, scaling) = (self.blocks(), Scaling::new(affine));
        let held = blocks.iter().filter_map(OnceLock::get);
        2 * held
            .clone()
            .filter(|own| scaling.bound(&own.rows).is_some())
            .count()
            > held.count()
    }

    /// Fills the parts of a slab that it can, and returns the numbers of the others.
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
        for (index, own) in planned.into_iter().enumerate() {
            match own {
                Some((own, bound)) => {
                    slab.note_values_up_to(bound as f32);
                    transfers.extend(own);
                }
                None => others.push(index),
            }
        }
        self.gpu
            .project(projection, &transfers, &slab.buffer, counters)?;
        Ok(others)
    }

    /// The device's copy of a network's `values`, if it can make one.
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
        // Unit tests prove that every origin is true to its rows.
        #[cfg(test)]
        super::tests::assert_holds(&self.gpu, &buffer, values)?;
        Ok(Some(buffer))
    }

    /// What brings the rows at these `positions` to `place` and on, and a bound on their values.
    /// `give` adds a row's given columns, from its action and its place. None if the host must
    /// prepare some of them.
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
                    .map(|position| block.positions.partition_point(|&own| own < position));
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
