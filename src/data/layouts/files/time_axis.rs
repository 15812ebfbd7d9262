//! Tells which of a batch's two axes is time, by how its states depend on their neighbours.

use crate::Result;
use crate::base::linalg::{Matrix, standardised};
use crate::base::triangular::cross;
use crate::data::formats::array::{Array, SCAN_VALUES};

/// An axis is time if the states depend this many times as much on their neighbours along it.
const CLEAR_DEPENDENCE: f64 = 8.0;
const COMPARED_FEATURES: usize = 128;
/// Failing that, it is if this share of the states lie nearer to their neighbour along it.
const CLEAR_SHARE: f64 = 0.6;

/// Each row of `states` holds so many `columns` of them.
pub fn states_follow_first_axis(states: &dyn Array, columns: usize) -> Result<bool> {
    let sample = Grid::of(states, columns)?;
    let [within_row, across] = sample.dependences();
    if within_row.max(across) > CLEAR_DEPENDENCE * within_row.min(across).max(1.0) {
        return Ok(across > within_row);
    }
    Ok(sample.share_nearer_within_row() < CLEAR_SHARE)
}

/// The states in the middle rows. The first rows would mislead, since environments may all start alike.
struct Grid {
    values: Vec<f64>,
    columns: usize,
    features: usize,
}

impl Grid {
    fn of(states: &dyn Array, columns: usize) -> Result<Self> {
        let (rows, width) = (states.shape().rows, states.shape().width);
        let taken = (SCAN_VALUES / width).max(2).min(rows);
        let start = (rows - taken) / 2;
        let mut values = Vec::new();
        states.read(start..start + taken, &mut values)?;
        let features = width / columns;
        Ok(Self {
            values: standardised(values, features),
            columns,
            features,
        })
    }

    /// The states that have a next one both in their row and in their column.
    fn inner_states(&self) -> impl Iterator<Item = usize> + Clone {
        let states = (self.values.len() / self.features).saturating_sub(self.columns);
        (0..states).filter(|own| own % self.columns + 1 < self.columns)
    }

    /// How well a state predicts the next in its row, and the next in its column: the mean χ² of their
    /// features' correlations, which is 1 for independent states. It also sees a one-hot state move.
    fn dependences(&self) -> [f64; 2] {
        let (states, features) = (
            self.inner_states().count(),
            self.features.min(COMPARED_FEATURES),
        );
        let moved = |by: usize| {
            let rows = self
                .inner_states()
                .flat_map(|own| &self.values[(own + by) * self.features..][..features]);
            Matrix::from_row_iterator(states, features, rows.copied())
        };
        let (mut here, next) = (moved(0), [1, self.columns].map(moved));
        // A clock is constant along one axis and a goal along the other, so neither tells which is time.
        let is_telling =
            |&own: &usize| next.iter().all(|next| next.column(own) != here.column(own));
        let telling = Vec::from_iter((0..features).filter(is_telling));
        here = here.select_columns(&telling);
        next.map(|next| {
            cross(&here, &next.select_columns(&telling)).norm_squared()
                / (states * telling.len().pow(2)).max(1) as f64
        })
    }

    /// The share of the values that change less to the next column than to the next row.
    fn share_nearer_within_row(&self) -> f64 {
        // One of each keeps a short sample from deciding.
        let (mut nearer, mut unequal) = (1.0, 2.0);
        for index in self
            .inner_states()
            .flat_map(|own| own * self.features..(own + 1) * self.features)
        {
            let [within_row, across] = [1, self.columns]
                .map(|by| (self.values[index + by * self.features] - self.values[index]).abs());
            nearer += f64::from(within_row < across);
            unequal += f64::from(within_row != across);
        }
        nearer / unequal
    }
}
