//! What every layer uses, and knows nothing of logs or policies.

#[macro_use]
pub mod message;

pub mod adam;
pub mod chi_square;
pub mod error;
pub mod linalg;
pub mod mixture;
pub mod monitor;
pub mod neighbours;
pub mod ordered;
pub mod random;
pub mod ranges;
pub mod remote;
pub mod simd;
pub mod tails;
pub mod temporary;
#[cfg(test)]
pub mod testing;
pub mod triangular;
pub mod wire;
pub mod words;
