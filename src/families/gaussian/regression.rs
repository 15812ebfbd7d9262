//! Least squares of the standardised actions on the whitened terms.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::noise::{Noise, VARIANCE_FLOOR};
use crate::Result;
use crate::base::linalg::{Matrix, damped_inverse_factor, orthonormal};
use crate::compute::{Affine, Backend, Moments, Statistic, statistic};
use crate::data::Block;
use crate::design::{Dataset, Design, Encoding, Subset};
use crate::families::fitted::Fit;

/// The relative error of moments that were summed in double precision.
const DOUBLE_ROUNDING: f64 = 1e-15;
/// A greater relative error in a residual variance could show in λ.
const TOLERATED_ERROR: f64 = 1e-7;
/// The refined terms are already nearly white, so any ridge would only bias them.
const NO_RIDGE: f64 = 1e-300;
/// A known σ is held within this factor of the action's deviation, so that its square is finite.
const SIGMA_RANGE: f64 = 1e100;

#[derive(Clone)]
pub struct Regression {
    /// The action dimension, centre and standard deviation of each output.
    dimensions: Vec<usize>,
    pub centre: Vec<f64>,
    pub deviation: Vec<f64>,
    /// Iterative refinement gives a T such that T·z is whiter than the design's z. `weights` are
    /// then on T·z.
    correction: Option<Matrix>,
    /// They are rank × outputs.
    pub weights: Matrix,
    /// The residuals' second moments.
    pub residual: Matrix,
}

impl Regression {
    pub fn new(data: &Dataset) -> Self {
        let design = &data.hypotheses.design;
        let moments = &data.survey.moments;
        let dimensions = data.survey.varying.clone();
        let columns: Vec<usize> = dimensions
            .iter()
            .map(|dimension| data.terms() + dimension)
            .collect();
        let deviation: Vec<f64> = columns
            .iter()
            .map(|&column| moments.deviation(column))
            .collect();
        let (second, extents) = moments.second(design.intercept);
        let action_factor = |output: usize| extents[columns[output]] / deviation[output];
        let across = Matrix::from_fn(data.terms(), columns.len(), |term, output| {
            if !design.is_live(term) {
                return 0.0;
            }
            let term_factor = extents[term] / design.scale[term];
            second[(term, columns[output])] * term_factor * action_factor(output)
        });
        let among = Matrix::from_fn(columns.len(), columns.len(), |a, b| {
            second[(columns[a], columns[b])] * action_factor(a) * action_factor(b)
        });
        let weights = design.whitening.transpose() * across;
        let centre = |&column: &usize| {
            if design.intercept {
                moments.mean[column]
            } else {
                0.0
            }
        };
        Self {
            dimensions,
            centre: columns.iter().map(centre).collect(),
            deviation,
            correction: None,
            residual: unexplained(among, &weights),
            weights,
        }
    }

    /// Whether rounding in the moments could show in λ: near-dependent terms, or residuals that are
    /// a small difference of large numbers.
    pub(super) fn is_ill_conditioned(&self, data: &Dataset) -> bool {
        let design = &data.hypotheses.design;
        let live = (0..data.terms()).filter(|&term| design.is_live(term));
        let spans = live.map(|term| data.survey.moments.range(term) / design.scale[term]);
        let quantum = spans.fold(1.0, f64::max) * data.executor.capacity().moments_resolution;
        let slopes = &design.whitening * &self.weights;
        let cancellation = |output: usize| {
            (1.0 + slopes.column(output).norm_squared()) / self.floored_variance(output)
        };
        let dependence = design.whitening.norm_squared();
        let magnified = (0..slopes.ncols())
            .map(cancellation)
            .fold(dependence, f64::max);
        magnified * (quantum * quantum).max(DOUBLE_ROUNDING) > TOLERATED_ERROR
    }

    /// Iterative refinement takes a second pass in double precision, over whitened terms and
    /// residuals, which cancel nothing.
    pub(super) fn refine(&self, data: &Dataset) -> Result<Self> {
        let design = &data.hypotheses.design;
        let rank = design.rank();
        let first_residual = design.width();
        let outputs = self.centre.len();
        let host = data.executor.on_host();
        let moments = host.fold(
            "refining in double precision",
            &self.moments(data),
            &host.all_rows(),
        )?;
        let (second, extents) = moments.second(design.intercept);
        let unit = |column: usize| match column.checked_sub(first_residual) {
            Some(output) => extents[column] * self.spread(output),
            None => extents[column],
        };
        let second = second.map_with_location(|i, j, value| value * unit(i) * unit(j));
        let white = second.view((0, 0), (rank, rank)).into_owned();
        let Some(correction) = damped_inverse_factor(&white, NO_RIDGE) else {
            return Ok(self.clone());
        };
        let update = &correction * second.view((0, first_residual), (rank, outputs));
        let residual = second.view((first_residual, first_residual), (outputs, outputs));
        Ok(Self {
            weights: &correction * (white * self.design_weights()) + &update,
            residual: unexplained(residual.into_owned(), &update),
            correction: Some(correction),
            ..self.clone()
        })
    }

    pub(super) fn moments(&self, data: &Dataset) -> ResidualMoments {
        ResidualMoments {
            encoding: data.encoding.clone(),
            affine: self.affine(data, 0..self.centre.len()),
        }
    }

    fn floored_variance(&self, output: usize) -> f64 {
        self.residual[(output, output)].max(VARIANCE_FLOOR)
    }

    /// The residuals' floored standard deviation.
    pub fn spread(&self, output: usize) -> f64 {
        self.floored_variance(output).sqrt()
    }

