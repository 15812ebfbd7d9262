//! Prepares rows for a fit on the device, from those that the survey has left there.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use wgpu::{Buffer, BufferUsages as Usage};

use super::device::{Gpu, WORD_BYTES};
use super::dispatch::Dispatch;
use super::kernel::{Kernel, Params};
use super::moments::FixedRows;
use super::slab::QUAD;
use crate::Result;
use crate::base::ranges::ranges;
use crate::compute::{Affine, Counters, Phase};

/// A thread computes a square tile with this side.
const SIDE: usize = 4;
/// Results are of about unit size. Terms up to this size leave them accurate to 1e-5 in single
/// precision. Larger ones come of nearly collinear columns, or of far outliers.
const LARGEST_TERM: f64 = 256.0;

/// How prepared rows are stored. A column that is neither mapped nor given holds 1.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Format {
    pub columns: u32,
    /// This many rows are stored together, column by column.
    pub interleaved: u32,
    /// The columns that the host supplies, such as a label.
    pub first_given: u32,
    pub given: u32,
    /// Beyond this a mapped value grows only by its logarithm.
    pub reach: f32,
}

impl Format {
    /// Returns the format of a slab whose rows have no choice set and no weights.
    pub fn of_slab(width: usize) -> Self {
        Self {
            columns: width as u32 + 2,
            interleaved: QUAD as u32,
            first_given: width as u32,
            given: 1,
            reach: f32::MAX,
        }
    }
}

/// Its twin in shaders/affine.wgsl describes it, as does that of [`Run`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Band {
    first: u32,
    end: u32,
    at: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Run {
    first: u32,
    source: u32,
    place: u32,
}

/// An affine map on the device.
pub struct Projection {
    format: Format,
    pub scaling: Scaling,
    table: Buffer,
    entries: Buffer,
}

/// What an affine map does to each of its inputs.
pub struct Scaling {
    centre: Vec<f64>,
    /// The largest entry in each row of the matrix. The device's copy is divided by it, so that
    /// columns of any scale fit single precision.
    scales: Vec<f64>,
}

/// Some rows of one block, on their way to a buffer of prepared rows.
pub struct Transfer<'a> {
    source: &'a FixedRows,
    runs: Vec<Run>,
    rows: usize,
    /// The given columns, row after row.
    pub given: Vec<f32>,
}

impl<'a> Transfer<'a> {
    pub fn new(source: &'a FixedRows) -> Self {
        Self {
            source,
            runs: Vec::new(),
            rows: 0,
            given: Vec::new(),
        }
    }

    /// Sends the block's `rows` to consecutive rows from `place` on.
    pub fn add(&mut self, rows: Range<usize>, place: usize) {
        self.runs.push(Run {
            first: self.rows as u32,
            source: rows.start as u32,
            place: place as u32,
        });
        self.rows += rows.len();
    }
}

impl Scaling {
    pub fn new(affine: &Affine) -> Self {
        let largest = |row: usize| {
            let sizes = (0..affine.width).map(|column| affine.entry(row, column).abs());
            sizes.fold(0.0, f64::max)
        };
        Self {
            centre: affine.centre.clone(),
            scales: (0..affine.centre.len()).map(largest).collect(),
        }
    }

    /// Bounds the size of the results. Returns `None` if f32 is too coarse for these rows.
    pub fn bound(&self, rows: &FixedRows) -> Option<f64> {
        let mut sum = 1.0;
        for ((column, centre), scale) in rows.columns.iter().zip(&self.centre).zip(&self.scales) {
            let term = (column.most - centre).max(centre - column.least) * scale;
            sum += (term <= LARGEST_TERM).then_some(term)?;
        }
        Some(sum)
    }

    /// Returns, for each vector of a row, the factors and shifts that give (x − centre)·scale.
    fn numbers(&self, rows: &FixedRows) -> Vec<f32> {
        let mut numbers = vec![0.0; 2 * SIDE * rows.vectors()];
        for (at, (centre, scale)) in self.centre.iter().zip(&self.scales).enumerate() {
            let column = &rows.columns[at];
            let factor = 2 * SIDE * (at / SIDE) + at % SIDE;
            numbers[factor] = (column.step * scale) as f32;
            numbers[factor + SIDE] = ((column.mean - centre) * scale) as f32;
        }
        numbers
    }
}

