//! A fit's residuals, for any rows and on any machine.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::linalg::Matrix;
use crate::data::Block;
use crate::design::{Choices, Dataset, Encoding};
use crate::policy::Model;

/// The full fit's view of some rows, as outputs × rows.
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
    /// `block` is encoded.
    fn of(&self, block: &Block) -> Residuals;
}

/// Of a policy that has no scores of its own to offer.
#[derive(Serialize, Deserialize)]
pub struct Surprises {
    model: Model,
    encoding: Arc<Encoding>,
    choices: Choices,
    outputs: usize,
}

impl Surprises {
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
impl Residualiser for Surprises {
    fn of(&self, block: &Block) -> Residuals {
        let [residual, variance] =
            self.model
                .surprises(&self.encoding, &self.choices, self.outputs, block);
        Residuals { residual, variance }
    }
}

/// Of a policy that has a model for each fold of the log.
#[derive(Serialize, Deserialize)]
pub struct CrossFitted {
    pub folds: Vec<Surprises>,
    /// The episode and the position at which each cluster starts, in order, and its fold.
    pub starts: Vec<((usize, usize), usize)>,
}

#[typetag::serde]
impl Residualiser for CrossFitted {
    fn of(&self, block: &Block) -> Residuals {
        let mut rows = vec![Vec::new(); self.folds.len()];
        for (row, place) in block.episodes.iter().zip(&block.positions).enumerate() {
            let later = self
                .starts
                .partition_point(|(start, _)| *start <= (*place.0, *place.1));
            rows[self.starts[later.saturating_sub(1)].1].push(row);
        }
        let mut all = Residuals::zeros(self.folds[0].outputs, block.rows());
        for (fold, rows) in self.folds.iter().zip(rows) {
            let own = fold.of(&block.picked(rows.iter().copied()));
            for (index, row) in rows.into_iter().enumerate() {
                all.residual.set_column(row, &own.residual.column(index));
                all.variance.set_column(row, &own.variance.column(index));
            }
        }
        all
    }
}
