//! The result of a run, as callers and the JSON see it.

use serde::{Deserialize, Serialize};

use super::audit::{Audit, Swapped};
use super::checks::{CheckResult, Doubt, Memory};
use super::gate::Gate;
use super::groups::{CloseGroup, Group};
use super::log_summary::LogSummary;
use super::responses::Responses;
use super::warning::Warning;
use crate::base::error::refuse;
use crate::base::wire::{Word, word};
use crate::compare::AgentSample;
use crate::design::Subset;
use crate::families::{Description, Fit};
use crate::inference::TestDescription;
use crate::{FittedPolicy, Result, Settings};

/// The version of every JSON object that the program prints.
pub const SCHEMA: u32 = 1;

/// The answer for one agent. It displays as the text that `psi identify` prints, and serialises to
/// its JSON.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Report {
    pub(crate) schema: u32,
    /// The log's steps that are free of gaps.
    pub rows: usize,
    /// Episodes, if the log marks them.
    pub episodes: Option<usize>,
    /// `boltzmann`, `gaussian` or `neural`.
    pub policy: String,
    pub(crate) families: Vec<Tried>,
    /// `simplified`, `combinatorial` or `bayesian`.
    pub rule: String,
    /// `lr`, `held_out`, or `robust` if any unit took that test.
    pub test: String,
    /// Where the rows were reduced.
    pub backend: BackendUsed,
    /// The log-likelihood of the full policy.
    #[serde(skip_serializing_if = "is_unknown")]
    pub log_likelihood: f64,
    /// Each unit's drop-one test, in the log's order, whatever the rule.
    pub units: Vec<UnitResult>,
    /// The answer: one set of units, or several that explain the log equally well.
    pub identified: Vec<Vec<String>>,
    /// Whether the units called used explain the log as well as all of them do. None if no test
    /// could tell.
    pub sufficient: Option<bool>,
    /// If the used units are not sufficient, at least one unit from each of these groups is needed,
    /// though none can be claimed alone.
    pub one_of: Vec<Vec<String>>,
    /// The groups of [`Self::one_of`] with their effects, under any larger groups that hold several.
    pub groups: Vec<Group>,
    pub(crate) close_groups: Vec<CloseGroup>,
    /// The names of the discrete actions, or of a continuous action's dimensions. See
    /// [`UnitResult::change_by_action`].
    pub actions: Vec<String>,
    /// How far back the agent looks, if [`ReadOptions::lags`](crate::ReadOptions::lags) was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<History>,
    /// What the agent was found to carry over from earlier steps, if anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Memory>,
    /// Each assumption that was checked.
    pub checks: Vec<CheckResult>,
    /// The rulings on the units in [`Settings::forbid`], if there are any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<Gate>,
    /// False if a search was cut short or not exhaustive, or a fit did not converge.
    pub complete: bool,
    /// Whether a check failed that no test made up for. No unit that it concerns is then called used,
    /// except by [`Test::Lr`](crate::Test::Lr).
    pub doubtful: bool,
    /// Distinct subsets whose statistic was determined.
    pub subsets_fitted: u64,
    /// What to know before trusting the answer.
    pub warnings: Vec<Warning>,
    pub(crate) significance: f64,
    pub(crate) design_effect: Option<f64>,
    pub(crate) reference_action: Option<String>,
    /// The most probable sets, under the Bayesian rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub posterior: Option<Posterior>,
    /// The weights of the full policy.
    pub weights: Weights,
    pub(crate) log: LogSummary,
    pub(crate) command: String,
    /// This is present if the policy was queried, and not fitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) audit: Option<Audit>,
    /// These are the reasons that the answer is doubtful.
    #[serde(skip)]
    pub(crate) doubts: Vec<Doubt>,
    /// This much of each √λ may be bias from features that are fixed within episodes.
    #[serde(skip)]
    pub(crate) panel_margin: f64,
    /// The p-values are not corrected for this [`Summary::inflation`](crate::families::Summary::inflation).
    #[serde(skip)]
    pub(crate) inflation: f64,
    #[serde(skip)]
    pub(crate) family: Description,
    #[serde(skip)]
    pub(crate) method: TestDescription,
    #[serde(skip)]
    pub(crate) settings: Settings,
    #[serde(skip)]
    pub(crate) subsets: Vec<(Subset, Fit)>,
    #[serde(skip)]
    pub(crate) answer_masks: Vec<Subset>,
    /// See [`Decision::space`](crate::rules::Decision::space).
    #[serde(skip)]
    pub(crate) space: Option<Subset>,
    #[serde(skip)]
    pub(crate) responses: Option<Responses>,
    /// This is kept only until the agents of one log have been compared.
    #[serde(skip)]
    pub(crate) sample: Option<Box<AgentSample>>,
}

