//! The choice set: the actions that an agent could choose among, where a log says which were on
//! offer or gives their features.

use serde::{Deserialize, Serialize};

use super::block::{Block, Columns};
use crate::Result;
use crate::base::error::refuse;

/// A discrete policy may have no more actions than this.
pub const MAX_ACTIONS: usize = 1024;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ChoiceSet {
    /// The action that each column of a mask or of a per-action feature is for, lowest first.
    pub actions: Vec<f64>,
    /// If not, the actions are only places in a list, and get no weights of their own.
    pub are_named: bool,
    /// The name of the mask that says which actions were on offer, if there is one.
    pub mask: Option<String>,
    /// Whether the mask holds zeros for those on offer.
    pub(super) is_inverted: bool,
    /// The number of features that have a value for each action.
    pub features: usize,
    /// For each value of `[action][feature]`, its place in a stored row. It is empty if the order
    /// is the same.
    pub(super) order: Vec<usize>,
    /// The values of `[action][feature]` that the log always leaves empty, and that count as zeros.
    pub(super) never_apply: Vec<usize>,
}

pub fn invert(flags: &mut [f64]) {
    for flag in flags.iter_mut().filter(|flag| !flag.is_nan()) {
        *flag = f64::from(*flag == 0.0);
    }
}

impl ChoiceSet {
    /// The column of an action that occurs.
    pub fn column_of(&self, action: f64) -> usize {
        let column = self.actions.partition_point(|&known| known < action);
        column.min(self.actions.len() - 1)
    }

    /// Brings a stored block into the form that [`Block`] describes. An action that was not on
    /// offer may have missing features, which become zeros.
    pub(super) fn arrange(&self, block: &mut Block) {
        if self.is_inverted {
            invert(&mut block.offered.values);
        }
        if self.features == 0 {
            return;
        }
        if !self.order.is_empty() {
            let mut values = Vec::with_capacity(block.per_action.values.len());
            for row in block.per_action.rows() {
                values.extend(self.order.iter().map(|&place| row[place]));
            }
            block.per_action.values = values;
        }
        for row in block
            .per_action
            .values
            .chunks_exact_mut(block.per_action.width)
        {
            self.never_apply.iter().for_each(|&cell| row[cell] = 0.0);
        }
        let each_action = block.per_action.values.chunks_exact_mut(self.features);
        for (values, _) in each_action
            .zip(&block.offered.values)
            .filter(|(_, flag)| **flag == 0.0)
        {
            values.fill(0.0);
        }
        let width = block.features.width + self.features;
        let mut padded = vec![0.0; block.rows() * width];
        for (out, row) in padded.chunks_exact_mut(width).zip(block.features.rows()) {
            out[..row.len()].copy_from_slice(row);
        }
        block.features = Columns::new(width, padded);
    }

    /// Refuses a mask that holds more than 0 and 1, or that rules out what was chosen. The block
    /// has no gaps.
    pub(super) fn check(
        &self,
        block: &Block,
        show: impl Fn(f64) -> String,
        place: impl Fn(usize) -> String,
    ) -> Result<()> {
        let Some(mask) = &self.mask else {
            return Ok(());
        };
        for (row, flags) in block.offered.rows().enumerate() {
            let place = || place(block.positions[row]);
            if let Some(flag) = flags.iter().find(|&&flag| flag != 0.0 && flag != 1.0) {
                refuse!(
                    Input,
                    "{mask} holds {flag} in {}, but a mask is 1 for an action on offer, and 0 for any other",
                    place()
                );
            }
            let action = block.actions.values[row];
            if flags[self.column_of(action)] == 0.0 {
                refuse!(
                    Input,
                    "action {} was taken in {}, where {mask} says that it was not on offer. Check \
                     that 1 means on offer, that its columns are in the order of the actions, and \
                     that it belongs to the same step",
                    show(action),
                    place()
                );
            }
        }
        Ok(())
    }
}
