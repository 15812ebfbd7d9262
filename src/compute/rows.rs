//! The rows that likelihood kernels read, and the passes that they make over them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::counters::Phase;
use super::head::Head;
use crate::data::Block;

/// Pairs (i, j) with j ≤ i < n. Such a pair has the index `triangle(i) + j`.
pub const fn triangle(n: usize) -> usize {
    n * (n + 1) / 2
}

/// Weights are laid out as `[output][column]`, and then come the shared ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layout {
    pub head: Head,
    pub width: usize,
    pub outputs: usize,
    /// Columns that have a value for each output, and one weight for all. Only a softmax has any.
    pub shared: usize,
    /// Whether a row may bar some classes. Likewise.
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

    /// The weights that belong to one output each.
    pub fn own_weights(&self) -> usize {
        self.width * self.outputs
    }

    pub fn parameters(&self) -> usize {
        self.own_weights() + self.shared
    }

    /// Among those weights the information is symmetric in columns and in outputs, and is packed as
    /// `[pair of columns][pair of outputs]`.
    pub fn own_information(&self) -> usize {
        triangle(self.width) * triangle(self.outputs)
    }

    /// A whole row of the information follows for each shared weight.
    pub fn packed_information(&self) -> usize {
        self.own_information() + self.shared * self.parameters()
    }

    /// The numbers that one row is stored as: its values, label and count, and then its choice set.
    pub fn row_values(&self) -> usize {
        self.width + 2 + self.shared * self.outputs + self.mask_width()
    }

    pub fn mask_width(&self) -> usize {
        if self.masked { self.outputs + 1 } else { 0 }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Rows<T> {
    /// Row after row.
    pub values: Vec<T>,
    pub labels: Vec<u32>,
    /// How many steps each row stands for.
    pub counts: Vec<T>,
    /// `[row][output][column]`, less the values of class 0.
    pub shared: Vec<T>,
    /// `[row][class]`: 1 if it is not on offer, and else 0.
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
    /// For each step: ℓ(anchor + step) − ℓ(anchor), then the gradient there. Each row's difference
    /// is computed as such, so rounding shrinks with the step and does not grow with ℓ.
    Gradient { anchor: &'a [f64], steps: &'a [f64] },
    /// For each point: ℓ, the gradient, then the packed information.
    Information { points: &'a [f64] },
}

impl<'a> Pass<'a> {
    /// The same pass for each batch of at most `members`.
    pub(super) fn batches(self, layout: Layout, members: usize) -> impl Iterator<Item = Self> {
        let (Self::Gradient { steps: weights, .. } | Self::Information { points: weights }) = self;
        let batch = move |own: &'a [f64]| match self {
            Self::Gradient { anchor, .. } => Self::Gradient { anchor, steps: own },
            Self::Information { .. } => Self::Information { points: own },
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

    /// Per row and member, counting only the matrix products.
    pub fn flops(&self, layout: Layout) -> f64 {
        let shared_values = layout.shared * layout.outputs;
        let gradient = 2 * (layout.own_weights() + shared_values);
        let information = match self {
            Self::Gradient { .. } => 0,
            Self::Information { .. } => layout.own_information() + layout.shared * gradient / 2,
        };
        (2 * (gradient + information)) as f64
    }
}
