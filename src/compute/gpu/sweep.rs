//! Sweeps all subsets below each prefix, in single precision.

use std::ops::Range;

use wgpu::Buffer;

use super::device::{Gpu, Slot};
use super::dispatch::{Dispatch, Output};
use super::kernel::{Kernel, Params};
use crate::Result;
use crate::base::ranges::ranges;
use crate::compute::{Counters, Phase, Prefix};

/// One thread walks the subsets of this many units.
const LOW: usize = 8;
/// A word of the result holds a mask in this many low bits, and its prefix above them.
const MASK_BITS: u32 = 16;
/// Every mask of one prefix fits, so splitting a range that overflows must end.
const CAPACITY: usize = 1 << MASK_BITS;
/// The count of masks, which leads `Found` in shaders/sweep.wgsl.
const HEADER_WORDS: usize = 1;
const PREFIXES_PER_SUBMISSION: usize = 4096;
/// This replaces an infinite limit, since shaders may assume that numbers are finite.
const LARGEST: f64 = 1e37;

/// The packed fit, then `maybe` and `surely` for each number of drops.
fn pack(prefix: &Prefix) -> impl Iterator<Item = f32> {
    let limits = prefix.maybe.iter().zip(&prefix.surely);
    let limits = limits.flat_map(|(&maybe, &surely)| [maybe, surely]);
    let values = prefix.packed().chain(limits);
    values.map(|value| value.min(LARGEST) as f32)
}

impl Kernel {
    pub(super) fn sweep(like: &Prefix) -> Self {
        Self::Sweep {
            units: like.units(),
            outputs: like.outputs(),
            low: like.units().min(LOW),
        }
    }
}

impl Gpu {
    pub fn sweep(&self, prefixes: &[Prefix], counters: &Counters) -> Result<Vec<(usize, u32)>> {
        let packed: Vec<f32> = prefixes.iter().flat_map(pack).collect();
        let buffer = self.upload(&[&packed])?;
        let mut found = Vec::new();
        for some in ranges(prefixes.len(), PREFIXES_PER_SUBMISSION) {
            self.sweep_range(&prefixes[0], &buffer, some, counters, &mut found)?;
        }
        found.sort_unstable();
        Ok(found)
    }

    fn sweep_range(
        &self,
        like: &Prefix,
        prefixes: &Buffer,
        range: Range<usize>,
        counters: &Counters,
        found: &mut Vec<(usize, u32)>,
    ) -> Result<()> {
        let threads = range.len() << like.units().saturating_sub(LOW);
        let size = HEADER_WORDS + CAPACITY;
        let output = Output::zeroed(self.scratch(Slot::Results, size), size);
        let dispatch = Dispatch {
            kernel: Kernel::sweep(like),
            // The kernel reads `first` as its first prefix, and `count` as the room for masks.
            params: Params::new(range.start..range.start + CAPACITY, 0, 0),
            buffers: vec![prefixes.clone(), output.buffer.clone()],
            threads,
        };
        let words: Vec<u32> = self.run(&[dispatch], output, counters, Phase::Sweep)?;
        let count = words[0] as usize;
        if let Some(masks) = words[HEADER_WORDS..].get(..count) {
            found.extend(masks.iter().map(|word| {
                let prefix = range.start + (word >> MASK_BITS) as usize;
                (prefix, word % (1 << MASK_BITS))
            }));
            return Ok(());
        }
        let middle = range.start.midpoint(range.end);
        self.sweep_range(like, prefixes, range.start..middle, counters, found)?;
        self.sweep_range(like, prefixes, middle..range.end, counters, found)
    }
}
