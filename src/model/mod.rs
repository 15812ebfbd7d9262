//! Policy families, units and feature bases: plain descriptions and their equations.

mod bounds;
mod choices;
mod family;
mod terms;
mod units;

pub use bounds::Bounds;
pub use choices::{ChoiceCounts, Choices};
pub use family::{Family, MAX_PARAMETERS, NOISE_FLOOR, check_parameters};
pub use terms::Terms;
pub use units::{Subset, Units, Zeroed};
