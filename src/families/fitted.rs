//! What tests and rules may ask of a fitted policy.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::residuals::Residualiser;
use super::scores::{At, Scores};
use crate::Result;
use crate::base::linalg::{Matrix, Vector};
use crate::compute::Precision;
use crate::design::{Clusters, Dataset, Hypotheses, Subset};
use crate::policy::{Body, ContinuousAction, Linear, Model};

/// The comparison of one subset's policy with the full one.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Fit {
    /// This is the likelihood ratio statistic λ, or whatever the test measures in its place.
    pub statistic: f64,
    /// The subset loses this many nats per step.
    pub effect: f64,
    pub df: usize,
    /// If the fit did not converge, the statistic is only an upper bound.
    pub converged: bool,
    /// A held-out effect has this standard error, and up to `allowance` of it may be the networks'
    /// misfit.
    pub error: f64,
    pub allowance: f64,
    /// See [`Comparison::unmeasured`].
    pub unmeasured: f64,
}

impl Fit {
    pub const NOTHING_DROPPED: Self = Self {
        statistic: 0.0,
        effect: 0.0,
        df: 0,
        converged: true,
        error: 0.0,
        allowance: 0.0,
        unmeasured: 0.0,
    };

    pub fn ratio(statistic: f64, df: usize, steps: f64, converged: bool) -> Self {
        let statistic = if df == 0 { 0.0 } else { statistic.max(0.0) };
        Self {
            statistic,
            effect: statistic / (2.0 * steps),
            df,
            converged,
            ..Self::NOTHING_DROPPED
        }
    }
}

/// How far a computed λ may lie from the exact one.
pub fn tolerance(statistic: f64) -> f64 {
    const ABSOLUTE: f64 = 0.01;
    const RELATIVE: f64 = 1e-4;
    ABSOLUTE + RELATIVE * statistic
}

/// The full policy, fitted.
#[derive(Debug, Clone)]
pub struct Summary {
    pub log_likelihood: f64,
    /// They are outputs × (terms, then the intercept), in the log's own units.
    pub weights: Matrix,
    /// The noise in each continuous action dimension.
    pub sigma: Vec<f64>,
    /// If the weights diverge, the terms along which they do.
    pub separation: Option<Vec<usize>>,
    /// Outputs whose noise is at its floor.
    pub deterministic: Vec<usize>,
    pub converged: bool,
    /// The rows that were trained or tested on.
    pub rows_used: usize,
    /// This is E(λ)/df for a unit that is not used, as in Bartlett's correction.
    pub inflation: f64,
}

pub trait Fitted: Sync {
    fn summary(&self) -> &Summary;

    fn hypotheses(&self) -> &Hypotheses;

    /// Returns each subset's likelihood ratio against the full policy.
    fn fit(&self, subsets: &[Subset], precision: Precision) -> Result<Vec<Fit>>;

    /// The weights that read each term.
    fn weights_per_term(&self) -> usize {
        self.hypotheses().outputs
    }

    /// The rank that a subset loses.
    fn df(&self, subset: &Subset) -> usize {
        let hypotheses = self.hypotheses();
        hypotheses.df(subset) * self.weights_per_term() / hypotheses.outputs
    }

    /// The most that dropping a unit can add to [`Self::df`].
    fn most_df(&self, unit: usize) -> usize {
        self.hypotheses().units.terms_of(unit).len() * self.weights_per_term()
    }

    /// Estimates what each unit would win back if it joined `kept`. It only orders a search.
    fn expected_gains(&self, kept: &Subset) -> Vec<f64> {
        match self.scored() {
            Some(scored) => self
                .hypotheses()
                .expected_gains(kept, &scored.whitened_weights()),
            None => vec![0.0; kept.len()],
        }
    }

    /// Visits all 2^d subsets without keeping them, if the family can. Every minimal accepted set
    /// is among those returned. `critical` is indexed by df.
    fn sweep(&self, _critical: &[f64]) -> Result<Option<Vec<Subset>>> {
        Ok(None)
    }

