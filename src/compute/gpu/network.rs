//! Forward and backward passes of many networks.

use std::ops::Range;

use wgpu::Buffer;

use super::device::Gpu;
use super::dispatch::{Dispatch, Output};
use super::kernel::{Kernel, Portion};
use super::scratch::Slot;
use crate::Result;
use crate::base::ranges::ranges;
use crate::compute::{Counters, Network, Phase};

/// Rows that a thread takes at a time.
const STEP_ROWS: usize = 4;

impl Gpu {
    pub fn upload_network_rows(&self, values: &[f32]) -> Result<Buffer> {
        self.upload(&[values])
    }

    pub fn network(
        &self,
        shape: Network,
        rows: &Buffer,
        row_ranges: &[Range<usize>],
        weights: &[f32],
        gradient: bool,
        counters: &Counters,
    ) -> Result<Vec<Vec<f32>>> {
        let members = weights.len() / shape.parameters();
        let entries = 1 + if gradient { shape.parameters() } else { 0 };
        let words = members * entries;
        let weights = self.upload(&[weights])?;
        let iterations = 2 * shape.parameters() + 8 * (shape.hidden + shape.outputs);
        let accurate_steps = self.tuning.chunk_rows / STEP_ROWS;
        let most_steps = self.steps_per_thread(iterations).min(accurate_steps);
        let most_chunks = (self.scratch_words() / words).max(1);
        let reduce = |range: &Range<usize>| {
            let busy_steps = range.len() * members / (STEP_ROWS * self.enough_threads());
            let per_chunk = STEP_ROWS * busy_steps.clamp(1, most_steps);
            let mut totals = vec![0.0; words];
            for some in ranges(range.len(), per_chunk * most_chunks) {
                let some = range.start + some.start..range.start + some.end;
                let chunks = some.len().div_ceil(per_chunk);
                let partial = self.scratch(Slot::Results, chunks * words);
                let mut dispatches = vec![Dispatch {
                    kernel: Kernel::network(shape, gradient),
                    portion: Portion::new(some.clone(), members, per_chunk),
                    buffers: vec![rows.clone(), weights.clone(), partial.clone()],
                    threads: chunks * members,
                }];
                let output = Output {
                    buffer: self.scratch(Slot::Scores, words),
                    words,
                    cleared_first: false,
                };
                dispatches.extend(self.add_chunks(partial, chunks, &output, false));
                let sums: Vec<f32> = self.run(&dispatches, output, counters, Phase::Network)?;
                for (total, sum) in totals.iter_mut().zip(sums) {
                    *total += sum;
                }
            }
            Ok(totals)
        };
        row_ranges.iter().map(reduce).collect()
    }
}
