//! Refuses the settings that are wrong for any log.

use std::ops::Range;

use super::requests::family_request;
use crate::base::error::refuse_first;
use crate::{Basis, Correction, Device, Result, Rule, Settings, families};

/// Beyond these, σ² overflows or underflows.
const SIGMA_RANGE: Range<f64> = 1e-150..1e150;

const MAX_DEVICES: usize = 64;

impl Settings {
    /// Refuses what is wrong whatever the log holds. Every run does this first; call it to learn of
    /// a mistake before a long read.
    pub fn validate(&self) -> Result<()> {
        self.check_values()?;
        self.check_combinations()?;
        families::check_options(&family_request(self))
    }

    fn check_values(&self) -> Result<()> {
        let is_probability = self.significance > 0.0 && self.significance < 1.0;
        let is_effect = (0.0..f64::INFINITY).contains(&self.min_effect);
        let are_deviations = self.sigma.iter().all(|sigma| SIGMA_RANGE.contains(sigma));
        let are_ordered = self.bounds.iter().all(|(low, high)| low < high);
        let is_empty_basis = matches!(self.basis, Some(Basis::Poly(0) | Basis::Rbf(0)));
        let is_unfilled =
            |(name, members): &(String, Vec<String>)| name.is_empty() || members.is_empty();
        refuse_first(&[
            (!is_probability, "[--significance] must lie between 0 and 1"),
            (!is_effect, "[--min-effect] must be zero or more"),
            (!are_deviations, "[--sigma] must be a positive number"),
            (!are_ordered, "[--bounds] needs LOW below HIGH"),
            (self.max_fits == Some(0), "[--max-fits] must be at least 1"),
            (is_empty_basis, "[--basis] needs a size of at least 1"),
            (
                self.group.iter().any(is_unfilled),
                "[--group] needs a name and at least one feature",
            ),
        ])
    }

    fn check_combinations(&self) -> Result<()> {
        let is_simplified = self.rule == Rule::Simplified;
        let has_open_bound = self
            .bounds
            .iter()
            .any(|(low, high)| (high - low).is_infinite());
        refuse_first(&[
            (
                !self.devices.is_empty() && self.backend == Device::Cpu,
                "[--devices] names GPUs, so leave out [--backend cpu]",
            ),
            (
                self.devices.len() > MAX_DEVICES,
                "[--devices] takes at most 64 adapters",
            ),
            (
                self.squash.is_some() && has_open_bound,
                "[--squash] needs finite [--bounds]",
            ),
            (
                self.correction == Correction::Holm && !is_simplified,
                "[--correction holm] applies only to [--rule simplified]",
            ),
            (
                self.search.is_some() && is_simplified,
                "[--search] applies to [--rule combinatorial] or [bayesian]; the simplified rule makes \
                 one fit per unit",
            ),
            (
                !self.forbid.is_empty() && self.min_effect == 0.0,
                "no log can show that an effect is exactly zero, so [--forbid] needs [--min-effect], the least \
                 that would matter, such as 0.005 nats per step",
            ),
            (
                self.rule == Rule::Bayesian && self.min_effect > 0.0 && self.forbid.is_empty(),
                "[--min-effect] is a threshold for tests, and does not apply to [--rule bayesian]",
            ),
            (
                self.tests_each_action() && !self.group.is_empty(),
                "[--group] gathers features, so it needs [--unit feature] or [sensor]",
            ),
        ])
    }
}
