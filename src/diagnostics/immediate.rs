//! Measures an effect where no agent can yet have learned a feature: at an episode's first step if the
//! feature is constant, and in each step's innovation if it varies.

use super::cases::{Cases, centred};
use super::regression::{RIDGE, Regression};
use super::replay::replay;
use super::strata::Strata;
use crate::Result;
use crate::base::linalg::{Matrix, damped_inverse_factor};

/// A smaller share of the later effect counts as none.
const NEGLIGIBLE: f64 = 0.05;
/// The regression must leave this many degrees of freedom.
const MIN_SPARE: usize = 8;

/// The immediate effect, as a share of the later one.
pub struct Share {
    estimate: f64,
    error: f64,
}

impl Share {
    /// Each sample holds residuals of the claimed terms, and of the actions. The first has `spare`
    /// degrees of freedom.
    fn new(
        [[first, first_actions], [later, later_actions]]: [[Matrix; 2]; 2],
        spare: usize,
    ) -> Option<Self> {
        let factor = damped_inverse_factor(&later.tr_mul(&later), RIDGE)?;
        let expected = first * factor.tr_mul(&(&factor * later.tr_mul(&later_actions)));
        let size = Some(expected.norm_squared()).filter(|&size| size > RIDGE)?;
        let estimate = expected.dot(&first_actions) / size;
        let scores = (first_actions - estimate * &expected).component_mul(&expected);
        let inflation = scores.nrows() as f64 / spare as f64;
        let error = scores.column_sum().norm() / size * inflation.sqrt();
        Some(Self { estimate, error })
    }

    /// A term's innovation is the part that its last value and the history leave.
    pub fn of_innovations(
        cases: &Cases,
        strata: &Strata,
        claimed: &[usize],
    ) -> Result<Option<Self>> {
        let mut terms = cases.present_terms();
        terms.retain(|term| claimed.contains(term));
        let mut before = Matrix::zeros(cases.len(), terms.len());
        replay(cases, &terms, vec![0.0; terms.len()], |last, step| {
            for &case in step.cases {
                before.row_mut(case).copy_from_slice(last);
            }
            last.copy_from_slice(&step.state[..terms.len()]);
        })?;
        let columns = [cases.values_of(&terms), cases.actions()];
        let samples = [before, Matrix::zeros(cases.len(), 0)].map(|more| {
            columns
                .each_ref()
                .map(|all| strata.left(all, claimed, &more))
        });
        Ok(Self::new(samples, cases.len()))
    }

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
    pub fn new(cases: &Cases) -> Result<Self> {
        let terms = cases.present_terms();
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
        let samples = self.samples.each_ref().map(|[states, actions]| {
            let regression = Regression::new(states.clone());
            [&states.select_columns(&own), actions].map(|all| regression.residuals(all, &own))
        });
        Share::new(samples, episodes - self.terms.len() - 1)
    }
}
