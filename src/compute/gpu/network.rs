//! Forward and backward passes of many networks.

use std::ops::Range;

use wgpu::Buffer;

use super::Gpu;
use super::dispatch::{Dispatch, Job};
use super::kernel::Kernel;
use crate::Result;
use crate::compute::{Counters, Phase};
use crate::compute::{Network, Readout};

impl Gpu {
    pub fn upload_network_rows(&self, values: &[f32]) -> Result<Buffer> {
        self.upload(&[values])
    }

    pub fn network(
        &self,
        shape: Network,
        rows: &Buffer,
        ranges: &[Range<usize>],
        weights: &[f32],
        gradient: bool,
        counters: &Counters,
    ) -> Result<Vec<Vec<f32>>> {
        let members = weights.len() / shape.parameters();
        let words = members * (2 + if gradient { shape.parameters() } else { 0 });
        let kernel = Kernel::new(
            "network",
            &[
                ("INPUTS", shape.inputs),
                ("HIDDEN", shape.hidden),
                ("OUTPUTS", shape.outputs),
            ],
            &[
                ("GAUSSIAN", shape.readout == Readout::Normal),
                ("GRADIENT", gradient),
            ],
        );
        let weights = self.upload(&[weights])?;
        let most = self
            .steps_per_thread(2 * shape.parameters() + 8 * (shape.hidden + shape.outputs))
            .min(self.tuning.chunk_rows / 4);
        let reduce = |range: &Range<usize>| {
            let per_chunk =
                4 * (range.len() * members / (4 * self.enough_threads())).clamp(1, most);
            let mut total = vec![0.0; words - members];
            for some in crate::base::ranges::ranges(
                range.len(),
                per_chunk * (self.scratch_bytes() / (4 * words)).max(1),
            ) {
                let chunks = some.len().div_ceil(per_chunk);
                let partial = self.scratch(0, chunks * words);
                let job = Job::new(
                    range.start + some.start..range.start + some.end,
                    members,
                    per_chunk,
                );
                let buffers = vec![rows.clone(), weights.clone(), partial.clone()];
                let mut dispatches = vec![Dispatch {
                    kernel: kernel.clone(),
                    job,
                    buffers,
                    threads: chunks * members,
                }];
                let output = self.add_chunks(&mut dispatches, partial, chunks, words);
                let sums: Vec<f32> =
                    self.wait(self.submit(&dispatches, &output)?, counters, Phase::Network)?;
                self.check_visited(
                    sums[words - members..].iter().map(|&count| count.into()),
                    some.len(),
                )?;
                total
                    .iter_mut()
                    .zip(sums)
                    .for_each(|(total, sum)| *total += sum);
            }
            Ok(total)
        };
        ranges.iter().map(reduce).collect()
    }
}
