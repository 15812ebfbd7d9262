//! Whitened terms, labelled by their action.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::compute::{Affine, Head, Layout, Preparation, Rows};
use crate::data::Block;
use crate::design::{Choices, Dataset, Encoding};

#[derive(Serialize, Deserialize)]
pub struct ChoiceRows {
    encoding: Arc<Encoding>,
    whitening: Affine,
    choices: Choices,
}

impl ChoiceRows {
    pub fn new(data: &Dataset) -> Self {
        Self {
            encoding: data.encoding.clone(),
            whitening: data.hypotheses.design.affine(),
            choices: data.survey.choices.clone(),
        }
    }

    pub fn of_encoded(&self, block: &Block) -> Rows<f64> {
        let values = self
            .whitening
            .apply(block.rows(), &[block.features.table()]);
        Rows::of(block, values, self.choices.labels(&block.actions))
    }
}

impl Preparation for ChoiceRows {
    fn layout(&self) -> Layout {
        Layout {
            head: Head::Softmax,
            width: self.whitening.width,
            outputs: self.choices.names.len() - 1,
        }
    }

    fn rows(&self, block: Block) -> Result<Rows<f64>> {
        Ok(self.of_encoded(&self.encoding.encode(block)?))
    }
}
