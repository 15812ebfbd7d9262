//! Linear Gaussian policies. One pass of moments serves every subset.

mod ceilings;
mod drops;
mod regression;
mod scores;
mod sweep;

use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;
pub use regression::Regression;

use super::{
    At, Clusters, Fit, Fitter, Linear, Precision, Residuals, Scores, Space, Steps, Summary, Survey,
};
use crate::Result;
use crate::base::linalg::{Matrix, eigen, inverse_factor};
use crate::compute::cpu::Affine;
use crate::data::Block;
use crate::model::{NOISE_FLOOR, Subset};
use crate::options::Covariance;

const FLOOR: f64 = NOISE_FLOOR * NOISE_FLOOR;

pub struct Gaussian<'a> {
    steps: &'a Steps<'a>,
    space: &'a Space,
    rows: usize,
    regression: Regression,
    /// From a second pass in f64, made when a decision is close.
    refined: OnceLock<Regression>,
    noise: Noise,
    summary: Summary,
}

/// Variances are in units of each action's own.
enum Noise {
    Known(Vec<f64>),
    Diagonal,
    Full,
}

/// −2ℓ per step, less ln 2π, of a mean square under its best variance that respects the floor.
fn cost(mean_square: f64) -> f64 {
    mean_square.max(FLOOR).ln() + (mean_square / FLOOR).clamp(0.0, 1.0)
}

/// cost(base + added) − cost(base), without cancellation.
fn added_cost(base: f64, added: f64) -> f64 {
    let under_floor = (FLOOR - base).clamp(0.0, added);
    under_floor / FLOOR + ((added - under_floor) / base.max(FLOOR)).ln_1p()
}

/// The same for a covariance. Eigenvalues at the level of rounding count as zero.
fn full_cost(covariance: Matrix) -> f64 {
    eigen(covariance)
        .0
        .iter()
        .map(|&value| cost(if value < 1e-14 { 0.0 } else { value }))
        .sum()
}

impl<'a> Gaussian<'a> {
    pub fn new(steps: &'a Steps, survey: &Survey, space: &'a Space) -> Result<Self> {
        let mut regression = Regression::new(steps, survey, &space.design);
        if regression.is_rough(steps, survey, &space.design) {
            regression = regression.refine(steps, &space.design)?;
        }
        let noise = match (&steps.settings.sigma[..], steps.settings.covariance) {
            ([], Covariance::Full) => Noise::Full,
            ([], _) => Noise::Diagonal,
            _ => Noise::Known(
                (0..space.outputs)
                    .map(|output| regression.known_sigma(steps, output).powi(2))
                    .collect(),
            ),
        };
        let (rows, mean_squares) = (survey.rows(), regression.residual.diagonal());
        let cost: f64 = match &noise {
            Noise::Known(variances) => variances
                .iter()
                .zip(&mean_squares)
                .map(|(variance, square)| variance.ln() + square / variance)
                .sum(),
            Noise::Diagonal => mean_squares.iter().copied().map(cost).sum(),
            Noise::Full => full_cost(regression.residual.clone()),
        };
        let units: f64 = regression
            .deviation
            .iter()
            .map(|deviation| TAU.ln() + 2.0 * deviation.ln())
            .sum();
        let summary = Summary {
            log_likelihood: -0.5 * rows as f64 * (cost + units),
            weights: regression.raw_weights(&space.design),
            sigma: (0..space.outputs)
                .map(|output| {
                    noise.variance(&regression, output).sqrt() * regression.deviation[output]
                })
                .collect(),
            separation: None,
            deterministic: (0..space.outputs)
                .filter(|&output| mean_squares[output] < FLOOR && steps.settings.sigma.is_empty())
                .collect(),
            converged: true,
        };
        Ok(Self {
            steps,
            space,
            rows,
            regression,
            refined: OnceLock::new(),
            noise,
            summary,
        })
    }

    /// The part of the full fit's weights that a subset cannot express, as rank × outputs.
    fn forgone(&self, regression: &Regression, subset: &Subset) -> (Matrix, usize) {
        let normals = self.space.normals(subset);
        let df = (0..self.space.outputs)
            .map(|output| normals.of(output).ncols())
            .sum();
        let mut forgone = regression.weights.clone();
        let sharing = self.space.outputs / normals.lists.len();
        for (list, normals) in normals.lists.into_iter().enumerate() {
            let (basis, mut columns) = (
                regression.basis(normals),
                forgone.columns_mut(list * sharing, sharing),
            );
            columns.copy_from(&(&basis * (basis.transpose() * &columns)));
        }
        (forgone, df)
    }

