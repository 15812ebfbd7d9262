//! Packs rows into GPU buffers, as shaders/rows.wgsl reads them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wgpu::{Buffer, BufferUsages as Usage};

use super::device::{Gpu, WORD_BYTES};
use super::matrices::fits_halves;
use crate::Result;
use crate::compute::{Layout, Rows};

/// Rows in a quad, which is stored as one `vec4` per column.
pub const QUAD: usize = 4;
/// Scores are computed for this many quads at a time.
pub const QUADS_TOGETHER: usize = 2;

/// Rows in one buffer. Those that were never filled are zeros, and count for nothing.
pub struct Slab {
    pub buffer: Buffer,
    pub(super) quads: usize,
    layout: Layout,
    /// The first quad of each part.
    starts: Vec<usize>,
    fits_halves: AtomicBool,
}

impl Slab {
    pub fn bytes(&self) -> usize {
        self.buffer.size() as usize
    }

    pub fn first_row(&self, part: usize) -> usize {
        QUAD * self.starts[part]
    }

    /// Records a bound on rows that the device writes, since the host never sees their values.
    pub fn note_values_up_to(&self, bound: f32) {
        self.fits_halves.fetch_and(fits_halves(bound), Relaxed);
    }

    /// Whether cooperative matrices can take all its values and counts.
    pub(super) fn fits_halves(&self) -> bool {
        self.fits_halves.load(Relaxed)
    }
}

impl Gpu {
    /// Allocates a slab. `parts` gives the most rows in each part.
    pub fn slab(&self, layout: Layout, parts: impl Iterator<Item = usize>) -> Result<Slab> {
        let mut starts = Vec::new();
        let mut quads = 0;
        for rows in parts {
            starts.push(quads);
            quads += rows.div_ceil(QUAD);
        }
        let quads = quads.max(1).next_multiple_of(QUADS_TOGETHER);
        let bytes = WORD_BYTES * quads * QUAD * layout.row_values();
        let slab = Slab {
            buffer: self.buffer(bytes, Usage::STORAGE | Usage::COPY_DST),
            quads,
            layout,
            starts,
            fits_halves: AtomicBool::new(true),
        };
        self.check().map(|()| slab)
    }

    pub(super) fn slab_of(&self, layout: Layout, rows: &Rows<f64>) -> Result<Slab> {
        let slab = self.slab(layout, [rows.len()].into_iter())?;
        self.fill(&slab, 0, rows)?;
        Ok(slab)
    }

    /// Any thread may fill a part, as soon as it has read it.
    pub fn fill(&self, slab: &Slab, part: usize, rows: &Rows<f64>) -> Result<()> {
        let words = QUAD * slab.layout.row_values();
        let mut packed = vec![0f32; rows.len().div_ceil(QUAD) * words];
        let labels: Vec<f64> = rows.labels.iter().copied().map(f64::from).collect();
        let mut first = 0;
        for table in [
            &rows.values,
            &labels,
            &rows.counts,
            &rows.shared,
            &rows.barred,
        ] {
            let width = table.len() / rows.len().max(1);
            for (row, values) in table.chunks_exact(width.max(1)).enumerate() {
                let (columns, _) = packed[row / QUAD * words..].as_chunks_mut::<QUAD>();
                for (column, &value) in columns[first..].iter_mut().zip(values) {
                    column[row % QUAD] = value as f32;
                }
            }
            first += width;
        }
        let fits = packed
            .iter()
            .fold(true, |all, &value| all & fits_halves(value));
        slab.fits_halves.fetch_and(fits, Relaxed);
        let offset = (WORD_BYTES * slab.starts[part] * words) as u64;
        let bytes = bytemuck::cast_slice(&packed);
        self.write(&slab.buffer, offset, bytes);
        self.check()
    }
}
