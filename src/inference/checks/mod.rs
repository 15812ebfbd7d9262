//! Cheap checks of what the tests assume, on the sample.

mod bends;
mod curves;
mod dependence;
mod misfit;
mod outliers;
mod panel;
mod piles;
mod residuals;
mod sample;
mod spread;
mod stand_ins;
mod wide;

pub use dependence::Dependence;
pub use misfit::Misfit;
pub use outliers::{Outlier, outliers};
pub use piles::piles;
pub use residuals::Checks;
pub use stand_ins::{Claim, stand_in};
pub use wide::wide_stand_in;
