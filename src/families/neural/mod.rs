//! Policies that are networks: deep ones for the held-out test, and the paper's for its own.

mod deep;
mod family;
mod gathered;

pub use family::Neural;
