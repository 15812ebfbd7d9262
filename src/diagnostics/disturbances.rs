//! Tells which features are disturbances: those that move the state, while nothing in the log moves
//! them. Both halves are Granger's test, on a vector autoregression of the first order.

use super::cases::{Cases, centred};
use super::regression::Regression;
use super::resets::steps_since_break;
use super::thresholds::{FAILED, by_chance};
use crate::base::linalg::{Matrix, beside};
use crate::data::Timing;

/// The last step's other values explain less than this share of a disturbance's own innovation.
const MAX_DRIVEN: f64 = 0.2;
/// A fall in variance of less than this is rounding, as where a state is fixed.
const ROUNDING: f64 = 1e-6;

pub struct Transitions {
    /// The leading terms of the present state.
    terms: Vec<usize>,
    states: Matrix,
    /// The regression on those terms and the actions, one step earlier.
    regression: Regression,
    columns: usize,
}

impl Transitions {
    pub fn new(cases: &Cases) -> Self {
        let is_present =
            |&variable: &usize| cases.data.timing(cases.terms[variable]) == Timing::State(0);
        let variables = Vec::from_iter((0..cases.leading()).filter(is_present));
        let states = cases.values.select_columns(&variables);
        let unbroken = steps_since_break(cases);
        let steps = Vec::from_iter((0..cases.len()).filter(|&step| unbroken[step] > 0));
        let before = Vec::from_iter(steps.iter().map(|step| step - 1));
        let earlier = beside(&[&states, &cases.actions()]).select_rows(&before);
        Self {
            terms: Vec::from_iter(variables.iter().map(|&variable| cases.terms[variable])),
            states: centred(states.select_rows(&steps)),
            columns: earlier.ncols(),
            regression: Regression::new(centred(earlier)),
        }
    }

    /// Whether some terms together are a disturbance.
    pub fn is_disturbance(&self, terms: &[usize]) -> bool {
        let is_own = |column: &usize| {
            self.terms
                .get(*column)
                .is_some_and(|term| terms.contains(term))
        };
        let (own, others): (Vec<_>, Vec<_>) = (0..self.columns).partition(is_own);
        let rows = self.states.nrows();
        if own.is_empty() || rows <= self.columns {
            return false;
        }
        let left = |targets: &Matrix, barred: &[usize]| {
            let residuals = self.regression.residuals(targets, barred);
            residuals.map(|residual| residual * residual).row_sum()
        };
        let claimed = self.states.select_columns(&own);
        if left(&claimed, &[]).sum() < (1.0 - MAX_DRIVEN) * left(&claimed, &others).sum() {
            return false;
        }
        let [with, without] = [&[], &own[..]].map(|barred| left(&self.states, barred));
        let threshold = by_chance(FAILED, self.terms.len()) * own.len() as f64;
        let mut moved = others.iter().filter(|&&column| column < self.terms.len());
        moved.any(|&state| {
            let fall = without[state] - with[state];
            fall > (threshold * with[state] / rows as f64).max(ROUNDING * rows as f64)
        })
    }
}
