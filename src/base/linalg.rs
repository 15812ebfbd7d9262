//! Dense factorisations. Large ones go to faer, because nalgebra's are slow past a few hundred rows.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::triangular::{factorise, invert, project_out, view, view_mut};

pub type Matrix = DMatrix<f64>;
pub type Vector = DVector<f64>;

/// Up to this many rows, nalgebra's own factorisations are fast enough.
const UNBLOCKED_ROWS: usize = 48;
const UNBLOCKED_EIGEN_ROWS: usize = 128;
/// Up to this many columns, Gram–Schmidt goes one column at a time.
const UNBLOCKED_COLUMNS: usize = 8;
/// A ridge that fails is raised by this factor. The attempts span the digits of an f64.
const RIDGE_GROWTH: f64 = 30.0;
const RIDGE_ATTEMPTS: i32 = 12;

/// L⁻¹, where L Lᵀ is the given symmetric matrix. None unless that is positive definite.
pub fn inverse_factor(matrix: &Matrix) -> Option<Matrix> {
    into_inverse_factor(matrix.clone())
}

fn into_inverse_factor(mut matrix: Matrix) -> Option<Matrix> {
    let size = matrix.nrows();
    if size <= UNBLOCKED_ROWS {
        let identity = Matrix::identity(size, size);
        matrix = matrix
            .cholesky()?
            .l_dirty()
            .solve_lower_triangular(&identity)?;
    } else {
        factorise(view_mut(&mut matrix))?;
        invert(view_mut(&mut matrix));
    }
    let is_finite = matrix.as_slice().iter().all(|value| value.is_finite());
    is_finite.then_some(matrix)
}

/// L⁻¹, where LLᵀ is a matrix plus `ridge`·I.
pub struct Factor {
    pub inverse: Matrix,
    pub ridge: f64,
}

impl Factor {
    /// The ridge is raised until it works. None for NaN.
    pub fn damped(matrix: &Matrix, least_ridge: f64) -> Option<Self> {
        (0..RIDGE_ATTEMPTS).find_map(|attempt| {
            let ridge = least_ridge * RIDGE_GROWTH.powi(attempt);
            let mut damped = matrix.clone();
            damped.set_diagonal(&matrix.diagonal().add_scalar(ridge));
            let inverse = into_inverse_factor(damped)?;
            Some(Self { inverse, ridge })
        })
    }
}

pub fn damped_inverse_factor(matrix: &Matrix, ridge: f64) -> Option<Matrix> {
    Factor::damped(matrix, ridge).map(|factor| factor.inverse)
}

/// Eigenvalues and eigenvectors of a symmetric matrix.
pub fn eigen(matrix: Matrix) -> (Vector, Matrix) {
    let size = matrix.nrows();
    if size > UNBLOCKED_EIGEN_ROWS
        && let Ok(decomposed) = view(&matrix).self_adjoint_eigen(faer::Side::Lower)
    {
        let values = Vector::from_fn(size, |index, _| decomposed.S()[index]);
        let vectors = Matrix::from_fn(size, size, |i, j| decomposed.U()[(i, j)]);
        return (values, vectors);
    }
    let decomposed = matrix.symmetric_eigen();
    (decomposed.eigenvalues, decomposed.eigenvectors)
}

/// Orthonormal columns with the span of the given independent ones.
pub fn orthonormal(mut columns: Matrix) -> Matrix {
    let count = columns.ncols();
    orthonormalise(&mut columns, 0..count);
    columns
}

fn orthonormalise(columns: &mut Matrix, range: Range<usize>) {
    if range.len() > UNBLOCKED_COLUMNS {
        let half = range.len() / 2;
        orthonormalise(columns, range.start..range.start + half);
        let (left, right) = view_mut(columns)
            .get_mut(.., range.clone())
            .split_at_col_mut(half);
        project_out(left.as_ref(), right);
        return orthonormalise(columns, range.start + half..range.end);
    }
    for j in range.clone() {
        // Gram–Schmidt stays orthogonal to rounding when it is done twice.
        for i in (range.start..j).chain(range.start..j) {
            let (earlier, mut column) = columns.columns_range_pair_mut(i, j);
            column.axpy(-earlier.dot(&column), &earlier, 1.0);
        }
        columns.column_mut(j).try_normalize_mut(0.0);
    }
}

