//! Policies with one tanh hidden layer.
//!
//! Two networks differ by the luck of their training, which no amount of held-out data averages
//! away. Every subset therefore starts from the same trained networks as the full policy, trains on
//! the same batches, and reports what luck remains.

mod family;
mod fit;
mod member;
mod round;
mod rows;
mod trainer;

pub use family::Neural;
