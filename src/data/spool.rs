//! Random access for formats that can only be decoded front to back.
//!
//! Decoded rows stay in memory while a budget lasts, and go to a temporary file after that.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::array::{Array, Kind, Shape, Shared};
use crate::base::monitor::lock;
use crate::base::ranges::overlaps;
use crate::{Error, Result};

/// Storage that all the arrays of one log share.
#[derive(Clone)]
pub struct Spool(Arc<Mutex<Storage>>);

struct Storage {
    spare_bytes: usize,
    overflow: Option<File>,
}

enum Chunk {
    Held(Vec<f64>),
    Spilled { offset: u64 },
}

impl Spool {
    /// A quarter of `budget` goes to decoded rows; the fit needs the rest.
    pub fn new(budget: usize) -> Self {
        Self(Arc::new(Mutex::new(Storage {
            spare_bytes: budget / 4,
            overflow: None,
        })))
    }

    pub fn array(&self, width: usize) -> Spooled {
        let shape = Shape::new(0, width, Kind::Real);
        Spooled {
            spool: self.clone(),
            shape,
            chunks: Vec::new(),
            starts: vec![0],
            pending: Vec::new(),
        }
    }

    fn store(&self, values: Vec<f64>) -> std::io::Result<Chunk> {
        let mut storage = lock(&self.0);
        if let Some(rest) = storage.spare_bytes.checked_sub(size_of_val(&values[..])) {
            storage.spare_bytes = rest;
            return Ok(Chunk::Held(values));
        }
        let file = storage.file()?;
        let offset = file.seek(SeekFrom::End(0))?;
        file.write_all(bytemuck::cast_slice(&values))?;
        Ok(Chunk::Spilled { offset })
    }

    fn load(&self, offset: u64, out: &mut [f64]) -> std::io::Result<()> {
        let mut storage = lock(&self.0);
        let file = storage.file()?;
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(bytemuck::cast_slice_mut(out))
    }
}

impl Storage {
    fn file(&mut self) -> std::io::Result<&mut File> {
        Ok(match &mut self.overflow {
            Some(file) => file,
            absent => absent.insert(tempfile::tempfile()?),
        })
    }
}

fn temporary_failure(cause: std::io::Error) -> Error {
    Error::file(
        &std::env::temp_dir(),
        format!("cannot keep decoded rows here: {cause}"),
    )
}

pub struct Spooled {
    spool: Spool,
    shape: Shape,
    chunks: Vec<Chunk>,
    starts: Vec<usize>,
    pending: Vec<f64>,
}

impl Spooled {
    /// Appends whole rows.
    pub fn push(&mut self, values: &[f64]) -> Result<()> {
        const CHUNK_VALUES: usize = 2048;
        self.pending.extend_from_slice(values);
        if self.pending.len() >= CHUNK_VALUES {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn flush(&mut self) -> Result<()> {
        let mut values = std::mem::take(&mut self.pending);
        values.shrink_to_fit();
        self.shape.rows += values.len() / self.shape.width;
        self.starts.push(self.shape.rows);
        self.chunks
            .push(self.spool.store(values).map_err(temporary_failure)?);
        Ok(())
    }

    pub fn finish(mut self, kind: Kind) -> Result<Shared> {
        self.flush()?;
        self.shape.kind = kind;
        Ok(Arc::new(self))
    }
}

impl Array for Spooled {
    fn shape(&self) -> &Shape {
        &self.shape
    }

    fn read(&self, rows: Range<usize>, out: &mut Vec<f64>) -> Result<()> {
        for (index, wanted) in overlaps(&self.starts, rows) {
            let wanted = wanted.start * self.shape.width..wanted.end * self.shape.width;
            match &self.chunks[index] {
                Chunk::Held(values) => out.extend_from_slice(&values[wanted]),
                Chunk::Spilled { offset } => {
                    let filled = out.len();
                    out.resize(filled + wanted.len(), 0.0);
                    let offset = offset + (wanted.start * size_of::<f64>()) as u64;
                    self.spool
                        .load(offset, &mut out[filled..])
                        .map_err(temporary_failure)?;
                }
            }
        }
        Ok(())
    }
}
