//! Fits a Tobit model to each action dimension, and adds up their statistics.

use std::f64::consts::TAU;
use std::sync::Arc;

use super::dimension::{CensoredResiduals, Dimension};
use crate::Result;
use crate::base::linalg::{Matrix, Vector};
use crate::compute::Precision;
use crate::design::{Clusters, Dataset, Hypotheses, Subset};
use crate::families::concave::Status;
use crate::families::fitted::{Fit, Fitted, Scored, Summary};
use crate::families::gaussian::{NOISE_FLOOR, Regression, bartlett_factor};
use crate::families::residuals::Residualiser;
use crate::families::scores::{At, Scores};
use crate::policy::{ContinuousAction, Linear};

/// A noise this many times below that of least squares leaves the weights loose without separation.
const NEARLY_NOISELESS: f64 = 100.0;
/// A censored row carries this share of an uncensored row's information. A fair coin would give
/// 2/π.
const CENSORED_INFORMATION: f64 = 0.4;

pub struct CensoredFit<'a> {
    data: &'a Dataset<'a>,
    regression: Regression,
    dimensions: Vec<Dimension<'a>>,
    summary: Summary,
}

impl<'a> CensoredFit<'a> {
    pub fn new(data: &'a Dataset, sigma: &[f64]) -> Result<Self> {
        let regression = Regression::new(data);
        let fit = |output: usize| Dimension::new(data, &regression, sigma, output);
        let dimensions: Vec<Dimension> = (0..data.hypotheses.outputs)
            .map(fit)
            .collect::<Result<_>>()?;
        let summary = summarise(data, &regression, &dimensions, sigma.is_empty());
        Ok(Self {
            data,
            regression,
            dimensions,
            summary,
        })
    }

    fn normals(&self, subset: &Subset, output: usize) -> Matrix {
        self.dimensions[output].normals(self.data.hypotheses.normals(subset).of(output))
    }
}

fn summarise(
    data: &Dataset,
    regression: &Regression,
    dimensions: &[Dimension],
    estimates_noise: bool,
) -> Summary {
    let design = &data.hypotheses.design;
    let outputs = || 0..dimensions.len();
    let sigma = |output: usize| dimensions[output].sigma(dimensions[output].full());
    let log_likelihood = |output: usize| {
        let uncensored = data.survey.inside[data.survey.varying[output]];
        let spread = regression.spread(output) * regression.deviation[output];
        dimensions[output].problem.full.supremum() - uncensored * (0.5 * TAU.ln() + spread.ln())
    };
    let weights: Vec<Vector> = outputs()
        .map(|output| dimensions[output].weights(dimensions[output].full()) * sigma(output))
        .collect();
    let diverging: Vec<Vector> = dimensions
        .iter()
        .filter(|dimension| dimension.problem.full.status == Status::Separated)
        .filter(|dimension| dimension.inverse_scale(dimension.full()) < NEARLY_NOISELESS)
        .map(|dimension| {
            dimension
                .problem
                .full
                .step
                .rows(0, design.rank())
                .into_owned()
        })
        .collect();
    let is_floored = |&output: &usize| estimates_noise && sigma(output) <= NOISE_FLOOR;
    Summary {
        log_likelihood: outputs().map(log_likelihood).sum(),
        weights: regression.in_log_units(design, &Matrix::from_columns(&weights)),
        sigma: outputs()
            .map(|output| sigma(output) * regression.deviation[output])
            .collect(),
        separation: (!diverging.is_empty())
            .then(|| design.leading_terms(&Matrix::from_columns(&diverging))),
        deterministic: outputs().filter(is_floored).collect(),
        converged: dimensions
            .iter()
            .all(|dimension| dimension.problem.full.status != Status::Stalled),
        rows_used: data.rows(),
        inflation: 1.0,
    }
}

