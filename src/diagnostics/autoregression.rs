//! Least squares with autoregressive errors: a = θx + e, with e = Σ γ·(filters of earlier e) +
//! white noise.
//!
//! As in Cochrane and Orcutt's method, θ and γ are fitted in turn. Both steps read one Gram matrix.

use super::regression::RIDGE;
use crate::base::linalg::{Matrix, Vector, damped_inverse_factor};

/// The likelihood has a peak at each pole of the closed loop, so the first γ is searched on a grid.
const GRID: usize = 20;
/// A fit ends when −2ℓ falls by less than this, or after `MAX_STEPS`.
const TOLERANCE: f64 = 0.02;
const MAX_STEPS: usize = 60;
/// Coordinate descent makes this many sweeps when no γ may be negative.
const SWEEPS: usize = 32;

pub struct Autoregression {
    /// Its columns are the regressors and the actions, then each filter of those, and then any
    /// others.
    pub gram: Matrix,
    pub regressors: usize,
    pub outputs: usize,
    pub rows: f64,
}

/// The model of the errors. They follow the first `filters` filters, of which the first is a lag of
/// one step.
#[derive(Clone, Copy)]
pub struct Noise {
    /// Whether no γ may be negative.
    pub filters: usize,
    pub is_positive: bool,
}

pub struct Fit {
    /// This is −2ℓ, up to a constant.
    pub deviance: f64,
    pub gamma: Vector,
}

/// A regression of the actions, as weights that turn the columns into its errors.
struct Errors {
    /// The weights are columns × outputs, and scale each output's errors to a variance of 1.
    weights: Matrix,
    deviance: f64,
}

impl Autoregression {
    pub fn width(&self) -> usize {
        self.regressors + self.outputs
    }

    /// Returns the best fit on the `kept` regressors, from several starts. A `near` fit gives one
    /// more start.
    pub fn fit(&self, kept: &[usize], noise: Noise, near: Option<&Fit>) -> Fit {
        let on_grid = |step: usize| {
            let mut gamma = Vector::zeros(noise.filters);
            gamma[0] = step as f64 / GRID as f64;
            let deviance = self
                .errors(&self.whitened(&gamma.rows(0, 1).into()), kept)
                .deviance;
            Fit { deviance, gamma }
        };
        let better = |a: Fit, b: Fit| if b.deviance < a.deviance { b } else { a };
        let best = (1..=GRID).map(on_grid).fold(on_grid(0), better);
        // A sharp peak in the noise's spectrum shows in the actions themselves.
        let of_actions = self.gamma(&self.errors(&self.gram, &[]), noise);
        let others = [Some(of_actions), near.map(|fit| fit.gamma.clone())];
        let starts = others.into_iter().flatten().filter(|_| !noise.is_positive);
        starts
            .map(|start| self.descend(kept, noise, start))
            .fold(self.descend(kept, noise, best.gamma), better)
    }

    /// Returns −2ℓ of ordinary least squares on any columns of the Gram matrix.
    pub fn deviance(&self, columns: &[usize]) -> f64 {
        self.errors(&self.gram, columns).deviance
    }

    fn descend(&self, kept: &[usize], noise: Noise, mut gamma: Vector) -> Fit {
        let mut deviance = f64::INFINITY;
        for _ in 0..MAX_STEPS {
            let errors = self.errors(&self.whitened(&gamma), kept);
            let gain = deviance - errors.deviance;
            deviance = deviance.min(errors.deviance);
            if gain.is_nan() || gain < TOLERANCE {
                break;
            }
            gamma = self.gamma(&errors, noise);
        }
        Fit { deviance, gamma }
    }

    fn block(&self, i: usize, j: usize) -> nalgebra::DMatrixView<'_, f64> {
        let width = self.width();
        self.gram.view((i * width, j * width), (width, width))
    }

    /// Returns the Gram matrix of the columns after Σ γ·(its filters) is subtracted from each.
    fn whitened(&self, gamma: &Vector) -> Matrix {
        let weights = || {
            [1.0]
                .into_iter()
                .chain(gamma.iter().map(|weight| -weight))
                .enumerate()
        };
        let mut gram = Matrix::zeros(self.width(), self.width());
        for (i, left) in weights() {
            for (j, right) in weights() {
                gram.zip_apply(&self.block(i, j), |sum, entry| *sum += left * right * entry);
            }
        }
        gram
    }

    fn errors(&self, gram: &Matrix, kept: &[usize]) -> Errors {
        let mut weights = Matrix::zeros(gram.nrows(), self.outputs);
        let across = gram.select_rows(kept);
        let Some(factor) = damped_inverse_factor(&across.select_columns(kept), RIDGE) else {
            return Errors {
                weights,
                deviance: f64::INFINITY,
            };
        };
        let explained = &factor * across.columns(self.regressors, self.outputs);
        let slopes = factor.tr_mul(&explained);
        let mut deviance = 0.0;
        for (output, mut column) in weights.column_iter_mut().enumerate() {
            let action = self.regressors + output;
            let variance =
                (gram[(action, action)] - explained.column(output).norm_squared()).max(RIDGE);
            column[action] = 1.0;
            for (&regressor, slope) in kept.iter().zip(&slopes.column(output)) {
                column[regressor] = -slope;
            }
            column /= variance.sqrt();
            deviance += self.rows * variance.ln();
        }
        Errors { weights, deviance }
    }

    /// Regresses the errors on their filters, over all outputs.
    fn gamma(
        &self,
        errors: &Errors,
        Noise {
            filters,
            is_positive,
        }: Noise,
    ) -> Vector {
        let weights = errors.weights.rows(0, self.width());
        let outer = weights * weights.transpose();
        let moments = Matrix::from_fn(filters, filters + 1, |i, j| {
            self.block(i + 1, j).dot(&outer)
        });
        let (with_errors, among) = (moments.column(0), moments.columns(1, filters));
        let mut gamma = Vector::zeros(filters);
        if !is_positive {
            let factor = damped_inverse_factor(&among.into_owned(), RIDGE);
            return factor.map_or(gamma, |factor| factor.tr_mul(&(&factor * with_errors)));
        }
        for filter in (0..filters).cycle().take(SWEEPS * filters) {
            let slope = with_errors[filter] - among.column(filter).dot(&gamma);
            gamma[filter] = (gamma[filter] + slope / among[(filter, filter)].max(RIDGE)).max(0.0);
        }
        gamma
    }
}
