//! Clones a logged policy: by maximum likelihood within some of the features, or under a penalty.

mod file;
mod objective;
mod solve;

use objective::Objective;
use serde::Serialize;

use crate::base::error::refuse;
use crate::base::linalg::{Matrix, dot, log_sum_exp};
use crate::compute::Backend;
use crate::data::Block;
use crate::fit::{Clusters, Space, Steps, Survey};
use crate::model::Family;
use crate::{Log, Policy, Result, Settings};

/// What is subtracted from the mean log-likelihood, times a strength.
#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum, Serialize)]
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

pub const DEFAULT_STRENGTH: f64 = 1e-3;

/// A linear policy in the log's own units.
#[derive(Debug, Clone)]
pub struct Cloned {
    pub family: Family,
    pub terms: Vec<String>,
    /// Every action, or every action dimension.
    pub outputs: Vec<String>,
    /// outputs × (terms, then the intercept). A Boltzmann policy's are centred over the actions.
    pub weights: Matrix,
    pub sigma: Vec<f64>,
    pub converged: bool,
}

impl Cloned {
    pub fn scores(&self, terms: &[f64]) -> Vec<f64> {
        let score = |row: Vec<f64>| dot(&row, terms) + row[terms.len()];
        self.weights
            .row_iter()
            .map(|row| score(row.iter().copied().collect()))
            .collect()
    }
}

/// A log, ready to be fitted in several ways.
pub struct Imitator<'a> {
    steps: Steps<'a>,
    survey: Survey,
    space: Space,
    clusters: Clusters,
}

impl<'a> Imitator<'a> {
    pub fn check(settings: &Settings) -> Result<()> {
        settings.validate()?;
        let bounded = !settings.bounds.is_empty() || settings.squash.is_some();
        if settings.policy == Policy::Neural
            || settings.basis.is_some()
            || bounded
            || settings.covariance == crate::Covariance::Full
        {
            refuse!(
                Usage,
                "imitation fits plain linear policies: leave out --policy neural, --basis, --bounds, --squash and --covariance full"
            );
        } else if matches!(settings.unit, crate::Unit::Action | crate::Unit::Parameter) {
            refuse!(
                Usage,
                "imitation restricts the features, so it needs --unit feature or sensor"
            );
        }
        Ok(())
    }

    pub fn new(log: &'a Log, settings: &'a Settings, backend: &Backend) -> Result<Self> {
        Self::check(settings)?;
        let steps = Steps::new(log, settings, backend.clone())?;
        let survey = Survey::new(&steps)?;
        let clusters = match log.episodes() {
            Some(episodes @ 5..) => Clusters::of_episodes(log, episodes, usize::MAX),
            _ => Clusters::of_blocks(log, 20.min(log.rows())),
        };
        Ok(Self {
            space: Space::new(&steps, &survey)?,
            steps,
            survey,
            clusters,
        })
    }

    /// Every fifth episode, or block of steps.
    fn is_held_out(&self, row: usize) -> bool {
        self.clusters.of(self.steps.log, row) % 5 == 2
    }

    /// Fits the named units, or all. With `hold_out`, a fifth of the log is left for [`Self::held_out`].
    pub fn fit(
        &self,
        method: Method,
        strength: f64,
        units: Option<&[String]>,
        hold_out: bool,
    ) -> Result<Cloned> {
        if !(0.0..f64::INFINITY).contains(&strength) {
            refuse!(Usage, "--strength must be zero or more");
        } else if matches!(method, Method::Shannon | Method::Tsallis)
            && self.steps.family == Family::Gaussian
        {
            refuse!(
                Usage,
                "an entropy bonus would only widen a Gaussian policy's noise; it is offered for discrete actions"
            );
        }
        let mut kept = self.space.units.all();
        self.space
            .units
            .names
            .iter()
            .enumerate()
            .for_each(|(unit, name)| {
                kept.set(unit, units.is_none_or(|units| units.contains(name)))
            });
        let zeroed = self.space.units.zeroed(&kept).0.swap_remove(0);
        let free = (0..self.steps.terms.len())
            .filter(|term| !zeroed.contains(term) && self.space.design.is_live(*term))
            .collect();
        self.steps.backend.monitor.begin("fitting the policy", None);
        Objective::new(self, free, hold_out).fit(method, strength)
    }

    /// Mean log-likelihood per step of the held-out fifth, and its number of steps.
    pub fn held_out(&self, policy: &Cloned) -> Result<(f64, usize)> {
        let of_row = |(_, terms, action): (usize, &[f64], &[f64])| {
            let scores = policy.scores(terms);
            match &self.survey.choices {
                Some(choices) => {
                    scores[choices.label(action) as usize] - log_sum_exp(scores.iter().copied())
                }
                None => (self.survey.varying.iter())
                    .map(|&i| {
                        -0.5 * ((action[i] - scores[i]) / policy.sigma[i]).powi(2)
                            - (policy.sigma[i] * std::f64::consts::TAU.sqrt()).ln()
                    })
                    .sum(),
            }
        };
        let of_block = |block: Block| {
            let block = self
                .steps
                .prepare(block.filtered(|row| self.is_held_out(row)))?;
            Ok((block.iter().map(of_row).sum::<f64>(), block.rows()))
        };
        let (mut total, mut rows) = (0.0, 0);
        self.steps
            .pass("scoring held-out steps", 64, of_block, |(sum, count)| {
                (total, rows) = (total + sum, rows + count);
                Ok(())
            })?;
        if rows == 0 {
            refuse!(Input, "too few rows: none are left to hold out");
        }
        Ok((total / rows as f64, rows))
    }
}
