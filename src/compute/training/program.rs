//! Compiles a step of training to a list of operations on an arena.
//!
//! The optimiser is SOAP (Vyas and others, 2024), which runs Adam in the eigenbasis of each layer's
//! recent gradients. Logged features are strongly correlated, and on them it needs about a third of
//! plain Adam's steps.

use super::arena::{Arena, Eigenbasis, Layer, MatrixView};
use super::perceptron::Perceptron;

/// The scatter matrices, and the eigenbases found from them, are updated at these intervals.
const SCATTER_INTERVAL: usize = 4;
const BASIS_INTERVAL: usize = 32;

#[derive(Debug, Clone, Copy)]
pub enum Operation {
    /// Fills the batch with training rows, or with the next rows to be scored.
    Gather {
        training: bool,
    },
    /// out = left · right. With `transposed`, leftᵀ · right. With `adding`, out grows by that.
    Product {
        left: MatrixView,
        right: MatrixView,
        out: MatrixView,
        transposed: bool,
        adding: bool,
    },
    Transpose {
        from: MatrixView,
        to: MatrixView,
    },
    /// Applies the activation to the values, stores its derivatives, and sets the next column to 1.
    Activate {
        values: MatrixView,
        slopes: MatrixView,
    },
    /// Multiplies entry by entry, as the chain rule needs.
    Chain {
        deltas: MatrixView,
        slopes: MatrixView,
    },
    /// Finds each row's ℓ, and replaces the outputs with the gradient of the batch's mean ℓ.
    Score {
        training: bool,
    },
    /// Adds the gradient of the ridge penalty.
    Ridge {
        gradient: MatrixView,
        weights: MatrixView,
    },
    /// Adds the gradient of the group lasso on each input's weights, whose strength is in units of
    /// the gradient's noise. It zeroes the rows of dropped inputs.
    Lasso {
        gradient: MatrixView,
        weights: MatrixView,
        deltas: MatrixView,
    },
    /// Updates the moments, and replaces the gradient with the direction to move in.
    Adam {
        gradient: MatrixView,
        first: MatrixView,
        second: MatrixView,
    },
    /// Adds rate·direction to the weights. In a layer that reads the inputs, the rows of dropped
    /// inputs do not change.
    UpdateWeights {
        weights: MatrixView,
        direction: MatrixView,
        is_first: bool,
    },
    /// Takes one step of orthogonal iteration, given `product` = axes · scatter. The scatter then
    /// decays.
    UpdateBasis {
        axes: MatrixView,
        scatter: MatrixView,
        product: MatrixView,
    },
}

impl Operation {
    pub fn flops(&self) -> usize {
        match self {
            Self::Product { right, out, .. } => 2 * out.rows * out.columns * right.rows,
            _ => 0,
        }
    }
}

/// Each kind of step does all that the one before does.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Program {
    Scoring,
    Learning,
    UpdatingScatter,
    UpdatingBases,
}

impl Program {
    pub const ALL: [Self; 4] = [
        Self::Scoring,
        Self::Learning,
        Self::UpdatingScatter,
        Self::UpdatingBases,
    ];

    /// Chooses the program for a step, counted from 1. The eigenbases change fastest at the start.
    pub fn of_step(step: usize) -> Self {
        let is_early = step < BASIS_INTERVAL;
        if step.is_multiple_of(BASIS_INTERVAL) || is_early && step.is_power_of_two() {
            Self::UpdatingBases
        } else if is_early || step.is_multiple_of(SCATTER_INTERVAL) {
            Self::UpdatingScatter
        } else {
            Self::Learning
        }
    }
}

pub struct Programs([Vec<Operation>; Program::ALL.len()]);

impl Programs {
    pub fn new(arena: &Arena) -> Self {
        Self(Program::ALL.map(|program| {
            let mut writer = Writer {
                arena,
                program,
                operations: Vec::new(),
            };
            writer.forward();
            if program > Program::Scoring {
                writer.backward();
            }
            writer.operations
        }))
    }

    pub fn get(&self, program: Program) -> &[Operation] {
        &self.0[program as usize]
    }

    pub fn flops(&self, program: Program) -> usize {
        self.get(program).iter().map(Operation::flops).sum()
    }
}

struct Writer<'a> {
    arena: &'a Arena,
    program: Program,
    operations: Vec<Operation>,
}

