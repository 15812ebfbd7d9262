//! The schema of the rows that the engine reads.

/// Some rows, free of gaps, stored row after row.
#[derive(Debug, Clone, Default)]
pub struct Block {
    /// Each row's position in the log.
    pub positions: Vec<usize>,
    pub features: Vec<f64>,
    pub actions: Vec<f64>,
}

impl Block {
    pub fn rows(&self) -> usize {
        self.positions.len()
    }

    /// Each row's position, features and actions.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &[f64], &[f64])> {
        let width = |values: &[f64]| (values.len() / self.rows().max(1)).max(1);
        let rows = self
            .features
            .chunks_exact(width(&self.features))
            .zip(self.actions.chunks_exact(width(&self.actions)));
        self.positions
            .iter()
            .zip(rows)
            .map(|(&position, (features, actions))| (position, features, actions))
    }

    pub fn push(&mut self, position: usize, features: &[f64], actions: &[f64]) {
        self.positions.push(position);
        self.features.extend(features);
        self.actions.extend(actions);
    }

    /// The rows whose positions pass.
    pub fn filtered(&self, mut keep: impl FnMut(usize) -> bool) -> Self {
        let mut kept = Self::default();
        self.iter()
            .filter(|(position, ..)| keep(*position))
            .for_each(|(position, features, actions)| kept.push(position, features, actions));
        kept
    }

    pub fn append(&mut self, mut other: Self) {
        if self.rows() == 0 {
            return *self = other;
        }
        self.positions.append(&mut other.positions);
        self.features.append(&mut other.features);
        self.actions.append(&mut other.actions);
    }
}
