//! Turns chunks that were never written into gaps. HDF5 and zarr read them as a fill value, which
//! would pass for real steps.
//!
//! The chunks form a grid. A band is the rows that share chunks, and a tile is the columns that do.

use std::collections::BTreeMap;
use std::ops::Range;

use super::array::{Array, ArrayShape, Kind, Shared};
use crate::Result;

/// This NaN has a payload of its own, so that a message can tell it from other gaps.
pub const UNWRITTEN: f64 = f64::from_bits(0x7ffd_a5a0_0000_0000);

pub fn is_unwritten(value: f64) -> bool {
    value.to_bits() == UNWRITTEN.to_bits()
}

/// The columns of a row that share a chunk.
pub struct Tile {
    /// Its index in the grid of chunks, along each axis but the first.
    pub position: Vec<u64>,
    pub columns: Vec<usize>,
}

impl Tile {
    /// Lists the tiles of an array of `dimensions`, in chunks of `chunk`.
    pub fn all(dimensions: &[u64], chunk: &[u64]) -> Vec<Self> {
        let mut tiles: BTreeMap<Vec<u64>, Vec<usize>> = BTreeMap::new();
        for column in 0..dimensions[1..].iter().product() {
            let mut rest = column;
            let mut position = Vec::new();
            for (size, chunk) in dimensions[1..].iter().zip(&chunk[1..]).rev() {
                position.insert(0, rest % size / chunk.max(&1));
                rest /= size;
            }
            tiles.entry(position).or_default().push(column as usize);
        }
        let tile = |(position, columns)| Self { position, columns };
        tiles.into_iter().map(tile).collect()
    }

    /// The position of its chunk in the given band of rows.
    pub fn chunk(&self, band: usize) -> Vec<u64> {
        [&[band as u64], &self.position[..]].concat()
    }

    pub fn holds_only(&self, fill: f64, row: &[f64]) -> bool {
        let is_fill = |&column: &usize| row[column].to_bits() == fill.to_bits();
        self.columns.iter().all(is_fill)
    }
}

/// An array whose unwritten chunks read as [`UNWRITTEN`].
pub struct MaskedChunks<F> {
    pub array: Shared,
    pub band_rows: usize,
    pub tiles: Vec<Tile>,
    pub fill: f64,
    /// It is slow, so it is called only for a chunk that reads as nothing but the fill value.
    pub is_written: F,
}

impl<F: Fn(&[u64]) -> bool + Send + Sync + 'static> Array for MaskedChunks<F> {
    fn shape(&self) -> &ArrayShape {
        self.array.shape()
    }

    fn read(&self, mut rows: Range<usize>, out: &mut Vec<f64>) -> Result<()> {
        let width = self.shape().width;
        let mut start = out.len();
        self.array.read(rows.clone(), out)?;
        // A chunk may be written in part. A real vector that all equals a nonzero fill value is
        // taken for unwritten.
        if self.fill != 0.0 && width > 1 && self.shape().kind == Kind::Real {
            let is_fill = |value: &f64| value.to_bits() == self.fill.to_bits();
            let all = out[start..].chunks_exact_mut(width);
            all.filter(|row| row.iter().all(is_fill))
                .for_each(|row| row.fill(UNWRITTEN));
        }
        while !rows.is_empty() {
            let band = rows.start / self.band_rows;
            let end = rows.end.min((band + 1) * self.band_rows);
            let values = &mut out[start..][..(end - rows.start) * width];
            for tile in &self.tiles {
                let mut band_values = values.chunks_exact(width);
                let is_fill = band_values.all(|row| tile.holds_only(self.fill, row));
                if is_fill && !(self.is_written)(&tile.chunk(band)) {
                    for row in values.chunks_exact_mut(width) {
                        tile.columns
                            .iter()
                            .for_each(|&column| row[column] = UNWRITTEN);
                    }
                }
            }
            start += values.len();
            rows.start = end;
        }
        Ok(())
    }
}
