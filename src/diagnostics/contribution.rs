//! What a claim adds to the policy, as its score test reads it.

use std::borrow::Cow;

use super::cases::Cases;
use super::context::{Context, View};
use super::regression::RIDGE;
use super::score_test::{MAX_OUTPUTS, z_score};
use crate::base::linalg::{Matrix, damped_inverse_factor, eigen, orthonormal};
use crate::base::triangular::times;
use crate::design::Subset;

pub struct Contribution {
    /// The variables that the claim is about.
    pub variables: Vec<usize>,
    /// The part of them that the other terms do not predict linearly, as cases × directions.
    pub isolated: Matrix,
    /// The loadings are variables × directions.
    loadings: Matrix,
    /// For a linear policy, what that part adds to each score.
    pub scores: Option<Matrix>,
}

impl Contribution {
    /// Returns None if the claim has no variable among these cases.
    pub fn new(context: &Context, cases: &Cases, kept: &Subset) -> Option<Self> {
        let hypotheses = &context.data.hypotheses;
        let lists = hypotheses.units.zeroed(kept);
        let (design, first) = match cases.offers {
            Some(_) => (
                &hypotheses.shared,
                context.data.encoding.terms.shared().start,
            ),
            None => (&hypotheses.design, 0),
        };
        let place = |variable: usize| cases.terms[variable].checked_sub(first);
        let is_claimed = |&variable: &usize| {
            place(variable).is_some()
                && lists
                    .iter()
                    .any(|list| list.contains(&cases.terms[variable]))
        };
        let variables: Vec<usize> = (0..cases.terms.len()).filter(is_claimed).collect();
        let places: Vec<usize> = variables
            .iter()
            .filter_map(|&variable| place(variable))
            .collect();
        let directions = &design.whitening * orthonormal(design.normals(&places));
        if directions.is_empty() {
            return None;
        }
        let on_variables = Matrix::from_fn(
            cases.terms.len(),
            directions.ncols(),
            |variable, direction| place(variable).map_or(0.0, |term| directions[(term, direction)]),
        );
        let isolated = times(&cases.values, &on_variables);
        let loadings = design.correlation.select_rows(&places) * directions;
        let scores = context.policy.weights.as_ref().map(|(whitened, shared)| {
            let slopes = context.policy.slopes(cases, &variables, whitened, shared);
            let is_fed = |output: usize| {
                lists.len() == 1 || cases.offers.is_some() || !lists[output].is_empty()
            };
            let fed = slopes
                .map_with_location(|_, output, slope| if is_fed(output) { slope } else { 0.0 });
            times(&isolated, &loadings.tr_mul(&fed))
        });
        Some(Self {
            variables,
            isolated,
            loadings,
            scores,
        })
    }

    /// Returns the least share of any of its variables that the other terms leave unexplained.
    pub fn least_share(&self) -> f64 {
        self.loadings
            .map(|loading| loading * loading)
            .column_sum()
            .min()
    }

    /// Returns the weights that turn a discrete action's indicators into a number: the policy's
    /// canonical variate that the claim moves most. Ordered actions get their order, which indicators
    /// would hide from a linear model. `restricted` holds the residuals without the claim.
    pub fn canonical_weights(&self, view: &View, restricted: &Matrix) -> Matrix {
        let all = view.cases.actions();
        let outputs = all.ncols().min(MAX_OUTPUTS);
        let moved = restricted - &view.residual;
        let actions = all.columns(0, outputs);
        let Some(whitening) = damped_inverse_factor(&actions.tr_mul(&actions), RIDGE) else {
            return Matrix::identity(all.ncols(), outputs);
        };
        let predicted = view
            .cases
            .centred(actions - view.residual.columns(0, outputs))
            * whitening.transpose();
        let variates = whitening.tr_mul(&eigen(predicted.tr_mul(&predicted)).1);
        let slopes = self.isolated.tr_mul(&moved.columns(0, outputs)) * &variates;
        let best = slopes.map(|slope| slope * slope).row_sum_tr().imax();
        let weights = variates.columns(best, 1) * (actions.nrows() as f64).sqrt();
        weights.resize_vertically(all.ncols(), 0.0)
    }

