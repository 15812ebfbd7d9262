//! Estimates fixed features from each episode's transitions so far, by Bayesian linear regression.
//!
//! The plant is taken to be x′ = Σₖ θₖ Mₖ z + noise, where z = (1, x, a), and θ holds 1 and the fixed
//! features. That covers a wind, a mass, a drag and an arm's mean payoff. It is linear in θ, so the
//! posterior is normal, whatever the agent does.

use super::cases::Cases;
use super::regression::RIDGE;
use super::replay::{Step, replay};
use crate::Result;
use crate::base::linalg::{Matrix, Vector, damped_inverse_factor};
use crate::base::triangular::{cross, times};

/// The plant's model has products with θ if that leaves it at most this many columns.
const MAX_COLUMNS: usize = 320;
const ROWS_PER_COLUMN: usize = 5;
const MAX_ROWS: usize = 6000;
/// This share of their variances is added to the noise and to θ, since either may be singular.
const MIN_VARIANCE: f64 = 1e-4;

/// A transition reveals θₖ if the rest of the model would leave this much more whitened variance, and
/// this multiple of what chance gives.
const MIN_REVEALED: f64 = 0.05;
const OVER_CHANCE: f64 = 3.0;
/// A reward that precedes a smaller share of the cases, as one for success does, teaches little.
const MIN_AFTER_REWARD: f64 = 0.1;

/// What the transitions tell of a claim's constant terms, given the others.
pub struct Posterior {
    /// The means, as cases × terms.
    pub means: Matrix,
    /// Whether an agent could learn any of the terms from them.
    pub is_informative: bool,
}

struct Plant {
    /// Whether the transitions reveal each θₖ.
    reveals: Vec<bool>,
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

/// Each of the `claims` lists its terms. The plant's state is the `varying` terms, and any reward.
pub fn posteriors(
    cases: &Cases,
    [varying, constant]: [&[usize]; 2],
    claims: &[Vec<usize>],
) -> Result<Vec<Posterior>> {
    let places = |claimed: &Vec<usize>| {
        Vec::from_iter((1..=constant.len()).filter(|place| claimed.contains(&constant[place - 1])))
    };
    let places = Vec::from_iter(claims.iter().map(places));
    let follows_rewards = places.iter().any(|one| !one.is_empty()) && follows_rewards(cases)?;
    let uninformed = |places: &Vec<usize>| Posterior {
        means: Matrix::zeros(cases.len(), places.len()),
        is_informative: follows_rewards && !places.is_empty(),
    };
    let mut all = Vec::from_iter(places.iter().map(uninformed));
    let states = varying.len() + usize::from(cases.data.executor.log.has_rewards());
    if states == 0 || places.iter().all(Vec::is_empty) {
        return Ok(all);
    }
    let thetas = cases.values_of(constant).insert_column(0, 1.0);
    let moments = cross(&thetas, &thetas) / cases.len() as f64;
    let (Some(plant), Some(prior)) = (
        Plant::fit(cases, varying, states, &thetas)?,
        damped_inverse_factor(&moments, MIN_VARIANCE),
    ) else {
        return Ok(all);
    };
    for (places, posterior) in places.iter().zip(&mut all) {
        posterior.is_informative |= places.iter().any(|&k| plant.reveals[k]);
    }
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
            for (places, Posterior { means, .. }) in places.iter().zip(&mut all) {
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

/// Whether many cases come after their episode's reward has changed. It may reveal θ by any curve.
fn follows_rewards(cases: &Cases) -> Result<bool> {
    if !cases.data.executor.log.has_rewards() {
        return Ok(false);
    }
    let mut count = 0;
    replay(
        cases,
        &[],
        (0, 0.0, false),
        |(elapsed, last, has_changed), step| {
            // No reward comes before the first step.
            *has_changed |= *elapsed > 1 && *last != step.state[0];
            (*elapsed, *last) = (*elapsed + 1, step.state[0]);
            count += usize::from(*has_changed) * step.cases.len();
        },
    )?;
    Ok(count as f64 > MIN_AFTER_REWARD * cases.len() as f64)
}

fn regressors(step: &Step) -> Vector {
    Vector::from_vec([&[1.0], step.state, step.actions].concat())
}

impl Plant {
    /// Returns None if the cases have too few transitions.
    fn fit(
        cases: &Cases,
        varying: &[usize],
        states: usize,
        thetas: &Matrix,
    ) -> Result<Option<Self>> {
        let (mut transitions, stride) = (Vec::new(), cases.len().div_ceil(MAX_ROWS));
        replay(cases, varying, None, |last: &mut Option<Vector>, step| {
            let present = regressors(&step);
            if let (Some(last), Some(&case)) = (&last, step.cases.first())
                && case % stride == 0
            {
                transitions.push((case, last.clone(), present.clone()));
            }
            *last = Some(present);
        })?;
        let rows = transitions.len();
        let width = transitions.first().map_or(1, |(_, last, _)| last.len());
        let mut pairs =
            Vec::from_iter((0..thetas.ncols()).flat_map(|k| (0..width).map(move |j| (k, j))));
        if pairs.len() > MAX_COLUMNS.min(rows / ROWS_PER_COLUMN) {
            pairs.retain(|&(k, j)| k == 0 || j == 0);
        }
        if rows < ROWS_PER_COLUMN * pairs.len() {
            return Ok(None);
        }
        let columns = Matrix::from_fn(rows, pairs.len(), |row, column| {
            let ((case, last, _), (k, j)) = (&transitions[row], pairs[column]);
            thetas[(*case, k)] * last[j]
        });
        let next = Matrix::from_fn(rows, states, |row, term| transitions[row].2[1 + term]);
        let mean_of = |left: &Matrix, right: &Matrix| cross(left, right) / rows as f64;
        let fit = || {
            let factor = damped_inverse_factor(&mean_of(&columns, &columns), RIDGE)?;
            let slopes = factor.tr_mul(&(&factor * mean_of(&columns, &next)));
            let noise = &next - times(&columns, &slopes);
            let least = Matrix::from_diagonal(&(MIN_VARIANCE * next.row_variance_tr()));
            let whitening =
                damped_inverse_factor(&(mean_of(&noise, &noise) + least), f64::EPSILON)?;
            let mut weights = Matrix::zeros(thetas.ncols() * states, width);
            let slopes = &whitening * slopes.transpose();
            for (&(k, j), slopes) in pairs.iter().zip(slopes.column_iter()) {
                let mut part = weights.view_mut((k * states, j), slopes.shape());
                part.copy_from(&slopes);
            }
            // This is Wald's statistic for each row.
            let reveals = |k: usize| {
                let own = Vec::from_iter((0..pairs.len()).filter(|&column| pairs[column].0 == k));
                let part = factor.select_columns(&own);
                let scale = damped_inverse_factor(&part.tr_mul(&part), RIDGE)?;
                let wald = (scale * slopes.select_columns(&own).transpose()).norm_squared();
                Some(wald > MIN_REVEALED + OVER_CHANCE * (own.len() * states) as f64 / rows as f64)
            };
            let reveals = (0..thetas.ncols()).map(reveals).collect::<Option<_>>()?;
            Some(Self {
                reveals,
                weights,
                whitening,
            })
        };
        Ok(fit())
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
