//! Which test answers a request.

use super::automatic::Automatic;
use super::evidence::{Procedure, Request};
use super::held_out::HeldOutTest;
use super::likelihood_ratio::LikelihoodRatio;
use super::robust::Robust;
use crate::families::Capabilities;
use crate::{Result, Test};

/// Refuses a test that could not give an answer.
pub fn choose(request: Request, family: Capabilities) -> Result<Box<dyn Procedure>> {
    Ok(match request.test {
        Test::Lr => Box::new(LikelihoodRatio(request)),
        _ if !family.scores => Box::new(HeldOutTest(request)),
        Test::Robust => Box::new(Robust::checked(request)?),
        Test::Auto => Box::new(Automatic(request)),
    })
}
