//! Views a long table, which has a row for each alternative, as a wide one with a row for each
//! decision.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::definition::{Input, width_of};
use super::read::gather;
use crate::base::ranges::ranges;
use crate::data::formats::array::{Array, ArrayShape, Kind, SCAN_VALUES};
use crate::{Monitor, Result};

/// The slot of a row that was not on offer.
pub const NO_SLOT: u16 = u16::MAX;

/// Where each decision's rows lie. Rows are counted in the order of the decisions.
#[derive(Serialize, Deserialize)]
pub struct DecisionIndex {
    pub starts: Vec<usize>,
    /// Each row's slot, which is its place in the choice set.
    pub slots: Vec<u16>,
    /// Each decision's chosen row.
    pub chosen: Vec<usize>,
    pub actions: usize,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum View {
    /// The values of the chosen row, or of another where that one leaves them empty.
    Chosen,
    /// The values of each row, in its slot.
    PerAction,
    /// A mask, with 1 in the slot of each row.
    Offered,
}

pub struct Decisions {
    pub shape: ArrayShape,
    pub inputs: Vec<Input>,
    pub decision_index: Arc<DecisionIndex>,
    pub view: View,
}

impl DecisionIndex {
    pub fn view(self: &Arc<Self>, view: View, inputs: Vec<Input>) -> Vec<Input> {
        let width = match view {
            View::Chosen => width_of(&inputs),
            View::PerAction => self.actions * width_of(&inputs),
            View::Offered => self.actions,
        };
        let shape = ArrayShape::new(self.chosen.len(), width, Kind::Real);
        let array = Arc::new(Decisions {
            shape,
            inputs,
            decision_index: self.clone(),
            view,
        });
        (width > 0)
            .then(|| Input::whole(array))
            .into_iter()
            .collect()
    }

    pub fn rows_of(&self, decisions: Range<usize>) -> Range<usize> {
        self.starts[decisions.start]..self.starts[decisions.end]
    }
}

impl Array for Decisions {
    fn shape(&self) -> &ArrayShape {
        &self.shape
    }

    fn read(&self, decisions: Range<usize>, out: &mut Vec<f64>) -> Result<()> {
        let decision_index = &self.decision_index;
        let rows = decision_index.rows_of(decisions.clone());
        let values = gather(&self.inputs, rows.clone())?;
        let width = width_of(&self.inputs);
        let values_of = |row: usize| &values[(row - rows.start) * width..][..width];
        let before = out.len();
        out.resize(before + decisions.len() * self.shape.width, 0.0);
        for (decision, out) in decisions.zip(out[before..].chunks_exact_mut(self.shape.width)) {
            let slots = decision_index
                .rows_of(decision..decision + 1)
                .map(|row| (row, decision_index.slots[row]));
            let offered = slots
                .filter(|&(_, slot)| slot != NO_SLOT)
                .map(|(row, slot)| (row, usize::from(slot)));
            match self.view {
                View::Chosen => {
                    out.copy_from_slice(values_of(decision_index.chosen[decision]));
                    for (column, value) in out
                        .iter_mut()
                        .enumerate()
                        .filter(|(_, value)| value.is_nan())
                    {
                        let mut others = offered.clone().map(|(row, _)| values_of(row)[column]);
                        *value = others.find(|other| !other.is_nan()).unwrap_or(*value);
                    }
                }
                View::PerAction => offered.for_each(|(row, slot)| {
                    out[slot * width..][..width].copy_from_slice(values_of(row))
                }),
                View::Offered => offered.for_each(|(_, slot)| out[slot] = 1.0),
            }
        }
        Ok(())
    }
}

/// For each column, whether it ever differs among the alternatives on offer in one decision.
pub fn differing(
    Decisions {
        inputs,
        decision_index,
        ..
    }: &Decisions,
    among: Range<usize>,
    monitor: &Monitor,
) -> Result<Vec<bool>> {
    let mut differs = vec![false; width_of(inputs)];
    let at_once = SCAN_VALUES.div_ceil(decision_index.actions * differs.len());
    for part in ranges(among.len(), at_once) {
        let decisions = among.start + part.start..among.start + part.end;
        monitor.check()?;
        let open: Vec<usize> = (0..differs.len())
            .filter(|&column| !differs[column])
            .collect();
        let rows = decision_index.rows_of(decisions.clone());
        let values = gather(
            &columns_where(inputs, |column| !differs[column]),
            rows.clone(),
        )?;
        let values_of = |row: usize| &values[(row - rows.start) * open.len()..][..open.len()];
        for decision in decisions {
            let chosen = values_of(decision_index.chosen[decision]);
            for row in decision_index
                .rows_of(decision..decision + 1)
                .filter(|&row| decision_index.slots[row] != NO_SLOT)
            {
                for ((&column, value), chosen) in open.iter().zip(values_of(row)).zip(chosen) {
                    differs[column] |= (value - chosen).abs() > 0.0;
                }
            }
        }
    }
    Ok(differs)
}

/// Keeps the columns that pass. They are numbered across all the inputs.
pub fn columns_where(inputs: &[Input], passes: impl Fn(usize) -> bool) -> Vec<Input> {
    let mut kept = inputs.to_vec();
    let mut numbers = 0..;
    for input in &mut kept {
        input
            .columns
            .retain(|_| numbers.next().is_some_and(&passes));
    }
    kept.retain(|input| !input.columns.is_empty());
    kept
}
