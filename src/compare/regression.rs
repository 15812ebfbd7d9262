//! Weighted least squares or logistic regression, with a jackknife over clusters.

use crate::base::linalg::{Matrix, Vector, damped_inverse_factor, logistic};
use crate::base::triangular::{cross, times};

const MAX_STEPS: usize = 40;
/// Newton's method stops when it would gain less than this, in nats.
const TOLERANCE: f64 = 1e-4;

pub struct Regression {
    /// The design is rows × columns.
    pub design: Matrix,
    /// The targets are rows × outputs. A logistic regression has one output, of probabilities.
    pub targets: Matrix,
    pub offsets: Matrix,
    pub weights: Vector,
    pub is_logistic: bool,
    pub ridge: f64,
}

pub struct Estimate {
    /// The coefficients are columns × outputs.
    pub coefficients: Matrix,
    /// The inverse of the information.
    pub covariance: Matrix,
    /// For each output, the mean squared residual, or 1 in a logistic regression.
    pub dispersions: Vec<f64>,
    /// For each cluster, how the coefficients move without it. Their squares add up to the
    /// variance.
    pub influences: Vec<Matrix>,
}

fn scaled_rows(mut matrix: Matrix, factors: &Vector) -> Matrix {
    matrix
        .column_iter_mut()
        .for_each(|mut column| column.component_mul_assign(factors));
    matrix
}

impl Regression {
    fn scores(&self, coefficients: &Matrix) -> Matrix {
        times(&self.design, coefficients) + &self.offsets
    }

    /// Returns the weighted residuals, and the design with each row scaled by the root of its
    /// information.
    fn linearised(&self, coefficients: &Matrix) -> (Matrix, Matrix) {
        let (mut means, mut information) = (self.scores(coefficients), self.weights.clone());
        if self.is_logistic {
            means.apply(|mean| *mean = logistic(*mean));
            information.zip_apply(&means.column(0), |weight, p| *weight *= p * (1.0 - p));
        }
        let residuals = scaled_rows(&self.targets - means, &self.weights);
        (
            residuals,
            scaled_rows(self.design.clone(), &information.map(f64::sqrt)),
        )
    }

    fn logistic_loss(&self, coefficients: &Matrix) -> f64 {
        let loss = |score: f64, target: f64| {
            score.max(0.0) + (-score.abs()).exp().ln_1p() - target * score
        };
        self.scores(coefficients)
            .zip_map(&self.targets, loss)
            .column(0)
            .dot(&self.weights)
            + 0.5 * self.ridge * coefficients.norm_squared()
    }

    /// Fits by Newton's method. Returns None if the numbers overflow.
    pub fn fit(&self) -> Option<Matrix> {
        let mut coefficients = Matrix::zeros(self.design.ncols(), self.targets.ncols());
        for _ in 0..MAX_STEPS {
            let (residuals, rooted) = self.linearised(&coefficients);
            let gradient = cross(&self.design, &residuals) - &coefficients * self.ridge;
            let mut step = self.solve(&cross(&rooted, &rooted), &gradient)?;
            if !self.is_logistic || step.dot(&gradient) < TOLERANCE {
                return Some(coefficients + step);
            }
            let loss = self.logistic_loss(&coefficients);
            while self.logistic_loss(&(&coefficients + &step)) > loss
                && step.dot(&gradient) > TOLERANCE
            {
                step *= 0.5;
            }
            coefficients += step;
        }
        Some(coefficients)
    }

    fn solve(&self, information: &Matrix, right: &Matrix) -> Option<Matrix> {
        let ridged = information + Matrix::identity(right.nrows(), right.nrows()) * self.ridge;
        Some(ridged.cholesky()?.solve(right))
    }

    /// `clusters` holds each cluster's rows. Leaving one out is approximated by a Newton step.
    pub fn jackknife(&self, clusters: &[Vec<usize>]) -> Option<Estimate> {
        let coefficients = self.fit()?;
        let (residuals, rooted) = self.linearised(&coefficients);
        let information = cross(&rooted, &rooted);
        let scale = (1.0 - 1.0 / clusters.len() as f64).sqrt();
        let influence = |rows: &Vec<usize>| {
            let of_cluster = rooted.select_rows(rows);
            let gradient = cross(&self.design.select_rows(rows), &residuals.select_rows(rows));
            Some(self.solve(&(&information - cross(&of_cluster, &of_cluster)), &gradient)? * scale)
        };
        let factor = damped_inverse_factor(&information, self.ridge)?;
        let dispersion = |output: usize| match self.is_logistic {
            true => 1.0,
            false => residuals.column(output).norm_squared() / self.weights.norm_squared(),
        };
        Some(Estimate {
            influences: clusters.iter().map(influence).collect::<Option<_>>()?,
            dispersions: (0..residuals.ncols()).map(dispersion).collect(),
            covariance: cross(&factor, &factor),
            coefficients,
        })
    }
}
