//! The schema of the rows that the engine reads.

use std::slice::ChunksExact;

use serde::{Deserialize, Serialize};

/// Some rows, free of gaps.
///
/// Whatever else a row comes to carry is one more [`Columns`], listed in
/// [`Self::groups`] and [`Self::groups_mut`].
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Block {
    /// Each row's position in the log.
    pub positions: Vec<usize>,
    /// Each row's episode, or 0 if the log marks none.
    pub episodes: Vec<usize>,
    pub features: Columns,
    pub actions: Columns,
    /// How many steps each row stands for. It has no width if each stands for one.
    pub weights: Columns,
    /// For each action of the [`ChoiceSet`](super::ChoiceSet), 1 if it was on offer. It has no
    /// width if all always were.
    pub offered: Columns,
    /// The per-action features, as `[action][feature]`. Their columns among the `features` hold
    /// zeros.
    pub per_action: Columns,
}

/// Numbers stored row after row. A group that a log lacks has no width.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Columns {
    pub width: usize,
    pub values: Vec<f64>,
}

impl Columns {
    pub fn new(width: usize, values: Vec<f64>) -> Self {
        Self { width, values }
    }

    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.width..][..self.width]
    }

    pub fn rows(&self) -> ChunksExact<'_, f64> {
        self.values.chunks_exact(self.width.max(1))
    }

    pub fn column(&self, column: usize) -> impl Iterator<Item = f64> {
        self.values.iter().skip(column).step_by(self.width).copied()
    }

    /// The values and the width, as the kernels take them.
    pub fn table(&self) -> (&[f64], usize) {
        (&self.values, self.width)
    }
}

impl Block {
    pub(super) fn groups(&self) -> [&Columns; 5] {
        [
            &self.features,
            &self.actions,
            &self.weights,
            &self.offered,
            &self.per_action,
        ]
    }

    fn groups_mut(&mut self) -> [&mut Columns; 5] {
        [
            &mut self.features,
            &mut self.actions,
            &mut self.weights,
            &mut self.offered,
            &mut self.per_action,
        ]
    }

    pub fn rows(&self) -> usize {
        self.positions.len()
    }

    /// The features and then the actions.
    pub fn tables(&self) -> [(&[f64], usize); 2] {
        [self.features.table(), self.actions.table()]
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.row(row).first().copied().unwrap_or(1.0)
    }

    pub fn offers(&self, row: usize, action: usize) -> bool {
        self.offered.row(row).get(action) != Some(&0.0)
    }

    /// Appends one row of `other`.
    pub fn push(&mut self, other: &Self, row: usize) {
        self.positions.push(other.positions[row]);
        self.episodes.push(other.episodes[row]);
        for (group, source) in self.groups_mut().into_iter().zip(other.groups()) {
            group.width = source.width;
            group.values.extend_from_slice(source.row(row));
        }
    }

    /// The rows whose indices in this block pass.
    pub fn filtered(&self, mut keep: impl FnMut(usize) -> bool) -> Self {
        self.picked((0..self.rows()).filter(|&row| keep(row)))
    }

    /// The rows with these indices, in any order and any number of times.
    pub fn picked(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let mut kept = Self::default();
        for (group, source) in kept.groups_mut().into_iter().zip(self.groups()) {
            group.width = source.width;
        }
        for row in rows {
            kept.push(self, row);
        }
        kept
    }

    pub fn append(&mut self, mut other: Self) {
        if self.rows() == 0 {
            *self = other;
            return;
        }
        self.positions.append(&mut other.positions);
        self.episodes.append(&mut other.episodes);
        for (group, source) in self.groups_mut().into_iter().zip(other.groups_mut()) {
            group.values.append(&mut source.values);
        }
    }
}
