//! Linear Gaussian policies whose actions were clipped: a Tobit likelihood for each dimension.

mod dimension;
mod family;
mod fit;
mod sharpness;

pub use family::Censored;
