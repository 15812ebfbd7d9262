//! Tests, which turn fits, scores or refits into ln p and critical values.
//!
//! [`choose`] picks the procedure, and `select.rs` reads the findings of the diagnostics.
//! docs/method.md has the table of which test runs when.

mod automatic;
mod evidence;
mod flips;
mod held_out;
mod intervals;
mod likelihood_ratio;
mod reference;
mod robust;
pub mod select;

pub use evidence::{Caveat, ClusterUse, Evidence, Procedure, Request, TestDescription};

use self::automatic::Automatic;
use self::held_out::HeldOutTest;
use self::likelihood_ratio::LikelihoodRatio;
use crate::Test;
use crate::families::Capabilities;

/// Chooses the procedure from `--test` and from what the family can provide.
pub fn choose(request: Request, family: Capabilities) -> Box<dyn Procedure> {
    match request.test {
        Test::Lr => Box::new(LikelihoodRatio(request)),
        _ if !family.scores => Box::new(HeldOutTest(request)),
        Test::Robust | Test::Auto => Box::new(Automatic(request)),
    }
}
