//! Linear Boltzmann policies: π(a|s) ∝ exp(θₐ·φ(s) + β·z(s, a)), over the actions on offer.

mod cloning;
mod collapse;
mod entropy;
mod family;
mod fit;
mod rows;
mod unseen;

pub use family::Boltzmann;
