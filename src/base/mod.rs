//! What every layer uses, and knows nothing of logs or policies.

pub mod adam;
pub mod error;
pub mod linalg;
pub mod monitor;
pub mod ordered;
pub mod random;
pub mod ranges;
pub mod remote;
pub mod simd;
#[cfg(test)]
pub mod testing;
pub mod triangular;
pub mod wire;
pub mod words;
