//! The options that take one of a few values.

use serde::{Deserialize, Serialize};

macro_rules! choices {
    ($(#[$doc:meta] $name:ident { $(#[$variant_doc:meta] $variant:ident,)+ })+) => {$(
        #[$doc]
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
        #[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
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
        /// Boltzmann or Gaussian, and then a network if that does not fit
        Auto,
        /// A softmax over linear scores
        Boltzmann,
        /// Normal noise around a linear mean
        Gaussian,
        /// A deep network, for discrete or continuous actions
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
        /// For each unit, the likelihood ratio if its checks pass, and else the robust test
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
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Basis {
    /// All products up to this degree.
    Poly(usize),
    /// Each feature, and this many Gaussian bumps along it.
    Rbf(usize),
}

impl Policy {
    /// Whether it says that the actions are discrete, or continuous.
    pub(crate) fn names_action_kind(self) -> bool {
        matches!(self, Self::Boltzmann | Self::Gaussian)
    }
}
