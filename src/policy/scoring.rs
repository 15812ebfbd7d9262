//! The log-likelihood of some of a log's rows under a fitted policy.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::model::Model;
use crate::Result;
use crate::compute::{Backend, Statistic, statistic};
use crate::data::Block;
use crate::design::{Choices, Dataset};

/// An action that the policy holds impossible, or has never seen, is given this probability.
const MIN_PROBABILITY: f64 = 1e-30;

/// Its value is the log-likelihood, and the number of steps.
#[derive(Serialize, Deserialize)]
pub struct Scoring {
    model: Arc<Model>,
    /// These are the whole log's discrete actions, and the policy's index for each.
    choices: Choices,
    places: Vec<Option<usize>>,
}

impl Scoring {
    pub fn new(model: Arc<Model>, data: &Dataset) -> Self {
        let choices = data.survey.choices.clone();
        let known: HashMap<&String, usize> = model.actions.iter().zip(0..).collect();
        let places = choices
            .names
            .iter()
            .map(|name| known.get(name).copied())
            .collect();
        Self {
            model,
            choices,
            places,
        }
    }

    fn ln_probabilities(&self, block: &Block) -> Vec<f64> {
        let predicted = self.model.predict(block);
        let rows = predicted
            .chunks_exact(self.model.actions.len())
            .zip(self.choices.labels(&block.actions));
        let taken =
            rows.map(|(row, label)| self.places[label as usize].map_or(0.0, |place| row[place]));
        taken.map(|p| p.max(MIN_PROBABILITY).ln()).collect()
    }
}

statistic!(Scoring);

impl Statistic for Scoring {
    type Value = [f64; 2];

    fn zero(&self) -> [f64; 2] {
        [0.0; 2]
    }

    fn of(&self, block: Block, _: &Backend) -> Result<[f64; 2]> {
        let each = if self.model.is_discrete() {
            self.ln_probabilities(&block)
        } else {
            self.model.ln_densities(&block)
        };
        let add = |[total, steps]: [f64; 2], (row, ln_p): (usize, f64)| {
            [total + block.weight(row) * ln_p, steps + block.weight(row)]
        };
        Ok(each.into_iter().enumerate().fold(self.zero(), add))
    }

    fn merge(&self, total: &mut [f64; 2], later: [f64; 2]) -> Result<()> {
        *total = [total[0] + later[0], total[1] + later[1]];
        Ok(())
    }

    fn size(&self) -> Option<usize> {
        Some(2)
    }
}
