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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;
    use crate::compute::tests::own_hardware;
    use crate::compute::{Counters, Phase};

    #[test]
    fn a_loop_that_is_too_long_for_the_driver_is_an_error_or_else_finishes() {
        let Some((_, gpu)) = own_hardware() else {
            return;
        };
        let terms = 1 << 19;
        let output = Output {
            buffer: gpu.scratch(Slot::Sums, 1),
            words: 1,
            cleared_first: true,
        };
        let ones = gpu.upload(&[&vec![1f32; terms]]).unwrap();
        let dispatch = Dispatch {
            kernel: Kernel::Sum,
            portion: Portion::new(0..terms, 1, terms),
            buffers: vec![ones, output.buffer.clone()],
            threads: 1,
        };
        match gpu.run::<f32>(&[dispatch], output, &Counters::default(), Phase::Gradient) {
            Ok(sum) => assert_eq!(sum, [terms as f32]),
            Err(Error::Device(cause)) => assert!(cause.contains("short"), "{cause}"),
            Err(other) => panic!("{other}"),
        }
    }
}
