//! Everything that an audit has found, before it is put into words.

use super::subject::{Region, Setup, Thumbnail};
use super::target::{Effect, PHASES, Scale, Target};
use crate::base::linalg::Matrix;
use crate::design::Units;
use crate::options::Returns;
use crate::rules::Remainder;

pub struct Findings {
    pub setup: Setup,
    pub units: Units,
    /// There is one for each unit.
    pub outcomes: Vec<Outcome>,
    pub forbidden: Vec<usize>,
    /// The units of each forbidden name that covers several, and the outcome of swapping them all.
    pub forbidden_together: Vec<(Vec<usize>, Outcome)>,
    pub remainder: Remainder,
    pub maps: Vec<HeatMap>,
    /// The features' correlation matrix, which is empty if they are too many.
    pub correlation: Matrix,
    pub returns: Returns,
    pub calls: usize,
    pub batch: usize,
    pub is_random: bool,
    /// The call at which a policy that had seemed deterministic turned out to be stochastic.
    pub turned_random: Option<usize>,
    /// Whether the calls ran out.
    pub is_spent: bool,
    /// Whether the policy gave every logged state the same action.
    pub is_constant: bool,
}

/// The effects of the regions of an image that the policy uses.
pub struct HeatMap {
    pub unit: usize,
    pub frame: Thumbnail,
    /// The regions tile the image.
    pub regions: Vec<(Region, Outcome)>,
}

/// What swapping one target has shown.
pub struct Outcome {
    pub is_used: bool,
    /// Whether it has any effect, however small.
    pub is_read: bool,
    pub is_constant: bool,
    pub ln_p: f64,
    pub ln_level: f64,
    pub effect: Effect,
    /// The root mean square change of continuous actions, in their own units.
    pub change: Option<f64>,
    /// See [`Target::equivalent_shift`]. Zero for discrete actions, whose effect misses no change.
    pub equivalent_shift: f64,
    /// The number of steps at which it was swapped.
    pub swaps: usize,
    /// If it never changed the action, a bound on the share of steps at which it would.
    pub share_high: Option<f64>,
    /// Its effect in each part of an episode, where it was tried there.
    pub by_phase: [Option<f64>; PHASES],
}

impl Outcome {
    /// Only an effect above `least` counts as use.
    pub(super) fn new(target: &Target, least: f64, scale: &Scale) -> Self {
        let stats = &target.stats;
        let unscaled = vec![1.0; stats.by_dimension.len()];
        let is_unchanged = stats.trials() > 0 && stats.changes == 0;
        let is_constant = target.features.is_empty() || stats.trials() > 0 && !target.has_differed;
        Self {
            is_used: target.is_used(least, scale),
            is_read: target.is_significant(),
            ln_p: target.ln_p(least, scale),
            ln_level: target.ln_level,
            effect: match is_constant {
                true => Effect {
                    estimate: 0.0,
                    low: 0.0,
                    high: f64::INFINITY,
                },
                false => target.effect(scale),
            },
            change: (scale.returns == Returns::Continuous)
                .then(|| scale.effect(target.squared_change(&unscaled))),
            equivalent_shift: match scale.returns == Returns::Continuous && target.is_significant()
            {
                true => target.equivalent_shift(),
                false => 0.0,
            },
            swaps: stats.steps,
            share_high: (is_unchanged && !is_constant).then(|| target.unseen_share(scale)),
            by_phase: stats
                .by_phase
                .map(|phase| (phase.count > 0.0).then(|| scale.effect(phase.mean))),
            is_constant,
        }
    }
}
