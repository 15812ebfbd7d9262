//! Cheap checks of what the tests assume, on the sample.

mod bends;
mod change;
mod copies;
mod curves;
mod dependence;
mod fixed;
mod misfit;
mod noise;
mod ordered;
mod outliers;
mod panel;
mod piles;
mod residuals;
mod retest;
mod sample;
mod segments;
mod spread;
mod stand_ins;
mod strain;
mod wide;

pub use change::{Change, drifting_claim};
pub use copies::copies;
pub use dependence::trusted_blocks;
pub use fixed::Fixed;
pub use misfit::Misfit;
pub use ordered::looks_like_amounts;
pub use outliers::{Outlier, outliers};
pub use piles::{Pile, piles};
pub use residuals::{Checks, change_in_least_squares, is_linear_in_amounts};
pub use retest::Claim;
pub use stand_ins::stand_in;
pub use strain::Strain;
pub use wide::wide_stand_in;
