//! Fits a Gaussian policy by least squares, from the moments of the log's survey.

use std::f64::consts::TAU;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::drops::{Drops, plain_units};
use super::noise::{Noise, VARIANCE_FLOOR, bartlett_factor};
use super::regression::{LeastSquares, Regression};
use super::{ceilings, scores, sweep};
use crate::base::linalg::Matrix;
use crate::compute::{Affine, Precision};
use crate::data::Block;
use crate::design::{Clusters, Dataset, Hypotheses, Subset};
use crate::families::fitted::{Fit, Fitted, Scored, Summary};
use crate::families::residuals::{Residualiser, Residuals};
use crate::families::scores::{At, Scores};
use crate::policy::{ContinuousAction, Linear};
use crate::{Covariance, Result};

pub struct GaussianFit<'a> {
    data: &'a Dataset<'a>,
    regression: Regression,
    cluster_sums: scores::ClusterSums,
    /// A second pass in f64 makes this when a decision is close.
    refined: OnceLock<Regression>,
    noise: Noise,
    summary: Summary,
}

impl<'a> GaussianFit<'a> {
    pub fn new(data: &'a Dataset, sigma: &[f64], covariance: Covariance) -> Result<Self> {
        let mut regression = Regression::new(data);
        if regression.is_ill_conditioned(data) {
            regression = regression.refine(data)?;
        }
        let known_variance = |output: usize| Some(regression.known_sigma(sigma, output)?.powi(2));
        let noise = match (0..data.hypotheses.outputs).map(known_variance).collect() {
            Some(variances) => Noise::Known(variances),
            None if covariance == Covariance::Full => Noise::Full,
            None => Noise::Diagonal,
        };
        let summary = summarise(data, &regression, &noise);
        Ok(Self {
            data,
            regression,
            cluster_sums: Default::default(),
            refined: OnceLock::new(),
            noise,
            summary,
        })
    }

    fn least_squares(&self) -> LeastSquares<'_> {
        LeastSquares {
            data: self.data,
            regression: &self.regression,
            noise: &self.noise,
        }
    }

    fn regression_in(&self, precision: Precision) -> Result<&Regression> {
        let is_exact = self.data.executor.capacity().moments_resolution == 0.0;
        if precision == Precision::Single || is_exact {
            return Ok(&self.regression);
        }
        if let Some(refined) = self.refined.get() {
            return Ok(refined);
        }
        let refined = self.regression.refine(self.data)?;
        Ok(self.refined.get_or_init(|| refined))
    }
}

fn summarise(data: &Dataset, regression: &Regression, noise: &Noise) -> Summary {
    let Hypotheses {
        design, outputs, ..
    } = &data.hypotheses;
    let Regression {
        residual,
        deviation,
        ..
    } = regression;
    let of_units: f64 = deviation
        .iter()
        .map(|scale| TAU.ln() + 2.0 * scale.ln())
        .sum();
    let weights = regression
        .design_weights()
        .resize_vertically(design.width(), 0.0);
    let sigma = |output: usize| noise.variance(residual, output).sqrt() * deviation[output];
    let is_estimated = !matches!(noise, Noise::Known(_));
    let is_floored = |&output: &usize| is_estimated && residual[(output, output)] < VARIANCE_FLOOR;
    Summary {
        log_likelihood: -0.5 * data.steps() * (noise.cost(residual) + of_units),
        weights: regression.in_log_units(design, &weights),
        sigma: (0..*outputs).map(sigma).collect(),
        separation: None,
        deterministic: (0..*outputs).filter(is_floored).collect(),
        converged: true,
        rows_used: data.rows(),
        inflation: 1.0,
    }
}

impl Fitted for GaussianFit<'_> {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn hypotheses(&self) -> &Hypotheses {
        &self.data.hypotheses
    }

    fn fit(&self, subsets: &[Subset], precision: Precision) -> Result<Vec<Fit>> {
        self.data.executor.monitor().check()?;
        let least_squares = LeastSquares {
            regression: self.regression_in(precision)?,
            ..self.least_squares()
        };
        Ok(subsets
            .par_iter()
            .map(|subset| least_squares.fit(subset))
            .collect())
    }

    fn sweep(&self, critical: &[f64]) -> Result<Option<Vec<Subset>>> {
        sweep::candidates(self.least_squares(), critical)
    }

    fn ceilings(&self, subset: &Subset, units: &[usize]) -> Option<Vec<f64>> {
        let plain = plain_units(self.hypotheses());
        if !units.iter().all(|&unit| plain[unit]) {
            return None;
        }
        ceilings::ceilings(&Drops::new(self.least_squares(), units)?.below(subset))
    }

    fn scored(&self) -> Option<&dyn Scored> {
        Some(self)
    }
}