/// An audit has no likelihood.
fn is_unknown(value: &f64) -> bool {
    value.is_nan()
}

impl Report {
    /// The policy, fitted within the identified space. Of several sets it takes the first. It keeps
    /// any units that could not be judged.
    pub fn fitted_policy(&self) -> Result<&FittedPolicy> {
        match &self.responses {
            Some(responses) => Ok(&responses.policy),
            None if self.audit.is_some() => {
                refuse!(Usage, "an audit asks the policy, and fits none")
            }
            None => refuse!(
                Limit,
                "the search ended early, so there is no space to fit in. Raise [--max-fits]"
            ),
        }
    }
}

/// How many steps back the agent is shown to look. It may look further.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct History {
    /// The deepest lag of a state that it uses.
    pub observations: usize,
    /// The deepest lag of its own actions that it uses.
    pub actions: usize,
}

/// What happens when one unit is dropped from the full policy.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UnitResult {
    /// A feature, group, action or parameter.
    pub name: String,
    /// The likelihood ratio λ, or z for a held-out test.
    pub statistic: f64,
    /// The degrees of freedom: the rank lost without the unit. None for a held-out test.
    pub df: Option<usize>,
    /// The p-value, which is zero if it underflows.
    pub p_value: f64,
    /// Its logarithm, which never underflows.
    pub log10_p: f64,
    /// The log-likelihood lost without the unit, in nats per step.
    pub effect: f64,
    /// The lower end of the effect's confidence interval, at the unit's level.
    pub effect_low: f64,
    /// The upper end. It is infinite if the log sets no limit, which JSON shows as null.
    pub effect_high: f64,
    /// The effect in the action's own units: a root mean square over continuous dimensions, or the
    /// share of probability that moves among discrete actions.
    #[serde(default)]
    pub change: Option<f64>,
    /// That change in each of [`Report::actions`]. Empty for the weakest of many units.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub change_by_action: Vec<f64>,
    /// The effect as a share of all that the policy explains. None if no unit is shown to explain anything.
    #[serde(default)]
    pub share: Option<f64>,
    /// Whether its effect is evident, and yet no larger than what the networks' own misfit could cause.
    #[serde(default)]
    pub within_misfit: bool,
    /// If the unit is close to being claimed, the sample size that gives 80% power at this effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steps_needed: Option<usize>,
    /// The outcome of the test.
    pub verdict: Verdict,
    /// Why it is unconfirmed, and what to do about that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// `lr`, `robust` or `held_out`.
    pub test: String,
    /// The p-value below which the unit counts as used.
    pub level: f64,
    /// The posterior probability that the unit is used, under the Bayesian rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inclusion: Option<f64>,
    #[serde(flatten)]
    pub(crate) swapped: Option<Swapped>,
}

/// A family of policies that a run tried, and why it was kept or left.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tried {
    #[serde(deserialize_with = "word")]
    pub family: Word,
    pub kept: bool,
    pub reason: String,
}

/// What a drop-one test shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// The policy cannot be explained without it, given the other logged features.
    Used,
    /// The log does not show that it is used, which is not to say that it is unused.
    NoEvidence,
    /// Other features carry the same information.
    Redundant,
    /// It never varies.
    Constant,
    /// It predicts the action, but a rival explanation stands. See [`UnitResult::reason`].
    Unconfirmed,
}

/// The device that a run used.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BackendUsed {
    /// `cpu` or `gpu`.
    #[serde(deserialize_with = "word")]
    pub kind: Word,
    /// Its name.
    pub device: String,
}

/// What the Bayesian rule believes.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Posterior {
    /// Up to ten sets, the most probable first.
    pub sets: Vec<WeighedSet>,
    /// An upper bound on the probability of the sets that were not fitted.
    pub mass_left_out: f64,
}

/// A set of units, and its posterior probability.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WeighedSet {
    /// Their names.
    pub units: Vec<String>,
    /// The probability that these, and no others, are used.
    pub mass: f64,
}

/// A policy's weights, in the log's own units. For a network, they are those of its first layer.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Weights {
    /// Each action but the reference, each action dimension that varies, or each hidden unit.
    pub outputs: Vec<String>,
    /// The features, with categories and any basis expanded.
    pub terms: Vec<String>,
    /// A row for each output, with a column for each term.
    pub values: Vec<Vec<f64>>,
    /// The intercept of each output.
    pub intercepts: Vec<f64>,
    /// Each term's spread, by which weights become comparable.
    pub term_scales: Vec<f64>,
    /// The noise in each action dimension that varies. Empty for discrete actions.
    pub sigma: Vec<f64>,
}
