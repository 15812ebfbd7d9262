//! Estimates fixed features from each episode's transitions so far, by Bayesian linear regression.
//!
//! The plant is taken to be x′ = Σₖ θₖ Mₖ z + noise, where z = (1, x, a), and θ holds 1 and the fixed
//! features. That covers a wind, a mass, a drag and an arm's mean payoff. It is linear in θ, so the
//! posterior is normal, whatever the agent does.

use super::cases::Cases;
use super::regression::RIDGE;
use super::replay::{Step, replay};
use super::transitions::{MIN_VARIANCE, Transitions, regressors};
use crate::Result;
use crate::base::linalg::{Matrix, Vector, damped_inverse_factor};
use crate::base::triangular::{cross, times};

/// The plant's model has products with θ if that leaves it at most this many columns.
const MAX_COLUMNS: usize = 320;
const ROWS_PER_COLUMN: usize = 5;

struct Plant {
    /// Mₖ for one k after another, in units of the noise's deviation.
    weights: Matrix,
    /// It turns a state into those units.
    whitening: Matrix,
}

/// The normal equations of θ: precision · θ = shift.
#[derive(Clone)]
struct Belief {
    precision: Matrix,
    shift: Vector,
    /// The last step's z.
    last: Option<Vector>,
}

/// Returns the means of each claim's `constant` terms given the others, as cases × terms. The plant's
/// state is the `varying` terms, and any reward.
pub fn posterior_means(
    cases: &Cases,
    transitions: &Transitions,
    [varying, constant]: [&[usize]; 2],
    claims: &[Vec<usize>],
) -> Result<Vec<Matrix>> {
    let places = |claimed: &Vec<usize>| {
        Vec::from_iter((1..=constant.len()).filter(|place| claimed.contains(&constant[place - 1])))
    };
    let places = Vec::from_iter(claims.iter().map(places));
    let prior_means = |places: &Vec<usize>| Matrix::zeros(cases.len(), places.len());
    let mut all = Vec::from_iter(places.iter().map(prior_means));
    if places.iter().all(Vec::is_empty) || transitions.next.ncols() <= constant.len() {
        return Ok(all);
    }
    let thetas = cases.values_of(constant).insert_column(0, 1.0);
    let moments = cross(&thetas, &thetas) / cases.len() as f64;
    let (Some(plant), Some(prior)) = (
        Plant::fit(transitions, constant),
        damped_inverse_factor(&moments, MIN_VARIANCE),
    ) else {
        return Ok(all);
    };
    let start = Belief {
        precision: prior.tr_mul(&prior),
        shift: Vector::zeros(thetas.ncols()),
        last: None,
    };
    replay(cases, varying, start, |belief, step| {
        belief.update(&plant, &step);
        for &case in step.cases {
            let theta = thetas.row(case).transpose();
            let score = &belief.shift - &belief.precision * &theta;
            for (places, means) in places.iter().zip(&mut all) {
                // Newton's step from the true values reaches the mean, which does not depend on them.
                let within = belief.precision.select_rows(places).select_columns(places);
                if let Some(factor) = within.cholesky() {
                    let mean = theta.select_rows(places) + factor.solve(&score.select_rows(places));
                    means.set_row(case, &mean.transpose());
                }
            }
        }
    })?;
    Ok(all)
}

impl Plant {
    /// Returns None if the transitions are too few.
    fn fit(Transitions { terms, last, next }: &Transitions, constant: &[usize]) -> Option<Self> {
        let places = Vec::from_iter((0..terms.len()).filter(|&at| constant.contains(&terms[at])));
        let shifted = Vec::from_iter(places.iter().map(|place| 1 + place));
        let thetas = last.select_columns(&shifted).insert_column(0, 1.0);
        let last = last.clone().remove_columns_at(&shifted);
        let next = &next.clone().remove_columns_at(&places);
        let ((rows, states), width) = (next.shape(), last.ncols());
        let mut pairs =
            Vec::from_iter((0..thetas.ncols()).flat_map(|k| (0..width).map(move |j| (k, j))));
        if pairs.len() > MAX_COLUMNS.min(rows / ROWS_PER_COLUMN) {
            pairs.retain(|&(k, j)| k == 0 || j == 0);
        }
        if rows < ROWS_PER_COLUMN * pairs.len() {
            return None;
        }
        let columns = Matrix::from_fn(rows, pairs.len(), |row, column| {
            let (k, j) = pairs[column];
            thetas[(row, k)] * last[(row, j)]
        });
        let mean_of = |left: &Matrix, right: &Matrix| cross(left, right) / rows as f64;
        let factor = damped_inverse_factor(&mean_of(&columns, &columns), RIDGE)?;
        let slopes = factor.tr_mul(&(&factor * mean_of(&columns, next)));
        let noise = next - times(&columns, &slopes);
        let least = Matrix::from_diagonal(&(MIN_VARIANCE * next.row_variance_tr()));
        let whitening = damped_inverse_factor(&(mean_of(&noise, &noise) + least), f64::EPSILON)?;
        let mut weights = Matrix::zeros(thetas.ncols() * states, width);
        let slopes = &whitening * slopes.transpose();
        for (&(k, j), slopes) in pairs.iter().zip(slopes.column_iter()) {
            let mut part = weights.view_mut((k * states, j), slopes.shape());
            part.copy_from(&slopes);
        }
        Some(Self { weights, whitening })
    }
}

impl Belief {
    fn update(&mut self, plant: &Plant, step: &Step) {
        if let Some(last) = self.last.replace(regressors(step)) {
            let effects = &plant.weights * last;
            let effects = Matrix::from_vec(step.state.len(), self.shift.len(), effects.data.into());
            let state = &plant.whitening * Vector::from_column_slice(step.state);
            self.precision += effects.tr_mul(&effects);
            self.shift += effects.tr_mul(&state);
        }
    }
}
