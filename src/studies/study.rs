//! What a study hands back.

use super::plot::Plot;

/// A study's results in each form.
pub struct Study {
    pub text: String,
    pub json: serde_json::Value,
    pub plots: Vec<Plot>,
}
