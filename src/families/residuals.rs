//! A fit's residuals, for any rows and on any machine.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::linalg::Matrix;
use crate::data::Block;
use crate::design::{Choices, Dataset, Encoding};
use crate::policy::Model;

/// The full fit's residuals on some rows, as outputs × rows.
pub struct Residuals {
    /// The derivative of ℓ in each output's linear score.
    pub residual: Matrix,
    /// The residual's variance if the policy is right.
    pub variance: Matrix,
}

impl Residuals {
    pub fn zeros(outputs: usize, rows: usize) -> Self {
        Self {
            residual: Matrix::zeros(outputs, rows),
            variance: Matrix::zeros(outputs, rows),
        }
    }
}

#[typetag::serde]
pub trait Residualiser: Send + Sync {
    /// `block` must be encoded.
    fn of(&self, block: &Block) -> Residuals;
}

/// These serve a policy that has no scores to offer, such as a network.
#[derive(Serialize, Deserialize)]
pub struct ModelResiduals {
    model: Model,
    encoding: Arc<Encoding>,
    choices: Choices,
    outputs: usize,
}

impl ModelResiduals {
    pub fn new(data: &Dataset, model: &Model) -> Self {
        Self {
            model: model.clone(),
            encoding: data.encoding.clone(),
            choices: data.survey.choices.clone(),
            outputs: data.hypotheses.outputs,
        }
    }
}

#[typetag::serde]
impl Residualiser for ModelResiduals {
    fn of(&self, block: &Block) -> Residuals {
        let [residual, variance] =
            self.model
                .residuals(&self.encoding, &self.choices, self.outputs, block);
        Residuals { residual, variance }
    }
}
