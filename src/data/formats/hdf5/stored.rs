//! A dataset of numbers, whose rows stay in the file until they are needed.

use std::ops::Range;
use std::sync::Arc;

use rust_hdf5::{FillValue, H5Dataset};

use super::library;
use crate::Result;
use crate::data::formats::array::{Array, ArrayShape, Shared};
use crate::data::formats::element::{Class, Element};
use crate::data::formats::guard::{damaged, guarded};
use crate::data::formats::holes::{MaskedChunks, Tile};
use crate::data::formats::memory::widen;
use crate::data::formats::source::{Source, Stamp};

pub struct Stored {
    pub source: Arc<Source>,
    pub linked_files: Vec<Stamp>,
    pub name: String,
    pub handle: H5Dataset,
    pub element: Element,
    pub dimensions: Vec<u64>,
    pub shape: ArrayShape,
}

impl Stored {
    /// Wraps the dataset so that the chunks that were never written read as gaps.
    pub fn shared(mut self) -> Shared {
        let chunk = self.handle.chunk_dims();
        let chunk = chunk.filter(|chunk| chunk.len() == self.dimensions.len());
        let fill = self.fill();
        if chunk.is_none() && fill == 0.0 {
            return Arc::new(self);
        }
        let is_chunked = chunk.is_some();
        let chunk = chunk.unwrap_or(self.dimensions.clone());
        let band_rows = chunk[0].clamp(1, self.dimensions[0].max(1)) as usize;
        self.shape.chunk_rows = if is_chunked { band_rows } else { 1 };
        let tiles = Tile::all(&self.dimensions, &chunk);
        let stored = Arc::new(self);
        Arc::new(MaskedChunks {
            array: stored.clone(),
            band_rows,
            tiles,
            fill,
            is_written: move |chunk: &[u64]| {
                !is_chunked || stored.handle.read_chunk_raw_at(chunk).is_ok()
            },
        })
    }

    fn fill(&self) -> f64 {
        let mut fill = Vec::new();
        if let Ok(FillValue::UserDefined(bytes)) = self.handle.fill_value() {
            self.element.widen(&bytes, &mut fill);
        }
        fill.first().copied().unwrap_or(0.0)
    }

    fn decode(&self, rows: Range<usize>, out: &mut Vec<f64>) -> rust_hdf5::Result<()> {
        let handle = &self.handle;
        let (starts, counts) = selection(&self.dimensions, rows);
        match (self.element.class, self.element.bytes) {
            (Class::Real, ..=4) => {
                widen(&handle.read_numeric_slice_as::<f32>(&starts, &counts)?, out)
            }
            (Class::Real, _) => widen(&handle.read_numeric_slice_as::<f64>(&starts, &counts)?, out),
            (Class::Unsigned, _) => {
                let values = handle.read_numeric_slice_as::<u64>(&starts, &counts)?;
                out.extend(values.iter().map(|&value| value as f64));
            }
            _ => {
                let values = handle.read_numeric_slice_as::<i64>(&starts, &counts)?;
                out.extend(values.iter().map(|&value| value as f64));
            }
        }
        Ok(())
    }
}

/// Returns the hyperslab of `rows`: its start and its extent along each axis.
pub fn selection(dimensions: &[u64], rows: Range<usize>) -> (Vec<u64>, Vec<u64>) {
    let mut starts = vec![0; dimensions.len()];
    let mut counts = dimensions.to_vec();
    starts[0] = rows.start as u64;
    counts[0] = rows.len() as u64;
    (starts, counts)
}

impl Array for Stored {
    fn shape(&self) -> &ArrayShape {
        &self.shape
    }

    fn read(&self, rows: Range<usize>, out: &mut Vec<f64>) -> Result<()> {
        let Self { source, name, .. } = self;
        let expected = out.len() + rows.len() * self.shape.width;
        let outcome = guarded(&source.name, || {
            self.decode(rows.clone(), out).or_else(|cause| {
                library::read_with_plugins(source.location(), name, rows, out)
                    .map_err(|advice| damaged(&source.name, format!("{name}: {cause}. {advice}")))
            })
        });
        let mut stamps = self.linked_files.iter().chain([&source.stamp]);
        stamps.try_for_each(Stamp::check).and(outcome)?;
        if out.len() != expected {
            let why = format!("{name} is shorter than it declares");
            return Err(damaged(&source.name, why));
        }
        Ok(())
    }
}
