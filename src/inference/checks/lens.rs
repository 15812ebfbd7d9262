//! Takes a check that the sample could not settle to all the rows, wherever they are.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::offers::Offers;
use crate::Result;
use crate::base::ordered::add_into;
use crate::base::wire::Portable;
use crate::compute::{Backend, Listed, Statistic, Table};
use crate::data::Block;
use crate::design::{Choices, Dataset, Encoding, standardised};
use crate::families::{Residualiser, Residuals};

/// What such a check knows of the log and the fit.
#[derive(Clone, Serialize, Deserialize)]
pub struct Lens {
    pub encoding: Arc<Encoding>,
    choices: Choices,
    centre: Vec<f64>,
    /// Of the terms, and of the shared ones among the actions.
    pub scale: Vec<f64>,
    pub shared_scale: Vec<f64>,
    pub outputs: usize,
    residualiser: Arc<dyn Residualiser>,
}

/// Sums over rows.
pub trait Check: Portable {
    fn size(&self) -> usize;

    /// `block` is encoded, and has rows.
    fn sums(&self, lens: &Lens, block: &Block) -> Vec<f64>;
}

/// A check as a statistic.
#[derive(Serialize, Deserialize)]
pub struct Through<C> {
    pub lens: Lens,
    pub check: C,
}

impl Lens {
    pub fn new(data: &Dataset, residualiser: Arc<dyn Residualiser>) -> Self {
        let hypotheses = &data.hypotheses;
        Self {
            encoding: data.encoding.clone(),
            choices: data.survey.choices.clone(),
            centre: hypotheses.design.centre.clone(),
            scale: hypotheses.design.scale.clone(),
            shared_scale: hypotheses.shared.scale.clone(),
            outputs: hypotheses.outputs,
            residualiser,
        }
    }

    pub fn standardised(&self, block: &Block) -> Table {
        standardised(block, &self.centre, &self.scale)
    }

    pub fn residuals(&self, block: &Block) -> Residuals {
        self.residualiser.of(block)
    }

    pub fn offers(&self, block: &Block, residuals: &Residuals) -> Offers {
        Offers::among(&self.choices, self.shared_scale.len(), block, residuals)
    }
}

impl<C: Check> Through<C>
where
    Self: Listed,
{
    pub fn on_sample(&self, data: &Dataset) -> Vec<f64> {
        self.check.sums(&self.lens, &data.sample)
    }

    pub fn on_all_rows(&self, data: &Dataset, stage: &str) -> Result<Vec<f64>> {
        data.executor
            .on_host()
            .fold(stage, self, &data.executor.all_rows())
    }
}

impl<C: Check> Statistic for Through<C>
where
    Self: Listed,
{
    type Value = Vec<f64>;

    fn zero(&self) -> Vec<f64> {
        vec![0.0; self.check.size()]
    }

    fn of(&self, block: Block, _: &Backend) -> Result<Vec<f64>> {
        if block.rows() == 0 {
            return Ok(self.zero());
        }
        Ok(self
            .check
            .sums(&self.lens, &self.lens.encoding.encode(block)?))
    }

    fn merge(&self, total: &mut Vec<f64>, later: Vec<f64>) -> Result<()> {
        add_into(total, &later);
        Ok(())
    }

    fn size(&self) -> Option<usize> {
        Some(self.check.size())
    }
}
