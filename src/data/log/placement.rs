//! Which worker holds which of a log's rows.

use std::ops::Range;
use std::sync::Arc;

use super::selection::Selection;
use crate::base::ranges::overlaps;
use crate::base::remote::{Broadcast, Link};

/// Stretches of rows, each with its worker slot.
pub struct Placement {
    /// Where each stretch starts, followed by the number of rows.
    starts: Vec<usize>,
    slots: Vec<usize>,
}

/// A log whose rows lie with workers.
pub struct RemoteLog {
    pub link: Arc<Link>,
    /// A worker makes the same log from this, with [`Log::at`](super::Log::at).
    pub log: Broadcast,
    pub placement: Placement,
}

impl Placement {
    /// Takes each stretch's worker slot and length.
    pub(super) fn new(stretches: Vec<(usize, usize)>) -> Self {
        let mut placement = Self {
            starts: vec![0],
            slots: Vec::new(),
        };
        for together in stretches.chunk_by(|a, b| a.0 == b.0) {
            let length: usize = together.iter().map(|(_, length)| length).sum();
            placement
                .starts
                .push(placement.starts[placement.slots.len()] + length);
            placement.slots.push(together[0].0);
        }
        placement
    }

    pub fn slot_of(&self, row: usize) -> usize {
        self.slots[self.starts[1..].partition_point(|&end| end <= row)]
    }

    /// The stretches of some rows that share a worker slot, in order.
    pub(super) fn stretches(
        &self,
        rows: Range<usize>,
    ) -> impl Iterator<Item = (usize, Range<usize>)> {
        let stretches = overlaps(&self.starts, rows).filter(|(_, within)| !within.is_empty());
        stretches.map(|(index, within)| {
            (
                self.slots[index],
                self.starts[index] + within.start..self.starts[index] + within.end,
            )
        })
    }

    /// As [`Self::stretches`], for any selection of rows.
    pub fn split(&self, rows: &Selection) -> Vec<(usize, Selection)> {
        let stretches: Vec<_> = rows
            .ranges()
            .flat_map(|range| self.stretches(range))
            .collect();
        let joined = |together: &[(usize, Range<usize>)]| {
            (
                together[0].0,
                together.iter().map(|(_, range)| range.clone()).collect(),
            )
        };
        stretches.chunk_by(|a, b| a.0 == b.0).map(joined).collect()
    }
}
