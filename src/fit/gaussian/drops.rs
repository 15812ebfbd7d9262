//! What it costs to drop any choice among some plain units, as one quadratic form.
//!
//! The cost is Δ, the added residual in units of the noise. That is λ for a known noise, and gives λ
//! exactly for one action dimension; for m of them, n·ln(1 + Δ/n) ≤ λ ≤ n·m·ln(1 + Δ/(n·m)) ≤ Δ.

use super::{Gaussian, Noise};
use crate::base::linalg::{Matrix, beside, outside};
use crate::model::Subset;

pub struct Drops<'a> {
    fit: &'a Gaussian<'a>,
    /// The units' normals, and the weights scaled so that Δ is a squared length.
    normals: Matrix,
    weights: Matrix,
}

/// Dropping the units D from a subset makes Δ = `lost` + tr(B_Dᵀ C_DD⁻¹ B_D).
pub struct Form {
    pub lost: f64,
    /// The rank that the subset has lost, for each output.
    pub rank_lost: usize,
    /// C, and B as units × outputs.
    pub covariance: Matrix,
    pub coefficients: Matrix,
}

impl Gaussian<'_> {
    /// Whether each unit is one term that no other unit holds, and no other terms can express.
    pub(super) fn plain_units(&self) -> Vec<bool> {
        let (units, design) = (&self.space.units, &self.space.design);
        let is_plain = |(unit, overlapping): (usize, bool)| {
            !overlapping
                && matches!(units.terms_of(unit), &[term] if design.is_live(term) && !design.entangled[term])
        };
        units
            .overlapping()
            .into_iter()
            .enumerate()
            .map(is_plain)
            .collect()
    }
}

impl<'a> Drops<'a> {
    /// None unless there are some `plain` units, and they treat all outputs alike.
    pub fn new(fit: &'a Gaussian, plain: &[usize]) -> Option<Self> {
        let (space, regression) = (fit.space, &fit.regression);
        if plain.is_empty() || space.units.zeroed(&space.units.all()).0.len() > 1 {
            return None;
        }
        let unmixing = match fit.noise {
            Noise::Full => regression.unmixing()?,
            _ => Matrix::from_fn(space.outputs, space.outputs, |a, b| {
                f64::from(a == b) / fit.noise.variance(regression, a).sqrt()
            }),
        };
        let normal = |&unit: &usize| {
            regression
                .corrected(space.design.normals(space.units.terms_of(unit)))
                .normalize()
        };
        let normals: Vec<Matrix> = plain.iter().map(normal).collect();
        let weights = &regression.weights * unmixing.transpose() * (fit.rows as f64).sqrt();
        Some(Self {
            fit,
            normals: beside(&normals.iter().collect::<Vec<_>>()),
            weights,
        })
    }

    /// `subset` must hold all the plain units.
    pub fn below(&self, subset: &Subset) -> Form {
        let basis = self
            .fit
            .regression
            .basis(self.fit.space.normals(subset).lists.swap_remove(0));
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
