//! Directions of the weights that a log's choice sets hide, though its terms are independent.
//!
//! An action may be offered only where some feature is zero, or a per-action feature may be the same
//! in every row, and so repeat the intercepts. Such directions count for no degree of freedom.

use crate::Result;
use crate::base::linalg::{
    Matrix, Vector, damped_inverse_factor, eigen, inverse_factor, orthonormal,
};
use crate::compute::Precision;
use crate::families::concave::Likelihood;

/// Of the largest eigenvalue of the information, as for the rank of the terms.
const ABSENT: f64 = 1e-12;
/// A squared cosine below this is rounding.
const PERPENDICULAR: f64 = 1e-9;

/// The information of the uniform policy, which has the rank of any other's.
fn information(likelihood: &Likelihood) -> Result<Matrix> {
    let uniform = Vector::zeros(likelihood.store.layout.parameters());
    Ok(likelihood
        .locals(&[uniform], Precision::Double)?
        .swap_remove(0)
        .information)
}

/// tr H · tr H⁻¹ bounds the condition number.
fn has_full_rank(information: &Matrix) -> bool {
    inverse_factor(information)
        .is_some_and(|inverse| inverse.norm_squared() * information.trace() < 0.5 / ABSENT)
}

/// As orthonormal columns, if there are any. A `sample` usually shows that there are none.
pub fn directions(whole: &Likelihood, sample: &Likelihood) -> Result<Option<Matrix>> {
    if has_full_rank(&information(sample)?) {
        return Ok(None);
    }
    let information = information(whole)?;
    if has_full_rank(&information) {
        return Ok(None);
    }
    let (values, vectors) = eigen(information);
    let unseen = columns_below(ABSENT * values.max(), &values, &vectors);
    Ok((!unseen.is_empty()).then_some(unseen))
}

fn columns_below(limit: f64, values: &Vector, vectors: &Matrix) -> Matrix {
    let small: Vec<usize> = (0..values.len())
        .filter(|&own| values[own] <= limit)
        .collect();
    vectors.select_columns(&small)
}

/// The combinations of some normals that no move along the `unseen` directions can satisfy.
pub fn binding(normals: Matrix, unseen: &Matrix) -> Matrix {
    if normals.is_empty() {
        return normals;
    }
    let basis = orthonormal(normals);
    let cosines = unseen.tr_mul(&basis);
    let (values, vectors) = eigen(cosines.tr_mul(&cosines));
    basis * columns_below(PERPENDICULAR, &values, &vectors)
}

/// The weights that are equal to `point` for every row, and satisfy all the normals.
pub fn onto(normals: Matrix, unseen: &Matrix, point: Vector) -> Vector {
    let basis = orthonormal(normals);
    let cosines = basis.tr_mul(unseen);
    let Some(inverse) = damped_inverse_factor(&cosines.tr_mul(&cosines), PERPENDICULAR) else {
        return point;
    };
    let along = inverse.tr_mul(&(&inverse * cosines.tr_mul(&basis.tr_mul(&point))));
    point - unseen * along
}
