//! Chooses the test procedure from `--test` and from what the family can provide.

use super::automatic::Automatic;
use super::evidence::{Procedure, Request};
use super::held_out::HeldOutTest;
use super::likelihood_ratio::LikelihoodRatio;
use crate::Test;
use crate::families::Capabilities;

pub fn choose(request: Request, family: Capabilities) -> Box<dyn Procedure> {
    match request.test {
        Test::Lr => Box::new(LikelihoodRatio(request)),
        _ if !family.scores => Box::new(HeldOutTest(request)),
        Test::Robust | Test::Auto => Box::new(Automatic(request)),
    }
}
