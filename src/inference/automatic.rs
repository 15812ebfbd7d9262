//! The likelihood ratio, unless the checks find that steps depend on each other.

use super::checks::Checks;
use super::evidence::{Evidence, Procedure, Request};
use super::likelihood_ratio::LikelihoodRatio;
use super::robust::Robust;
use crate::Result;
use crate::design::Dataset;
use crate::families::Fitted;

pub struct Automatic(pub Request);

impl Procedure for Automatic {
    fn examine<'a>(
        &self,
        data: &Dataset,
        fitted: &'a dyn Fitted,
        checks: Option<&Checks>,
    ) -> Result<Box<dyn Evidence + 'a>> {
        if checks.is_some_and(|checks| checks.dependence.terms.is_some()) {
            Robust(self.0).examine(data, fitted, checks)
        } else {
            LikelihoodRatio(self.0).examine(data, fitted, checks)
        }
    }
}
