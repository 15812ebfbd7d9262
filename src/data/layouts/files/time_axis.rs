//! Tells which of a batch's two axes is time, by the lag-1 cross-correlation of its states along
//! each.

use crate::Result;
use crate::base::linalg::{Matrix, standardised};
use crate::base::triangular::cross;
use crate::data::formats::array::{Array, SCAN_VALUES};

/// An axis is time if the states depend this many times as much on their neighbours along it.
const CLEAR_DEPENDENCE: f64 = 8.0;
const COMPARED_FEATURES: usize = 128;
/// Failing that, it is if this share of the states lie nearer to their neighbour along it.
const CLEAR_SHARE: f64 = 0.6;

/// Each row of `states` holds `columns` states.
pub fn states_follow_first_axis(states: &dyn Array, columns: usize) -> Result<bool> {
    let sample = Grid::of(states, columns)?;
    let [within_row, across] = sample.dependences();
    if within_row.max(across) > CLEAR_DEPENDENCE * within_row.min(across).max(1.0) {
        return Ok(across > within_row);
    }
    Ok(sample.share_nearer_within_row() < CLEAR_SHARE)
}

/// The standardised states in the middle rows. The first rows would mislead, since environments may
/// all start alike.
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

    /// Lists the states that have a successor both in their row and in their column.
    fn inner_states(&self) -> impl Iterator<Item = usize> + Clone {
        let states = (self.values.len() / self.features).saturating_sub(self.columns);
        (0..states).filter(|state| state % self.columns + 1 < self.columns)
    }

    /// Measures how well a state predicts the next in its row, and the next in its column. Each is
    /// the mean of n r² over all pairs of features, a χ² that averages 1 for independent states.
    /// Using all pairs also detects a one-hot state that moves.
    fn dependences(&self) -> [f64; 2] {
        let (states, features) = (
            self.inner_states().count(),
            self.features.min(COMPARED_FEATURES),
        );
        let lagged = |by: usize| {
            let rows = self
                .inner_states()
                .flat_map(|state| &self.values[(state + by) * self.features..][..features]);
            Matrix::from_row_iterator(states, features, rows.copied())
        };
        let (mut here, next) = (lagged(0), [1, self.columns].map(lagged));
        // A clock is constant along one axis and a goal along the other, so neither tells which is
        // time.
        let is_informative = |&feature: &usize| {
            next.iter()
                .all(|next| next.column(feature) != here.column(feature))
        };
        let informative = Vec::from_iter((0..features).filter(is_informative));
        here = here.select_columns(&informative);
        next.map(|next| {
            cross(&here, &next.select_columns(&informative)).norm_squared()
                / (states * informative.len().pow(2)).max(1) as f64
        })
    }

    /// Returns the share of the values that change less to the next column than to the next row.
    fn share_nearer_within_row(&self) -> f64 {
        // Laplace smoothing keeps a short sample from deciding.
        let (mut nearer, mut unequal) = (1.0, 2.0);
        for index in self
            .inner_states()
            .flat_map(|state| state * self.features..(state + 1) * self.features)
        {
            let [within_row, across] = [1, self.columns]
                .map(|by| (self.values[index + by * self.features] - self.values[index]).abs());
            nearer += f64::from(within_row < across);
            unequal += f64::from(within_row != across);
        }
        nearer / unequal
    }
}
