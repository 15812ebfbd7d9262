//! Finds a feature that was computed from the action, as an error, a cost or a payoff is.
//!
//! Such a feature, or its square, is usually an exact quadratic in the action and the other features.
//! So is an input of some deterministic policies, but there the features determine the action.

use super::basis::{MIN_DISTINCT, matrix, product};
use super::cases::{action_columns, centred};
use super::regression::{RIDGE, Regression};
use crate::base::linalg::{Matrix, beside, damped_inverse_factor};
use crate::base::triangular::cross;
use crate::design::{ActionKind, Dataset};

/// The quadratic reads at most this many terms and action columns.
const MAX_VARIABLES: usize = 24;
const ROWS: usize = 1024;
const ROWS_PER_COLUMN: usize = 3;
/// An exact fit leaves less than this share of a variance.
const ROUNDING: f64 = 1e-3;
/// The features leave the action open if they mispredict it in this share of the rows.
const MIN_ERRORS: f64 = 0.08;

/// Lists the variables of each monomial of degree one or two.
fn monomials(variables: usize) -> Vec<Vec<usize>> {
    let pairs = (0..variables).flat_map(|a| (0..=a).map(move |b| vec![a, b]));
    (0..variables).map(|a| vec![a]).chain(pairs).collect()
}

struct Quadratics {
    /// The standardised terms, and then the action's columns.
    values: Matrix,
    terms: usize,
    is_discrete: bool,
    monomials: Vec<Vec<usize>>,
    regression: Regression,
}

/// Returns the term of such a feature.
pub fn computed_from_action(data: &Dataset) -> Option<usize> {
    let design = &data.hypotheses.design;
    let terms = Vec::from_iter((0..data.terms()).filter(|&term| design.is_live(term)));
    let variables = terms.len() + data.hypotheses.outputs;
    if variables > MAX_VARIABLES {
        return None;
    }
    let (monomials, all) = (monomials(variables), data.sample.rows());
    let rows = all.min(ROWS);
    if rows < ROWS_PER_COLUMN * monomials.len() {
        return None;
    }
    let block = data.sample.picked((0..rows).map(|row| row * all / rows));
    let features = Matrix::from_fn(rows, terms.len(), |row, column| {
        let term = terms[column];
        (block.features.row(row)[term] - design.centre[term]) / design.scale[term]
    });
    let values = beside(&[&features, &action_columns(data, &block.actions)]);
    let quadratics = Quadratics {
        regression: Regression::new(centred(expanded(&values, &monomials))),
        terms: terms.len(),
        is_discrete: data.encoding.action_kind == ActionKind::Discrete,
        values,
        monomials,
    };
    let computed = |variable: usize| {
        let logged = Vec::from_iter(block.features.column(terms[variable]));
        let mut distinct = logged.clone();
        distinct.sort_by(f64::total_cmp);
        distinct.dedup();
        // The columns could fit a few distinct values by chance.
        if distinct.len() < MIN_DISTINCT + quadratics.monomials.len() {
            return None;
        }
        let (is_squared, target) = quadratics.exact_target(variable, &logged)?;
        let is_open = quadratics.is_open(variable, &target);
        is_open.then_some((is_squared, terms[variable]))
    };
    // A cost of x² + a² determines x² too. Loggers write what they compute after its inputs.
    let all = (0..terms.len()).rev().filter_map(computed);
    all.min_by_key(|&(is_squared, _)| is_squared)
        .map(|(_, term)| term)
}

fn expanded(values: &Matrix, monomials: &[Vec<usize>]) -> Matrix {
    Matrix::from_fn(values.nrows(), monomials.len(), |row, column| {
        let factors = monomials[column].iter();
        factors.map(|&factor| values[(row, factor)]).product()
    })
}

impl Quadratics {
    /// Returns the monomials that read a variable which `is_barred`.
    fn reading(&self, is_barred: impl Fn(usize) -> bool) -> Vec<usize> {
        let reads = |&column: &usize| self.monomials[column].iter().any(|&read| is_barred(read));
        (0..self.monomials.len()).filter(reads).collect()
    }

    /// Returns a term or its square, if the others determine it with the action and not without. The
    /// flag is set for the square.
    fn exact_target(&self, variable: usize, logged: &[f64]) -> Option<(bool, Matrix)> {
        let both = [logged.to_vec(), product(logged, logged)];
        let targets = centred(matrix(logged.len(), &both));
        let [with, without] = [self.values.ncols(), self.terms].map(|end| {
            let barred = self.reading(|read| read == variable || read >= end);
            self.regression.residuals(&targets, &barred)
        });
        let by_action = self.reading(|read| read < self.terms);
        let by_action = self.regression.residuals(&targets, &by_action);
        let is_exact = |left: &Matrix, of: &Matrix, target: usize| {
            left.column(target).norm_squared() <= ROUNDING * of.column(target).norm_squared()
        };
        if (0..2).any(|target| is_exact(&without, &targets, target)) {
            return None;
        }
        let found = (0..2).find(|&target| {
            // A discrete action follows a cue with a little jitter almost exactly.
            is_exact(&with, &without, target)
                && (!self.is_discrete || is_exact(&with, &by_action, target))
        })?;
        Some((found == 1, targets.select_columns(&[found])))
    }

    /// Whether the features leave the action open. A continuous one is then either root of the
    /// quadratic, and the sign of the derivative tells which. The term itself gives a discrete one away.
    fn is_open(&self, variable: usize, target: &Matrix) -> bool {
        let Some((action, derivative)) = self.steepest(variable, target) else {
            return false;
        };
        let labels = match self.is_discrete {
            true => self.values.select_columns(&[action]),
            false => derivative.map(|slope| f64::from(slope > 0.0)),
        };
        let barred =
            self.reading(|read| read >= self.terms || self.is_discrete && read == variable);
        let errors = self.regression.residuals(&centred(labels.clone()), &barred);
        let is_wrong = |(label, error): &(&f64, &f64)| (**label - **error > 0.5) != (**label > 0.5);
        let wrong = labels.iter().zip(&errors).filter(is_wrong).count();
        wrong as f64 > MIN_ERRORS * labels.len() as f64
    }

    /// Returns the action column in which the `target`'s quadratic is steepest, and that derivative.
    fn steepest(&self, variable: usize, target: &Matrix) -> Option<(usize, Matrix)> {
        let mut monomials = self.monomials.clone();
        monomials.retain(|reads| !reads.contains(&variable));
        let columns = centred(expanded(&self.values, &monomials));
        let gram = cross(&columns, &columns) / columns.nrows() as f64;
        let factor = damped_inverse_factor(&gram, RIDGE)?;
        let weights = factor.tr_mul(&(&factor * cross(&columns, target)));
        // A central difference is exact for a quadratic.
        let derivative = |action: usize| {
            let [above, below] = [1.0, -1.0].map(|step| {
                let mut moved = self.values.clone();
                moved.column_mut(action).add_scalar_mut(step);
                expanded(&moved, &monomials)
            });
            (action, (above - below) * &weights)
        };
        (self.terms..self.values.ncols())
            .map(derivative)
            .max_by(|a, b| a.1.norm().total_cmp(&b.1.norm()))
    }
}
