//! The profile likelihood under each model of the noise. Variances are in units of each action's
//! own.
//!
//! A cost is −2ℓ per step, less ln 2π, under the best noise that respects the floor.

use statrs::function::gamma::digamma;

use crate::base::linalg::{Matrix, eigen, inverse_factor};

/// An estimated noise never falls below this share of the action's own standard deviation.
pub const NOISE_FLOOR: f64 = 1e-5;
pub const VARIANCE_FLOOR: f64 = NOISE_FLOOR * NOISE_FLOOR;
/// A smaller eigenvalue of a covariance is rounding, and counts as zero.
const MIN_EIGENVALUE: f64 = 1e-14;

pub enum Noise {
    /// Each output's variance is given.
    Known(Vec<f64>),
    Diagonal,
    Full,
}

impl Noise {
    /// `residual` holds the second moments of the full fit's residuals.
    pub fn variance(&self, residual: &Matrix, output: usize) -> f64 {
        match self {
            Self::Known(variances) => variances[output],
            _ => residual[(output, output)].max(VARIANCE_FLOOR),
        }
    }

    pub fn cost(&self, residual: &Matrix) -> f64 {
        let mean_squares = residual.diagonal();
        match self {
            Self::Known(variances) => {
                let of_output =
                    |(variance, square): (&f64, &f64)| variance.ln() + square / variance;
                variances.iter().zip(&mean_squares).map(of_output).sum()
            }
            Self::Diagonal => mean_squares.iter().copied().map(scalar_cost).sum(),
            Self::Full => full_cost(residual.clone()),
        }
    }

    /// Returns the cost that is added by giving up the whitened weights `forgone` (rank × outputs).
    pub fn added_cost(&self, residual: &Matrix, forgone: Matrix) -> f64 {
        let added = forgone.column_iter().map(|column| column.norm_squared());
        match self {
            Self::Known(variances) => added
                .zip(variances)
                .map(|(added, variance)| added / variance)
                .sum(),
            Self::Diagonal => {
                let of_output =
                    |(output, added)| added_scalar_cost(residual[(output, output)], added);
                added.enumerate().map(of_output).sum()
            }
            Self::Full => added_full_cost(residual, forgone),
        }
    }

    /// Returns the matrix that whitens the residuals, or None if a full covariance is near the
    /// floor.
    pub fn whitening(&self, residual: &Matrix) -> Option<Matrix> {
        let diagonal = |a: usize, b: usize| f64::from(a == b) / self.variance(residual, a).sqrt();
        match self {
            Self::Full => full_whitening(residual),
            _ => Some(Matrix::from_fn(
                residual.nrows(),
                residual.ncols(),
                diagonal,
            )),
        }
    }
}

fn scalar_cost(mean_square: f64) -> f64 {
    mean_square.max(VARIANCE_FLOOR).ln() + (mean_square / VARIANCE_FLOOR).clamp(0.0, 1.0)
}

/// Computes cost(base + added) − cost(base), without cancellation.
fn added_scalar_cost(base: f64, added: f64) -> f64 {
    let under_floor = (VARIANCE_FLOOR - base).clamp(0.0, added);
    under_floor / VARIANCE_FLOOR + ((added - under_floor) / base.max(VARIANCE_FLOOR)).ln_1p()
}

fn full_cost(covariance: Matrix) -> f64 {
    let (values, _) = eigen(covariance);
    let of_value = |&value: &f64| scalar_cost(if value < MIN_EIGENVALUE { 0.0 } else { value });
    values.iter().map(of_value).sum()
}

fn added_full_cost(residual: &Matrix, forgone: Matrix) -> f64 {
    let Some(whitening) = full_whitening(residual) else {
        return full_cost(residual + forgone.transpose() * forgone) - full_cost(residual.clone());
    };
    let whitened = forgone * whitening.transpose();
    let (values, _) = eigen(whitened.transpose() * whitened);
    values.iter().map(|value| value.max(0.0).ln_1p()).sum()
}

/// Returns L⁻¹ for the covariance's Cholesky factor L, unless some direction of it is near the
/// floor.
fn full_whitening(residual: &Matrix) -> Option<Matrix> {
    inverse_factor(residual).filter(|inverse| inverse.norm_squared() < 1.0 / VARIANCE_FLOOR)
}

/// Bartlett's factor is the mean of λ/df for one output whose noise is estimated. `dropped` terms
/// are unused, and the full fit leaves `spare` residual degrees of freedom. Then λ = −n·ln B with B
/// ~ Beta(spare/2, dropped/2), whose mean log is exact.
pub fn bartlett_factor(rows: f64, spare: f64, dropped: f64) -> f64 {
    /// Beyond this, the difference of digammas loses more digits than its midpoint form does.
    const MANY: f64 = 1e5;
    if spare > MANY * dropped {
        return rows / (spare + 0.5 * dropped - 1.0);
    }
    rows * (digamma(0.5 * (spare + dropped)) - digamma(0.5 * spare)) / dropped
}
