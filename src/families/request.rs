//! What a caller has asked of the policy.

use crate::{Covariance, Policy};

#[derive(Debug, Clone)]
pub struct Request {
    pub policy: Policy,
    pub intercept: bool,
    pub has_basis: bool,
    pub reference_action: Option<String>,
    /// The known noise: none, one for all action dimensions, or one for each.
    pub sigma: Vec<f64>,
    pub covariance: Covariance,
    /// Likewise none, one or one for each. Squashed actions always have some.
    pub bounds: Vec<(f64, f64)>,
    pub squashed: bool,
    pub hidden: Option<usize>,
    pub seed: u64,
    /// Whether a unit may feed one action and not the others.
    pub tests_each_action: bool,
    pub asks_pruning: bool,
    pub asks_posterior: bool,
}

impl Request {
    pub fn is_bounded(&self) -> bool {
        !self.bounds.is_empty()
    }

    pub fn has_full_covariance(&self) -> bool {
        self.covariance == Covariance::Full
    }
}
