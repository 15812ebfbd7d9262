//! A regression under a model of the noise, from which every subset's λ follows.

use super::noise::Noise;
use super::regression::Regression;
use crate::base::linalg::Matrix;
use crate::design::{Dataset, Subset};
use crate::families::fitted::Fit;

#[derive(Clone, Copy)]
pub struct LeastSquares<'a> {
    pub data: &'a Dataset<'a>,
    pub regression: &'a Regression,
    pub noise: &'a Noise,
}

impl LeastSquares<'_> {
    /// The part of the full fit's weights that the subset cannot express, and the rank that it loses.
    pub fn forgone(self, subset: &Subset) -> (Matrix, usize) {
        let lists = self.data.hypotheses.normals(subset).lists;
        let sharing = self.data.hypotheses.outputs / lists.len();
        let mut forgone = self.regression.weights.clone();
        let mut df = 0;
        for (list, normals) in lists.into_iter().enumerate() {
            df += sharing * normals.ncols();
            let basis = self.regression.basis(normals);
            let mut own = forgone.columns_mut(list * sharing, sharing);
            own.copy_from(&(&basis * (basis.transpose() * &own)));
        }
        (forgone, df)
    }

    pub fn fit(self, subset: &Subset) -> Fit {
        let (forgone, df) = self.forgone(subset);
        let per_step = self.noise.added_cost(&self.regression.residual, forgone);
        let steps = self.data.steps();
        Fit::ratio(steps * per_step, df, steps, true)
    }
}
