//! Everything that one run has found, before it is put into words.

use crate::design::Dataset;
use crate::families::{Description, Summary};
use crate::inference::TestDescription;
use crate::inference::checks::{Change, Checks, Misfit};
use crate::plan::Plan;
use crate::rules::Decision;

pub struct Findings<'a> {
    pub(super) plan: &'a Plan<'a>,
    pub(super) data: &'a Dataset<'a>,
    pub(super) family: Description,
    pub(super) summary: &'a Summary,
    pub(super) checks: Option<&'a Checks>,
    pub(super) misfit: Option<Misfit>,
    pub(super) change: Option<Change>,
    /// What a network has missed of a forbidden unit. It leaves the other claims standing.
    pub concealed: Option<Misfit>,
    /// Whether the run ended before the forbidden units could be checked.
    pub is_unchecked: bool,
    pub(super) test: TestDescription,
    pub(super) decision: &'a Decision<'a>,
}

impl<'a> Findings<'a> {
    pub fn new(
        plan: &'a Plan<'a>,
        checks: Option<&'a Checks>,
        misfit: Option<Misfit>,
        change: Option<Change>,
        decision: &'a Decision<'a>,
    ) -> Self {
        Self {
            plan,
            data: &plan.data,
            family: plan.family.describe(&plan.data),
            summary: decision.ledger.fitted.summary(),
            checks,
            misfit,
            change,
            concealed: None,
            is_unchecked: false,
            test: decision.ledger.evidence.describe(),
            decision,
        }
    }
}
