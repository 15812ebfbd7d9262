//! What the plan may ask of a family before anything is fitted.

use serde::{Deserialize, Serialize};

use super::cloning::Imitation;
use super::fitted::Fitted;
use crate::Result;
use crate::base::error::refuse;
use crate::base::wire::{Word, any_word, word};
use crate::compute::Work;
use crate::design::{ActionKind, Dataset, Encoding, Hypotheses, Subset};
use crate::policy::{Body, Model};

/// The most units whose subsets can all be kept in memory.
pub const MAX_KEPT_UNITS: usize = 22;

/// This is the advice for a linear fit that does not converge.
pub(super) const TRY_EXCLUDING: &str = "Try [--exclude] on rare or extreme features.";

pub trait Family: Sync {
    /// Reports and policy files spell the family this way.
    fn name(&self) -> &'static str;

    fn action_kind(&self) -> ActionKind;

    fn capabilities(&self) -> Capabilities;

    /// Estimates the work before any row is read, so that a device can be chosen.
    fn rough_flops(&self, workload: Workload) -> f64;

    /// Says which kernels most of that work is spent in.
    fn work(&self) -> Work {
        Work::Passes
    }

    /// The cost of a subset in an exhaustive search. None if the limit on units already bounds it.
    fn flops_per_subset(&self, _data: &Dataset) -> Option<f64> {
        None
    }

    /// The limit on an exhaustive search, which may need every subset's fit or only the answers.
    fn exhaustive_limit(&self, _keeps_every_fit: bool) -> UnitLimit {
        UnitLimit::KEPT
    }

    /// Whether [`Fitted::sweep`] can take these units.
    fn can_sweep(&self, _hypotheses: &Hypotheses) -> bool {
        false
    }

    /// Refuses a policy that is too large. It is asked of the sample, and again of the whole log.
    fn check_size(&self, _encoding: &Encoding, _outputs: usize) -> Result<()> {
        Ok(())
    }

    /// Counts the weights that are fitted together, if they need an information matrix.
    fn joint_weights(&self, _encoding: &Encoding, _outputs: usize) -> usize {
        0
    }

    /// Refuses a surveyed log that this family cannot fit.
    fn check(&self, _data: &Dataset) -> Result<()> {
        Ok(())
    }

    fn describe(&self, data: &Dataset) -> Description;

    /// Fits the full policy. With `hold_out`, the result offers [`Fitted::held_out`].
    fn fit<'a>(&self, data: &'a Dataset, hold_out: bool) -> Result<Box<dyn Fitted + 'a>>;

    /// Fits the best policy that reads only some units. `fitted` is this family's fit of `data`, if
    /// that has been made.
    fn policy(&self, data: &Dataset, fitted: Option<&dyn Fitted>, kept: &Subset) -> Result<Model> {
        let Some(fitted) = fitted else {
            return self.policy(data, Some(self.fit(data, false)?.as_ref()), kept);
        };
        let Some(scored) = fitted.scored() else {
            refuse!(Usage, "a {} policy cannot be cloned", self.name());
        };
        let (linear, continuous) = scored.restricted(kept)?;
        Ok(Model::new(
            self.name(),
            data,
            kept,
            Body::Linear(linear),
            continuous,
        ))
    }

    /// Offers behavioural cloning under a penalty, if the family has it.
    fn imitation(&self) -> Option<Box<dyn Imitation>> {
        None
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Capabilities {
    /// λ never grows when units are added, so fits bound each other.
    pub monotone: bool,
    /// A fit can be repeated in double precision, to settle a close decision.
    pub exact_refits: bool,
    /// The fit offers [`Fitted::scored`].
    pub scores: bool,
    /// Some `--bounds` would make it allow for actions that were clipped.
    pub takes_bounds: bool,
    /// The fit keeps rows on the device, and needs more than their moments.
    pub revisits_rows: bool,
}

impl Capabilities {
    /// A policy has these if it is linear in its terms and fitted by maximum likelihood.
    pub(super) const LINEAR: Self = Self {
        monotone: true,
        exact_refits: true,
        scores: true,
        takes_bounds: true,
        revisits_rows: true,
    };
}

#[derive(Debug, Clone, Copy)]
pub struct Workload {
    pub rows: f64,
    pub features: f64,
    pub subsets: f64,
}

#[derive(Debug, Clone, Copy)]
pub struct UnitLimit {
    pub most: usize,
    /// This tells the user what to do with more units.
    pub instead: &'static str,
}

impl UnitLimit {
    pub const KEPT: Self = Self {
        most: MAX_KEPT_UNITS,
        instead: "Use [--search pruned]",
    };
}

/// All that a report says of a family.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Description {
    /// An example is "Boltzmann over 4 actions".
    pub phrase: String,
    /// What each row of the weights feeds.
    pub outputs: Vec<String>,
    /// The action that the weights are relative to.
    pub reference_action: Option<String>,
    /// What a weight does, as the start of a sentence. Empty if the weights mean nothing to a reader.
    pub weight_meaning: String,
    /// Whether a weight is best read in units of its output's noise.
    pub weights_scale_with_noise: bool,
    /// This many weights are fitted together, and χ² needs many rows for each.
    pub joint_weights: usize,
    /// This is the advice for when an action has no noise.
    #[serde(deserialize_with = "any_word")]
    pub if_noiseless: Option<Word>,
    /// This is the advice for when a fit does not converge.
    #[serde(deserialize_with = "word")]
    pub if_unconverged: Word,
}
