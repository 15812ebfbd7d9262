//! The rows that likelihood kernels read, and the passes that they make over them.

use std::ops::Range;

use super::Phase;
use crate::compute::Head;

/// Pairs (i, j) with j ≤ i < n. Such a pair has the index `triangle(i) + j`.
pub const fn triangle(n: usize) -> usize {
    n * (n + 1) / 2
}

/// Weights are laid out as `[output][column]`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Layout {
    pub head: Head,
    pub width: usize,
    pub outputs: usize,
}

impl Layout {
    pub fn parameters(&self) -> usize {
        self.width * self.outputs
    }

    /// The information is symmetric in columns and in outputs, and is packed as
    /// `[pair of columns][pair of outputs]`.
    pub fn packed_information(&self) -> usize {
        triangle(self.width) * triangle(self.outputs)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Rows<T> {
    /// Row after row.
    pub values: Vec<T>,
    pub labels: Vec<u32>,
    /// How many steps each row stands for.
    pub counts: Vec<T>,
}

impl<T: Copy> Rows<T> {
    pub fn len(&self) -> usize {
        self.labels.len()
    }

    pub fn slice(&self, rows: Range<usize>) -> RowSlice<'_, T> {
        let width = self.values.len() / self.len().max(1);
        RowSlice {
            values: &self.values[rows.start * width..rows.end * width],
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
}

impl<T: Copy> RowSlice<'_, T> {
    pub fn to_rows(self) -> Rows<T> {
        Rows {
            values: self.values.to_vec(),
            labels: self.labels.to_vec(),
            counts: self.counts.to_vec(),
        }
    }
}

/// One pass over the rows for a batch of weights, laid end to end.
#[derive(Debug, Clone, Copy)]
pub enum Pass<'a> {
    /// For each step: ℓ(anchor + step) − ℓ(anchor), then the gradient there. Each row's difference
    /// is computed as such, so rounding shrinks with the step and does not grow with ℓ.
    Gradient { anchor: &'a [f64], steps: &'a [f64] },
    /// For each point: ℓ, the gradient, then the packed information.
    Information { points: &'a [f64] },
}

impl Pass<'_> {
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
        1 + layout.parameters()
            + if let Self::Information { .. } = self {
                layout.packed_information()
            } else {
                0
            }
    }

    /// Per row and member, counting only the matrix products.
    pub fn flops(&self, layout: Layout) -> f64 {
        (2 * (self.stride(layout) - 1 + layout.parameters())) as f64
    }
}
