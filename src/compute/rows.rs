//! The rows that likelihood kernels read, and the passes that they make over them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::counters::Phase;
use crate::data::Block;

/// Counts the pairs (i, j) with j ≤ i < n. In a packed triangle, (i, j) has the index `triangle(i)
/// + j`.
pub const fn triangle(n: usize) -> usize {
    n * (n + 1) / 2
}

/// The likelihood of a linear policy: how a row's scores give its ℓ.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Head {
    /// The multinomial logit. The label is the action. Action 0 scores zero, and each other action
    /// has a row of weights.
    Softmax,
    /// The censored normal (tobit), with one score t = (mean − action)/σ, where the action is a
    /// column of the row. The label is a [`Side`], and ℓ is −t²/2 inside the bounds, ln Φ(−t) at
    /// the lower and ln Φ(t) at the upper.
    Censored,
}

/// Where a censored action lies.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Side {
    Inside = 0,
    Low = 1,
    High = 2,
}

/// The shape of a linear policy. Its weights are laid out as `[output][column]`, followed by the
/// shared weights.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layout {
    pub head: Head,
    pub width: usize,
    pub outputs: usize,
    /// Columns that have a value for each output and one weight for all, as in a conditional logit.
    /// Only a softmax has any.
    pub shared: usize,
    /// Whether a row may mask some classes out of its choice set. Only a softmax can.
    pub masked: bool,
}

impl Layout {
    pub fn plain(head: Head, width: usize, outputs: usize) -> Self {
        Self {
            head,
            width,
            outputs,
            shared: 0,
            masked: false,
        }
    }

    /// Counts the weights that belong to a single output.
    pub fn per_output_weights(&self) -> usize {
        self.width * self.outputs
    }

    pub fn parameters(&self) -> usize {
        self.per_output_weights() + self.shared
    }

    /// Among the per-output weights, the information is symmetric in columns and in outputs, so it
    /// is packed as `[pair of columns][pair of outputs]`.
    pub fn per_output_information(&self) -> usize {
        triangle(self.width) * triangle(self.outputs)
    }

    /// A whole row of the information follows for each shared weight.
    pub fn packed_information(&self) -> usize {
        self.per_output_information() + self.shared * self.parameters()
    }

    /// Counts the numbers stored for one row: its values, label and count, and then its choice set.
    pub fn row_values(&self) -> usize {
        self.width + 2 + self.shared * self.outputs + self.mask_width()
    }

    pub fn mask_width(&self) -> usize {
        if self.masked { self.outputs + 1 } else { 0 }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Rows<T> {
    /// The layout is `[row][column]`.
    pub values: Vec<T>,
    pub labels: Vec<u32>,
    /// How many steps each row stands for.
    pub counts: Vec<T>,
    /// The layout is `[row][output][column]`, and the values of class 0 have been subtracted.
    pub shared: Vec<T>,
    /// The layout is `[row][class]`, with 1 for a class outside the choice set and 0 otherwise.
    pub barred: Vec<T>,
}

impl Rows<f64> {
    /// `values` and `labels` were made from `block`, which gives the counts.
    pub fn of(block: &Block, values: Vec<f64>, labels: Vec<u32>) -> Self {
        let counts = (0..block.rows()).map(|row| block.weight(row)).collect();
        Self {
            values,
            labels,
            counts,
            ..Self::default()
        }
    }
}

impl<T: Copy> Rows<T> {
    pub fn len(&self) -> usize {
        self.labels.len()
    }

    pub fn slice(&self, rows: Range<usize>) -> RowSlice<'_, T> {
        let part = |table: &[T]| {
            let width = table.len() / self.len().max(1);
            rows.start * width..rows.end * width
        };
        RowSlice {
            values: &self.values[part(&self.values)],
            shared: &self.shared[part(&self.shared)],
            barred: &self.barred[part(&self.barred)],
            labels: &self.labels[rows.clone()],
            counts: &self.counts[rows],
        }
    }
}

#[derive(Clone, Copy)]
pub struct RowSlice<'a, T> {
    pub values: &'a [T],
    pub labels: &'a [u32],
    pub counts: &'a [T],
    pub shared: &'a [T],
    pub barred: &'a [T],
}

impl<T: Copy> RowSlice<'_, T> {
    pub fn to_rows(self) -> Rows<T> {
        Rows {
            values: self.values.to_vec(),
            labels: self.labels.to_vec(),
            counts: self.counts.to_vec(),
            shared: self.shared.to_vec(),
            barred: self.barred.to_vec(),
        }
    }
}

/// One pass over the rows for a batch of weights, laid end to end.
#[derive(Debug, Clone, Copy, Serialize)]
pub enum Pass<'a> {
    /// Each step gives ℓ(anchor + step) − ℓ(anchor), and then the gradient there. The difference is
    /// taken row by row, so rounding shrinks with the step and does not grow with ℓ.
    Gradient { anchor: &'a [f64], steps: &'a [f64] },
    /// Each point gives ℓ, the gradient, and then the packed Fisher information.
    Information { points: &'a [f64] },
}

impl<'a> Pass<'a> {
    /// Splits the pass into passes of at most `members` members.
    pub(super) fn batches(self, layout: Layout, members: usize) -> impl Iterator<Item = Self> {
        let (Self::Gradient { steps: weights, .. } | Self::Information { points: weights }) = self;
        let batch = move |chunk: &'a [f64]| match self {
            Self::Gradient { anchor, .. } => Self::Gradient {
                anchor,
                steps: chunk,
            },
            Self::Information { .. } => Self::Information { points: chunk },
        };
        weights.chunks(members * layout.parameters()).map(batch)
    }

    pub fn members(&self, layout: Layout) -> usize {
        let (Self::Gradient { steps: weights, .. } | Self::Information { points: weights }) = self;
        weights.len() / layout.parameters()
    }

    pub(super) fn phase(&self) -> Phase {
        if let Self::Gradient { .. } = self {
            Phase::Gradient
        } else {
            Phase::Information
        }
    }

    /// The length of one member's result.
    pub fn stride(&self, layout: Layout) -> usize {
        let value_and_gradient = 1 + layout.parameters();
        match self {
            Self::Gradient { .. } => value_and_gradient,
            Self::Information { .. } => value_and_gradient + layout.packed_information(),
        }
    }

    /// Counts the operations for one row and member, in the matrix products alone.
    pub fn flops(&self, layout: Layout) -> f64 {
        let shared_values = layout.shared * layout.outputs;
        let gradient = 2 * (layout.per_output_weights() + shared_values);
        let information = match self {
            Self::Gradient { .. } => 0,
            Self::Information { .. } => {
                layout.per_output_information() + layout.shared * gradient / 2
            }
        };
        (2 * (gradient + information)) as f64
    }
}
