//! The deep networks that the kernels can train.

use serde::{Deserialize, Serialize};

/// Rows in one step of training.
pub const BATCH: usize = 128;
/// In units of the action's deviation. Without a floor, a deterministic agent's likelihood would
/// measure the optimiser and not the policy.
pub const LEAST_SCALE: f64 = 0.03;

/// How a network's outputs give a row's log-likelihood.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Likelihood {
    /// A score for each of this many actions, and the log-odds of a lapse into a uniform choice.
    /// A row ends with its label.
    Choices(usize),
    /// The same among those on offer. After the label comes 1 for each that is, and 0 for the others.
    Offered(usize),
    /// The centre and log-scale of a logistic distribution, for each of this many dimensions. A row
    /// ends with a value and a side for each: 0 at the value, −1 at or below it, 1 at or above it.
    Amounts(usize),
}

/// Hidden layers of smooth rectifiers. A row holds the inputs, the constant 1, and the action.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Perceptron {
    pub inputs: usize,
    pub hidden: usize,
    pub layers: usize,
    pub likelihood: Likelihood,
}

impl Perceptron {
    pub fn outputs(&self) -> usize {
        match self.likelihood {
            Likelihood::Choices(actions) | Likelihood::Offered(actions) => actions + 1,
            Likelihood::Amounts(dimensions) => 2 * dimensions,
        }
    }

    /// The numbers that describe a row's action.
    pub fn targets(&self) -> usize {
        match self.likelihood {
            Likelihood::Choices(_) => 1,
            Likelihood::Offered(actions) => 1 + actions,
            Likelihood::Amounts(dimensions) => 2 * dimensions,
        }
    }

    pub fn row_width(&self) -> usize {
        self.inputs + 1 + self.targets()
    }

    /// The rows and columns of each layer's weights. The last row holds the biases.
    pub fn weight_shapes(self) -> impl Iterator<Item = (usize, usize)> {
        (0..=self.layers).map(move |layer| {
            let inputs = if layer == 0 { self.inputs } else { self.hidden };
            let is_last = layer == self.layers;
            (
                inputs + 1,
                if is_last { self.outputs() } else { self.hidden },
            )
        })
    }

    pub fn parameters(&self) -> usize {
        let shapes = self.weight_shapes();
        shapes.map(|(rows, columns)| rows * columns).sum()
    }
}