    /// Returns the residuals after a `part` of the isolated columns is removed from the features.
    /// With all of it removed, they are nearly those of the restricted fit.
    pub fn residuals_without(&self, context: &Context, cases: &Cases, part: &Matrix) -> Matrix {
        let data = context.data;
        let removed = part * self.loadings.transpose();
        let shared = data.encoding.terms.shared();
        let mut block = cases.block.clone().into_owned();
        for (removed, &variable) in removed.column_iter().zip(&self.variables) {
            let term = cases.terms[variable];
            for (case, value) in removed.iter().enumerate() {
                *match &cases.offers {
                    Some(offers) => {
                        &mut block.per_action.values
                            [offers.cells[case] * shared.len() + term - shared.start]
                    }
                    None => &mut block.features.values[case * block.features.width + term],
                } -= value * data.hypotheses.scale(term);
            }
        }
        let [residual, _] = cases.arranged(&context.policy.residualiser.of(&block));
        residual
    }
}

/// A claim as its score test reads it, as cases × outputs.
pub struct Target {
    pub variables: Vec<usize>,
    pub direction: Matrix,
    /// The residuals of the policy without the claim.
    pub residual: Matrix,
    /// The scores of a linear policy without the claim.
    pub scores: Option<Matrix>,
}

impl Target {
    /// `restricted` holds the residuals without the claim.
    pub fn new(
        context: &Context,
        view: &View,
        contribution: &Contribution,
        restricted: &Matrix,
    ) -> Self {
        let cases = &view.cases;
        let others = context
            .policy
            .scores(cases)
            .zip(contribution.scores.as_ref());
        Self {
            variables: contribution.variables.clone(),
            scores: others.map(|(all, claimed)| all - claimed),
            // A network's direction is what the claim changes in its prediction.
            direction: cases.centred(
                contribution
                    .scores
                    .clone()
                    .unwrap_or_else(|| restricted - &view.residual),
            ),
            residual: cases.centred(restricted.clone()),
        }
    }

    /// Returns the claim's z, adjusted only for the other leading variables.
    pub fn z(&self, cases: &Cases) -> f64 {
        self.z_of(cases, [&self.direction, &self.residual])
    }

    fn z_of(&self, cases: &Cases, columns: [&Matrix; 2]) -> f64 {
        let mut barred = self.variables.clone();
        barred.retain(|&variable| variable < cases.leading());
        let [direction, residual] = columns.map(|column| cases.linear().residuals(column, &barred));
        z_score(cases, direction.as_slice(), residual.as_slice(), 0.0)
    }

    /// Returns the same target, centred on these steps and zero at all the others.
    pub fn only_at(&self, steps: &[usize]) -> Self {
        let [direction, residual] = [&self.direction, &self.residual].map(|all| {
            let mut kept = all.select_rows(steps);
            kept.column_iter_mut()
                .for_each(|mut column| column.add_scalar_mut(-column.mean()));
            let mut padded = Matrix::zeros(all.nrows(), all.ncols());
            for (&step, row) in steps.iter().zip(kept.row_iter()) {
                padded.set_row(step, &row);
            }
            padded
        });
        Self {
            variables: self.variables.clone(),
            direction,
            residual,
            scores: self.scores.clone(),
        }
    }

    /// Returns [`Self::z`] on some of the steps.
    pub fn z_at(&self, cases: &Cases, stays: &[usize]) -> f64 {
        let rest = Cases::of_steps(
            cases.data,
            Cow::Owned(cases.block.picked(stays.iter().copied())),
            &cases.terms,
        );
        let [direction, residual] =
            [&self.direction, &self.residual].map(|column| rest.centred(column.select_rows(stays)));
        self.z_of(&rest, [&direction, &residual])
    }
}
