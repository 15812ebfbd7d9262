//! Some rows of an array, in any order, read from where they lie.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::array::{Array, ArrayShape, Shared};
use crate::Result;
use crate::base::ranges::overlaps;

/// Reading this many unwanted rows between two runs costs less than a second read.
const BRIDGED_ROWS: usize = 64;

/// A run-length encoded list of rows. All the arrays of a log share one.
#[derive(Serialize, Deserialize)]
pub struct Picks {
    /// The first row of each run.
    sources: Vec<usize>,
    /// Where each run begins in the list, followed by the list's length.
    starts: Vec<usize>,
}

impl Default for Picks {
    fn default() -> Self {
        Self {
            sources: Vec::new(),
            starts: vec![0],
        }
    }
}

impl Picks {
    pub fn push(&mut self, row: usize) {
        let (runs, length) = (self.sources.len(), self.len());
        if runs > 0 && self.sources[runs - 1] + length - self.starts[runs - 1] == row {
            self.starts[runs] += 1;
        } else {
            self.sources.push(row);
            self.starts.push(length + 1);
        }
    }

    pub fn len(&self) -> usize {
        self.starts[self.sources.len()]
    }

    /// Returns the rows at these places in the list, as ranges.
    pub fn runs(&self, places: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        overlaps(&self.starts, places)
            .map(|(run, within)| self.sources[run] + within.start..self.sources[run] + within.end)
    }

    pub fn row_at(&self, place: usize) -> usize {
        self.runs(place..place + 1)
            .next()
            .map_or(place, |rows| rows.start)
    }
}

impl FromIterator<usize> for Picks {
    fn from_iter<I: IntoIterator<Item = usize>>(rows: I) -> Self {
        let mut picks = Self::default();
        rows.into_iter().for_each(|row| picks.push(row));
        picks
    }
}

pub struct Picked {
    shape: ArrayShape,
    pub array: Shared,
    pub picks: Arc<Picks>,
}

pub fn picked(array: &Shared, picks: &Arc<Picks>) -> Shared {
    Arc::new(Picked {
        shape: ArrayShape {
            rows: picks.len(),
            ..array.shape().clone()
        },
        array: array.clone(),
        picks: picks.clone(),
    })
}

impl Array for Picked {
    fn shape(&self) -> &ArrayShape {
        &self.shape
    }

    fn read(&self, places: Range<usize>, out: &mut Vec<f64>) -> Result<()> {
        let ArrayShape {
            width, chunk_rows, ..
        } = self.shape;
        // Each run is paired with its offset in `out`.
        let mut runs = Vec::new();
        let mut end = out.len();
        for rows in self.picks.runs(places) {
            runs.push((rows.clone(), end));
            end += rows.len() * width;
        }
        if let [(rows, _)] = &runs[..] {
            return self.array.read(rows.clone(), out);
        }
        out.resize(end, 0.0);
        runs.sort_unstable_by_key(|(rows, _)| rows.start);
        let mut values = Vec::new();
        for near in runs.chunk_by(|(a, _), (b, _)| b.start <= a.end + chunk_rows.max(BRIDGED_ROWS))
        {
            let end = near.iter().map(|(rows, _)| rows.end).fold(0, usize::max);
            let span = near[0].0.start..end;
            values.clear();
            self.array.read(span.clone(), &mut values)?;
            for (rows, at) in near {
                let run = &values[(rows.start - span.start) * width..][..rows.len() * width];
                out[*at..][..run.len()].copy_from_slice(run);
            }
        }
        Ok(())
    }
}
