//! Lays out a network's weights, optimiser state and activations in one array.

use std::ops::Range;

use super::perceptron::Perceptron;

/// Rows are padded with zeros to whole vectors of the widest kind.
const PADDING: usize = 16;
/// An eigenbasis for a longer side of the weights would cost many times the rest of a step.
const LONGEST_PRECONDITIONED_SIDE: usize = 512;
/// The penalty that marks an input as dropped.
const DROPPED: f32 = -1.0;

/// A matrix within an arena.
#[derive(Debug, Clone, Copy, Default)]
pub struct MatrixView {
    pub at: usize,
    pub rows: usize,
    pub columns: usize,
    /// The stride from one row to the next.
    pub step: usize,
}

impl MatrixView {
    fn new(at: usize, rows: usize, columns: usize) -> Self {
        Self {
            at,
            rows,
            columns,
            step: columns.next_multiple_of(PADDING),
        }
    }

    pub fn span(self) -> Range<usize> {
        self.at..self.at + self.rows * self.step
    }

    pub fn row(self, row: usize) -> Range<usize> {
        let start = self.at + row * self.step;
        start..start + self.columns
    }

    pub fn padded_columns(self) -> usize {
        self.columns.next_multiple_of(PADDING)
    }

    pub(super) fn first_rows(self, rows: usize) -> Self {
        Self { rows, ..self }
    }

    pub(super) fn first_columns(self, columns: usize) -> Self {
        Self { columns, ..self }
    }

    /// Views the same memory as a matrix of another shape.
    pub(super) fn reshaped(self, rows: usize, columns: usize) -> Self {
        Self::new(self.at, rows, columns)
    }
}

/// SOAP's eigenbasis for one side of a layer's gradients G.
#[derive(Clone, Copy)]
pub(super) struct Eigenbasis {
    /// An exponentially weighted sum of G·Gᵀ, or of Gᵀ·G.
    pub scatter: MatrixView,
    /// Its eigenvectors as rows, and as columns.
    pub rows: MatrixView,
    pub columns: MatrixView,
}

pub(super) struct Layer {
    pub weights: MatrixView,
    /// Adam's running means of the rotated gradient, and of its square.
    pub first_moment: MatrixView,
    pub second_moment: MatrixView,
    pub input_basis: Option<Eigenbasis>,
    pub output_basis: Option<Eigenbasis>,
}

pub struct Arena {
    pub perceptron: Perceptron,
    /// Rows in one step. The layout of the state does not depend on it.
    pub batch: usize,
    /// The numbers that last from step to step come first, and are a network's state.
    pub state_size: usize,
    pub size: usize,
    /// The strength of each input's lasso, which is negative if the input is dropped.
    pub penalties: MatrixView,
    /// Each layer's input, with a last column of ones. The first also holds the batch's actions.
    pub inputs: Vec<MatrixView>,
    /// The last layer's outputs in the forward pass, and then the gradient of the mean ℓ with
    /// respect to them.
    pub outputs: MatrixView,
    /// A mask on the last layer's weights, with 1 for each that may change.
    pub(super) connected: MatrixView,
    /// These are in the order of [`Perceptron::weight_shapes`].
    pub(super) layers: Vec<Layer>,
    /// The derivative of each hidden layer's activations.
    pub(super) slopes: Vec<MatrixView>,
    /// Hidden layers alternate between these, for the gradient of the mean ℓ with respect to their
    /// pre-activations.
    pub(super) deltas: [MatrixView; 2],
    pub(super) spares: [MatrixView; 3],
}

struct Allocator(usize);

impl Allocator {
    fn view(&mut self, rows: usize, columns: usize) -> MatrixView {
        let view = MatrixView::new(self.0, rows, columns);
        self.0 = view.span().end;
        view
    }

    fn axes(&mut self, side: usize) -> Option<Eigenbasis> {
        (side <= LONGEST_PRECONDITIONED_SIDE).then(|| Eigenbasis {
            scatter: self.view(side, side),
            rows: self.view(side, side),
            columns: self.view(side, side),
        })
    }

