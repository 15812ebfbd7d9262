//! Encodes logged rows for a policy: terms replace features, and actions move to their latent
//! scale.

use serde::{Deserialize, Serialize};

use super::bounds::Bounds;
use super::terms::Terms;
use crate::Result;
use crate::base::error::refuse;
use crate::base::message::Message;
use crate::base::words::list;
use crate::data::{Block, Columns};

/// How a policy reads the action's columns.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum ActionKind {
    /// Together the columns name one of a few actions.
    Discrete,
    /// Each column is a real number.
    Continuous,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Encoding {
    pub terms: Terms,
    pub intercept: bool,
    pub action_kind: ActionKind,
    pub action_names: Vec<String>,
    /// There is one for each action dimension, or none at all.
    pub bounds: Vec<Bounds>,
}

/// With this share of its values beyond its bounds, a dimension has nothing left to fit.
const MAX_EXCLUDED: f64 = 0.9;

impl Encoding {
    /// The number of columns that have moments: the terms, and then any continuous actions.
    pub fn measured_columns(&self) -> usize {
        match self.action_kind {
            ActionKind::Discrete => self.terms.len(),
            ActionKind::Continuous => self.terms.len() + self.action_names.len(),
        }
    }

    /// Refuses bounds that exclude nearly all the `logged` values of a dimension that varies.
    pub fn check_bounds(&self, logged: &Columns) -> Result<()> {
        let is_excluded = |&dimension: &usize| {
            let values = || logged.column(dimension);
            let beyond = values().filter(|&action| self.bounds[dimension].excludes(action));
            let is_mostly_beyond = beyond.count() as f64 > MAX_EXCLUDED * values().count() as f64;
            is_mostly_beyond && values().any(|action| action != logged.values[dimension])
        };
        let excluded: Vec<usize> = (0..self.bounds.len()).filter(is_excluded).collect();
        if excluded.is_empty() {
            return Ok(());
        }
        let flag = |(dimension, Bounds { low, high, .. }): (usize, &Bounds)| {
            if excluded.contains(&dimension) {
                message!("[--bounds=-inf,inf]")
            } else {
                message!("[--bounds={low},{high}]")
            }
        };
        let flags = Message::spaced(self.bounds.iter().enumerate().map(flag));
        let example = if self.bounds[0].squashed {
            Message::default()
        } else {
            message!(", such as {flags}")
        };
        refuse!(
            Input,
            "nearly every value of {} lies outside its bounds, which would hide what it depends \
             on. Give each dimension limits of its own{example}",
            list(
                excluded
                    .iter()
                    .map(|&dimension| &self.action_names[dimension])
            )
        );
    }

    pub fn encode(&self, mut block: Block) -> Result<Block> {
        block.per_action = self
            .terms
            .expand_shared(block.per_action, block.features.width);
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
                     squashes into. Check [--bounds]"
                );
            }
            *action = bounds.latent(*action);
        }
        Ok(block)
    }
}
