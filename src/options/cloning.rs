//! The ways to clone a policy.

use serde::{Deserialize, Serialize};

/// What is subtracted from the mean log-likelihood, times a strength.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// Maximum likelihood within the identified space
    Identified,
    /// Maximum likelihood on all features
    Ml,
    /// All features, less strength × the sum of squared weights
    Ridge,
    /// All features, less strength × the sum of absolute weights
    Lasso,
    /// All features, plus strength × the mean Shannon entropy
    Shannon,
    /// All features, plus strength × the mean Tsallis entropy, 1 − Σp²
    Tsallis,
}
