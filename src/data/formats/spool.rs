//! Gives random access to formats that can only be decoded front to back.
//!
//! Decoded rows stay in memory while a budget lasts, and go to a temporary file after that.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::array::{Array, ArrayShape, Kind, Shared};
use super::memory::widen;
use crate::base::monitor::lock;
use crate::base::ranges::overlaps;
use crate::{Error, Result};

/// Rows are stored in chunks of about this many values. Each column being decoded has one
/// unfinished, so they are small.
const CHUNK_VALUES: usize = 2048;
/// Below this, the list of chunks would be a large part of what is stored.
const MIN_CHUNK_VALUES: usize = 64;

/// The memory that one log may still spend on decoded and copied rows. Clones share it.
#[derive(Clone, Default)]
pub struct SpoolBudget(Arc<AtomicUsize>);

impl SpoolBudget {
    /// A quarter of `budget` goes to decoded rows; the fit needs the rest.
    pub fn share_of(budget: usize) -> Self {
        Self(Arc::new(AtomicUsize::new(budget / 4)))
    }

    #[cfg(test)]
    pub fn spare_bytes(&self) -> usize {
        self.0.load(Relaxed)
    }

    fn take(&self, bytes: usize) -> bool {
        let spend = |spare: usize| spare.checked_sub(bytes);
        self.0.try_update(Relaxed, Relaxed, spend).is_ok()
    }

    fn give_back(&self, bytes: usize) {
        self.0.fetch_add(bytes, Relaxed);
    }
}

/// Storage that several arrays share. Its file lasts as long as any of them.
#[derive(Clone)]
pub struct Spool {
    allowance: SpoolBudget,
    overflow: Arc<Mutex<Option<File>>>,
}

enum Chunk {
    Held(Vec<f64>),
    /// These values lose nothing as f32, which is true of most logs.
    Singles(Vec<f32>),
    Spilled {
        offset: u64,
    },
}

impl Spool {
    pub fn new(allowance: &SpoolBudget) -> Self {
        Self {
            allowance: allowance.clone(),
            overflow: Arc::default(),
        }
    }

    pub fn array(&self, width: usize) -> Spooled {
        self.chunked_array(width, CHUNK_VALUES)
    }

    /// Makes arrays to be filled side by side, whose unfinished chunks share about `bytes`.
    pub fn arrays(&self, count: usize, width: usize, bytes: usize) -> Vec<Spooled> {
        let values_each = bytes / size_of::<f64>() / count.max(1);
        let chunk_values = values_each.clamp(MIN_CHUNK_VALUES, CHUNK_VALUES);
        (0..count)
            .map(|_| self.chunked_array(width, chunk_values))
            .collect()
    }

    fn chunked_array(&self, width: usize, chunk_values: usize) -> Spooled {
        Spooled {
            spool: self.clone(),
            shape: ArrayShape::new(0, width, Kind::Real),
            chunk_values,
            chunks: Vec::new(),
            starts: vec![0],
            pending: Vec::new(),
        }
    }

    fn store(&self, values: &[f64]) -> Result<Chunk> {
        if are_singles(values) && self.allowance.take(size_of_val(values) / 2) {
            let singles = values.iter().map(|&value| value as f32);
            return Ok(Chunk::Singles(singles.collect()));
        }
        if self.allowance.take(size_of_val(values)) {
            return Ok(Chunk::Held(values.to_vec()));
        }
        let offset = self.append(bytemuck::cast_slice(values))?;
        Ok(Chunk::Spilled { offset })
    }

    /// Returns the offset of `bytes` in the file.
    pub(super) fn append(&self, bytes: &[u8]) -> Result<u64> {
        self.with_file(|file| {
            let offset = file.seek(SeekFrom::End(0))?;
            file.write_all(bytes).map(|()| offset)
        })
    }

    pub(super) fn load<T: bytemuck::Pod>(&self, offset: u64, out: &mut [T]) -> Result<()> {
        self.with_file(|file| {
            file.seek(SeekFrom::Start(offset))?;
            file.read_exact(bytemuck::cast_slice_mut(out))
        })
    }

