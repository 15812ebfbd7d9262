//! Clones a logged policy: by maximum likelihood within some of the features, or under a penalty.

mod file;

use crate::base::error::{refuse, refuse_first};
use crate::compute::Backend;
use crate::data::Selection;
use crate::design::{Clusters, Dataset, any_complete};
use crate::families::{self, Cloned, FreeTerms, Imitation, Regulariser};
use crate::plan::{Sampled, Surveyed, family_request};
use crate::{Log, Monitor, Result, Settings};

pub const DEFAULT_STRENGTH: f64 = 1e-3;
/// The middle one of every five episodes, or blocks of steps, is held out.
const FOLDS: usize = 5;
const BLOCKS: usize = 20;

/// A log, ready to be fitted in several ways.
pub struct Imitator<'a> {
    data: Dataset<'a>,
    imitation: Box<dyn Imitation>,
    training: Selection,
    held_out: Selection,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FitTo {
    WholeLog,
    /// Leaves a fifth of the log for [`Imitator::held_out`].
    TrainingRows,
}

/// Refuses what is wrong whatever the log holds.
pub fn check_options(settings: &Settings, strength: f64) -> Result<()> {
    settings.validate()?;
    families::check_imitation(&family_request(settings))?;
    let is_strength = (0.0..f64::INFINITY).contains(&strength);
    refuse_first(&[(!is_strength, "--strength must be zero or more")])
}

impl<'a> Imitator<'a> {
    /// The settings must have passed [`check_options`].
    pub fn new(log: &'a Log, settings: &Settings, monitor: &Monitor) -> Result<Self> {
        let sampled = Sampled::new(log, settings, Backend::cpu(monitor), 1)?;
        let Surveyed { data, family, .. } = sampled.survey(settings)?;
        let Some(imitation) = family.imitation() else {
            refuse!(Usage, "a {} policy cannot be cloned", family.name());
        };
        let clusters = match log.episodes() {
            Some(FOLDS..) => Clusters::of_episodes(log, usize::MAX),
            _ => Clusters::of_blocks(log, BLOCKS.min(log.rows())),
        };
        let is_held_out = |cluster: usize| cluster % FOLDS == FOLDS / 2;
        Ok(Self {
            data,
            imitation,
            training: clusters.select(|cluster| !is_held_out(cluster)),
            held_out: clusters.select(is_held_out),
        })
    }

    /// The settings that identify the clone's features. It is linear, and so must their test be.
    pub fn linear(&self, settings: &Settings) -> Settings {
        Settings {
            policy: families::linear_policy(self.data.encoding.action_kind),
            ..settings.clone()
        }
    }

    /// Refuses a penalty that has no meaning for this log's policy, or a log that leaves nothing for
    /// [`Self::held_out`].
    pub fn check(&self, regulariser: Regulariser) -> Result<()> {
        self.imitation.check(regulariser.method)?;
        if !any_complete(&self.data.executor, &self.held_out)? {
            refuse!(Input, "too few rows: none are left to hold out");
        }
        Ok(())
    }

    /// Fits the named units, or all.
    pub fn fit(
        &self,
        regulariser: Regulariser,
        names: Option<&[String]>,
        fit_to: FitTo,
    ) -> Result<Cloned> {
        let executor = &self.data.executor;
        let units = &self.data.hypotheses.units;
        let mut kept = units.all();
        for (unit, name) in units.names.iter().enumerate() {
            kept.set(unit, names.is_none_or(|names| names.contains(name)));
        }
        let rows = match fit_to {
            FitTo::WholeLog => &executor.all_rows(),
            FitTo::TrainingRows => &self.training,
        };
        executor.monitor().begin("fitting the policy", None);
        let free = FreeTerms::new(&self.data, &kept);
        self.imitation.fit(&self.data, rows, free, regulariser)
    }

    /// Mean log-likelihood per step of the held-out fifth, and its number of steps.
    pub fn held_out(&self, policy: &Cloned) -> Result<(f64, usize)> {
        let total = self.imitation.score(&self.data, &self.held_out, policy)?;
        Ok((total.log_likelihood / total.rows as f64, total.rows))
    }
}
