//! Linear Boltzmann policies: π(a|s) ∝ exp(θₐ·φ(s) + β·z(s, a)), over the actions on offer.
//!
//! The θ part is a multinomial logit, and the β part, whose weights all actions share, is
//! McFadden's conditional logit.

mod cloning;
mod collapse;
mod entropy;
mod family;
mod fit;
mod null_space;
mod rows;

pub use family::Boltzmann;
