//! All subsets below each prefix, in single precision.

use std::ops::Range;

use wgpu::Buffer;

use super::Gpu;
use super::dispatch::{Dispatch, Job, Output};
use super::kernel::Kernel;
use crate::Result;
use crate::base::ranges::ranges;
use crate::compute::{Counters, Phase, Prefix};

/// Units whose subsets one thread walks.
const LOW: usize = 8;
/// Every mask of one prefix fits, so splitting a job that overflows must end.
const CAPACITY: usize = 1 << 16;

impl Gpu {
    pub fn sweep(&self, prefixes: &[Prefix], counters: &Counters) -> Result<Vec<(usize, u32)>> {
        let limits = |prefix: &Prefix| {
            prefix
                .maybe
                .iter()
                .zip(&prefix.surely)
                .flat_map(|(&maybe, &surely)| [maybe, surely])
                .collect::<Vec<_>>()
        };
        let packed: Vec<f32> = prefixes
            .iter()
            .flat_map(|prefix| prefix.packed().chain(limits(prefix)))
            .map(|value| value.min(1e37) as f32)
            .collect();
        let (buffer, mut found) = (self.upload(&[&packed])?, Vec::new());
        for some in ranges(prefixes.len(), 4096) {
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
        let (units, low) = (like.units(), like.units().min(LOW));
        let mut kernel = Kernel::new(
            "sweep",
            &[("UNITS", units), ("OUTPUTS", like.outputs()), ("LOW", low)],
            &[],
        );
        kernel.group = Some(1 << (units - low));
        let output = Output {
            buffer: self.scratch(0, 2 + CAPACITY),
            words: 2 + CAPACITY,
            cleared_first: true,
        };
        let (job, threads) = (
            Job::new(range.start..range.start + CAPACITY, 0, 0),
            range.len() << (units - low),
        );
        let dispatch = Dispatch {
            kernel,
            job,
            buffers: vec![prefixes.clone(), output.buffer.clone()],
            threads,
        };
        let words: Vec<u32> =
            self.wait(self.submit(&[dispatch], &output)?, counters, Phase::Sweep)?;
        self.check_visited(std::iter::once(words[1].into()), threads)?;
        if let Some(masks) = words[2..].get(..words[0] as usize) {
            found.extend(
                masks
                    .iter()
                    .map(|word| (range.start + (word >> 16) as usize, word & 0xffff)),
            );
            return Ok(());
        }
        let middle = range.start.midpoint(range.end);
        self.sweep_range(like, prefixes, range.start..middle, counters, found)?;
        self.sweep_range(like, prefixes, middle..range.end, counters, found)
    }
}
