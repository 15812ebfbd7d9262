//! Bounds on λ for every way of dropping m units, without visiting any of them.
//!
//! Write C = A + d·I with A positive semidefinite. The cost of dropping D is the most that
//! 2⟨U, B⟩ − ⟨U, AU⟩ − d‖U‖² reaches with U zero outside D. Since −⟨U, AU⟩ ≤ ⟨V, AV⟩ − 2⟨U, AV⟩ for
//! any V,
//!
//! ```text
//! tr(B_Dᵀ C_DD⁻¹ B_D) ≤ ⟨V, AV⟩ + Σ_{i ∈ D} ‖(B − AV)ᵢ‖²/d
//! ```
//!
//! and the m largest terms bound all D of that size. This is the perspective relaxation of
//! best-subset regression. It is tight while the units are not too correlated.

use super::drops::Form;
use crate::base::linalg::Matrix;

/// These are Lagrange multipliers: the price of a drop, for each output. Each gives a V that suits
/// some sizes, and any V gives a valid bound.
const PRICES: [f64; 7] = [12.0, 6.0, 4.0, 3.0, 2.2, 1.5, 0.8];
const SWEEPS: usize = 20;
/// d stays just below C's least eigenvalue, so that rounding leaves A positive.
const SHARE_OF_LEAST: f64 = 0.999;
/// Past either of these, the units are so nearly dependent that the bound is of no use.
const MIN_SHIFT: f64 = 1e-4;
const LARGEST_SCALE: f64 = 1e4;

/// For m = 1, 2, …, returns the most that Δ can be. It is None if the units are nearly dependent.
pub fn ceilings(form: &Form) -> Option<Vec<f64>> {
    let (units, outputs) = form.coefficients.shape();
    let scales = form
        .covariance
        .diagonal()
        .map(|variance| variance.sqrt().recip());
    if !scales.iter().all(|&scale| scale < LARGEST_SCALE) {
        return None;
    }
    let covariance = form
        .covariance
        .map_with_location(|i, j, value| value * scales[i] * scales[j]);
    let coefficients = form
        .coefficients
        .map_with_location(|i, _, value| value * scales[i]);
    let shift = SHARE_OF_LEAST * covariance.symmetric_eigenvalues().min();
    if shift < MIN_SHIFT {
        return None;
    }
    let rest = covariance - Matrix::identity(units, units) * shift;
    let mut point = Matrix::zeros(units, outputs);
    let mut ceilings = vec![f64::INFINITY; units];
    for price in PRICES {
        relax(
            &rest,
            &coefficients,
            shift,
            price * outputs as f64,
            &mut point,
        );
        let product = &rest * &point;
        let left = &coefficients - &product;
        let mut terms: Vec<f64> = left
            .row_iter()
            .map(|row| row.norm_squared() / shift)
            .collect();
        terms.sort_by(|a, b| b.total_cmp(a));
        let mut bound = form.lost + point.dot(&product);
        for (ceiling, term) in ceilings.iter_mut().zip(terms) {
            bound += term;
            *ceiling = ceiling.min(bound);
        }
    }
    Some(ceilings)
}

/// Coordinate ascent on 2⟨V, B⟩ − ⟨V, AV⟩ − Σ ψ(‖Vᵢ‖), where ψ is the convex envelope of
/// d·t² + price·[t ≠ 0].
fn relax(rest: &Matrix, coefficients: &Matrix, shift: f64, price: f64, point: &mut Matrix) {
    for unit in (0..SWEEPS).flat_map(|_| 0..rest.nrows()) {
        let diagonal = rest[(unit, unit)];
        let slope =
            coefficients.row(unit) - rest.column(unit).tr_mul(point) + point.row(unit) * diagonal;
        let steepness = slope.norm().max(f64::MIN_POSITIVE);
        let on_straight_part = (steepness - (price * shift).sqrt()) / diagonal;
        let on_curved_part = steepness / (diagonal + shift);
        let length = on_straight_part.clamp(0.0, on_curved_part);
        point.set_row(unit, &(slope * (length / steepness)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::{normal, stream};

    fn cost(form: &Form, dropped: &[usize]) -> f64 {
        let among = form.covariance.select_rows(dropped).select_columns(dropped);
        let coefficients = form.coefficients.select_rows(dropped);
        form.lost + coefficients.dot(&among.cholesky().unwrap().solve(&coefficients))
    }

    #[test]
    fn no_choice_of_drops_costs_more_than_its_ceiling() {
        for seed in 0..60 {
            let mut random = stream(seed as u64, &[]);
            let units = 1 + seed % 8;
            let outputs = 1 + seed % 3;
            let factor = Matrix::from_fn(units, units + 1 + seed, |_, _| 0.3 * normal(&mut random));
            let form = Form {
                lost: 1.0,
                rank_lost: 0,
                covariance: &factor * factor.transpose(),
                coefficients: Matrix::from_fn(units, outputs, |_, _| 2.0 * normal(&mut random)),
            };
            let ceilings = ceilings(&form).unwrap();
            for mask in 1..1usize << units {
                let dropped: Vec<usize> = (0..units).filter(|unit| mask >> unit & 1 == 1).collect();
                assert!(
                    cost(&form, &dropped) <= ceilings[dropped.len() - 1] + 1e-9,
                    "{dropped:?}"
                );
            }
        }
    }
}
