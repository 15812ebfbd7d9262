//! Linear Boltzmann policies: π(a|s) ∝ exp(θₐ·φ(s)).

mod cloning;
mod collapse;
mod entropy;
mod family;
mod fit;
mod rows;

pub use family::Boltzmann;