    fn layer(&mut self, (rows, columns): (usize, usize)) -> Layer {
        Layer {
            weights: self.view(rows, columns),
            first_moment: self.view(rows, columns),
            second_moment: self.view(rows, columns),
            input_basis: self.axes(rows),
            output_basis: self.axes(columns),
        }
    }
}

impl Layer {
    fn axes(&self) -> impl Iterator<Item = Eigenbasis> {
        self.input_basis.into_iter().chain(self.output_basis)
    }

    /// Scratch must hold the weights, their transpose, or either eigenbasis.
    fn spare_size(&self) -> usize {
        let MatrixView { rows, step, .. } = self.weights;
        let of_axes = self.axes().map(|axes| axes.rows.span().len());
        of_axes.fold(rows.next_multiple_of(PADDING) * step, usize::max)
    }
}

impl Arena {
    pub fn new(perceptron: Perceptron, batch: usize) -> Self {
        let hidden = perceptron.hidden;
        let mut free = Allocator(0);
        let penalties = free.view(1, perceptron.inputs + 1);
        let shapes = perceptron.weight_shapes();
        let layers: Vec<Layer> = shapes.map(|shape| free.layer(shape)).collect();
        let connected = free.view(hidden + 1, perceptron.outputs());
        let state_size = free.0;

        let rows = free.view(batch, perceptron.row_width());
        let mut inputs = vec![rows.first_columns(perceptron.inputs + 1)];
        let mut slopes = Vec::new();
        for _ in 0..perceptron.layers {
            inputs.push(free.view(batch, hidden + 1));
            slopes.push(free.view(batch, hidden));
        }
        let spare_size = layers.iter().map(Layer::spare_size).fold(0, usize::max);
        Self {
            perceptron,
            batch,
            connected,
            state_size,
            penalties,
            inputs,
            layers,
            slopes,
            outputs: free.view(batch, perceptron.outputs()),
            deltas: [(); 2].map(|()| free.view(batch, hidden)),
            spares: [(); 3].map(|()| free.view(1, spare_size)),
            size: free.0,
        }
    }

    /// Returns the state of an untrained network. `weight` draws one weight, given its layer.
    pub fn start(&self, lasso: &[f32], mut weight: impl FnMut(usize) -> f32) -> Vec<f32> {
        let mut state = vec![0.0; self.state_size];
        state[self.penalties.span()][..lasso.len()].copy_from_slice(lasso);
        state[self.connected.span()].fill(1.0);
        for (index, layer) in self.layers.iter().enumerate() {
            for row in 0..layer.weights.rows {
                state[layer.weights.row(row)].fill_with(|| weight(index));
            }
            for identity in layer.axes().flat_map(|axes| [axes.rows, axes.columns]) {
                for row in 0..identity.rows {
                    state[identity.row(row)][row] = 1.0;
                }
            }
        }
        state
    }

    /// The weights have a row for each input, a last row of biases, and a column for each unit.
    pub fn weights(&self, layer: usize) -> MatrixView {
        self.layers[layer].weights
    }

    /// Whether a matrix has a row for each row of the batch.
    pub fn is_of_batch(&self, view: MatrixView) -> bool {
        (self.state_size..self.spares[0].at).contains(&view.at)
    }

    /// Zeroes an input's weights for good.
    pub fn drop_input(&self, state: &mut [f32], input: usize) {
        for layer in self.perceptron.input_layers() {
            state[self.weights(layer).row(input)].fill(0.0);
        }
        state[self.penalties.at + input] = DROPPED;
    }

    /// Cuts an output off from the hidden units for good. Its bias and any linear path remain.
    pub fn disconnect(&self, state: &mut [f32], output: usize) {
        for view in [self.weights(self.perceptron.layers), self.connected] {
            (0..view.rows - 1).for_each(|row| state[view.row(row)][output] = 0.0);
        }
    }
}