    /// An output's σ in units of the action's own deviation, if `sigma` gives one.
    pub fn known_sigma(&self, sigma: &[f64], output: usize) -> Option<f64> {
        let given = sigma.iter().cycle().nth(self.dimensions[output])?;
        Some((given / self.deviation[output]).clamp(SIGMA_RANGE.recip(), SIGMA_RANGE))
    }

    /// The weights on the design's own z.
    pub fn design_weights(&self) -> Matrix {
        match &self.correction {
            Some(correction) => correction.transpose() * &self.weights,
            None => self.weights.clone(),
        }
    }

    /// Turns a design's normals into an orthonormal basis of what they forbid, in the weights'
    /// coordinates.
    pub(super) fn basis(&self, normals: Matrix) -> Matrix {
        orthonormal(self.corrected(normals))
    }

    pub(super) fn corrected(&self, normals: Matrix) -> Matrix {
        match &self.correction {
            Some(correction) => correction * normals,
            None => normals,
        }
    }

    /// Maps terms and actions to whitened rows, followed by the residuals of some outputs over
    /// their spread.
    pub fn affine(&self, data: &Dataset, outputs: Range<usize>) -> Affine {
        let (centres, residuals) = self.residual_map(data, outputs);
        data.hypotheses.design.affine_with(&centres, &residuals)
    }

    /// The actions' centres, and the map from centred terms and actions to those residuals.
    pub(super) fn residual_map(&self, data: &Dataset, outputs: Range<usize>) -> (Vec<f64>, Matrix) {
        let terms = data.terms();
        let slopes = data.hypotheses.design.raw_whitening() * self.design_weights();
        let mut centres = vec![0.0; data.encoding.action_names.len()];
        let mut map = Matrix::zeros(terms + centres.len(), outputs.len());
        for (column, output) in outputs.enumerate() {
            let dimension = self.dimensions[output];
            let spread = self.spread(output);
            centres[dimension] = self.centre[output];
            map.view_mut((0, column), (terms, 1))
                .copy_from(&(slopes.column(output) / -spread));
            map[(terms + dimension, column)] = 1.0 / (self.deviation[output] * spread);
        }
        (centres, map)
    }

    /// This is [`Self::in_log_units`] for one output, whose weights a subset can express.
    pub fn weights_within(
        &self,
        data: &Dataset,
        kept: &Subset,
        output: usize,
        weights: &[f64],
    ) -> Vec<f64> {
        let zeroed = data.hypotheses.units.zeroed(kept);
        let mut raw = data
            .hypotheses
            .design
            .raw_weights_without(&zeroed[output.min(zeroed.len() - 1)], weights);
        raw.iter_mut()
            .for_each(|weight| *weight *= self.deviation[output]);
        raw[data.terms()] += self.centre[output];
        raw
    }

    /// Converts weights from whitened rows to standardised actions (width × outputs) into the log's
    /// units.
    pub fn in_log_units(&self, design: &Design, weights: &Matrix) -> Matrix {
        let intercept = design.centre.len();
        design
            .raw_weights(weights)
            .map_with_location(|output, term, weight| {
                let shift = if term == intercept {
                    self.centre[output]
                } else {
                    0.0
                };
                weight * self.deviation[output] + shift
            })
    }
}

/// A regression under a model of the noise, from which every subset's λ follows.
#[derive(Clone, Copy)]
pub struct LeastSquares<'a> {
    pub data: &'a Dataset<'a>,
    pub regression: &'a Regression,
    pub noise: &'a Noise,
}

impl LeastSquares<'_> {
    /// Returns the part of the full fit's weights that the subset cannot express, and the rank that
    /// it loses.
    pub fn forgone(self, subset: &Subset) -> (Matrix, usize) {
        let lists = self.data.hypotheses.normals(subset).lists;
        let sharing = self.data.hypotheses.outputs / lists.len();
        let mut forgone = self.regression.weights.clone();
        let mut df = 0;
        for (list, normals) in lists.into_iter().enumerate() {
            df += sharing * normals.ncols();
            let basis = self.regression.basis(normals);
            let mut columns = forgone.columns_mut(list * sharing, sharing);
            columns.copy_from(&(&basis * (basis.transpose() * &columns)));
        }
        (forgone, df)
    }

    pub fn fit(self, subset: &Subset) -> Fit {
        let (forgone, df) = self.forgone(subset);
        let per_step = self.noise.added_cost(&self.regression.residual, forgone);
        let steps = self.data.steps();
        Fit::ratio(steps * per_step, df, steps, true)
    }
}

fn unexplained(second: Matrix, weights: &Matrix) -> Matrix {
    let left = second - weights.transpose() * weights;
    left.map_with_location(|a, b, value| if a == b { value.max(0.0) } else { value })
}

/// The moments of the rows that [`Regression::affine`] makes.
#[derive(Serialize, Deserialize)]
pub struct ResidualMoments {
    encoding: Arc<Encoding>,
    affine: Affine,
}

statistic!(ResidualMoments);

impl Statistic for ResidualMoments {
    type Value = Moments;

    fn zero(&self) -> Moments {
        Moments::empty(self.affine.width)
    }

    fn of(&self, block: Block, backend: &Backend) -> Result<Moments> {
        let block = self.encoding.encode(block)?;
        let values = self.affine.apply(block.rows(), &block.tables());
        backend.weighted_moments(&block, &[(&values, self.affine.width)])
    }

    fn merge(&self, total: &mut Moments, later: Moments) -> Result<()> {
        total.merge(&later);
        Ok(())
    }

    fn size(&self) -> Option<usize> {
        Some(2 * self.affine.width.pow(2))
    }
}
