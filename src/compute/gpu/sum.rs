//! Adds up the partial results of chunks of rows, by a tree reduction.

use wgpu::Buffer;

use super::device::{Gpu, Slot};
use super::dispatch::{Dispatch, Output};
use super::kernel::{Kernel, Params};

/// One thread adds this many partial results.
pub const FAN_IN: usize = 16;

impl Gpu {
    /// Returns the dispatches that add up `chunks` partial results. With `adding`, `total` is one
    /// more term.
    pub(super) fn add_chunks(
        &self,
        partial: Buffer,
        mut chunks: usize,
        total: &Output,
        adding: bool,
    ) -> Vec<Dispatch> {
        let words = total.words;
        let level = |chunks: usize, from: &Buffer, to: &Buffer, adding: bool| Dispatch {
            kernel: Kernel::Sum { adding },
            params: Params::new(0..chunks, words, chunks.min(FAN_IN)),
            buffers: vec![from.clone(), to.clone()],
            threads: chunks.div_ceil(FAN_IN) * words,
        };
        let mut levels = Vec::new();
        let mut from = partial;
        if chunks > FAN_IN {
            let mut to = self.scratch(Slot::Sums, chunks.div_ceil(FAN_IN) * words);
            while chunks > FAN_IN {
                levels.push(level(chunks, &from, &to, false));
                chunks = chunks.div_ceil(FAN_IN);
                std::mem::swap(&mut from, &mut to);
            }
        }
        levels.push(level(chunks, &from, &total.buffer, adding));
        levels
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;
    use crate::compute::tests::exclusive_hardware;
    use crate::compute::{Counters, Phase};

    #[test]
    fn a_loop_that_is_too_long_for_the_driver_is_an_error_or_else_finishes() {
        let Some((_, gpu)) = exclusive_hardware() else {
            return;
        };
        let terms = 1 << 19;
        let output = Output::zeroed(gpu.scratch(Slot::Sums, 1), 1);
        let ones = gpu.upload(&[&vec![1f32; terms]]).unwrap();
        let dispatch = Dispatch {
            kernel: Kernel::Sum { adding: false },
            params: Params::new(0..terms, 1, terms),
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
