//! Records what a log's files hold but the log does not use, so that nothing is dropped silently.

use serde::{Deserialize, Serialize};

/// A file, an array, a column or some rows that the log does not use.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LeftOut {
    pub name: String,
    pub reason: String,
    /// Only `psi inspect` lists it, since it holds no steps, or has a warning of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_quiet: bool,
}

impl LeftOut {
    pub fn new(name: impl ToString, reason: impl ToString) -> Self {
        Self {
            name: name.to_string(),
            reason: reason.to_string(),
            is_quiet: false,
        }
    }

    pub fn quiet(name: impl ToString, reason: impl ToString) -> Self {
        Self {
            is_quiet: true,
            ..Self::new(name, reason)
        }
    }
}
