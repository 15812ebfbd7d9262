//! Clones a Boltzmann policy. Every action has weights, so no penalty depends on the reference.
//!
//! An exact fit diverges under separation, so every weight has the weak prior N(0, 10²).

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::entropy::Entropy;
use crate::Result;
use crate::base::linalg::{Matrix, Vector};
use crate::compute::{Head, Layout, Precision, Preparation, Rows};
use crate::data::{Block, Selection};
use crate::design::{Choices, Dataset};
use crate::families::cloning::{Cloned, FreeTerms, Imitation, Regulariser};
use crate::families::concave::Likelihood;
use crate::families::proximal::{Quadratic, maximise};

const PRIOR_DEVIATION: f64 = 10.0;

pub struct Cloner {
    pub family: &'static str,
}

impl Imitation for Cloner {
    fn fit(
        &self,
        data: &Dataset,
        rows: &Selection,
        free: FreeTerms,
        regulariser: Regulariser,
    ) -> Result<Cloned> {
        let free = Arc::new(free);
        let choices = &data.survey.choices;
        let width = free.width();
        let actions = choices.names.len();
        let preparation = Arc::new(FreeRows {
            free: free.clone(),
            choices: choices.clone(),
        });
        let store = data
            .executor
            .store(preparation, rows, data.memory.stored_rows);
        let steps = store.count(None)?.max(1.0);
        let likelihood = Likelihood::new(store, steps);
        let relative = relative_to_reference(width, actions);

        let evaluate = |weights: &Vector| {
            let local = likelihood
                .derivatives(&[&relative * weights], Precision::Double)?
                .swap_remove(0);
            let mut mean = Quadratic {
                value: local.log_likelihood / steps,
                gradient: relative.tr_mul(&local.gradient) / steps,
                curvature: relative.transpose() * local.information * &relative / steps,
            };
            let Regulariser { method, strength } = regulariser;
            if method.rewards_entropy() {
                let entropy = Entropy {
                    free: free.clone(),
                    method,
                    weights: weights.as_slice().to_vec(),
                };
                let sums = data.executor.fold("fitting the policy", &entropy, rows)?;
                mean.value += strength * sums[0] / steps;
                mean.gradient += Vector::from_column_slice(&sums[1..]) * (strength / steps);
                // Near the uniform policy, where it matters, entropy curves as the likelihood does.
                mean.curvature *= 1.0 + strength;
            }
            Ok(mean)
        };
        let prior = 0.5 / (PRIOR_DEVIATION.powi(2) * steps);
        let (weights, converged) = maximise(evaluate, &regulariser.penalty(width, actions, prior))?;
        let mut weights = Matrix::from_column_slice(width, actions, weights.as_slice());
        let mean = weights.column_mean();
        weights
            .column_iter_mut()
            .for_each(|mut action| action -= &mean);
        Ok(Cloned {
            family: self.family.into(),
            outputs: choices.names.clone(),
            weights: free.in_log_units(&weights),
            sigma: Vec::new(),
            converged,
        })
    }
}

/// Maps every action's weights to the kernels', which are differences from the first action's.
fn relative_to_reference(width: usize, actions: usize) -> Matrix {
    Matrix::from_fn((actions - 1) * width, actions * width, |row, column| {
        f64::from(column == row + width) - f64::from(column == row % width)
    })
}

#[derive(Serialize, Deserialize)]
struct FreeRows {
    free: Arc<FreeTerms>,
    choices: Choices,
}

#[typetag::serde]
impl Preparation for FreeRows {
    fn layout(&self) -> Layout {
        Layout::plain(
            Head::Softmax,
            self.free.width(),
            self.choices.names.len() - 1,
        )
    }

    fn rows(&self, block: Block) -> Result<Rows<f64>> {
        let block = self.free.encoding.encode(block)?;
        let labels = self.choices.labels(&block.actions);
        Ok(Rows::of(&block, self.free.values(&block.features), labels))
    }
}
