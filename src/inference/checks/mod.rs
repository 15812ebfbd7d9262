//! Cheap checks of what the tests assume, on the sample.

mod curves;
mod dependence;
mod outliers;
mod panel;
mod piles;
mod residuals;
mod sample;

pub use dependence::Dependence;
pub use outliers::{Outlier, outliers};
pub use piles::piles;
pub use residuals::Checks;
