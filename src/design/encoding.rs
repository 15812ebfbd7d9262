//! Turns logged rows into a policy's: terms in place of features, and actions on their latent
//! scale.

use serde::{Deserialize, Serialize};

use super::bounds::Bounds;
use super::terms::Terms;
use crate::Result;
use crate::base::error::refuse;
use crate::data::Block;

/// How a policy reads the action's columns.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum ActionKind {
    /// Together they name one of a few choices.
    Choices,
    /// Each is a quantity.
    Amounts,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Encoding {
    pub terms: Terms,
    pub intercept: bool,
    pub action_kind: ActionKind,
    pub action_names: Vec<String>,
    /// One for each action dimension, or none.
    pub bounds: Vec<Bounds>,
}

impl Encoding {
    pub fn encode(&self, mut block: Block) -> Result<Block> {
        block.features = self.terms.expand(block.features);
        let dimensions = self.bounds.len();
        let actions = block.actions.values.iter_mut();
        for (index, (action, bounds)) in actions.zip(self.bounds.iter().cycle()).enumerate() {
            if bounds.squashed && bounds.excludes(*action) {
                let name = &self.action_names[index % dimensions];
                let row = block.positions[index / dimensions];
                let Bounds { low, high, .. } = bounds;
                refuse!(
                    Input,
                    "{name} is {action} in row {row}, outside the bounds {low},{high} that tanh \
                     squashes into. Check --bounds"
                );
            }
            *action = bounds.latent(*action);
        }
        Ok(block)
    }
}
