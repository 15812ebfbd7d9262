//! Behaviour cloning: fits a logged policy by maximum likelihood on some of the features, or under
//! a penalty.

use std::sync::Arc;

use crate::base::error::{refuse, refuse_first};
use crate::compute::Backend;
use crate::data::Selection;
use crate::design::{Clusters, Dataset, Subset, any_complete};
use crate::families::{self, Cloned, Family, FreeTerms, Imitation, Regulariser};
use crate::options::Method;
use crate::plan::{Plan, Sampled, Surveyed, request_for};
use crate::policy::Scoring;
use crate::{FittedPolicy, Log, Monitor, Result, Settings, pipeline};

pub const DEFAULT_STRENGTH: f64 = 1e-3;
/// The middle one of every five episodes, or blocks of steps, is held out.
const FOLDS: usize = 5;
const BLOCKS: usize = 20;

/// A log, ready to be fitted in several ways.
pub struct Imitator<'a> {
    settings: Settings,
    data: Dataset<'a>,
    family: Box<dyn Family>,
    /// Only a plain linear policy has this, and so only that can take a penalty.
    imitation: Option<Box<dyn Imitation>>,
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
    let is_strength = (0.0..f64::INFINITY).contains(&strength);
    refuse_first(&[
        (
            settings.tests_each_action(),
            "imitation restricts the features, so it needs [--unit feature] or [sensor]",
        ),
        (
            !settings.forbid.is_empty(),
            "[--forbid] is a gate of psi identify. To keep features from a clone, use [--exclude]",
        ),
        (!is_strength, "--strength must be zero or more"),
    ])
}

fn surveyed<'a>(log: &'a Log, settings: &Settings, monitor: &Monitor) -> Result<Surveyed<'a>> {
    Sampled::new(log, settings, Backend::cpu(monitor), 1)?.survey(settings)
}

impl<'a> Imitator<'a> {
    /// The settings must have passed [`check_options`].
    pub fn new(log: &'a Log, settings: &Settings, monitor: &Monitor) -> Result<Self> {
        let Surveyed { data, family, .. } = surveyed(log, settings, monitor)?;
        let clusters = match log.episodes() {
            Some(FOLDS..) => Clusters::of_episodes(log, usize::MAX),
            _ => Clusters::of_blocks(log, BLOCKS.min(log.kept().rows())),
        };
        let is_held_out = |cluster: usize| cluster % FOLDS == FOLDS / 2;
        Ok(Self {
            settings: settings.clone(),
            imitation: family
                .imitation()
                .filter(|_| families::is_plain(&request_for(settings, log))),
            data,
            family,
            training: clusters.select(|cluster| !is_held_out(cluster)),
            held_out: clusters.select(is_held_out),
        })
    }

    pub fn family(&self) -> &'static str {
        self.family.name()
    }

    /// Says whether the checks reject the linear family, and the settings allow a network instead.
    pub fn needs_network(&self) -> Result<bool> {
        let executor = &self.data.executor;
        let plan = Plan::new(executor.log, &self.settings, executor.backend.clone(), 1);
        // A log that is too small to test can still be cloned.
        plan.map_or(Ok(false), |plan| pipeline::leaves_family(&plan))
    }

    pub fn with_network(self) -> Result<Self> {
        let executor = &self.data.executor;
        Self::new(
            executor.log,
            &Settings {
                policy: families::NETWORK,
                ..self.settings
            },
            executor.monitor(),
        )
    }

    /// Refuses a penalty that has no meaning for this log's policy, or a log that leaves nothing for
    /// [`Self::held_out`].
    pub fn check(&self, regulariser: Regulariser) -> Result<()> {
        match (&self.imitation, regulariser.method) {
            (Some(imitation), method) => imitation.check(method)?,
            (None, Method::Identified | Method::Ml) => {}
            (None, _) => refuse!(
                Usage,
                "penalties are for plain linear policies: leave out [--policy neural], [--basis], [--bounds], \
                 [--squash], [--covariance full], [--per-action] and any mask"
            ),
        }
        if !any_complete(&self.data.executor, &self.held_out)? {
            refuse!(Input, "too few rows: none are left to hold out");
        }
        Ok(())
    }

    /// Returns the named units, or all of them if no names are given.
    pub fn units(&self, names: Option<&[String]>) -> Subset {
        let units = &self.data.hypotheses.units;
        let mut kept = units.all();
        for (unit, name) in units.names.iter().enumerate() {
            kept.set(unit, names.is_none_or(|names| names.contains(name)));
        }
        kept
    }

    /// Fits the weights of a plain linear policy.
    pub fn weights(
        &self,
        regulariser: Regulariser,
        kept: &Subset,
        fit_to: FitTo,
    ) -> Result<Cloned> {
        let executor = &self.data.executor;
        let Some(imitation) = &self.imitation else {
            refuse!(Usage, "a {} policy takes no penalty", self.family());
        };
        let rows = match fit_to {
            FitTo::WholeLog => &executor.all_rows(),
            FitTo::TrainingRows => &self.training,
        };
        executor.monitor().begin("fitting the policy", None);
        imitation.fit(
            &self.data,
            rows,
            FreeTerms::new(&self.data, kept),
            regulariser,
        )
    }

    /// Returns the policy, and whether its fit converged.
    pub fn fit(
        &self,
        regulariser: Regulariser,
        kept: &Subset,
        fit_to: FitTo,
    ) -> Result<(FittedPolicy, bool)> {
        let (model, converged) = match fit_to {
            _ if self.imitation.is_some() => {
                let cloned = self.weights(regulariser, kept, fit_to)?;
                (cloned.model(&self.data, kept), cloned.converged)
            }
            FitTo::WholeLog => (self.family.policy(&self.data, None, kept)?, true),
            FitTo::TrainingRows => {
                let executor = &self.data.executor;
                let log = executor.log.restricted_to(self.training.clone());
                let Surveyed { data, family, .. } =
                    surveyed(&log, &self.settings, executor.monitor())?;
                (family.policy(&data, None, kept)?, true)
            }
        };
        Ok((FittedPolicy(Arc::new(model)), converged))
    }

    /// Returns the mean log-likelihood per step of the held-out fifth, and its number of steps.
    pub fn held_out(&self, policy: &FittedPolicy) -> Result<(f64, usize)> {
        let scoring = Scoring::new(policy.0.clone(), &self.data);
        let [total, steps] =
            self.data
                .executor
                .fold("scoring held-out steps", &scoring, &self.held_out)?;
        Ok((total / steps, steps.round() as usize))
    }
}
