//! What an audit tests, and how it calls the policy.

use serde::Serialize;

use super::choices::Unit;
use super::reading::ReadOptions;
use super::settings::Settings;
use crate::base::error::{Result, refuse, refuse_first};

const MAX_BATCH_ROWS: usize = 1 << 20;
const MAX_REGIONS: usize = 64;

/// What a policy returns for each state.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, serde::Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
pub enum Returns {
    /// Continuous actions, or chunks of them
    Continuous,
    /// Discrete actions
    Discrete,
    /// The probability of each action
    Probabilities,
    /// Their logarithms, up to a constant
    Logits,
}

/// Settings for an audit.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(feature = "cli", command(next_help_heading = "Testing", about = None, long_about = None))]
pub struct AuditSettings {
    /// The accepted chance of any false claim
    #[cfg_attr(feature = "cli", arg(long, default_value_t = Self::default().significance, value_name = "δ", allow_negative_numbers = true))]
    pub significance: f64,
    /// Claim only effects above this: in deviations of the action, or for choices in total variation
    #[cfg_attr(
        feature = "cli",
        arg(
            long,
            default_value_t = 0.0,
            value_name = "ε",
            allow_negative_numbers = true
        )
    )]
    pub min_effect: f64,
    /// Exit with 0 if each of these is shown to matter less than --min-effect, 3 if one is used, and 4
    /// if the audit cannot tell
    #[cfg_attr(
        feature = "cli",
        arg(long, value_delimiter = ',', value_name = "NAMES")
    )]
    pub forbid: Vec<String>,
    /// What is swapped: each feature, or each sensor. An image is one of either
    #[cfg_attr(feature = "cli", arg(long, value_enum, default_value_t = Unit::Feature, hide_possible_values = true))]
    pub unit: Unit,
    /// Swap these features as one unit; may be repeated, and groups may overlap
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME=a,b", value_parser = super::parsing::group))]
    pub group: Vec<(String, Vec<String>)>,
    /// Give the policy these features, but do not test them
    #[cfg_attr(
        feature = "cli",
        arg(long, value_delimiter = ',', value_name = "NAMES")
    )]
    pub keep: Vec<String>,
    /// Cut each image that is used into at most N × N regions, for its heat map; a power of 2
    #[cfg_attr(feature = "cli", arg(long, default_value_t = Self::default().regions, value_name = "N"))]
    pub regions: usize,
    /// What the policy returns [default: judged by its first answer, which cannot tell logits]
    #[cfg_attr(feature = "cli", arg(long, value_enum, help_heading = "Policy"))]
    pub returns: Option<Returns>,
    /// Stop with an error if the policy answers one state in two ways
    #[cfg_attr(feature = "cli", arg(long, help_heading = "Policy"))]
    pub deterministic: bool,
    /// States in each call [default: 8 to 1,024, by their size]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", help_heading = "Policy"))]
    pub batch_size: Option<usize>,
    /// Call the policy at most this often, and report what is proven
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", help_heading = "Policy"))]
    pub max_calls: Option<usize>,
    /// Seeds the choice of states, and PyTorch's noise
    #[cfg_attr(
        feature = "cli",
        arg(long, default_value_t = 0, help_heading = "Running")
    )]
    pub seed: u64,
}

impl Default for AuditSettings {
    fn default() -> Self {
        Self {
            significance: Settings::default().significance,
            min_effect: 0.0,
            forbid: Vec::new(),
            unit: Unit::Feature,
            group: Vec::new(),
            keep: Vec::new(),
            regions: 8,
            returns: None,
            deterministic: false,
            batch_size: None,
            max_calls: None,
            seed: 0,
        }
    }
}

impl AuditSettings {
    /// The options for reading that only a fit can use.
    pub const UNUSED: [&str; 9] = [
        "alternative",
        "by",
        "categorical",
        "decision",
        "exogenous",
        "lags",
        "mask",
        "per_action",
        "weights",
    ];

    /// Refuses what is wrong whatever the log holds.
    pub fn validate(&self, reading: &ReadOptions) -> Result<()> {
        let [given, usual] =
            [reading, &ReadOptions::default()].map(|options| serde_json::json!(options));
        if let Some(option) = Self::UNUSED
            .iter()
            .find(|&option| given[option] != usual[option])
        {
            refuse!(
                Usage,
                "an audit fits nothing, and does not take [--{}]",
                option.replace('_', "-")
            );
        }
        refuse_first(&[
            (
                !self.forbid.is_empty() && self.min_effect == 0.0,
                "no audit can try every state, so [--forbid] needs [--min-effect], the least that would matter, such as 0.01",
            ),
            (
                !matches!(self.unit, Unit::Feature | Unit::Sensor),
                "an audit swaps inputs, so it needs [--unit feature] or [sensor]",
            ),
            (
                !self.regions.is_power_of_two() || self.regions > MAX_REGIONS,
                "[--regions] must be 1, 2, 4, 8, 16, 32 or 64",
            ),
            (
                self.batch_size
                    .is_some_and(|rows| !(1..=MAX_BATCH_ROWS).contains(&rows)),
                "[--batch-size] must be from 1 to 1,048,576",
            ),
        ])?;
        self.shared().validate()
    }

    /// Those that it shares with [`identify`](crate::identify).
    pub(crate) fn shared(&self) -> Settings {
        Settings {
            significance: self.significance,
            min_effect: self.min_effect,
            forbid: self.forbid.clone(),
            unit: self.unit,
            group: self.group.clone(),
            keep: self.keep.clone(),
            seed: self.seed,
            ..Settings::default()
        }
    }
}
