//! What to test, and how. The same value serves the library, the command line and Python.

use std::str::FromStr;
use std::sync::LazyLock;

use clap::{Args, ValueEnum};
use serde::Serialize;

macro_rules! choices {
    ($(#[$doc:meta] $name:ident { $(#[$variant_doc:meta] $variant:ident,)+ })+) => {$(
        #[$doc]
        #[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum $name { $(#[$variant_doc] $variant,)+ }
    )+};
}

choices! {
    /// How tests become an answer.
    Rule {
        /// Drop one unit at a time
        Simplified,
        /// Find every sufficient set whose members are all necessary
        Combinatorial,
        /// Weigh all sets by their posterior probability
        Bayesian,
    }
    /// How the subsets are visited.
    Search {
        /// Skip subsets that bounds rule out; the answer is the same
        Pruned,
        /// Visit all 2^d subsets
        Exhaustive,
    }
    /// The family of policies.
    Policy {
        /// Boltzmann for integer or text actions, Gaussian for real ones
        Auto,
        /// A softmax over linear scores
        Boltzmann,
        /// Normal noise around a linear mean
        Gaussian,
        /// One tanh hidden layer, under either head
        Neural,
    }
    /// Where rows are reduced.
    Device {
        /// A hardware GPU when the job is large enough to pay for it, else the CPU
        Auto,
        /// Any adapter, a software one too
        Gpu,
        /// All cores
        Cpu,
    }
    /// How the significance is shared among tests.
    Correction {
        /// Equally
        Bonferroni,
        /// Step-down, for the simplified rule
        Holm,
        /// Each test gets all of it
        None,
    }
    /// Where p-values come from.
    Test {
        /// Robust if the steps depend on each other, else the likelihood ratio
        Auto,
        /// The likelihood ratio against χ²
        Lr,
        /// Sign flips of each episode's score
        Robust,
    }
    /// What is tested.
    Unit {
        /// Every weight that reads one feature or group
        Feature,
        /// Every weight that reads one array of a nested observation
        Sensor,
        /// Every weight that feeds one action
        Action,
        /// One weight
        Parameter,
    }
    /// The noise of a Gaussian policy.
    Covariance {
        /// Independent in each action dimension
        Diagonal,
        /// Correlated across action dimensions
        Full,
    }
    /// How a policy keeps actions within bounds.
    Squash {
        /// Through a hyperbolic tangent
        Tanh,
    }
}

/// Functions of the features that a linear policy reads in their place.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Basis {
    /// All products up to this degree.
    Poly(usize),
    /// Each feature, and this many Gaussian bumps along it.
    Rbf(usize),
}

