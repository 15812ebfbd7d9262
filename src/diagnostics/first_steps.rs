//! Each episode's first step, at which no agent can yet have learned anything.

use super::cases::{Cases, centred};
use super::regression::{RIDGE, Regression};
use super::replay::replay;
use crate::Result;
use crate::base::linalg::{Matrix, damped_inverse_factor};

/// A smaller share of the later effect counts as none.
const NEGLIGIBLE: f64 = 0.05;
/// The regression must leave this many degrees of freedom.
const MIN_SPARE: usize = 8;

/// The effect at the first steps, as a share of the later one.
pub struct Share {
    estimate: f64,
    error: f64,
}

impl Share {
    pub fn is_beyond(&self, z: f64) -> bool {
        self.estimate > z * self.error + NEGLIGIBLE
    }
}

pub struct FirstSteps {
    terms: Vec<usize>,
    /// Those terms and the action columns, at the first steps and then at the cases.
    samples: [[Matrix; 2]; 2],
}

impl FirstSteps {
    /// The `terms` are leading terms of the present state.
    pub fn new(cases: &Cases, terms: Vec<usize>) -> Result<Self> {
        let (mut states, mut actions, mut episodes) = (Vec::new(), Vec::new(), 0);
        replay(cases, &terms, true, |is_first, step| {
            if std::mem::take(is_first) {
                states.extend_from_slice(&step.state[..terms.len()]);
                actions.extend_from_slice(step.actions);
                episodes += 1;
            }
        })?;
        let first = [states, actions]
            .map(|all| Matrix::from_row_slice(episodes, all.len() / episodes.max(1), &all));
        let later = [cases.values_of(&terms), cases.actions()];
        let samples = [first, later].map(|sample| sample.map(centred));
        Ok(Self { terms, samples })
    }

    /// Returns None if the episodes are too few, or do not vary the `claimed` terms.
    pub fn share(&self, claimed: &[usize]) -> Option<Share> {
        let is_claimed = |&column: &usize| claimed.contains(&self.terms[column]);
        let own = Vec::from_iter((0..self.terms.len()).filter(is_claimed));
        let episodes = self.samples[0][0].nrows();
        if episodes < self.terms.len() + MIN_SPARE {
            return None;
        }
        let [[first, first_actions], [later, later_actions]] =
            self.samples.each_ref().map(|[states, actions]| {
                let regression = Regression::new(states.clone());
                [&states.select_columns(&own), actions].map(|all| regression.residuals(all, &own))
            });
        let factor = damped_inverse_factor(&later.tr_mul(&later), RIDGE)?;
        let expected = first * factor.tr_mul(&(&factor * later.tr_mul(&later_actions)));
        let size = Some(expected.norm_squared()).filter(|&size| size > RIDGE)?;
        let estimate = expected.dot(&first_actions) / size;
        let scores = (first_actions - estimate * &expected).component_mul(&expected);
        let spare = (episodes - self.terms.len() - 1) as f64;
        let error = scores.column_sum().norm() / size * (episodes as f64 / spare).sqrt();
        Some(Share { estimate, error })
    }
}
