//! Defines the multilayer perceptrons that the kernels can train.

use serde::{Deserialize, Serialize};

/// These bound the rows in one step of training. More would overflow the shader's row numbers.
pub const MIN_BATCH: usize = 128;
pub const MAX_BATCH: usize = 1024;
/// This is in standard deviations of the action. Without a floor, a deterministic agent's
/// likelihood would measure the optimiser and not the policy.
pub const MIN_SCALE: f64 = 0.03;

/// How a network's outputs give a row's log-likelihood.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Likelihood {
    /// Discrete actions, with a score for each and the log-odds of a lapse into a uniform choice. A
    /// row ends with its label.
    Discrete(usize),
    /// Discrete actions from a choice set. After its label, a row has 1 for each action in the set
    /// and 0 for the others.
    Offered(usize),
    /// The centre and log-scale of a logistic distribution, for each of this many dimensions. A row
    /// ends with a value and a side for each: 0 at the value, −1 at or below it, 1 at or above it.
    Continuous(usize),
}

impl Likelihood {
    /// Counts the parts of the action that have separate outputs and likelihoods.
    pub fn parts(self) -> usize {
        match self {
            Self::Discrete(_) | Self::Offered(_) => 1,
            Self::Continuous(dimensions) => dimensions,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Activation {
    /// A smooth rectifier, shaped like SiLU.
    Rectifier,
    Tanh,
}

/// Hidden layers, and perhaps a linear skip connection from the inputs to the outputs. With no
/// layers, it is a linear policy. A row holds the inputs, the constant 1, and the action.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Perceptron {
    pub inputs: usize,
    pub hidden: usize,
    pub layers: usize,
    pub has_linear_path: bool,
    pub activation: Activation,
    pub likelihood: Likelihood,
}

impl Perceptron {
    pub fn outputs(&self) -> usize {
        match self.likelihood {
            Likelihood::Discrete(actions) | Likelihood::Offered(actions) => actions + 1,
            Likelihood::Continuous(dimensions) => 2 * dimensions,
        }
    }

    /// Counts the numbers that describe a row's action.
    pub fn targets(&self) -> usize {
        match self.likelihood {
            Likelihood::Discrete(_) => 1,
            Likelihood::Offered(actions) => 1 + actions,
            Likelihood::Continuous(dimensions) => 2 * dimensions,
        }
    }

    pub fn row_width(&self) -> usize {
        self.inputs + 1 + self.targets()
    }

    /// The rows and columns of each layer's weights, and then of the linear path's. The last row holds
    /// the biases.
    pub fn weight_shapes(self) -> impl Iterator<Item = (usize, usize)> {
        let layers = (0..self.depth()).map(move |layer| {
            let inputs = if layer == 0 { self.inputs } else { self.hidden };
            let is_last = layer == self.layers;
            (
                inputs + 1,
                if is_last { self.outputs() } else { self.hidden },
            )
        });
        layers.chain(
            self.has_linear_path
                .then_some((self.inputs + 1, self.outputs())),
        )
    }

    /// Counts the weight matrices on the way through the hidden layers. The linear path's matrix
    /// comes after them.
    pub fn depth(&self) -> usize {
        if self.layers > 0 { self.layers + 1 } else { 0 }
    }

    /// Yields the indices of the weight matrices that read the inputs.
    pub fn input_layers(&self) -> impl Iterator<Item = usize> + use<> {
        let first = (self.layers > 0).then_some(0);
        first
            .into_iter()
            .chain(self.has_linear_path.then_some(self.depth()))
    }

    pub fn parameters(&self) -> usize {
        let shapes = self.weight_shapes();
        shapes.map(|(rows, columns)| rows * columns).sum()
    }
}
