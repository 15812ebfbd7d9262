//! Tests, which turn fits, scores or refits into ln p and critical values, and checks of what they
//! assume.

mod automatic;
pub mod checks;
mod evidence;
mod flips;
mod held_out;
mod intervals;
mod likelihood_ratio;
mod mixture;
mod reference;
mod registry;
mod robust;
mod tails;
mod threshold;

pub use evidence::{Caveat, ClusterUse, Evidence, Procedure, Request, TestDescription};
pub use registry::choose;
pub use threshold::ChiSquare;
