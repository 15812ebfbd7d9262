//! A trained network, and how it reads a row.

use serde::{Deserialize, Serialize};

use crate::base::linalg::Matrix;
use crate::compute::{compressed, rectified};
use crate::data::Block;

/// In standard deviations. Beyond it an input grows only by its logarithm, so that a rare reading
/// does not throw a network far from all that it has seen.
pub const LINEAR_REACH: f32 = 8.0;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Term(usize),
    /// One action's value of a shared term, and its place among all those of a row.
    Shared {
        action: usize,
        place: usize,
    },
    Offered(usize),
}

/// (value − centre)·factor.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Input {
    pub source: Source,
    pub centre: f64,
    pub factor: f64,
}

/// Some inputs, which are replaced by their products with each of the axes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Turn {
    pub inputs: Vec<usize>,
    pub axes: Vec<Vec<f64>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Network {
    pub inputs: Vec<Input>,
    pub turns: Vec<Turn>,
    /// Each has a row for each of its inputs, and then the biases.
    pub layers: Vec<Vec<Vec<f32>>>,
    /// One more such layer, from the inputs straight to the outputs. Files before version 3 have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub linear_path: Option<Vec<Vec<f32>>>,
}

impl Input {
    /// `block` is encoded.
    #[inline]
    pub fn of(&self, block: &Block, row: usize) -> f64 {
        let value = match self.source {
            Source::Term(term) => block.features.row(row)[term],
            Source::Shared { action, .. } if !block.offers(row, action) => self.centre,
            Source::Shared { place, .. } => block.per_action.row(row)[place],
            Source::Offered(action) => f64::from(block.offers(row, action)),
        };
        (value - self.centre) * self.factor
    }
}

fn through(layer: &[Vec<f32>], values: Matrix) -> Matrix {
    let weights = Matrix::from_fn(layer.len(), layer[0].len(), |input, unit| {
        layer[input][unit].into()
    });
    values.resize_horizontally(layer.len(), 1.0) * weights
}

impl Network {
    /// As rows × outputs. `block` is encoded.
    pub(super) fn outputs(&self, block: &Block) -> Matrix {
        let mut values = Matrix::from_fn(block.rows(), self.inputs.len(), |row, input| {
            self.inputs[input].of(block, row)
        });
        for Turn { inputs, axes } in &self.turns {
            let axes = Matrix::from_fn(inputs.len(), inputs.len(), |input, axis| axes[axis][input]);
            let turned = values.select_columns(inputs) * axes;
            for (&input, axis) in inputs.iter().zip(turned.column_iter()) {
                values.set_column(input, &axis);
            }
        }
        values.apply(|value| {
            *value = compressed((*value as f32).clamp(f32::MIN, f32::MAX), LINEAR_REACH).into()
        });
        let linear = self
            .linear_path
            .as_ref()
            .map(|own| through(own, values.clone()));
        for (depth, layer) in self.layers.iter().enumerate() {
            if depth > 0 {
                values.apply(|value| *value = rectified(*value));
            }
            values = through(layer, values);
        }
        linear.into_iter().fold(values, |sum, own| sum + own)
    }

    /// Whether one that came from a file can run on rows of these widths.
    pub(super) fn is_sound(&self, terms: usize, shared_values: usize, outputs: usize) -> bool {
        let can_read = |input: &Input| match input.source {
            Source::Term(term) => term < terms,
            Source::Shared { place, .. } => place < shared_values,
            Source::Offered(_) => true,
        };
        let can_turn = |Turn { inputs, axes }: &Turn| {
            let is_square =
                axes.len() == inputs.len() && axes.iter().all(|axis| axis.len() == inputs.len());
            is_square && inputs.iter().all(|&input| input < self.inputs.len())
        };
        let passes_on = |width: usize, layer: &Vec<Vec<f32>>| {
            let units = layer.first()?.len();
            (layer.len() == width + 1 && layer.iter().all(|row| row.len() == units))
                .then_some(units)
        };
        let last_width = self.layers.iter().try_fold(self.inputs.len(), passes_on);
        self.inputs.iter().all(can_read)
            && self.turns.iter().all(can_turn)
            && last_width == Some(outputs)
            && self
                .linear_path
                .iter()
                .all(|own| passes_on(self.inputs.len(), own) == Some(outputs))
    }
}
