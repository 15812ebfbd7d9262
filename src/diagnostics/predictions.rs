//! Columns that predict a claim's variables from the others, better than the rivals' splines do.
//!
//! A decoy is a noisy copy of what the agent computes. Whatever part of that curve the columns miss
//! stays in the retest as evidence for the decoy, so the size of that part is estimated too.

use super::basis::{matrix, spline};
use super::cases::Cases;
use super::finding::Check;
use super::interactions::Interactions;
use super::regression::Regression;
use super::smoother::Smoother;
use crate::base::linalg::{Matrix, beside};

/// A variable follows a curve in the others if their curves leave less than this share of what
/// their linear terms do.
const CURVED_SHARE: f64 = 0.5;
const MAX_SURFACES: usize = 3;
const BACKFITTING_PASSES: usize = 3;
/// A surface must explain this share of what is left.
const MIN_SHARE: f64 = 0.05;
/// Noise is measured where the cases are densest, and may be smaller elsewhere.
const CERTAIN_NOISE: f64 = 0.9;
/// Predictions that remove less than this share of a claim's score have not found its source.
const MIN_REMOVED: f64 = 1.0 / 3.0;

pub struct Predictions {
    /// The columns are centred.
    pub columns: Matrix,
    /// The variance of the curve that they miss, over the variance that they explain.
    pub misfit: f64,
}

/// What is needed to predict the variables of one claim.
pub struct Predictor<'a> {
    pub cases: &'a Cases<'a>,
    pub interactions: &'a Interactions,
    /// The claim's variables.
    pub claimed: &'a [usize],
    /// The variables that it may not read, among them the claim's own.
    pub barred: Vec<usize>,
    /// Returns what the columns of some rivals leave of a centred target.
    pub left_by: &'a dyn Fn(&Matrix, &[Check]) -> Matrix,
}

impl Predictions {
    pub fn joined(each: &[Self]) -> Self {
        Self {
            columns: beside(&Vec::from_iter(each.iter().map(|one| &one.columns))),
            misfit: each.iter().map(|one| one.misfit).fold(0.0, f64::max),
        }
    }

    /// Returns the part of a score that a decoy would keep, if these columns took it from `before`
    /// to `after`. The missed part of a curve adds to the score in the same proportion as the rest
    /// of it did.
    pub fn bias(&self, before: f64, after: f64) -> f64 {
        let removed = before - after;
        match removed > MIN_REMOVED * before.abs() {
            true => self.misfit * removed,
            false => 0.0,
        }
    }
}

impl Predictor<'_> {
    /// Predicts a flag whose events are too few to show whether it varies within their region. So
    /// all that its `propensities` leave of the centred `values` counts as misfit.
    pub fn predict_scarce(&self, values: &Matrix, propensities: &[Vec<f64>]) -> Predictions {
        self.with_misfit(&self.left(values), propensities, 0.0)
    }

    /// Adds to some `columns` any surfaces that a `variable` follows, and a spline in what the
    /// rivals predict. A distance is such a curve in its squares. `by_lines` is the sum of squares
    /// that a linear regression leaves of the variable.
    pub fn predict(
        &self,
        variable: usize,
        by_lines: f64,
        mut columns: Vec<Vec<f64>>,
    ) -> Predictions {
        let cases = self.cases;
        // The regression with intercepts is at hand, and mostly spares the one without.
        let within =
            |target: &Matrix| (self.left_by)(target, &[Check::Nonlinearity, Check::Clustering]);
        let is_curved = |left: &Matrix| left.norm_squared() < CURVED_SHARE * by_lines;
        let mut values = cases.centred_variable(variable);
        let mut left = within(&values);
        if let Some(left) = is_curved(&left)
            .then(|| self.left(&values))
            .filter(is_curved)
        {
            columns.extend(spline((&values - left).as_slice()));
        }
        // The rivals hold only the leading lines, and any other would pass for a surface.
        if cases.terms.len() > cases.leading() && cases.offers.is_none() {
            values = cases.beyond_lines(variable, self.claimed);
            left = within(&values);
        }
        if let Some(first) = self.smoother(&left) {
            let left = self.left(&values);
            let (surfaces, noise) = self.backfit(&values, left.clone(), first);
            if !surfaces.is_empty() {
                columns.extend(surfaces.iter().map(|surface| surface.as_slice().to_vec()));
                return self.with_misfit(&left, &columns, CERTAIN_NOISE * noise);
            }
        }
        Predictions {
            columns: cases.centred(matrix(cases.len(), &columns)),
            misfit: 0.0,
        }
    }

    /// `left` is the variable's residual on the rivals, and `noise` is the part of its sum of
    /// squares that nothing predicts.
    fn with_misfit(&self, left: &Matrix, columns: &[Vec<f64>], noise: f64) -> Predictions {
        let columns = self.cases.centred(matrix(self.cases.len(), columns));
        let rest = Regression::new(self.left(&columns))
            .residuals(left, &[])
            .norm_squared();
        let explained = (left.norm_squared() - rest).max(f64::MIN_POSITIVE);
        Predictions {
            columns,
            misfit: (rest - noise).max(0.0) / explained,
        }
    }

    fn left(&self, columns: &Matrix) -> Matrix {
        (self.left_by)(&self.cases.centred(columns.clone()), &[Check::Nonlinearity])
    }

    /// Returns a smoother on the variables that a target follows jointly, if there are any.
    fn smoother(&self, target: &Matrix) -> Option<Smoother> {
        let factors = self
            .interactions
            .strongest(target.as_slice(), &self.barred)?;
        Smoother::new(self.cases, &factors)
    }

    /// Fits an additive model of surfaces by backfitting. `left` is the residual of the `values` on
    /// the rivals' columns. Also returns the sum of squares that even exact surfaces would leave.
    fn backfit(&self, values: &Matrix, mut left: Matrix, first: Smoother) -> (Vec<Matrix>, f64) {
        let cases = self.cases;
        let smoothed = |smoother: &Smoother, target: &Matrix| {
            Matrix::from_vec(cases.len(), 1, smoother.means(target.as_slice()))
        };
        let (mut smoothers, mut surfaces) = (Vec::new(), Vec::<Matrix>::new());
        let mut next = Some(first);
        while let Some(smoother) = next.take() {
            let added = self.left(&smoothed(&smoother, &left));
            if added.dot(&left) <= MIN_SHARE.sqrt() * added.norm() * left.norm() {
                break;
            }
            smoothers.push(smoother);
            surfaces.push(Matrix::zeros(cases.len(), 1));
            for index in (0..BACKFITTING_PASSES).flat_map(|_| (0..smoothers.len()).rev()) {
                surfaces[index] = smoothed(&smoothers[index], &(&surfaces[index] + &left));
                left = self.left(
                    &surfaces
                        .iter()
                        .fold(values.clone(), |rest, surface| rest - surface),
                );
            }
            if smoothers.len() < MAX_SURFACES {
                next = self.smoother(&left);
            }
        }
        let misfit = |(smoother, surface): (&Smoother, &Matrix)| {
            let noise = smoother.nugget((surface + &left).as_slice()) * cases.len() as f64;
            (left.norm_squared() - noise).max(0.0)
        };
        // Centring within a decision mixes in the misfit of the other actions, which looks like
        // noise.
        let visible = if cases.offers.is_some() { 0.5 } else { 1.0 };
        let misfit = smoothers.iter().zip(&surfaces).map(misfit).sum::<f64>() / visible;
        (surfaces, (left.norm_squared() - misfit).max(0.0))
    }
}