    fn fit_one(&self, regression: &Regression, subset: &Subset) -> Fit {
        let (forgone, df) = self.forgone(regression, subset);
        let added = forgone.column_iter().map(|column| column.norm_squared());
        let per_step: f64 = match &self.noise {
            Noise::Known(variances) => added
                .zip(variances)
                .map(|(added, variance)| added / variance)
                .sum(),
            Noise::Diagonal => added
                .zip(&regression.residual.diagonal())
                .map(|(added, &base)| added_cost(base, added))
                .sum(),
            Noise::Full => match regression.unmixing() {
                Some(unmixing) => {
                    let unmixed = forgone * unmixing.transpose();
                    eigen(unmixed.transpose() * unmixed)
                        .0
                        .iter()
                        .map(|value| value.max(0.0).ln_1p())
                        .sum()
                }
                None => {
                    full_cost(&regression.residual + forgone.transpose() * forgone)
                        - full_cost(regression.residual.clone())
                }
            },
        };
        Fit::ratio(self.rows as f64 * per_step, df, self.rows, true)
    }
}

impl Regression {
    /// L⁻¹ of the residual covariance, unless some direction of it is near the floor.
    fn unmixing(&self) -> Option<Matrix> {
        inverse_factor(&self.residual).filter(|inverse| inverse.norm_squared() < 1.0 / FLOOR)
    }
}

impl Noise {
    fn variance(&self, regression: &Regression, output: usize) -> f64 {
        match self {
            Self::Known(variances) => variances[output],
            _ => regression.residual[(output, output)].max(FLOOR),
        }
    }
}

impl Fitter for Gaussian<'_> {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn fit(&self, subsets: &[Subset], precision: Precision) -> Result<Vec<Fit>> {
        self.steps.backend.monitor.check()?;
        let regression = match (precision, self.refined.get()) {
            (Precision::Single, _) => &self.regression,
            _ if !self.steps.backend.is_gpu() => &self.regression,
            (_, Some(refined)) => refined,
            (_, None) => {
                let refined = self.regression.refine(self.steps, &self.space.design)?;
                self.refined.get_or_init(|| refined)
            }
        };
        Ok(subsets
            .par_iter()
            .map(|subset| self.fit_one(regression, subset))
            .collect())
    }

    fn sweep(&self, critical: &[f64]) -> Result<Option<Vec<Subset>>> {
        sweep::candidates(self, critical)
    }

    fn ceilings(&self, subset: &Subset, units: &[usize]) -> Option<Vec<f64>> {
        let plain = self.plain_units();
        let drops = units
            .iter()
            .all(|&unit| plain[unit])
            .then(|| drops::Drops::new(self, units))??;
        ceilings::ceilings(&drops.below(subset))
    }
}

impl Linear for Gaussian<'_> {
    fn whitened_weights(&self) -> Matrix {
        let weights = self.regression.design_weights();
        weights.map_with_location(|_, output, weight| {
            weight / self.noise.variance(&self.regression, output).sqrt()
        })
    }

    fn residuals(&self, block: &Block) -> Residuals {
        let (design, outputs) = (&self.space.design, self.space.outputs);
        // A noiseless dimension leaves only rounding, which says nothing about the policy.
        let noisy: Vec<f64> = self
            .regression
            .residual
            .diagonal()
            .iter()
            .map(|&own| f64::from(own > FLOOR))
            .collect();
        let (centres, map) = self.regression.residual_map(self.steps, design, 0..outputs);
        let map = map.map_with_location(|_, output, value| value * noisy[output]);
        let affine = Affine::new(
            [&design.centre[..], &centres].concat(),
            &map,
            &vec![0.0; outputs],
        );
        Residuals {
            residual: Matrix::from_vec(
                outputs,
                block.rows(),
                affine.apply(block.rows(), &self.steps.tables(block)),
            ),
            variance: Matrix::from_vec(outputs, block.rows(), noisy.repeat(block.rows())),
        }
    }

    fn scores(&self, units: Range<usize>, clusters: &Clusters, at: At) -> Result<Vec<Vec<Scores>>> {
        scores::of_units(self, units, clusters, at)
    }
}
