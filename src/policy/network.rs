//! A trained multilayer perceptron, and how it reads a row.

use serde::{Deserialize, Serialize};

use crate::base::linalg::Matrix;
use crate::compute::{compressed, rectified};
use crate::data::Block;

/// Beyond this many standard deviations an input grows only by its logarithm, so that a rare
/// reading does not throw a network far from all that it has seen.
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

/// The network reads (value − centre)·factor.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Input {
    pub source: Source,
    pub centre: f64,
    pub factor: f64,
}

/// These inputs are replaced by their products with each of the scaled principal axes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Rotation {
    pub inputs: Vec<usize>,
    pub axes: Vec<Vec<f64>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Network {
    pub inputs: Vec<Input>,
    #[serde(rename = "turns")]
    pub rotations: Vec<Rotation>,
    /// Each layer has a row for each of its inputs, and then the biases.
    pub layers: Vec<Vec<Vec<f32>>>,
    /// This is a skip connection from the inputs to the outputs. Files before version 3 have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub linear_path: Option<Vec<Vec<f32>>>,
}

impl Input {
    /// `block` must be encoded.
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

fn apply_layer(layer: &[Vec<f32>], values: Matrix) -> Matrix {
    let weights = Matrix::from_fn(layer.len(), layer[0].len(), |input, unit| {
        layer[input][unit].into()
    });
    values.resize_horizontally(layer.len(), 1.0) * weights
}

impl Network {
    /// Returns rows × outputs. `block` must be encoded.
    pub(super) fn outputs(&self, block: &Block) -> Matrix {
        let mut values = Matrix::from_fn(block.rows(), self.inputs.len(), |row, input| {
            self.inputs[input].of(block, row)
        });
        for Rotation { inputs, axes } in &self.rotations {
            let axes = Matrix::from_fn(inputs.len(), inputs.len(), |input, axis| axes[axis][input]);
            let rotated = values.select_columns(inputs) * axes;
            for (&input, axis) in inputs.iter().zip(rotated.column_iter()) {
                values.set_column(input, &axis);
            }
        }
        values.apply(|value| {
            *value = compressed((*value as f32).clamp(f32::MIN, f32::MAX), LINEAR_REACH).into()
        });
        let linear = self
            .linear_path
            .as_ref()
            .map(|path| apply_layer(path, values.clone()));
        for (depth, layer) in self.layers.iter().enumerate() {
            if depth > 0 {
                values.apply(|value| *value = rectified(*value));
            }
            values = apply_layer(layer, values);
        }
        linear
            .into_iter()
            .fold(values, |sum, skipped| sum + skipped)
    }

    /// Whether a network that came from a file can run on rows of these widths.
    pub(super) fn is_sound(&self, terms: usize, shared_values: usize, outputs: usize) -> bool {
        let can_read = |input: &Input| match input.source {
            Source::Term(term) => term < terms,
            Source::Shared { place, .. } => place < shared_values,
            Source::Offered(_) => true,
        };
        let can_rotate = |Rotation { inputs, axes }: &Rotation| {
            let is_square =
                axes.len() == inputs.len() && axes.iter().all(|axis| axis.len() == inputs.len());
            is_square && inputs.iter().all(|&input| input < self.inputs.len())
        };
        let output_width = |width: usize, layer: &Vec<Vec<f32>>| {
            let units = layer.first()?.len();
            (layer.len() == width + 1 && layer.iter().all(|row| row.len() == units))
                .then_some(units)
        };
        let last_width = self.layers.iter().try_fold(self.inputs.len(), output_width);
        self.inputs.iter().all(can_read)
            && self.rotations.iter().all(can_rotate)
            && last_width == Some(outputs)
            && self
                .linear_path
                .iter()
                .all(|path| output_width(self.inputs.len(), path) == Some(outputs))
    }
}
