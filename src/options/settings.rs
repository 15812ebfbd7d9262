//! What to test, and how. The same value serves the library, the command line and Python.

use serde::{Deserialize, Serialize};

use super::choices::{
    Basis, Correction, Covariance, Device, Policy, Rule, Search, Squash, Test, Unit,
};

/// Settings for [`identify`](crate::identify). Start from `Settings::default()`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(feature = "cli", command(about = None, long_about = None))]
#[non_exhaustive]
pub struct Settings {
    /// How tests become an answer
    #[cfg_attr(feature = "cli", arg(
        long,
        value_enum,
        default_value_t = Settings::default().rule,
        help_heading = "Testing",
    ))]
    pub rule: Rule,
    /// How the other two rules visit subsets [default: pruned]
    #[cfg_attr(feature = "cli", arg(long, value_enum, help_heading = "Testing"))]
    pub search: Option<Search>,
    /// Stop a search after this many fits, and report what is proven [default: 100000 for a pruned
    /// search, and 10 for each unit of a network]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", help_heading = "Testing"))]
    pub max_fits: Option<u64>,
    /// The accepted chance of any false claim
    #[cfg_attr(feature = "cli", arg(
        long,
        default_value_t = Settings::default().significance,
        value_name = "δ",
        allow_negative_numbers = true,
        help_heading = "Testing",
    ))]
    pub significance: f64,
    /// How the significance is shared among tests
    #[cfg_attr(feature = "cli", arg(
        long,
        value_enum,
        default_value_t = Settings::default().correction,
        help_heading = "Testing",
    ))]
    pub correction: Correction,
    /// Where p-values come from
    #[cfg_attr(feature = "cli", arg(
        long,
        value_enum,
        default_value_t = Settings::default().test,
        help_heading = "Testing",
    ))]
    pub test: Test,
    /// Claim only effects above this many nats per step
    #[cfg_attr(feature = "cli", arg(
        long,
        default_value_t = Settings::default().min_effect,
        value_name = "ε",
        allow_negative_numbers = true,
        help_heading = "Testing",
    ))]
    pub min_effect: f64,
    /// Exit with 0 if each of these is shown to matter less than --min-effect, 3 if one is used, and 4
    /// if the log cannot tell
    #[cfg_attr(
        feature = "cli",
        arg(
            long,
            value_delimiter = ',',
            value_name = "NAMES",
            help_heading = "Testing"
        )
    )]
    pub forbid: Vec<String>,
    /// What is tested
    #[cfg_attr(feature = "cli", arg(
        long,
        value_enum,
        default_value_t = Settings::default().unit,
        help_heading = "Testing",
    ))]
    pub unit: Unit,
    /// Test these features as one unit; may be repeated, and groups may overlap
    #[cfg_attr(feature = "cli", arg(
        long,
        value_name = "NAME=a,b",
        value_parser = super::parsing::group,
        help_heading = "Testing",
    ))]
    pub group: Vec<(String, Vec<String>)>,
    /// Fit these features, but do not test them
    #[cfg_attr(
        feature = "cli",
        arg(
            long,
            value_delimiter = ',',
            value_name = "NAMES",
            help_heading = "Testing",
        )
    )]
    pub keep: Vec<String>,

    /// The family of policies
    #[cfg_attr(feature = "cli", arg(
        long,
        value_enum,
        default_value_t = Settings::default().policy,
        help_heading = "Policy",
    ))]
    pub policy: Policy,
    /// The action that Boltzmann weights are relative to [default: the lowest label]
    #[cfg_attr(
        feature = "cli",
        arg(
            long,
            value_name = "LABEL",
            allow_negative_numbers = true,
            help_heading = "Policy",
        )
    )]
    pub reference_action: Option<String>,
    /// The known standard deviation of the noise: one value, or one per action dimension
    #[cfg_attr(
        feature = "cli",
        arg(
            long,
            value_delimiter = ',',
            allow_negative_numbers = true,
            help_heading = "Policy",
        )
    )]
    pub sigma: Vec<f64>,
    /// The noise of a Gaussian policy
    #[cfg_attr(feature = "cli", arg(
        long,
        value_enum,
        default_value_t = Settings::default().covariance,
        help_heading = "Policy",
    ))]
    pub covariance: Covariance,
    /// Fit no constant term
    #[cfg_attr(feature = "cli", arg(long, help_heading = "Policy"))]
    pub no_intercept: bool,
    /// Actions at these limits were clipped; give it once, or once per action dimension
    #[cfg_attr(feature = "cli", arg(
        long,
        value_name = "LOW,HIGH",
        value_parser = super::parsing::bounds,
        allow_hyphen_values = true,
        help_heading = "Policy",
    ))]
    pub bounds: Vec<(f64, f64)>,
    /// Actions were squashed into the bounds (-1,1 unless given)
    #[cfg_attr(feature = "cli", arg(long, value_enum, help_heading = "Policy"))]
    pub squash: Option<Squash>,
    /// Expand the features: poly:DEGREE or rbf:CENTRES
    #[cfg_attr(feature = "cli", arg(long, help_heading = "Policy"))]
    pub basis: Option<Basis>,
    /// Units in each hidden layer of a network [default: 64, or 16 with --test lr]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", help_heading = "Policy"))]
    pub hidden: Option<usize>,
    /// Hidden layers of a network [default: 2, or 1 with --test lr]
    #[cfg_attr(feature = "cli", arg(long, value_name = "L", help_heading = "Policy"))]
    pub layers: Option<usize>,

    /// Where rows are reduced
    #[cfg_attr(feature = "cli", arg(
        long,
        value_enum,
        default_value_t = Settings::default().backend,
        help_heading = "Running",
    ))]
    pub backend: Device,
    /// Share the work among these adapters, by their positions in `psi devices`
    #[cfg_attr(
        feature = "cli",
        arg(
            long,
            value_delimiter = ',',
            value_name = "LIST",
            help_heading = "Running"
        )
    )]
    pub devices: Vec<usize>,
    /// Seeds the sign flips and the networks
    #[cfg_attr(feature = "cli", arg(
        long,
        default_value_t = Settings::default().seed,
        help_heading = "Running",
    ))]
    pub seed: u64,
    /// Keep every fitted subset for [`Report::write_hdf5`](crate::Report::write_hdf5).
    #[cfg_attr(feature = "cli", arg(skip))]
    #[serde(default, skip_serializing)]
    pub keep_subsets: bool,
    /// Saves the fit within the identified space, for a caller that will not read it.
    #[cfg_attr(feature = "cli", arg(skip))]
    #[serde(default, skip_serializing)]
    pub(crate) skips_policy: bool,
    /// The rows that a run keeps of its agent, to compare it with others.
    #[cfg_attr(feature = "cli", arg(skip))]
    #[serde(default, skip_serializing)]
    pub(crate) compared_rows: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            rule: Rule::Simplified,
            search: None,
            max_fits: None,
            significance: 0.01,
            correction: Correction::Bonferroni,
            test: Test::Auto,
            min_effect: 0.0,
            forbid: Vec::new(),
            unit: Unit::Feature,
            group: Vec::new(),
            keep: Vec::new(),
            policy: Policy::Auto,
            reference_action: None,
            sigma: Vec::new(),
            covariance: Covariance::Diagonal,
            no_intercept: false,
            bounds: Vec::new(),
            squash: None,
            basis: None,
            hidden: None,
            layers: None,
            backend: Device::Auto,
            devices: Vec::new(),
            seed: 0,
            keep_subsets: false,
            skips_policy: false,
            compared_rows: 0,
        }
    }
}
