//! The parts of a report that only an audit has.

use serde::{Deserialize, Serialize};

use crate::audit::{PHASES, Region, Thumbnail};
use crate::base::words::count;
use crate::options::Returns;

#[derive(Debug, Clone, Serialize)]
pub struct Audit {
    /// This names the policy, as in "a PyTorch module on cpu".
    pub subject: String,
    pub returns: Returns,
    pub samples: bool,
    pub has_memory: bool,
    pub calls: usize,
    pub batch_size: usize,
    pub maps: Vec<Map>,
}

/// A saliency map: the regions that tile a used image, each with its effect.
#[derive(Debug, Clone, Serialize)]
pub struct Map {
    pub unit: String,
    pub regions: Vec<Tile>,
    #[serde(skip)]
    pub frame: Thumbnail,
}

#[derive(Debug, Clone, Serialize)]
pub struct Tile {
    #[serde(flatten)]
    pub region: Region,
    pub used: bool,
    pub effect: f64,
    pub effect_low: f64,
    pub effect_high: f64,
}

/// What only an audit says of a unit.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Swapped {
    /// It was swapped at this many steps.
    pub swaps: usize,
    /// Whether it is shown to have any effect, even one below `min_effect`.
    pub read: bool,
    /// If it never changed the action, this bounds the share of steps at which it would.
    pub share_high: Option<f64>,
    /// Its effect in each tenth of an episode, if the log marks them.
    pub along_episode: Option<[Option<f64>; PHASES]>,
}

/// Writes a share as a percentage with two significant digits.
pub fn percent(share: f64) -> String {
    let decimals = (-(100.0 * share).log10()).max(-1.0) + 2.0;
    format!("{:.*}%", decimals as usize, 100.0 * share)
}

impl Audit {
    pub fn effect_unit(&self) -> &'static str {
        match self.returns {
            Returns::Continuous => "deviations of the action",
            _ => "in total variation",
        }
    }

    pub fn effect_heading(&self) -> &'static str {
        match self.returns {
            Returns::Continuous => "deviations",
            _ => "total variation",
        }
    }

    /// The `threshold` is a phrase that says what a claim needs.
    pub fn facts(&self, threshold: &str) -> [(&'static str, String); 2] {
        let returns = match self.returns {
            Returns::Continuous => "continuous actions",
            Returns::Discrete => "discrete actions",
            _ => "probabilities",
        };
        let manner = if self.samples {
            "random"
        } else {
            "deterministic"
        };
        let memory = if self.has_memory { ", with memory" } else { "" };
        let (calls, states) = (count(self.calls, "call"), count(self.batch_size, "state"));
        [
            (
                "Policy",
                format!("{}: {returns}, {manner}{memory}", self.subject),
            ),
            (
                "Test",
                format!("swaps between logged states, {threshold}; {calls} of {states}"),
            ),
        ]
    }
}