impl Gpu {
    pub fn projection(&self, affine: &Affine, format: Format) -> Result<Projection> {
        let (inputs, scaling) = (affine.centre.len(), Scaling::new(affine));
        let entry = |row: usize, column: usize| match scaling.scales.get(row) {
            Some(&scale) if scale > 0.0 && column < affine.width => {
                affine.entry(row, column) / scale
            }
            _ => 0.0,
        };
        let offset = |column: usize| match column < affine.width {
            true => affine.offset(column) as f32,
            false => 1.0,
        };
        let mut bands = Vec::new();
        let mut entries: Vec<f32> = Vec::new();
        for columns in ranges((format.columns as usize).next_multiple_of(SIDE), SIDE) {
            let is_used = |&row: &usize| columns.clone().any(|column| entry(row, column) != 0.0);
            let first = (0..inputs).find(is_used).map_or(0, |row| row / SIDE);
            let end = (0..inputs).rfind(is_used).map_or(0, |row| row / SIDE + 1);
            bands.push(Band {
                first: first as u32,
                end: end as u32,
                at: (entries.len() / SIDE) as u32,
            });
            entries.extend(columns.clone().map(offset));
            for vector in first..end {
                let block: [f64; SIDE * SIDE] = std::array::from_fn(|at| {
                    entry(SIDE * vector + at / SIDE, columns.start + at % SIDE)
                });
                entries.extend(block.map(|value| value as f32));
                entries.extend(block.map(|value| (value - f64::from(value as f32)) as f32));
            }
        }
        Ok(Projection {
            table: self.upload(&[bytemuck::bytes_of(&format), bytemuck::cast_slice(&bands)])?,
            entries: self.upload(&[&entries])?,
            format,
            scaling,
        })
    }

    /// Allocates a buffer for this many prepared values.
    pub fn storage(&self, values: usize) -> Buffer {
        self.buffer(WORD_BYTES * values, Usage::STORAGE | Usage::COPY_SRC)
    }

    pub fn project(
        &self,
        projection: &Projection,
        transfers: &[Transfer],
        out: &Buffer,
        counters: &Counters,
    ) -> Result<()> {
        let most_rows = transfers
            .iter()
            .map(|transfer| transfer.rows)
            .fold(1, usize::max);
        let flops = 4
            * most_rows
            * (projection.scaling.centre.len() + 1)
            * projection.format.columns as usize;
        let at_once = (self.flops_per_submission() / flops as f64).ceil() as usize;
        for some in transfers.chunks(at_once) {
            let dispatch = |transfer: &Transfer| self.affine_dispatch(projection, transfer, out);
            let dispatches = some.iter().map(dispatch).collect::<Result<Vec<_>>>()?;
            self.wait::<f32>(self.submit(&dispatches, &[])?, counters, Phase::Upload)?;
        }
        Ok(())
    }

    pub(super) fn affine_dispatch(
        &self,
        projection: &Projection,
        transfer: &Transfer,
        out: &Buffer,
    ) -> Result<Dispatch> {
        let Transfer {
            source,
            runs,
            rows,
            given,
        } = transfer;
        let padding = &[0.0; SIDE][..given.len().next_multiple_of(SIDE) - given.len()];
        let numbers = self.upload(&[&projection.scaling.numbers(source), given, padding])?;
        let Projection {
            table,
            entries,
            format,
            ..
        } = projection;
        Ok(Dispatch {
            kernel: Kernel::Affine,
            params: Params::new(0..*rows, source.vectors(), 0).of_tasks(0..runs.len()),
            buffers: [
                &source.buffer,
                table,
                entries,
                &numbers,
                &self.upload(&[runs])?,
                out,
            ]
            .map(Buffer::clone)
            .into(),
            threads: rows.div_ceil(SIDE) * (format.columns as usize).div_ceil(SIDE),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::twins::assert_twins;
    use super::*;

    #[test]
    fn the_shader_lays_out_its_tables_as_rust_does() {
        assert_twins!(Kernel::Affine, Format: columns, interleaved, first_given, given, reach);
        assert_twins!(Kernel::Affine, Band: first, end, at);
        assert_twins!(Kernel::Affine, Run: first, source, place);
    }
}
