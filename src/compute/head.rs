//! The likelihoods that the linear kernels can evaluate.

use serde::{Deserialize, Serialize};

/// How a row's linear scores give its log-likelihood.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Head {
    /// The label is the action. Action 0 scores zero, and each other one has a row of weights.
    Softmax,
    /// One score t = (mean − action)/σ, the action being a column of the row. The label is a
    /// [`Side`]: −t²/2 inside the bounds, ln Φ(−t) at the lower, ln Φ(t) at the upper.
    Censored,
}

/// Where a censored action lies.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Side {
    Inside = 0,
    Low = 1,
    High = 2,
}
