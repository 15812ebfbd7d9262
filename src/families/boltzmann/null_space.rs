//! The null space of the information: directions of the weights that a log's choice sets leave
//! unidentified, though its terms are independent.
//!
//! An action may be offered only where some feature is zero, or a per-action feature may be the same
//! in every row, and so repeat the intercepts. Such directions count for no degree of freedom.

use crate::Result;
use crate::base::linalg::{
    Matrix, Vector, damped_inverse_factor, eigen, inverse_factor, orthonormal,
};
use crate::compute::Precision;
use crate::families::concave::Likelihood;

/// An eigenvalue below this share of the largest counts as zero, as for the rank of the terms.
const ABSENT: f64 = 1e-12;
/// A squared cosine below this is rounding.
const PERPENDICULAR: f64 = 1e-9;

/// The uniform policy's information has the same rank as any other's.
fn information(likelihood: &Likelihood) -> Result<Matrix> {
    let uniform = Vector::zeros(likelihood.store.layout.parameters());
    Ok(likelihood
        .derivatives(&[uniform], Precision::Double)?
        .swap_remove(0)
        .information)
}

/// tr H · tr H⁻¹ bounds the condition number.
fn has_full_rank(information: &Matrix) -> bool {
    inverse_factor(information)
        .is_some_and(|inverse| inverse.norm_squared() * information.trace() < 0.5 / ABSENT)
}

/// Returns an orthonormal basis of the null space, if there is one. A `sample` usually shows that
/// there is none.
pub fn basis(whole: &Likelihood, sample: &Likelihood) -> Result<Option<Matrix>> {
    if has_full_rank(&information(sample)?) {
        return Ok(None);
    }
    let information = information(whole)?;
    if has_full_rank(&information) {
        return Ok(None);
    }
    let (values, vectors) = eigen(information);
    let null_space = columns_below(ABSENT * values.max(), &values, &vectors);
    Ok((!null_space.is_empty()).then_some(null_space))
}

fn columns_below(limit: f64, values: &Vector, vectors: &Matrix) -> Matrix {
    let small: Vec<usize> = (0..values.len())
        .filter(|&index| values[index] <= limit)
        .collect();
    vectors.select_columns(&small)
}

/// Returns the combinations of some normals that no move within the null space can satisfy.
pub fn binding(normals: Matrix, null_space: &Matrix) -> Matrix {
    if normals.is_empty() {
        return normals;
    }
    let basis = orthonormal(normals);
    let cosines = null_space.tr_mul(&basis);
    let (values, vectors) = eigen(cosines.tr_mul(&cosines));
    basis * columns_below(PERPENDICULAR, &values, &vectors)
}

/// Moves `point` within the null space, which changes no row's ℓ, until it satisfies all the
/// normals.
pub fn onto(normals: Matrix, null_space: &Matrix, point: Vector) -> Vector {
    let basis = orthonormal(normals);
    let cosines = basis.tr_mul(null_space);
    let Some(inverse) = damped_inverse_factor(&cosines.tr_mul(&cosines), PERPENDICULAR) else {
        return point;
    };
    let along = inverse.tr_mul(&(&inverse * cosines.tr_mul(&basis.tr_mul(&point))));
    point - null_space * along
}
