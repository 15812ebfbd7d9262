//! The paper's networks: one tanh hidden layer, fitted to all rows, for the likelihood ratio.
//!
//! Two networks differ by the luck of their training. Every subset therefore starts from the same
//! trained networks as the full policy, and trains on the same batches.

mod fit;
mod member;
mod round;
mod rows;
mod trainer;

pub use fit::ShallowFit;