impl Fitted for CensoredFit<'_> {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn hypotheses(&self) -> &Hypotheses {
        &self.data.hypotheses
    }

    fn fit(&self, subsets: &[Subset], precision: Precision) -> Result<Vec<Fit>> {
        let mut totals = vec![(0.0, true); subsets.len()];
        for (output, dimension) in self.dimensions.iter().enumerate() {
            let normals = |index: usize| self.normals(&subsets[index], output);
            let statistics = dimension
                .problem
                .statistics(subsets.len(), normals, precision)?;
            for ((total, all_converged), (statistic, converged)) in
                totals.iter_mut().zip(statistics)
            {
                *total += statistic.max(0.0);
                *all_converged &= converged;
            }
        }
        let fit = |(subset, (statistic, converged))| {
            Fit::ratio(statistic, self.df(subset), self.data.steps(), converged)
        };
        Ok(subsets.iter().zip(totals).map(fit).collect())
    }

    fn scored(&self) -> Option<&dyn Scored> {
        Some(self)
    }
}

impl Scored for CensoredFit<'_> {
    fn whitened_weights(&self) -> Matrix {
        let weights: Vec<Vector> = self
            .dimensions
            .iter()
            .map(|dimension| dimension.weights(dimension.full()))
            .collect();
        Matrix::from_columns(&weights).resize_vertically(self.data.hypotheses.design.rank(), 0.0)
    }

    fn restricted(&self, kept: &Subset) -> Result<(Linear, Vec<ContinuousAction>)> {
        let Self {
            data, regression, ..
        } = self;
        let mut linear = Linear::default();
        let mut continuous = Vec::new();
        for (output, dimension) in self.dimensions.iter().enumerate() {
            let point = dimension.problem.best_within(&self.normals(kept, output))?;
            let sigma = dimension.sigma(&point);
            let weights = dimension.weights(&point) * sigma;
            linear
                .weights
                .push(regression.weights_within(data, kept, output, weights.as_slice()));
            linear.sigma.push(sigma * regression.deviation[output]);
            let bounds = &data.encoding.bounds[data.survey.varying[output]];
            continuous.push(if dimension.is_switch() {
                ContinuousAction {
                    shift: -regression.centre[output],
                    switch: Some([bounds.low, bounds.high]),
                    ..ContinuousAction::PLAIN
                }
            } else {
                ContinuousAction::within(Some(bounds))
            });
        }
        Ok((linear, continuous))
    }

    fn residuals(&self) -> Arc<dyn Residualiser> {
        let if_noisy = |(output, dimension): (usize, &Dimension)| {
            (!self.summary.deterministic.contains(&output)).then(|| dimension.at_fit())
        };
        Arc::new(CensoredResiduals(
            self.dimensions.iter().enumerate().map(if_noisy).collect(),
        ))
    }

    fn scores(&self, subsets: &[Subset], clusters: &Clusters, at: At) -> Result<Vec<Vec<Scores>>> {
        let clusters = clusters.selections();
        let mut all = vec![Vec::new(); subsets.len()];
        for (output, dimension) in self.dimensions.iter().enumerate() {
            let normals = subsets.iter().map(|subset| self.normals(subset, output));
            let normals: Vec<Matrix> = normals.collect();
            let scores = dimension.problem.scores(&normals, &clusters, at)?;
            for (parts, part) in all.iter_mut().zip(scores) {
                parts.push(part);
            }
        }
        Ok(all)
    }

    fn score_size(&self) -> usize {
        Scores::size(self.data.hypotheses.design.width() + 1, 1) * self.dimensions.len()
    }

    /// This is Bartlett's factor for least squares, on the effective number of rows.
    fn inflation(&self, df: usize) -> f64 {
        let survey = &self.data.survey;
        let width = self.data.hypotheses.design.width() as f64;
        let dropped = df.div_ceil(self.dimensions.len()).max(1) as f64;
        let of_dimension = |&dimension: &usize| {
            let inside = survey.inside[dimension];
            let rows = inside + CENSORED_INFORMATION * (survey.rows() as f64 - inside);
            let spare = (rows - width).max(0.5 * width).max(1.0);
            bartlett_factor(spare + width, spare, dropped)
        };
        survey.varying.iter().map(of_dimension).sum::<f64>() / self.dimensions.len() as f64
    }

    fn ignores_shared_noise(&self) -> bool {
        true
    }
}
