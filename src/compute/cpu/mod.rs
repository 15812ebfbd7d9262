//! Runs the kernels on the CPU, in either precision, with SIMD chosen at run time.

mod affine;
mod choice_set;
mod gradient;
mod heads;
mod information;
mod kernel;
mod lagged;
mod lanes;
mod layers;
mod moments;
mod optimiser;
mod predict;
mod product;
mod special;
mod sweep;
mod table;
mod training;

pub use affine::{Affine, compressed, narrow};
pub use heads::{lapse_odds, logistic_scale};
pub use kernel::Kernel;
pub use lagged::{DECAY_RATES, LaggedProducts, Series};
pub use lanes::{Real, description};
pub use layers::rectified;
pub use moments::{extents, moments};
pub use predict::Prediction;
pub use sweep::sweep;
pub use table::{STRIP, Table};
pub use training::{assess, train};
