//! The cost of dropping any combination of some plain units, as one quadratic form: a Wald
//! statistic.
//!
//! The cost is Δ, the added residual in units of the noise. That is λ for a known noise, and gives
//! λ exactly for one action dimension. For m of them, n·ln(1 + Δ/n) ≤ λ ≤ n·m·ln(1 + Δ/(n·m)) ≤ Δ.

use super::regression::LeastSquares;
use crate::base::linalg::{Matrix, beside, outside};
use crate::design::{Hypotheses, Subset};

pub struct Drops<'a> {
    fit: LeastSquares<'a>,
    /// The units' normals, and the weights scaled so that Δ is a squared length.
    normals: Matrix,
    weights: Matrix,
}

/// Dropping the units D from a subset makes Δ = `lost` + tr(B_Dᵀ C_DD⁻¹ B_D).
pub struct Form {
    pub lost: f64,
    /// The subset has lost this much rank for each output.
    pub rank_lost: usize,
    /// These are C, and B as units × outputs.
    pub covariance: Matrix,
    pub coefficients: Matrix,
}

/// Whether each unit is one term, for all outputs, that no other unit holds and no other terms can
/// express.
pub fn plain_units(Hypotheses { design, units, .. }: &Hypotheses) -> Vec<bool> {
    let is_plain = |(unit, overlapping): (usize, bool)| match *units.terms_of(unit) {
        [term] if units.treat_outputs_alike() && !overlapping => {
            design.is_live(term) && !design.collinear[term]
        }
        _ => false,
    };
    units
        .overlapping()
        .into_iter()
        .enumerate()
        .map(is_plain)
        .collect()
}

impl<'a> Drops<'a> {
    /// Returns None if there are no `plain` units, or the noise cannot be whitened.
    pub fn new(fit: LeastSquares<'a>, plain: &[usize]) -> Option<Self> {
        if plain.is_empty() {
            return None;
        }
        let LeastSquares {
            data,
            regression,
            noise,
        } = fit;
        let Hypotheses { design, units, .. } = &data.hypotheses;
        let whitening = noise.whitening(&regression.residual)?;
        let normal = |&unit: &usize| {
            regression
                .corrected(design.normals(units.terms_of(unit)))
                .normalize()
        };
        let normals: Vec<Matrix> = plain.iter().map(normal).collect();
        Some(Self {
            fit,
            normals: beside(&normals.iter().collect::<Vec<_>>()),
            weights: &regression.weights * whitening.transpose() * (data.steps()).sqrt(),
        })
    }

    /// `subset` must hold all the plain units.
    pub fn below(&self, subset: &Subset) -> Form {
        let normals = self
            .fit
            .data
            .hypotheses
            .normals(subset)
            .lists
            .swap_remove(0);
        let basis = self.fit.regression.basis(normals);
        let remaining = outside(&basis, &self.normals);
        let transposed = remaining.transpose();
        Form {
            lost: (basis.transpose() * &self.weights).norm_squared(),
            rank_lost: basis.ncols(),
            covariance: &transposed * remaining,
            coefficients: transposed * &self.weights,
        }
    }
}
