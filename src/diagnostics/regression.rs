//! Least squares on some centred columns, any of which can be barred without a new fit.

use crate::base::linalg::{Matrix, Vector, damped_inverse_factor, dot};
use crate::base::triangular::{cross, times};

/// This ridge is added to columns of unit length, so that they may be collinear.
pub const RIDGE: f64 = 1e-8;

pub struct Regression {
    columns: Matrix,
    precision: Matrix,
}

impl Regression {
    pub fn new(mut columns: Matrix) -> Self {
        let rows = columns.nrows();
        for column in columns.as_mut_slice().chunks_exact_mut(rows.max(1)) {
            let factor = dot(column, column).max(f64::MIN_POSITIVE).sqrt().recip();
            column.iter_mut().for_each(|value| *value *= factor);
        }
        let width = columns.ncols();
        let factor = damped_inverse_factor(&cross(&columns, &columns), RIDGE);
        let precision = factor.map_or(Matrix::zeros(width, width), |factor| {
            cross(&factor, &factor)
        });
        Self { columns, precision }
    }

    /// Regresses centred `targets` on all but the `barred` columns.
    pub fn residuals(&self, targets: &Matrix, barred: &[usize]) -> Matrix {
        let mut slopes = &self.precision * cross(&self.columns, targets);
        // Holding the slopes B at zero moves all of them by −P_·B (P_BB)⁻¹ β_B.
        let across = self.precision.select_columns(barred);
        if let Some(within) = across.select_rows(barred).cholesky() {
            slopes -= across * within.solve(&slopes.select_rows(barred));
        }
        targets - times(&self.columns, &slopes)
    }

    /// Returns the share of one of the `barred` columns that the unbarred ones leave, which is in
    /// (P_BB)⁻¹.
    pub fn share_left(&self, column: usize, barred: &[usize]) -> f64 {
        let within = self.precision.select_rows(barred).select_columns(barred);
        let unit = Vector::from_fn(barred.len(), |at, _| f64::from(barred[at] == column));
        within
            .cholesky()
            .map_or(1.0, |factor| factor.solve(&unit).dot(&unit))
    }

    /// Regresses the targets on the columns and a constant, by weighted least squares.
    pub fn weighted_residuals(&self, target: Matrix, weights: &[f64]) -> Matrix {
        let columns = self
            .columns
            .clone()
            .insert_column(0, (weights.len() as f64).sqrt().recip());
        let weighted = columns.map_with_location(|case, _, value| value * weights[case]);
        let Some(factor) = damped_inverse_factor(&cross(&weighted, &columns), RIDGE) else {
            return target;
        };
        let slopes = factor.tr_mul(&(&factor * cross(&weighted, &target)));
        target - times(&columns, &slopes)
    }
}
