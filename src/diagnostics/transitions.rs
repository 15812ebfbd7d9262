//! A sample of the plant's transitions, and whether an agent could learn a feature from them.

use super::cases::{Cases, centred};
use super::regression::Regression;
use super::replay::{Step, replay};
use crate::Result;
use crate::base::linalg::{Matrix, Vector, beside};

const MAX_ROWS: usize = 6000;
/// This share of a variance is added to the noise's, which may be zero.
pub const MIN_VARIANCE: f64 = 1e-4;
/// A next state reveals a term if its residual variance grows by this share without it, and by this
/// multiple of what chance gives.
const MIN_REVEALED: f64 = 0.01;
const OVER_CHANCE: f64 = 3.0;
/// A reward that precedes a smaller share of the cases, as one for success does, teaches little.
const MIN_AFTER_REWARD: f64 = 0.1;

/// Each matrix has a row for each transition.
pub struct Transitions {
    /// The state is these terms, and any reward.
    pub terms: Vec<usize>,
    /// The [`regressors`] of the step before.
    pub last: Matrix,
    pub next: Matrix,
}

/// Returns z = (1, x, a).
pub fn regressors(step: &Step) -> Vector {
    Vector::from_vec([&[1.0], step.state, step.actions].concat())
}

impl Transitions {
    pub fn new(cases: &Cases) -> Result<Self> {
        let terms = cases.present_terms();
        let (mut all, stride) = (Vec::new(), cases.len().div_ceil(MAX_ROWS));
        replay(cases, &terms, None, |last: &mut Option<Vector>, step| {
            if let (Some(last), Some(&case)) = (last.replace(regressors(&step)), step.cases.first())
                && case % stride == 0
            {
                all.push([last, Vector::from_column_slice(step.state)]);
            }
        })?;
        let [last, next] = [0, 1].map(|side| {
            let width = all.first().map_or(0, |pair| pair[side].len());
            Matrix::from_fn(all.len(), width, |row, column| all[row][side][column])
        });
        Ok(Self { terms, last, next })
    }

    /// Whether a term θ, alone or in a product with z, predicts any other part of the next state.
    pub fn reveal(&self, term: usize) -> bool {
        let place = self.terms.iter().position(|&other| other == term);
        let Some(place) = place.filter(|_| self.next.ncols() > 1) else {
            return false;
        };
        let others = self.last.clone().remove_column(1 + place);
        let theta = centred(self.last.select_columns(&[1 + place]));
        let next = centred(self.next.clone().remove_column(place));
        // A sensor may read a curve in θ − x, which no product with θ follows once the agent is near.
        let side = Regression::new(centred(others.clone()))
            .residuals(&theta, &[])
            .map(f64::signum);
        let [plain, sided] =
            [theta, side].map(|by| others.map_with_location(|row, _, value| by[row] * value));
        let regression = Regression::new(centred(beside(&[&plain, &sided, &others])));
        let own = Vec::from_iter(0..2 * others.ncols());
        let [full, restricted] =
            [&[][..], &own].map(|barred| regression.residuals(&next, barred).row_variance_tr());
        let least = MIN_REVEALED + OVER_CHANCE * own.len() as f64 / next.nrows() as f64;
        let noise = &full + MIN_VARIANCE * next.row_variance_tr();
        (restricted - full - least * noise).max() > f64::EPSILON
    }
}

/// Whether many cases come after their episode's reward has changed. It may reveal a feature by any curve.
pub fn follows_rewards(cases: &Cases) -> Result<bool> {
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