    fn with_file<T>(&self, work: impl FnOnce(&mut File) -> std::io::Result<T>) -> Result<T> {
        let mut overflow = lock(&self.overflow);
        let file = match &mut *overflow {
            Some(file) => file,
            absent => absent.insert(tempfile::tempfile().map_err(temporary_failure)?),
        };
        work(file).map_err(temporary_failure)
    }
}

fn are_singles(values: &[f64]) -> bool {
    let lost_bits = |value: &f64| f64::from(*value as f32).to_bits() ^ value.to_bits();
    let lose_nothing =
        |some: &[f64]| some.iter().fold(0, |lost, value| lost | lost_bits(value)) == 0;
    values.chunks(MIN_CHUNK_VALUES).all(lose_nothing)
}

pub fn temporary_failure(cause: std::io::Error) -> Error {
    Error::file_of_kind(
        &std::env::temp_dir(),
        Some(cause.kind()),
        format!("cannot keep decoded rows here: {cause}"),
    )
}

/// An array that is written once, front to back.
pub struct Spooled {
    spool: Spool,
    shape: ArrayShape,
    chunk_values: usize,
    chunks: Vec<Chunk>,
    /// The first row of each chunk, and then the total.
    starts: Vec<usize>,
    pending: Vec<f64>,
}

impl Spooled {
    pub fn width(&self) -> usize {
        self.shape.width
    }

    /// Appends whole rows.
    pub fn push(&mut self, values: &[f64]) -> Result<()> {
        if self.pending.is_empty() && 2 * values.len() >= self.chunk_values {
            return self.store(values);
        }
        self.pending.extend_from_slice(values);
        if self.pending.len() >= self.chunk_values {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn flush(&mut self) -> Result<()> {
        let values = std::mem::take(&mut self.pending);
        self.store(&values)
    }

    fn store(&mut self, values: &[f64]) -> Result<()> {
        self.shape.rows += values.len() / self.shape.width;
        self.starts.push(self.shape.rows);
        self.chunks.push(self.spool.store(values)?);
        Ok(())
    }

    pub fn finish(mut self, kind: Kind) -> Result<Shared> {
        self.flush()?;
        self.shape.kind = kind;
        Ok(Arc::new(self))
    }
}

impl Drop for Spooled {
    fn drop(&mut self) {
        for chunk in &self.chunks {
            self.spool.allowance.give_back(match chunk {
                Chunk::Held(values) => size_of_val(&values[..]),
                Chunk::Singles(values) => size_of_val(&values[..]),
                Chunk::Spilled { .. } => 0,
            });
        }
    }
}

impl Array for Spooled {
    fn shape(&self) -> &ArrayShape {
        &self.shape
    }

    fn read(&self, rows: Range<usize>, out: &mut Vec<f64>) -> Result<()> {
        for (index, wanted) in overlaps(&self.starts, rows) {
            let wanted = wanted.start * self.shape.width..wanted.end * self.shape.width;
            match &self.chunks[index] {
                Chunk::Held(values) => out.extend_from_slice(&values[wanted]),
                Chunk::Singles(values) => widen(&values[wanted], out),
                Chunk::Spilled { offset } => {
                    let filled = out.len();
                    out.resize(filled + wanted.len(), 0.0);
                    let offset = offset + (wanted.start * size_of::<f64>()) as u64;
                    self.spool.load(offset, &mut out[filled..])?;
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::formats::array::read_all;

    #[test]
    fn many_arrays_keep_few_values_unfinished() {
        const BYTES: usize = 100_000;
        let values: Vec<f64> = (0..1000).map(f64::from).collect();
        let mut arrays = Spool::new(&SpoolBudget::share_of(0)).arrays(100, 2, BYTES);
        for row in values.chunks(2) {
            let mut unfinished = 0;
            for array in &mut arrays {
                array.push(row).unwrap();
                unfinished += size_of_val(&array.pending[..]);
            }
            assert!(unfinished <= BYTES);
        }
        for array in arrays {
            let array = array.finish(Kind::Real).unwrap();
            assert_eq!(read_all(array.as_ref()).unwrap(), values);
        }
    }
}
