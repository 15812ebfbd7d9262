//! Linear Gaussian policies whose actions were clipped: a Tobit likelihood for each dimension.

mod dimension;
mod family;
mod fit;

pub use family::Censored;
