//! Everything that one run has found, before it is put into words.

use crate::Log;
use crate::design::Dataset;
use crate::diagnostics::{Check, Finding};
use crate::families::{Description, Size, Summary};
use crate::inference::TestDescription;
use crate::plan::Plan;
use crate::rules::Decision;

/// The log as the user gave it, before any remedy left rows out or added lags.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub(super) log: &'a Log,
    /// These are [`Dataset::rows`] and [`Dataset::records`].
    pub(super) rows: usize,
    pub(super) records: usize,
}

impl<'a> Source<'a> {
    pub fn new(data: &Dataset<'a>) -> Self {
        Self {
            log: data.executor.log,
            rows: data.rows(),
            records: data.records(),
        }
    }
}

pub struct Analysis<'a> {
    /// This is the plan of the model that was tested.
    pub(super) plan: &'a Plan<'a>,
    /// This is the same plan without the lags that were added for the agent's memory.
    pub(super) markov: &'a Plan<'a>,
    pub(super) source: Source<'a>,
    pub(super) data: &'a Dataset<'a>,
    pub(super) family: Description,
    pub(super) summary: &'a Summary,
    pub(super) findings: &'a [Finding],
    /// Whether the run ended before the forbidden units could be checked.
    pub is_unchecked: bool,
    /// The names of the actions, and each unit's effect on them.
    pub sizes: Option<(Vec<String>, Vec<Size>)>,
    /// Whether any unit or group predicts the action, confirmed or not.
    pub(super) has_claims: bool,
    pub(super) test: TestDescription,
    pub(super) decision: &'a Decision<'a>,
}

impl<'a> Analysis<'a> {
    pub fn new(
        plan: &'a Plan<'a>,
        markov: &'a Plan<'a>,
        source: Source<'a>,
        findings: &'a [Finding],
        decision: &'a Decision<'a>,
    ) -> Self {
        Self {
            plan,
            markov,
            source,
            data: &plan.data,
            family: plan.family.describe(&plan.data),
            summary: decision.fit_cache.fitted.summary(),
            findings,
            is_unchecked: false,
            sizes: None,
            has_claims: !decision.unconfirmed.is_clear() || !decision.claims().is_empty(),
            test: decision.fit_cache.evidence.describe(),
            decision,
        }
    }

    /// Finds the first failure of this check that no new model has remedied.
    pub(super) fn standing(&self, check: Check) -> Option<&Finding> {
        self.findings
            .iter()
            .find(|finding| finding.check == check && finding.stands())
    }

    /// Finds nonlinearity or heteroskedasticity that a linear policy misses. What a network misses
    /// of a forbidden unit concerns only the gate.
    pub(super) fn misfit(&self) -> Option<&Finding> {
        let misfit = self
            .standing(Check::Nonlinearity)
            .or(self.standing(Check::Heteroskedasticity));
        misfit.filter(|_| self.plan.family.capabilities().scores)
    }
}
