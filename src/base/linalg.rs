//! Dense factorisations. They split into blocks, because nalgebra's own are slow past a few hundred
//! rows.

use nalgebra::{DMatrix, DVector};

pub type Matrix = DMatrix<f64>;
pub type Vector = DVector<f64>;

/// Up to this many rows, nalgebra's own Cholesky factorisation is fast enough.
const UNBLOCKED_ROWS: usize = 48;
/// Up to this many columns, Gram–Schmidt goes one column at a time.
const UNBLOCKED_COLUMNS: usize = 8;
/// A ridge that fails is raised by this factor. The attempts span the digits of an f64.
const RIDGE_GROWTH: f64 = 30.0;
const RIDGE_ATTEMPTS: i32 = 12;

/// L⁻¹, where L Lᵀ is the given symmetric matrix. None unless that is positive definite.
pub fn inverse_factor(matrix: &Matrix) -> Option<Matrix> {
    let size = matrix.nrows();
    if size <= UNBLOCKED_ROWS {
        let cholesky = matrix.clone().cholesky()?;
        let identity = Matrix::identity(size, size);
        let inverse = cholesky.l_dirty().solve_lower_triangular(&identity)?;
        let is_finite = inverse.iter().all(|value| value.is_finite());
        return is_finite.then_some(inverse);
    }
    let half = size / 2;
    let rest = size - size / 2;
    let top = inverse_factor(&matrix.view((0, 0), (half, half)).into_owned())?;
    let below = matrix.view((half, 0), (rest, half)) * top.transpose();
    let complement = matrix.view((half, half), (rest, rest)) - &below * below.transpose();
    let bottom = inverse_factor(&complement)?;
    let corner = -(&bottom * (below * &top));
    let mut inverse = Matrix::zeros(size, size);
    inverse.view_mut((half, 0), (rest, half)).copy_from(&corner);
    inverse.view_mut((0, 0), (half, half)).copy_from(&top);
    inverse
        .view_mut((half, half), (rest, rest))
        .copy_from(&bottom);
    Some(inverse)
}

/// The same for the matrix plus `ridge`·I, with the ridge raised until it works. None for NaN.
pub fn damped_inverse_factor(matrix: &Matrix, ridge: f64) -> Option<Matrix> {
    (0..RIDGE_ATTEMPTS).find_map(|attempt| {
        let raised = ridge * RIDGE_GROWTH.powi(attempt);
        let mut damped = matrix.clone();
        damped.set_diagonal(&matrix.diagonal().add_scalar(raised));
        inverse_factor(&damped)
    })
}

/// Eigenvalues and eigenvectors of a symmetric matrix.
pub fn eigen(matrix: Matrix) -> (Vector, Matrix) {
    let decomposed = matrix.symmetric_eigen();
    (decomposed.eigenvalues, decomposed.eigenvectors)
}

/// Orthonormal columns with the span of the given independent ones.
pub fn orthonormal(mut columns: Matrix) -> Matrix {
    let count = columns.ncols();
    if count <= UNBLOCKED_COLUMNS {
        for j in 0..count {
            // Gram–Schmidt stays orthogonal to rounding when it is done twice.
            for i in (0..j).chain(0..j) {
                let (earlier, mut column) = columns.columns_range_pair_mut(i, j);
                column.axpy(-earlier.dot(&column), &earlier, 1.0);
            }
            columns.column_mut(j).try_normalize_mut(0.0);
        }
        return columns;
    }
    let left = orthonormal(columns.columns(0, count / 2).into_owned());
    let right = columns.columns(count / 2, count - count / 2).into_owned();
    let right = orthonormal(outside(&left, &outside(&left, &right)));
    beside(&[&left, &right])
}

/// The part of `vectors` that the orthonormal `basis` does not span.
pub fn outside(basis: &Matrix, vectors: &Matrix) -> Matrix {
    vectors - basis * (basis.transpose() * vectors)
}

/// Matrices of equal height, side by side.
pub fn beside(matrices: &[&Matrix]) -> Matrix {
    let values: Vec<f64> = matrices
        .iter()
        .flat_map(|matrix| matrix.as_slice())
        .copied()
        .collect();
    let columns = matrices.iter().map(|matrix| matrix.ncols()).sum();
    Matrix::from_vec(matrices[0].nrows(), columns, values)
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

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::{normal, stream};

    #[test]
    fn blocked_factorisations_meet_their_definitions() {
        for size in [1, 7, 49, 131] {
            let mut random = stream(1, &[size as u64]);
            let tall = Matrix::from_fn(size + 5, size, |_, _| normal(&mut random));
            let gram = tall.transpose() * &tall;
            let inverse = inverse_factor(&gram).unwrap();
            assert!((&inverse * &gram * inverse.transpose()).is_identity(1e-9));
            let basis = orthonormal(tall.clone());
            assert!((basis.transpose() * &basis).is_identity(1e-12));
            assert!(outside(&basis, &tall).norm() < 1e-10);
            assert!(inverse_factor(&-gram).is_none());
        }
    }
}
