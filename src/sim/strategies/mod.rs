//! Ways to choose the next configuration.

pub mod coverage;
pub mod gradient;
