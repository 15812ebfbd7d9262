//! Where a network keeps its weights, its optimiser's state and its working values.

use std::ops::Range;

use super::perceptron::Perceptron;

/// Rows are padded with zeros to whole vectors of the widest kind.
const PADDING: usize = 16;
/// Turning a longer side of the weights would cost many times the rest of a step.
const LONGEST_TURNED_SIDE: usize = 512;
/// The penalty that marks an input as dropped.
const DROPPED: f32 = -1.0;

/// A matrix within an arena.
#[derive(Debug, Clone, Copy, Default)]
pub struct Grid {
    pub at: usize,
    pub rows: usize,
    pub columns: usize,
    /// From one row to the next.
    pub step: usize,
}

impl Grid {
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

    /// The same place, holding another matrix.
    pub(super) fn reshaped(self, rows: usize, columns: usize) -> Self {
        Self::new(self.at, rows, columns)
    }
}

/// The principal axes of a layer's gradients G, on one side.
#[derive(Clone, Copy)]
pub(super) struct Axes {
    /// A fading sum of G·Gᵀ, or of Gᵀ·G.
    pub scatter: Grid,
    /// Its eigenvectors as rows, and as columns.
    pub rows: Grid,
    pub columns: Grid,
}

pub(super) struct Layer {
    pub weights: Grid,
    /// Adam's running means of the turned gradient, and of its square.
    pub first_moment: Grid,
    pub second_moment: Grid,
    pub input_axes: Option<Axes>,
    pub output_axes: Option<Axes>,
}

pub struct Arena {
    pub perceptron: Perceptron,
    /// Rows in one step. The layout of the state does not depend on it.
    pub batch: usize,
    /// The numbers that last from step to step come first, and are a network's state.
    pub state_size: usize,
    pub size: usize,
    /// For each input, the strength of its lasso. It is negative if dropped.
    pub penalties: Grid,
    /// Each layer's input, with a last column of ones. The first also holds the batch's actions.
    pub inputs: Vec<Grid>,
    /// The last layer's outputs on the way in, and the slopes of the mean ℓ in them on the way out.
    pub outputs: Grid,
    /// For each weight of the last layer, 1 if it may move and else 0.
    pub(super) connected: Grid,
    /// See [`Perceptron::weight_shapes`].
    pub(super) layers: Vec<Layer>,
    /// The derivative of each hidden layer's activations.
    pub(super) slopes: Vec<Grid>,
    /// Hidden layers take turns at these, for the slopes of the mean ℓ in their sums.
    pub(super) deltas: [Grid; 2],
    pub(super) spares: [Grid; 3],
}

struct Allocator(usize);

impl Allocator {
    fn grid(&mut self, rows: usize, columns: usize) -> Grid {
        let grid = Grid::new(self.0, rows, columns);
        self.0 = grid.span().end;
        grid
    }

    fn axes(&mut self, side: usize) -> Option<Axes> {
        (side <= LONGEST_TURNED_SIDE).then(|| Axes {
            scatter: self.grid(side, side),
            rows: self.grid(side, side),
            columns: self.grid(side, side),
        })
    }

    fn layer(&mut self, (rows, columns): (usize, usize)) -> Layer {
        Layer {
            weights: self.grid(rows, columns),
            first_moment: self.grid(rows, columns),
            second_moment: self.grid(rows, columns),
            input_axes: self.axes(rows),
            output_axes: self.axes(columns),
        }
    }
}

impl Layer {
    fn axes(&self) -> impl Iterator<Item = Axes> {
        self.input_axes.into_iter().chain(self.output_axes)
    }

    /// Enough for its weights either way round, or for either of its axes.
    fn spare_size(&self) -> usize {
        let Grid { rows, step, .. } = self.weights;
        let of_axes = self.axes().map(|axes| axes.rows.span().len());
        of_axes.fold(rows.next_multiple_of(PADDING) * step, usize::max)
    }
}

impl Arena {
    pub fn new(perceptron: Perceptron, batch: usize) -> Self {
        let hidden = perceptron.hidden;
        let mut free = Allocator(0);
        let penalties = free.grid(1, perceptron.inputs + 1);
        let shapes = perceptron.weight_shapes();
        let layers: Vec<Layer> = shapes.map(|shape| free.layer(shape)).collect();
        let connected = free.grid(hidden + 1, perceptron.outputs());
        let state_size = free.0;

        let rows = free.grid(batch, perceptron.row_width());
        let mut inputs = vec![rows.first_columns(perceptron.inputs + 1)];
        let mut slopes = Vec::new();
        for _ in 0..perceptron.layers {
            inputs.push(free.grid(batch, hidden + 1));
            slopes.push(free.grid(batch, hidden));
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
            outputs: free.grid(batch, perceptron.outputs()),
            deltas: [(); 2].map(|()| free.grid(batch, hidden)),
            spares: [(); 3].map(|()| free.grid(1, spare_size)),
            size: free.0,
        }
    }

    /// The state of an untrained network. `weight` is called with the layer of each in turn.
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

    /// A row for each input and then the biases, and a column for each unit.
    pub fn weights(&self, layer: usize) -> Grid {
        self.layers[layer].weights
    }

    /// Whether a grid has a row for each of the batch's.
    pub fn is_of_batch(&self, grid: Grid) -> bool {
        (self.state_size..self.spares[0].at).contains(&grid.at)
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
        for grid in [self.weights(self.perceptron.layers), self.connected] {
            (0..grid.rows - 1).for_each(|row| state[grid.row(row)][output] = 0.0);
        }
    }
}
