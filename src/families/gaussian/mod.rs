//! Linear Gaussian policies: a ~ N(Θφ(s), Σ). One pass of moments serves every subset.

pub(super) mod bartlett;
mod ceilings;
mod cloning;
mod drops;
mod family;
mod fit;
mod least_squares;
mod noise;
mod regression;
mod scores;
mod sweep;

pub use family::Gaussian;
pub use noise::NOISE_FLOOR;
pub use regression::Regression;
