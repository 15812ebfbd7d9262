//! Tells which features are disturbances: those that move the state, while nothing in the log moves
//! them. Both halves are Granger's test, on a vector autoregression of the first order.

use super::cases::{Cases, centred};
use super::regression::Regression;
use super::resets::steps_since_break;
use super::thresholds::{FAILED, by_chance};
use crate::base::linalg::{Matrix, Vector, beside};

/// The last step's other values explain less than this share of a disturbance's own innovation.
const MAX_DRIVEN: f64 = 0.2;
/// A feature persists if its last value explains this share of it.
const MIN_PERSISTENCE: f64 = 0.1;
/// A fall in variance of less than this is rounding, as where a state is fixed.
const ROUNDING: f64 = 1e-6;

pub struct Autoregression {
    /// The leading terms of the present state.
    terms: Vec<usize>,
    states: Matrix,
    /// The regression on those terms and the actions, one step earlier.
    regression: Regression,
    columns: usize,
}

impl Autoregression {
    pub fn new(cases: &Cases) -> Self {
        let terms = cases.present_terms();
        let states = cases.values_of(&terms);
        let unbroken = steps_since_break(cases);
        let steps = Vec::from_iter((0..cases.len()).filter(|&step| unbroken[step] > 0));
        let before = Vec::from_iter(steps.iter().map(|step| step - 1));
        let earlier = beside(&[&states, &cases.actions()]).select_rows(&before);
        Self {
            terms,
            states: centred(states.select_rows(&steps)),
            columns: earlier.ncols(),
            regression: Regression::new(centred(earlier)),
        }
    }

    /// Returns the columns of some terms, and all the others.
    fn split(&self, terms: &[usize]) -> (Vec<usize>, Vec<usize>) {
        let is_own = |&column: &usize| {
            self.terms
                .get(column)
                .is_some_and(|term| terms.contains(term))
        };
        (0..self.columns).partition(is_own)
    }

    /// Returns the residual sums of squares of some `states`, without the `barred` columns.
    fn left(&self, states: &Matrix, barred: &[usize]) -> Vector {
        let residuals = self.regression.residuals(states, barred);
        residuals.map(|residual| residual * residual).row_sum_tr()
    }

    /// Whether nothing in the log moves these terms.
    pub fn is_exogenous(&self, terms: &[usize]) -> bool {
        let (own, others) = self.split(terms);
        let left = |barred: &[usize]| self.left(&self.states.select_columns(&own), barred).sum();
        !own.is_empty()
            && self.states.nrows() > self.columns
            && left(&[]) >= (1.0 - MAX_DRIVEN) * left(&others)
    }

    /// Whether their last values tell of their present ones.
    pub fn persists(&self, terms: &[usize]) -> bool {
        let (own, others) = self.split(terms);
        let claimed = self.states.select_columns(&own);
        self.left(&claimed, &others).sum() < (1.0 - MIN_PERSISTENCE) * claimed.norm_squared()
    }

    pub fn moves_the_state(&self, terms: &[usize]) -> bool {
        let ((own, others), rows) = (self.split(terms), self.states.nrows() as f64);
        let [with, without] = [&[], &own[..]].map(|barred| self.left(&self.states, barred));
        let threshold = by_chance(FAILED, self.terms.len()) * own.len() as f64;
        let mut moved = others.iter().filter(|&&column| column < self.terms.len());
        moved.any(|&state| {
            without[state] - with[state] > (threshold * with[state] / rows).max(ROUNDING * rows)
        })
    }
}
