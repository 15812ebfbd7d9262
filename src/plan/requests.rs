//! Translates the settings into the request that each lower layer takes.

use crate::design::{SurveyRequest, UnitRequest};
use crate::{
    Correction, Log, Monitor, Policy, Result, Rule, Search, Settings, Test, Unit, families,
    inference,
};

/// What tanh squashes into, if no bounds are given.
const SQUASHED_RANGE: (f64, f64) = (-1.0, 1.0);

impl Settings {
    pub(crate) fn tests_each_action(&self) -> bool {
        matches!(self.unit, Unit::Action | Unit::Parameter)
    }

    /// The paper's test is run exactly as it is, whatever the checks find.
    pub(crate) fn takes_remedies(&self) -> bool {
        self.test != Test::Lr
    }

    pub(crate) fn names_policy(&self) -> bool {
        self.policy.names_action_kind()
    }
}

/// Adds to [`family_request`] what the log's choice set says of the policy.
pub fn request_for(settings: &Settings, log: &Log) -> families::Request {
    let choice_set = log.choice_set.as_ref();
    families::Request {
        choice_set_actions: choice_set.map_or(0, |choice_set| choice_set.actions.len()),
        is_masked: choice_set.is_some_and(|choice_set| choice_set.mask.is_some()),
        has_per_action: choice_set.is_some_and(|choice_set| choice_set.features > 0),
        ..family_request(settings)
    }
}

pub fn family_request(settings: &Settings) -> families::Request {
    let squashed = settings.squash.is_some();
    let bounds = match settings.bounds[..] {
        [] if squashed => vec![SQUASHED_RANGE],
        _ => settings.bounds.clone(),
    };
    families::Request {
        policy: settings.policy,
        intercept: !settings.no_intercept,
        has_basis: settings.basis.is_some(),
        reference_action: settings.reference_action.clone(),
        sigma: settings.sigma.clone(),
        covariance: settings.covariance,
        bounds,
        squashed,
        hidden: settings.hidden,
        layers: settings.layers,
        seed: settings.seed,
        tests_each_action: settings.tests_each_action(),
        asks_pruning: settings.search == Some(Search::Pruned),
        asks_every_subset: settings.search == Some(Search::Exhaustive),
        asks_posterior: settings.rule == Rule::Bayesian,
        asks_ratio: settings.test == Test::Lr,
        choice_set_actions: 0,
        is_masked: false,
        has_per_action: false,
    }
}

pub fn survey_request(settings: &Settings) -> SurveyRequest<'_> {
    SurveyRequest {
        reference_action: settings.reference_action.as_deref(),
        kind_is_certain: settings.policy != Policy::Auto,
    }
}

pub fn unit_request<'a>(settings: &'a Settings, log: &Log) -> UnitRequest<'a> {
    UnitRequest {
        kind: settings.unit,
        groups: &settings.group,
        kept: &settings.keep,
        tests_lags: log.tests_lags(),
    }
}

pub fn test_request(settings: &Settings, units: usize) -> inference::Request {
    let comparisons = if settings.correction == Correction::None {
        1
    } else {
        units
    };
    inference::Request {
        test: settings.test,
        unit_level: settings.significance / comparisons as f64,
        min_effect: settings.min_effect,
        judges_sets: settings.rule != Rule::Simplified,
        seed: settings.seed,
    }
}

/// Several discrete action columns stay one joint action under the paper's test, or if an option
/// speaks of that action.
pub fn with_factored_actions(
    log: &Log,
    settings: &Settings,
    monitor: &Monitor,
) -> Result<Option<Log>> {
    let is_free = settings.takes_remedies() && !settings.names_policy();
    match is_free && settings.reference_action.is_none() {
        true => log.with_factored_actions(monitor),
        false => Ok(None),
    }
}
