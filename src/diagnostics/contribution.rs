//! What a claim adds to the policy, as its score test reads it.

use std::borrow::Cow;

use super::cases::Cases;
use super::context::{Context, View};
use super::regression::RIDGE;
use super::score_test::{MOST_OUTPUTS, z_score};
use crate::base::linalg::{Matrix, damped_inverse_factor, eigen, orthonormal};
use crate::base::triangular::times;
use crate::design::Subset;

pub struct Contribution {
    /// Its variables.
    pub own: Vec<usize>,
    /// The part of them that the other terms do not predict linearly, as cases × directions.
    pub isolated: Matrix,
    /// Variables × directions.
    loadings: Matrix,
    /// For a linear policy, what that part adds to each score.
    pub scores: Option<Matrix>,
}

impl Contribution {
    /// None if the claim has no variable of its own among these cases.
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
        let is_own = |&own: &usize| {
            place(own).is_some() && lists.iter().any(|list| list.contains(&cases.terms[own]))
        };
        let own: Vec<usize> = (0..cases.terms.len()).filter(is_own).collect();
        let places: Vec<usize> = own.iter().filter_map(|&variable| place(variable)).collect();
        let directions = &design.whitening * orthonormal(design.normals(&places));
        if directions.is_empty() {
            return None;
        }
        let on_variables = Matrix::from_fn(
            cases.terms.len(),
            directions.ncols(),
            |variable, direction| place(variable).map_or(0.0, |own| directions[(own, direction)]),
        );
        let isolated = times(&cases.values, &on_variables);
        let loadings = design.correlation.select_rows(&places) * directions;
        let scores = context.policy.weights.as_ref().map(|(whitened, shared)| {
            let slopes = context.policy.slopes(cases, &own, whitened, shared);
            let is_fed = |output: usize| {
                lists.len() == 1 || cases.offers.is_some() || !lists[output].is_empty()
            };
            let fed =
                slopes.map_with_location(|_, output, own| if is_fed(output) { own } else { 0.0 });
            times(&isolated, &loadings.tr_mul(&fed))
        });
        Some(Self {
            own,
            isolated,
            loadings,
            scores,
        })
    }

    /// The least share of one of its variables that the other terms leave.
    pub fn least_share(&self) -> f64 {
        self.loadings.map(|own| own * own).column_sum().min()
    }

    /// Each step's choice as a number: of the policy's canonical variates, the one that the claim moves most.
    /// Ordered choices get their order, which indicators would hide from a linear model.
    pub fn scored_choices(&self, context: &Context, view: &View) -> Matrix {
        let actions = view.cases.actions();
        let outputs = actions.ncols().min(MOST_OUTPUTS);
        let moved = self.residuals_without(context, &view.cases, &self.isolated) - &view.residual;
        let actions = actions.columns(0, outputs);
        let Some(whitening) = damped_inverse_factor(&actions.tr_mul(&actions), RIDGE) else {
            return actions.into_owned();
        };
        let predicted = view
            .cases
            .centred(actions - view.residual.columns(0, outputs))
            * whitening.transpose();
        let variates = whitening.tr_mul(&eigen(predicted.tr_mul(&predicted)).1);
        let slopes = self.isolated.tr_mul(&moved.columns(0, outputs)) * &variates;
        let best = slopes.map(|own| own * own).row_sum_tr().imax();
        actions * variates.columns(best, 1) * (actions.nrows() as f64).sqrt()
    }

    /// The residuals without a `part` of what is isolated. Without all of it, they are nearly those of
    /// the fit without the claim.
    pub fn residuals_without(&self, context: &Context, cases: &Cases, part: &Matrix) -> Matrix {
        let data = context.data;
        let removed = part * self.loadings.transpose();
        let shared = data.encoding.terms.shared();
        let mut block = cases.block.clone().into_owned();
        for (removed, &variable) in removed.column_iter().zip(&self.own) {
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
    pub own: Vec<usize>,
    pub direction: Matrix,
    /// Of the policy without it.
    pub residual: Matrix,
    /// Those of a linear policy without it.
    pub scores: Option<Matrix>,
}

impl Target {
    pub fn new(context: &Context, view: &View, contribution: &Contribution) -> Self {
        let cases = &view.cases;
        let residual = contribution.residuals_without(context, cases, &contribution.isolated);
        let others = context
            .policy
            .scores(cases)
            .zip(contribution.scores.as_ref());
        Self {
            own: contribution.own.clone(),
            scores: others.map(|(all, own)| all - own),
            // A network's direction is what the claim changes in its prediction.
            direction: cases.centred(
                contribution
                    .scores
                    .clone()
                    .unwrap_or_else(|| &residual - &view.residual),
            ),
            residual: cases.centred(residual),
        }
    }

    /// Beyond the other leading variables alone.
    pub fn z(&self, cases: &Cases) -> f64 {
        self.z_of(cases, [&self.direction, &self.residual])
    }

    fn z_of(&self, cases: &Cases, columns: [&Matrix; 2]) -> f64 {
        let mut barred = self.own.clone();
        barred.retain(|&own| own < cases.leading());
        let [direction, residual] = columns.map(|own| cases.linear().residuals(own, &barred));
        z_score(cases, direction.as_slice(), residual.as_slice(), 0.0)
    }

    /// With zeros at all other steps.
    pub fn only_at(&self, steps: &[usize]) -> Self {
        let [direction, residual] = [&self.direction, &self.residual].map(|all| {
            let mut kept = all.select_rows(steps);
            kept.column_iter_mut()
                .for_each(|mut own| own.add_scalar_mut(-own.mean()));
            let mut own = Matrix::zeros(all.nrows(), all.ncols());
            for (&step, row) in steps.iter().zip(kept.row_iter()) {
                own.set_row(step, &row);
            }
            own
        });
        Self {
            own: self.own.clone(),
            direction,
            residual,
            scores: self.scores.clone(),
        }
    }

    /// [`Self::z`] on some of the steps.
    pub fn z_at(&self, cases: &Cases, stays: &[usize]) -> f64 {
        let rest = Cases::of_steps(
            cases.data,
            Cow::Owned(cases.block.picked(stays.iter().copied())),
            &cases.terms,
        );
        let [direction, residual] =
            [&self.direction, &self.residual].map(|own| rest.centred(own.select_rows(stays)));
        self.z_of(&rest, [&direction, &residual])
    }
}
