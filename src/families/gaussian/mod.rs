//! Linear Gaussian policies: a ~ N(Θφ(s), Σ). One pass of moments serves every subset.

mod ceilings;
mod cloning;
mod drops;
mod family;
mod fit;
mod noise;
mod regression;
mod scores;
mod sweep;

pub use family::Gaussian;
pub use noise::{NOISE_FLOOR, bartlett_factor};
pub use regression::Regression;
