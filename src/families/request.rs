//! What a caller has asked of the policy.

use crate::{Covariance, Policy};

#[derive(Debug, Clone)]
pub struct Request {
    pub policy: Policy,
    pub intercept: bool,
    pub has_basis: bool,
    pub reference_action: Option<String>,
    /// The known noise has no value, one for all action dimensions, or one for each.
    pub sigma: Vec<f64>,
    pub covariance: Covariance,
    /// There are none, one or one for each, as for `sigma`. Squashed actions always have some.
    pub bounds: Vec<(f64, f64)>,
    pub squashed: bool,
    pub hidden: Option<usize>,
    pub layers: Option<usize>,
    pub seed: u64,
    /// Whether a unit may feed one action and not the others.
    pub tests_each_action: bool,
    pub asks_pruning: bool,
    pub asks_every_subset: bool,
    pub asks_posterior: bool,
    /// Whether the test is to be the paper's likelihood ratio.
    pub asks_ratio: bool,
    /// These three describe the log's choice set. Before there is a log, it is empty.
    pub choice_set_actions: usize,
    pub is_masked: bool,
    pub has_per_action: bool,
}

impl Request {
    /// Whether a run may fall back from the linear family to a network by itself. Each of these
    /// options asks for something that only a linear policy gives.
    pub fn allows_fallback(&self) -> bool {
        let shapes_the_policy = self.has_basis
            || !self.intercept
            || !self.sigma.is_empty()
            || self.has_full_covariance();
        let needs_exact_fits = self.asks_ratio || self.asks_every_subset;
        self.policy == Policy::Auto
            && !(shapes_the_policy || needs_exact_fits || self.tests_each_action)
    }

    pub fn is_bounded(&self) -> bool {
        !self.bounds.is_empty()
    }

    pub fn has_full_covariance(&self) -> bool {
        self.covariance == Covariance::Full
    }
}
