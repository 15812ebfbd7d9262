//! Refusals that need no log.

use crate::base::error::refuse;
use crate::{Basis, Correction, Covariance, Policy, Result, Rule, Search, Settings, Unit};

impl Settings {
    /// Refuses what is wrong whatever the log holds.
    ///
    /// Every run starts with this check. Call it to learn of a mistake before a long read.
    pub fn validate(&self) -> Result<()> {
        let neural = self.policy == Policy::Neural;
        let full = self.covariance == Covariance::Full;
        let bounded = !self.bounds.is_empty() || self.squash.is_some();
        let per_action = matches!(self.unit, Unit::Action | Unit::Parameter);
        let faults = [
            (
                !(self.significance > 0.0 && self.significance < 1.0),
                "--significance must lie between 0 and 1",
            ),
            (
                !(0.0..f64::INFINITY).contains(&self.min_effect),
                "--min-effect must be zero or more",
            ),
            (
                !self
                    .sigma
                    .iter()
                    .all(|sigma| (1e-150..1e150).contains(sigma)),
                "--sigma must be a positive number",
            ),
            (
                !self.bounds.iter().all(|(low, high)| low < high),
                "--bounds needs LOW below HIGH",
            ),
            (
                self.squash.is_some()
                    && self
                        .bounds
                        .iter()
                        .any(|(low, high)| (high - low).is_infinite()),
                "--squash needs finite --bounds",
            ),
            (self.max_fits == Some(0), "--max-fits must be at least 1"),
            (
                matches!(self.basis, Some(Basis::Poly(0) | Basis::Rbf(0))),
                "--basis needs a size of at least 1",
            ),
            (
                self.correction == Correction::Holm && self.rule != Rule::Simplified,
                "--correction holm applies only to --rule simplified",
            ),
            (
                self.search.is_some() && self.rule == Rule::Simplified,
                "--search applies to --rule combinatorial or bayesian; the simplified rule makes one fit per unit",
            ),
            (
                self.rule == Rule::Bayesian && self.min_effect > 0.0,
                "--min-effect is a threshold for tests, and does not apply to --rule bayesian",
            ),
            (
                full && per_action,
                "--covariance full ties the action dimensions together, so it cannot test action or parameter units",
            ),
            (
                full && !self.sigma.is_empty(),
                "--sigma fixes the noise and --covariance full estimates it; give one of them",
            ),
            (
                full && bounded,
                "bounded actions are fitted a dimension at a time; leave out --covariance full",
            ),
            (
                per_action && !self.group.is_empty(),
                "--group gathers features, so it needs --unit feature or sensor",
            ),
            (
                self.hidden.is_some() && !neural,
                "--hidden needs --policy neural",
            ),
            (
                self.hidden
                    .is_some_and(|hidden| !(1..=256).contains(&hidden)),
                "--hidden must be from 1 to 256",
            ),
            (
                neural && self.basis.is_some(),
                "--policy neural learns its own basis; leave out --basis",
            ),
            (
                neural && per_action,
                "a network shares its weights among actions, so --policy neural tests features or sensors only",
            ),
            (
                neural && self.rule == Rule::Bayesian,
                "--rule bayesian needs a linear policy; try it with --basis",
            ),
            (
                neural && self.search == Some(Search::Pruned),
                "pruning is not exact for networks; use --search exhaustive",
            ),
            (
                neural && (full || bounded || self.no_intercept || !self.sigma.is_empty()),
                "--policy neural takes none of --covariance full, --sigma, --bounds, --squash and --no-intercept",
            ),
        ];
        match faults.iter().find(|(applies, _)| *applies) {
            Some((_, fault)) => refuse!(Usage, "{fault}"),
            None => Ok(()),
        }
    }
}
