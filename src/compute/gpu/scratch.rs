//! Temporary buffers. Submissions run in order and each reads its own result, so all share them.

use wgpu::Buffer;

/// The size of an `f32`, `i32` or `u32`, which is all that kernels write.
pub const WORD_BYTES: usize = 4;

/// Which temporary buffer.
#[derive(Clone, Copy)]
pub enum Slot {
    /// What a kernel writes: its result, or a partial one for each chunk of rows.
    Results,
    /// Takes turns with `Results` at holding the levels of the tree that adds up partial results.
    Sums,
    /// What `predict` says about each row.
    Predictions,
    /// Each row's scores and then its residuals, or whatever else passes between two kernels.
    Scores,
}

impl Slot {
    pub const COUNT: usize = 4;
}

/// The largest buffer that each slot has needed so far.
pub type Scratch = [Option<Buffer>; Slot::COUNT];
