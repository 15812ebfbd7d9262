//! Adds up the partial results of chunks of rows, as a tree.

use wgpu::Buffer;

use super::device::Gpu;
use super::dispatch::{Dispatch, Output};
use super::kernel::{Kernel, Portion};
use super::scratch::Slot;

/// Partial results that one thread adds.
const FAN_IN: usize = 16;

impl Gpu {
    /// Appends the tree that adds up `chunks` partial results in [`Slot::Results`].
    pub(super) fn add_chunks(
        &self,
        dispatches: &mut Vec<Dispatch>,
        partial: Buffer,
        mut chunks: usize,
        words: usize,
    ) -> Output {
        let mut from = partial;
        let mut to = self.scratch(Slot::Sums, chunks.div_ceil(FAN_IN) * words);
        while chunks > 1 {
            let portion = Portion::new(0..chunks, words, FAN_IN);
            chunks = chunks.div_ceil(FAN_IN);
            dispatches.push(Dispatch {
                kernel: Kernel::Sum,
                portion,
                buffers: vec![from.clone(), to.clone()],
                threads: chunks * words,
            });
            std::mem::swap(&mut from, &mut to);
        }
        Output {
            buffer: from,
            words,
            cleared_first: false,
        }
    }
}