impl Scored for GaussianFit<'_> {
    fn whitened_weights(&self) -> Matrix {
        let sigma = |output: usize| {
            self.noise
                .variance(&self.regression.residual, output)
                .sqrt()
        };
        let weights = self.regression.design_weights();
        weights.map_with_location(|_, output, weight| weight / sigma(output))
    }

    fn restricted(&self, kept: &Subset) -> Result<(Linear, Vec<ContinuousAction>)> {
        let (forgone, _) = self.least_squares().forgone(kept);
        let mut regression = self.regression.clone();
        regression.weights -= &forgone;
        regression.residual += forgone.tr_mul(&forgone);
        let weights = regression.design_weights();
        let mut linear = Linear::default();
        let mut continuous = Vec::new();
        for (output, &dimension) in self.data.survey.varying.iter().enumerate() {
            linear.weights.push(regression.weights_within(
                self.data,
                kept,
                output,
                weights.column(output).as_slice(),
            ));
            let variance = self.noise.variance(&regression.residual, output);
            linear
                .sigma
                .push(variance.sqrt() * regression.deviation[output]);
            continuous.push(ContinuousAction::within(
                self.data.encoding.bounds.get(dimension),
            ));
        }
        Ok((linear, continuous))
    }

    fn residuals(&self) -> Arc<dyn Residualiser> {
        let Hypotheses {
            ref design,
            outputs,
            ..
        } = self.data.hypotheses;
        // A noiseless dimension leaves only rounding, which says nothing about the policy.
        let is_noisy = self
            .regression
            .residual
            .diagonal()
            .map(|variance| f64::from(variance > VARIANCE_FLOOR));
        let (action_centres, map) = self.regression.residual_map(self.data, 0..outputs);
        let map = map.map_with_location(|_, output, value| value * is_noisy[output]);
        let centres = [&design.centre[..], &action_centres].concat();
        Arc::new(LinearResiduals {
            affine: Affine::new(centres, &map, &vec![0.0; outputs]),
            variances: is_noisy.as_slice().to_vec(),
        })
    }

    fn scores(&self, subsets: &[Subset], clusters: &Clusters, at: At) -> Result<Vec<Vec<Scores>>> {
        scores::of_subsets(
            self.data,
            &self.regression,
            &self.cluster_sums,
            subsets,
            clusters,
            at,
        )
    }

    fn score_size(&self) -> usize {
        let hypotheses = self.hypotheses();
        Scores::size(hypotheses.design.width(), hypotheses.outputs)
    }

    fn inflation(&self, df: usize) -> f64 {
        let hypotheses = self.hypotheses();
        let rows = self.data.rows();
        let spare = rows - hypotheses.design.width();
        let dropped = df.div_ceil(hypotheses.outputs).max(1);
        let of_output = |spare: usize| bartlett_factor(rows as f64, spare as f64, dropped as f64);
        match self.noise {
            Noise::Known(_) => 1.0,
            Noise::Diagonal => of_output(spare),
            // Wilks's Λ is a product of betas, each with one residual degree of freedom fewer.
            Noise::Full => {
                let each =
                    (0..hypotheses.outputs).map(|before| spare.saturating_sub(before).max(1));
                each.map(of_output).sum::<f64>() / hypotheses.outputs as f64
            }
        }
    }

    fn ignores_shared_noise(&self) -> bool {
        !matches!(self.noise, Noise::Full)
    }
}

#[derive(Serialize, Deserialize)]
struct LinearResiduals {
    affine: Affine,
    variances: Vec<f64>,
}

#[typetag::serde]
impl Residualiser for LinearResiduals {
    fn of(&self, block: &Block) -> Residuals {
        let (outputs, rows) = (self.variances.len(), block.rows());
        Residuals {
            residual: Matrix::from_vec(outputs, rows, self.affine.apply(rows, &block.tables())),
            variance: Matrix::from_vec(outputs, rows, self.variances.repeat(rows)),
        }
    }
}
