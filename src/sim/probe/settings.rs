//! The settings of a probe.

use serde::Serialize;

use crate::{Policy, Test};

/// How the next ω is chosen.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Strategy {
    /// Never change the environment
    Fixed,
    /// Draw ω from its range each round, and retest every undecided feature
    Random,
    /// The paper's: for each undecided feature, make the policy gradient along it large
    Gradient,
    /// Each round, make all undecided features vary apart from the others, and retest them all
    Coverage,
}

/// Settings for [`probe`](crate::sim::probe). Start from `ProbeSettings::default()`.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(feature = "cli", command(about = None, long_about = None))]
#[non_exhaustive]
pub struct ProbeSettings {
    /// How the next ω is chosen
    #[cfg_attr(feature = "cli", arg(
        long,
        value_enum,
        default_value_t = ProbeSettings::default().strategy,
    ))]
    pub strategy: Strategy,
    /// Episodes observed in each round
    #[cfg_attr(feature = "cli", arg(
        long,
        default_value_t = ProbeSettings::default().episodes,
    ))]
    pub episodes: usize,
    /// The most retrainings for `coverage` and `random`
    #[cfg_attr(feature = "cli", arg(
        long,
        default_value_t = ProbeSettings::default().rounds,
    ))]
    pub rounds: usize,
    /// The accepted chance of any false claim, over all rounds
    #[cfg_attr(feature = "cli", arg(
        long,
        default_value_t = ProbeSettings::default().significance,
        allow_negative_numbers = true,
    ))]
    pub significance: f64,
    /// The test within each round
    #[cfg_attr(feature = "cli", arg(
        long,
        value_enum,
        default_value_t = ProbeSettings::default().test,
    ))]
    pub test: Test,
    /// The family of policies
    #[cfg_attr(feature = "cli", arg(long, value_enum, default_value_t = ProbeSettings::default().policy))]
    pub policy: Policy,
    /// Units in each hidden layer of a network [default: 64, or 16 with --test lr]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub hidden: Option<usize>,
    /// Hidden layers of a network [default: 2, or 1 with --test lr]
    #[cfg_attr(feature = "cli", arg(long, value_name = "L"))]
    pub layers: Option<usize>,
    /// The same seed gives the same run
    #[cfg_attr(feature = "cli", arg(
        long,
        default_value_t = ProbeSettings::default().seed,
    ))]
    pub seed: u64,
}

impl Default for ProbeSettings {
    fn default() -> Self {
        Self {
            strategy: Strategy::Coverage,
            episodes: 100,
            rounds: 8,
            significance: 0.01,
            test: Test::Auto,
            policy: Policy::Auto,
            hidden: None,
            layers: None,
            seed: 0,
        }
    }
}