/// Settings for [`identify`](crate::identify). Start from `Settings::default()`.
#[derive(Debug, Clone, Args, Serialize)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct Settings {
    /// How tests become an answer
    #[arg(long, value_enum, default_value_t = Rule::Simplified, help_heading = "Testing")]
    pub rule: Rule,
    /// How the other two rules visit subsets [default: pruned]
    #[arg(long, value_enum, help_heading = "Testing")]
    pub search: Option<Search>,
    /// Stop a search after this many fits, and report what is proven [default for a pruned search: 100000]
    #[arg(long, value_name = "N", help_heading = "Testing")]
    pub max_fits: Option<u64>,
    /// The accepted chance of any false claim
    #[arg(
        long,
        default_value_t = 0.01,
        value_name = "δ",
        allow_negative_numbers = true,
        help_heading = "Testing"
    )]
    pub significance: f64,
    /// How the significance is shared among tests
    #[arg(long, value_enum, default_value_t = Correction::Bonferroni, help_heading = "Testing")]
    pub correction: Correction,
    /// Where p-values come from
    #[arg(long, value_enum, default_value_t = Test::Auto, help_heading = "Testing")]
    pub test: Test,
    /// Claim only effects above this many nats per step
    #[arg(
        long,
        default_value_t = 0.0,
        value_name = "ε",
        allow_negative_numbers = true,
        help_heading = "Testing"
    )]
    pub min_effect: f64,
    /// What is tested
    #[arg(long, value_enum, default_value_t = Unit::Feature, help_heading = "Testing")]
    pub unit: Unit,
    /// Test these features as one unit; may be repeated, and groups may overlap
    #[arg(long, value_name = "NAME=a,b", value_parser = parse_group, help_heading = "Testing")]
    pub group: Vec<(String, Vec<String>)>,
    /// Fit these features, but do not test them
    #[arg(
        long,
        value_delimiter = ',',
        value_name = "NAMES",
        help_heading = "Testing"
    )]
    pub keep: Vec<String>,

    /// The family of policies
    #[arg(long, value_enum, default_value_t = Policy::Auto, help_heading = "Policy")]
    pub policy: Policy,
    /// The action that Boltzmann weights are relative to [default: the lowest label]
    #[arg(
        long,
        value_name = "LABEL",
        allow_negative_numbers = true,
        help_heading = "Policy"
    )]
    pub reference_action: Option<String>,
    /// The known standard deviation of the noise: one value, or one per action dimension
    #[arg(
        long,
        value_delimiter = ',',
        allow_negative_numbers = true,
        help_heading = "Policy"
    )]
    pub sigma: Vec<f64>,
    /// The noise of a Gaussian policy
    #[arg(long, value_enum, default_value_t = Covariance::Diagonal, help_heading = "Policy")]
    pub covariance: Covariance,
    /// Fit no constant term
    #[arg(long, help_heading = "Policy")]
    pub no_intercept: bool,
    /// Actions at these limits were clipped; give it once, or once per action dimension
    #[arg(long, value_name = "LOW,HIGH", value_parser = parse_bounds, allow_hyphen_values = true, help_heading = "Policy")]
    pub bounds: Vec<(f64, f64)>,
    /// Actions were squashed into the bounds (-1,1 unless given)
    #[arg(long, value_enum, help_heading = "Policy")]
    pub squash: Option<Squash>,
    /// Expand the features: poly:DEGREE or rbf:CENTRES
    #[arg(long, help_heading = "Policy")]
    pub basis: Option<Basis>,
    /// Hidden units of a neural policy [default: 16]
    #[arg(long, value_name = "N", help_heading = "Policy")]
    pub hidden: Option<usize>,

    /// Where rows are reduced
    #[arg(long, value_enum, default_value_t = Device::Auto, help_heading = "Running")]
    pub backend: Device,
    /// Seeds the sign flips and the networks
    #[arg(long, default_value_t = 0, help_heading = "Running")]
    pub seed: u64,
    /// Keep every fitted subset for [`Report::write_hdf5`](crate::Report::write_hdf5).
    #[arg(skip)]
    #[serde(skip)]
    pub keep_subsets: bool,
}

impl Default for Settings {
    fn default() -> Self {
        static DEFAULT: LazyLock<Settings> = LazyLock::new(defaults);
        DEFAULT.clone()
    }
}

impl FromStr for Basis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text
            .split_once(':')
            .map(|(kind, size)| (kind, size.parse()))
        {
            Some(("poly", Ok(degree))) => Ok(Self::Poly(degree)),
            Some(("rbf", Ok(centres))) => Ok(Self::Rbf(centres)),
            _ => Err("expected poly:DEGREE or rbf:CENTRES, such as poly:2".into()),
        }
    }
}

fn parse_group(text: &str) -> Result<(String, Vec<String>), String> {
    match text.split_once('=') {
        Some((name, members)) if !name.is_empty() && !members.is_empty() => {
            Ok((name.into(), members.split(',').map(String::from).collect()))
        }
        _ => Err("expected NAME=feature,feature".into()),
    }
}

fn parse_bounds(text: &str) -> Result<(f64, f64), String> {
    let parsed = text
        .split_once(',')
        .and_then(|(low, high)| Some((low.trim().parse().ok()?, high.trim().parse().ok()?)));
    parsed.ok_or_else(|| "expected LOW,HIGH, such as --bounds=-1,1".into())
}

/// A choice as it is typed.
pub(crate) fn spelling(choice: &impl ValueEnum) -> String {
    choice
        .to_possible_value()
        .map(|value| value.get_name().to_owned())
        .unwrap_or_default()
}

/// The value that an empty command line gives, so that each default is written once.
pub(crate) fn defaults<T: Args>() -> T {
    let matches = T::augment_args(clap::Command::new("psi")).get_matches_from(["psi"]);
    T::from_arg_matches(&matches).expect("every setting has a default")
}