/// The part of `vectors` that the orthonormal `basis` does not span.
pub fn outside(basis: &Matrix, vectors: &Matrix) -> Matrix {
    vectors - basis * (basis.transpose() * vectors)
}

/// Matrices of equal height, side by side.
pub fn beside(matrices: &[&Matrix]) -> Matrix {
    let pieces: Vec<&[f64]> = matrices.iter().map(|matrix| matrix.as_slice()).collect();
    let columns = matrices.iter().map(|matrix| matrix.ncols()).sum();
    Matrix::from_vec(matrices[0].nrows(), columns, pieces.concat())
}

/// Rows of `width` values, with each column centred and scaled. Gaps and constants become zeros.
pub fn standardised(mut values: Vec<f64>, width: usize) -> Vec<f64> {
    for column in 0..width {
        let finite = || {
            values
                .iter()
                .skip(column)
                .step_by(width)
                .filter(|value| value.is_finite())
        };
        let count = finite().count() as f64;
        let mean = finite().sum::<f64>() / count;
        let deviation = (finite().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt();
        let varies = deviation > f64::EPSILON.sqrt() * mean.abs();
        for value in values.iter_mut().skip(column).step_by(width) {
            *value = if varies && value.is_finite() {
                (*value - mean) / deviation
            } else {
                0.0
            };
        }
    }
    values
}

/// ln Σ exp.
pub fn log_sum_exp(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let most = terms.clone().fold(f64::NEG_INFINITY, f64::max);
    if most.is_finite() {
        most + terms.map(|term| (term - most).exp()).sum::<f64>().ln()
    } else {
        most
    }
}

/// Turns log-odds into a probability.
#[inline]
pub fn logistic(score: f64) -> f64 {
    1.0 / (1.0 + (-score).exp())
}

/// Turns scores into probabilities.
#[inline]
pub fn softmax(scores: &mut [f64]) {
    let most = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    scores
        .iter_mut()
        .for_each(|score| *score = (*score - most).exp());
    let total: f64 = scores.iter().sum();
    let inverse = total.recip();
    scores.iter_mut().for_each(|score| *score *= inverse);
}

/// Independent partial sums let the compiler use vectors.
const LANES: usize = 8;

/// The longer slice is cut to the length of the shorter.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let length = a.len().min(b.len());
    let [a, b] = [a, b].map(|values| nalgebra::DVectorView::from_slice(&values[..length], length));
    a.dot(&b)
}

pub fn sum(values: &[f64]) -> f64 {
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for chunk in chunks {
        sums.iter_mut()
            .zip(chunk)
            .for_each(|(sum, value)| *sum += value);
    }
    sums.iter().chain(rest).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::{normal, stream};
    use crate::base::triangular::{lower_times, lower_times_each, upper_times};

    #[test]
    fn blocked_factorisations_meet_their_definitions() {
        for size in [1, 7, 49, 131, 530] {
            let mut random = stream(1, &[size as u64]);
            let tall = Matrix::from_fn(size + 5, size, |_, _| normal(&mut random));
            let gram = tall.transpose() * &tall;
            let inverse = inverse_factor(&gram).unwrap();
            assert!((&inverse * &gram * inverse.transpose()).is_identity(1e-9));
            let basis = orthonormal(tall.clone());
            assert!((basis.transpose() * &basis).is_identity(1e-12));
            assert!(outside(&basis, &tall).norm() < 1e-10);
            let (values, vectors) = eigen(gram.clone());
            assert!((&vectors * Matrix::from_diagonal(&values) - &gram * vectors).amax() < 1e-9);

            let banded = |i: usize, j: usize| f64::from((i + j) % 97 < 30) * gram[(i, j % size)];
            let right = Matrix::from_fn(size, 70, banded).insert_column(3, 0.0);
            let wanted = &inverse * &right;
            assert!((lower_times(&inverse, &right) - &wanted).amax() < 1e-9);
            assert!((upper_times(&inverse, &right) - inverse.transpose() * &right).amax() < 1e-9);
            let mut each = [
                right.columns(0, 5).into_owned(),
                right.columns(5, 66).into_owned(),
            ];
            lower_times_each(&inverse, &mut each);
            assert!((beside(&[&each[0], &each[1]]) - wanted).amax() < 1e-9);
            assert!(inverse_factor(&-gram).is_none());
        }
    }
}
