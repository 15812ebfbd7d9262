//! Reduced statistics → λ and df for a batch of subsets.

mod boltzmann;
mod censored;
pub mod checks;
mod clusters;
mod collapse;
pub mod concave;
mod design;
mod gaussian;
pub mod neural;
mod sample;
mod scores;
mod space;
mod steps;
mod survey;

use std::ops::Range;

pub use clusters::Clusters;
pub use collapse::collapse;
pub use scores::{At, Scores};
pub use space::Space;
pub use steps::Steps;
pub use survey::Survey;

use crate::Result;
use crate::base::linalg::Matrix;
pub use crate::compute::Precision;
use crate::data::Block;
use crate::model::Subset;

/// One subset against the full policy.
#[derive(Debug, Clone, Copy)]
pub struct Fit {
    /// λ, or z for a held-out comparison.
    pub statistic: f64,
    /// Nats per step lost.
    pub effect: f64,
    pub df: usize,
    /// If not, the statistic is only an upper bound.
    pub converged: bool,
}

impl Fit {
    pub const NOTHING_DROPPED: Self = Self {
        statistic: 0.0,
        effect: 0.0,
        df: 0,
        converged: true,
    };

    fn ratio(statistic: f64, df: usize, rows: usize, converged: bool) -> Self {
        let statistic = if df == 0 { 0.0 } else { statistic.max(0.0) };
        Self {
            statistic,
            effect: statistic / (2.0 * rows as f64),
            df,
            converged,
        }
    }
}

/// How far a computed λ may lie from the exact one.
pub fn tolerance(statistic: f64) -> f64 {
    0.01 + 1e-4 * statistic
}

/// The full policy, fitted.
#[derive(Debug, Clone)]
pub struct Summary {
    pub log_likelihood: f64,
    /// outputs × (terms, then the intercept), in the log's own units.
    pub weights: Matrix,
    /// The noise in each continuous action dimension.
    pub sigma: Vec<f64>,
    /// If the weights diverge, the terms along which they do.
    pub separation: Option<Vec<usize>>,
    /// Outputs whose noise is at its floor.
    pub deterministic: Vec<usize>,
    pub converged: bool,
}

pub trait Fitter: Sync {
    fn summary(&self) -> &Summary;

    fn fit(&self, subsets: &[Subset], precision: Precision) -> Result<Vec<Fit>>;

    /// Visits all 2^d subsets without keeping them, if the family can. Every minimal accepted set
    /// is among those returned. `critical` is indexed by df.
    fn sweep(&self, _critical: &[f64]) -> Result<Option<Vec<Subset>>> {
        Ok(None)
    }

    /// For m = 1, 2, …: the most that λ can be when any m of `units` leave `subset`, if the family can tell.
    fn ceilings(&self, _subset: &Subset, _units: &[usize]) -> Option<Vec<f64>> {
        None
    }
}

/// The full fit's view of some rows, as outputs × rows.
pub struct Residuals {
    /// The derivative of ℓ in each output's linear score.
    pub residual: Matrix,
    /// The residual's variance if the policy is right.
    pub variance: Matrix,
}

impl Residuals {
    fn zeros(outputs: usize, rows: usize) -> Self {
        Self {
            residual: Matrix::zeros(outputs, rows),
            variance: Matrix::zeros(outputs, rows),
        }
    }
}

/// A policy that is linear in its terms.
pub trait Linear: Fitter {
    /// The full fit's weights on the whitened terms, as rank × outputs.
    fn whitened_weights(&self) -> Matrix;

    fn residuals(&self, block: &Block) -> Residuals;

    /// For each of some units, its efficient scores in each cluster.
    fn scores(&self, units: Range<usize>, clusters: &Clusters, at: At) -> Result<Vec<Vec<Scores>>>;
}

pub fn linear<'a>(
    steps: &'a Steps,
    survey: &'a Survey,
    space: &'a Space,
) -> Result<Box<dyn Linear + 'a>> {
    Ok(match &survey.choices {
        Some(choices) => Box::new(boltzmann::Boltzmann::new(steps, survey, choices, space)?),
        None if survey.is_censored() => Box::new(censored::Censored::new(steps, survey, space)?),
        None => Box::new(gaussian::Gaussian::new(steps, survey, space)?),
    })
}
