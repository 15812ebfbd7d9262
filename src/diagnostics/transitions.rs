//! A sample of the plant's transitions, and whether an agent could learn a fixed feature from them.

use super::cases::{Cases, centred};
use super::regression::Regression;
use super::replay::{Step, replay};
use crate::Result;
use crate::base::linalg::{Matrix, Vector, beside};

const MAX_ROWS: usize = 6000;
/// This share of a variance is added to the noise's, which may be zero.
pub const MIN_VARIANCE: f64 = 1e-4;
/// A next state reveals θₖ if its residual variance grows by this share without it, and by this
/// multiple of what chance gives.
const MIN_REVEALED: f64 = 0.05;
const OVER_CHANCE: f64 = 3.0;
/// A reward that precedes a smaller share of the cases, as one for success does, teaches little.
const MIN_AFTER_REWARD: f64 = 0.1;

/// Each matrix has a row for each transition.
pub struct Transitions {
    /// θ holds 1 and the fixed features.
    pub thetas: Matrix,
    /// The [`regressors`] of the step before.
    pub last: Matrix,
    pub next: Matrix,
}

/// Returns z = (1, x, a).
pub fn regressors(step: &Step) -> Vector {
    Vector::from_vec([&[1.0], step.state, step.actions].concat())
}

impl Transitions {
    /// The state is the `varying` terms, and any reward. Returns None if it is empty or never moves on.
    pub fn new(cases: &Cases, varying: &[usize], thetas: &Matrix) -> Result<Option<Self>> {
        let (mut all, stride) = (Vec::new(), cases.len().div_ceil(MAX_ROWS));
        replay(cases, varying, None, |last: &mut Option<Vector>, step| {
            if let (Some(last), Some(&case)) = (last.replace(regressors(&step)), step.cases.first())
                && case % stride == 0
                && !step.state.is_empty()
            {
                all.push((case, last, step.state.to_vec()));
            }
        })?;
        Ok(all.first().map(|(_, last, next)| Self {
            thetas: thetas.select_rows(all.iter().map(|(case, ..)| case)),
            last: Matrix::from_fn(all.len(), last.len(), |row, column| all[row].1[column]),
            next: Matrix::from_fn(all.len(), next.len(), |row, column| all[row].2[column]),
        }))
    }

    /// Whether θₖ, alone or in a product with z, predicts any part of the next state.
    pub fn reveal(&self, k: usize) -> bool {
        let [last, theta, next] = [
            self.last.clone(),
            self.thetas.select_columns(&[k]),
            self.next.clone(),
        ]
        .map(centred);
        // A sensor may read a curve in θₖ − x, which no product with θₖ follows once the agent is near.
        let side = Regression::new(last.clone())
            .residuals(&theta, &[])
            .map(f64::signum);
        let [plain, sided] =
            [theta, side].map(|by| self.last.map_with_location(|row, _, value| by[row] * value));
        let others = self.thetas.clone().remove_column(k);
        let regression = Regression::new(centred(beside(&[&plain, &sided, &last, &others])));
        let own = Vec::from_iter(0..2 * last.ncols());
        let [full, restricted] =
            [&[][..], &own].map(|barred| regression.residuals(&next, barred).row_variance_tr());
        let least = MIN_REVEALED + OVER_CHANCE * own.len() as f64 / next.nrows() as f64;
        let noise = &full + MIN_VARIANCE * next.row_variance_tr();
        (restricted - full - least * noise).max() > f64::EPSILON
    }
}

/// Whether many cases come after their episode's reward has changed. It may reveal θ by any curve.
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