impl Writer<'_> {
    fn push(&mut self, operation: Operation) {
        self.operations.push(operation);
    }

    fn product(&mut self, [left, right, out]: [MatrixView; 3], transposed: bool, adding: bool) {
        self.push(Operation::Product {
            left,
            right,
            out,
            transposed,
            adding,
        });
    }

    fn multiply(&mut self, left: MatrixView, right: MatrixView, out: MatrixView) {
        self.product([left, right, out], false, false);
    }

    /// The result lasts until the last scratch matrix is next used.
    fn transposed(&mut self, from: MatrixView) -> MatrixView {
        let to = self.arena.spares[2].reshaped(from.columns, from.rows);
        self.push(Operation::Transpose { from, to });
        to
    }

    fn forward(&mut self) {
        let arena = self.arena;
        let training = self.program > Program::Scoring;
        self.push(Operation::Gather { training });
        for (layer, &slopes) in arena.slopes.iter().enumerate() {
            let values = arena.inputs[layer + 1].first_columns(slopes.columns);
            self.multiply(arena.inputs[layer], arena.weights(layer), values);
            self.push(Operation::Activate { values, slopes });
        }
        let Perceptron {
            layers,
            has_linear_path,
            ..
        } = arena.perceptron;
        if layers > 0 {
            self.multiply(arena.inputs[layers], arena.weights(layers), arena.outputs);
        }
        if has_linear_path {
            let weights = arena.weights(arena.perceptron.depth());
            self.product([arena.inputs[0], weights, arena.outputs], false, layers > 0);
        }
        self.push(Operation::Score { training });
    }

    fn backward(&mut self) {
        let arena = self.arena;
        let depth = arena.perceptron.depth();
        if arena.perceptron.has_linear_path {
            self.update(depth, 0, arena.outputs);
        }
        let mut deltas = arena.outputs;
        for layer in (0..depth).rev() {
            let below = (layer > 0).then(|| self.backpropagate(layer, deltas));
            self.update(layer, layer, deltas);
            deltas = below.unwrap_or(deltas);
        }
    }

    /// Updates the weights of layer `index`, whose input is `arena.inputs[reads]`.
    fn update(&mut self, index: usize, reads: usize, deltas: MatrixView) {
        let arena = self.arena;
        let layer = &arena.layers[index];
        let weights = layer.weights;
        let is_last = reads > 0 && reads == arena.perceptron.layers;
        let masked = |deltas: MatrixView| {
            is_last.then_some(Operation::Chain {
                deltas,
                slopes: arena.connected,
            })
        };
        let [gradient, spare, _] = arena
            .spares
            .map(|spare| spare.reshaped(weights.rows, weights.columns));
        self.product([arena.inputs[reads], deltas, gradient], true, false);
        self.push(Operation::Ridge { gradient, weights });
        if reads == 0 {
            self.push(Operation::Lasso {
                gradient,
                weights,
                deltas,
            });
        }
        self.operations.extend(masked(gradient));
        if self.program >= Program::UpdatingScatter {
            self.update_scatter(layer, gradient);
        }
        if self.program == Program::UpdatingBases {
            self.update_bases(layer, spare);
        }
        let direction = self.direction(layer, [gradient, spare]);
        self.operations.extend(masked(direction));
        self.push(Operation::UpdateWeights {
            weights,
            direction,
            is_first: reads == 0,
        });
    }

    /// Backpropagates a layer's deltas to the layer below.
    fn backpropagate(&mut self, layer: usize, deltas: MatrixView) -> MatrixView {
        let weights = self.arena.weights(layer);
        let below = self.arena.deltas[layer % 2];
        let without_biases = self.transposed(weights.first_rows(weights.rows - 1));
        self.multiply(deltas, without_biases, below);
        self.push(Operation::Chain {
            deltas: below,
            slopes: self.arena.slopes[layer - 1],
        });
        below
    }

    fn update_scatter(&mut self, layer: &Layer, gradient: MatrixView) {
        if let Some(axes) = layer.input_basis {
            let transposed = self.transposed(gradient);
            self.product([gradient, transposed, axes.scatter], false, true);
        }
        if let Some(axes) = layer.output_basis {
            self.product([gradient, gradient, axes.scatter], true, true);
        }
    }

    /// Updates the eigenbases, and rotates the first moment into them.
    fn update_bases(&mut self, layer: &Layer, spare: MatrixView) {
        let moment = layer.first_moment;
        if let Some(axes) = layer.input_basis {
            self.multiply(axes.columns, moment, spare);
            self.update_basis(axes);
            self.multiply(axes.rows, spare, moment);
        }
        if let Some(axes) = layer.output_basis {
            self.multiply(moment, axes.rows, spare);
            self.update_basis(axes);
            self.multiply(spare, axes.columns, moment);
        }
    }

    fn update_basis(&mut self, axes: Eigenbasis) {
        let side = axes.rows.rows;
        let product = self.arena.spares[2].reshaped(side, side);
        self.multiply(axes.rows, axes.scatter, product);
        self.push(Operation::UpdateBasis {
            axes: axes.rows,
            scatter: axes.scatter,
            product,
        });
        self.push(Operation::Transpose {
            from: axes.rows,
            to: axes.columns,
        });
    }

    /// Finds Adam's direction in the eigenbases, and rotates it back. The first of `pair` holds the
    /// gradient.
    fn direction(&mut self, layer: &Layer, mut pair: [MatrixView; 2]) -> MatrixView {
        let (inputs, outputs) = (layer.input_basis, layer.output_basis);
        let onto = [
            inputs.map(|axes| axes.rows),
            outputs.map(|axes| axes.columns),
        ];
        let back = [
            inputs.map(|axes| axes.columns),
            outputs.map(|axes| axes.rows),
        ];
        self.sandwich(onto, &mut pair);
        self.push(Operation::Adam {
            gradient: pair[0],
            first: layer.first_moment,
            second: layer.second_moment,
        });
        self.sandwich(back, &mut pair);
        pair[0]
    }

    /// Replaces the first of `pair` with left · it · right.
    fn sandwich(&mut self, [left, right]: [Option<MatrixView>; 2], pair: &mut [MatrixView; 2]) {
        if let Some(left) = left {
            self.multiply(left, pair[0], pair[1]);
            pair.reverse();
        }
        if let Some(right) = right {
            self.multiply(pair[0], right, pair[1]);
            pair.reverse();
        }
    }
}
