//! The paper's networks, which the kernels evaluate many at a time.

use serde::{Deserialize, Serialize};

/// How a network's outputs give a row's log-likelihood.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Readout {
    /// A score for every action.
    Softmax,
    /// A mean for every action dimension, each with a σ of its own.
    Normal,
}

/// One tanh hidden layer. Its weights are laid out as `[input][hidden]`, then `[hidden +
/// 1][output]` with the biases last. The last input is the constant 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Network {
    pub readout: Readout,
    pub inputs: usize,
    pub hidden: usize,
    /// A score for every action, or a mean for every action dimension.
    pub outputs: usize,
}

impl Network {
    pub fn first_layer(&self) -> usize {
        self.inputs * self.hidden
    }

    /// Where a Gaussian head keeps ln σ for each output, after both layers.
    pub fn log_sigmas(&self) -> usize {
        self.first_layer() + (self.hidden + 1) * self.outputs
    }

    pub fn parameters(&self) -> usize {
        self.log_sigmas()
            + if self.readout == Readout::Normal {
                self.outputs
            } else {
                0
            }
    }

    /// A row holds the inputs, and then the action: its label, or its dimensions.
    pub fn row_width(&self) -> usize {
        self.inputs
            + if self.readout == Readout::Normal {
                self.outputs
            } else {
                1
            }
    }
}
