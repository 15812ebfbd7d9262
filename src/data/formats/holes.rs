//! Chunks that were never written. Libraries read them as a fill value, which is no one's step.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::array::{Array, ArrayShape, Kind, Shared};
use crate::Result;

/// A gap that tells its cause: a NaN with a payload of its own.
pub const UNWRITTEN: f64 = f64::from_bits(0x7ffd_a5a0_0000_0000);

pub fn is_unwritten(value: f64) -> bool {
    value.to_bits() == UNWRITTEN.to_bits()
}

/// The columns of a row that share a chunk.
pub struct Tile {
    /// Among the chunks, along each axis but the first.
    pub position: Vec<u64>,
    pub columns: Vec<usize>,
}

impl Tile {
    /// The tiles of an array of `dimensions`, in chunks of `chunk`.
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
pub struct Holed<F> {
    pub array: Shared,
    pub band_rows: usize,
    pub tiles: Vec<Tile>,
    pub fill: f64,
    /// Asked only of a chunk that reads as nothing but the fill value, since asking is slow.
    pub is_written: F,
}

impl<F: Fn(&[u64]) -> bool + Send + Sync + 'static> Holed<F> {
    pub fn shared(self) -> Shared {
        Arc::new(self)
    }
}

impl<F: Fn(&[u64]) -> bool + Send + Sync + 'static> Array for Holed<F> {
    fn shape(&self) -> &ArrayShape {
        self.array.shape()
    }

    fn read(&self, mut rows: Range<usize>, out: &mut Vec<f64>) -> Result<()> {
        let width = self.shape().width;
        let mut start = out.len();
        self.array.read(rows.clone(), out)?;
        // A chunk may be written in part. No real vector is all of a fill value that was chosen.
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
                let mut own = values.chunks_exact(width);
                let is_fill = own.all(|row| tile.holds_only(self.fill, row));
                if is_fill && !(self.is_written)(&tile.chunk(band)) {
                    for row in values.chunks_exact_mut(width) {
                        tile.columns.iter().for_each(|&own| row[own] = UNWRITTEN);
                    }
                }
            }
            start += values.len();
            rows.start = end;
        }
        Ok(())
    }
}