    /// For m = 1, 2, …, bounds λ from above when any m of `units` leave `subset`, if the family
    /// can.
    fn ceilings(&self, _subset: &Subset, _units: &[usize]) -> Option<Vec<f64>> {
        None
    }

    fn scored(&self) -> Option<&dyn Scored> {
        None
    }

    /// The diagnostics read these residuals. Under cross-fitting, each row's comes from a network
    /// that never saw it.
    fn residualiser(&self) -> Option<Arc<dyn Residualiser>> {
        self.scored().map(Scored::residuals)
    }

    fn held_out(&self) -> Option<&dyn HeldOut> {
        None
    }

    /// The full fit as a model that can predict, if it has one at hand.
    fn model(&self, data: &Dataset) -> Result<Option<Model>> {
        let all = data.hypotheses.units.all();
        let fit = self
            .scored()
            .map(|scored| scored.restricted(&all))
            .transpose()?;
        Ok(fit.map(|(linear, continuous)| {
            Model::new("", data, &all, Body::Linear(linear), continuous)
        }))
    }
}

/// A fit that is linear in its terms, and so has scores: the derivatives of ℓ in its weights.
pub trait Scored: Sync {
    /// The full fit's weights on the whitened terms, as rank × outputs.
    fn whitened_weights(&self) -> Matrix;

    /// The weights on the shared terms, each in units of how much its term differs among a row's
    /// actions.
    fn shared_weights(&self) -> Vector {
        Vector::zeros(0)
    }

    /// Fits the best policy that reads only some units, and says how its scores become continuous
    /// actions.
    fn restricted(&self, kept: &Subset) -> Result<(Linear, Vec<ContinuousAction>)>;

    fn residuals(&self) -> Arc<dyn Residualiser>;

    /// For each subset, the efficient scores in each cluster of what it drops. There is one part
    /// for each likelihood that is fitted by itself.
    fn scores(&self, subsets: &[Subset], clusters: &Clusters, at: At) -> Result<Vec<Vec<Scores>>>;

    /// The most numbers that a subset's scores hold for one cluster.
    fn score_size(&self) -> usize;

    /// This is the mean of λ/`df` for units that are not used, as in Bartlett's correction.
    fn inflation(&self, df: usize) -> f64;

    /// Whether ℓ adds up outputs as if their noise were independent.
    fn ignores_shared_noise(&self) -> bool;
}

/// A cross-fitted policy, which can score every cluster of rows by a model that never saw it.
pub trait HeldOut: Sync {
    /// The rows that each cluster counts for.
    fn cluster_rows(&self) -> &[f64];

    /// If episodes were too few to be the clusters, and were cut into blocks, this many would do.
    fn episodes_needed(&self) -> Option<usize>;

    /// Whether a linear policy predicted held-out rows as well as the hidden layers did.
    fn is_no_better_than_linear(&self) -> bool;

    /// Each subset trains until the stopping rule ends it, or up to a limit.
    fn compare(&self, subsets: &[Subset], stopping_rule: StoppingRule) -> Result<Vec<Comparison>>;
}

pub type StoppingRule<'a> = &'a dyn Fn(&Comparison) -> StoppingDecision;

/// Whether a comparison can still end in the subset's rejection.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum StoppingDecision {
    Futile,
    Open,
    Decisive,
}

/// One subset against the full policy, on rows that neither was fitted to.
#[derive(Clone)]
pub struct Comparison {
    /// The log-likelihood lost in each cluster.
    pub losses: Vec<f64>,
    /// The standard deviation that the seed of training adds to the loss per step.
    pub seed_deviation: f64,
    /// The loss per step that may be due to the networks' own misfit, and not to the missing units.
    pub allowance: f64,
    /// Longer training cannot bring the allowance below this.
    pub least_allowance: f64,
    /// The rows that were not compared lose at most this share of the loss in the others.
    pub unmeasured: f64,
    pub df: usize,
    pub converged: bool,
}
