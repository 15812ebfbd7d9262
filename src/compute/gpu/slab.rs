//! Rows on the device, as shaders/rows.wgsl reads them.

use wgpu::Buffer;

use super::device::Gpu;
use crate::Result;
use crate::compute::Rows;

/// Rows in a quad, which is stored as one `vec4` per column.
pub const QUAD: usize = 4;
/// The gradient kernel takes this many quads at a time.
pub const QUADS_TOGETHER: usize = 2;

/// The values, then the label, then the count.
fn columns(width: usize) -> usize {
    width + 2
}

/// Rows in one buffer.
pub struct Slab {
    pub(super) buffer: Buffer,
    pub(super) quads: usize,
}

impl Slab {
    /// Pads to a multiple of eight rows with rows that count for nothing.
    pub fn pack(rows: &Rows<f64>, width: usize) -> Vec<f32> {
        let padded_rows = rows.len().next_multiple_of(QUADS_TOGETHER * QUAD);
        let mut packed = vec![0.0; padded_rows * columns(width)];
        for (row, values) in rows.values.chunks_exact(width).enumerate() {
            let start = row / QUAD * QUAD * columns(width) + row % QUAD;
            let cells = packed[start..].iter_mut().step_by(QUAD);
            let extra = [f64::from(rows.labels[row]), rows.counts[row]];
            cells
                .zip(values.iter().chain(&extra))
                .for_each(|(out, &value)| *out = value as f32);
        }
        packed
    }

    pub fn bytes(&self) -> usize {
        self.buffer.size() as usize
    }
}

impl Gpu {
    pub fn upload_slab(&self, packed: &[Vec<f32>], width: usize) -> Result<Slab> {
        let pieces: Vec<&[f32]> = packed.iter().map(Vec::as_slice).collect();
        let words: usize = packed.iter().map(Vec::len).sum();
        Ok(Slab {
            buffer: self.upload(&pieces)?,
            quads: words / (QUAD * columns(width)),
        })
    }
}
