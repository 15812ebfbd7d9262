//! Tests, which turn fits, scores or refits into ln p and critical values.
//!
//! `registry.rs` chooses the procedure, and `select.rs` reads the findings of the diagnostics.
//! `pipeline/mod.rs` has the table of which test runs when.

mod automatic;
mod evidence;
mod flips;
mod held_out;
mod intervals;
mod likelihood_ratio;
mod reference;
mod registry;
mod robust;
pub mod select;

pub use evidence::{Caveat, ClusterUse, Evidence, Procedure, Request, TestDescription};
pub use registry::choose;
