//! Means and cross products of columns, in a form that adds across blocks at any scale.

use serde::{Deserialize, Serialize};

use crate::base::linalg::Matrix;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Moments {
    pub rows: usize,
    /// The sum of the rows' weights.
    pub steps: f64,
    pub least: Vec<f64>,
    pub most: Vec<f64>,
    pub mean: Vec<f64>,
    /// Σ uuᵀ with u = (x − mean)/range. Only the upper triangle is kept up to date.
    pub(super) cross: Matrix,
}

/// Returns zero for a scale that is too small to divide by.
fn usable(scale: f64) -> f64 {
    if scale.is_normal() { scale } else { 0.0 }
}

impl Moments {
    pub fn empty(width: usize) -> Self {
        Self {
            rows: 0,
            steps: 0.0,
            least: vec![f64::INFINITY; width],
            most: vec![f64::NEG_INFINITY; width],
            mean: vec![0.0; width],
            cross: Matrix::zeros(width, width),
        }
    }

    pub fn width(&self) -> usize {
        self.mean.len()
    }

    pub fn range(&self, column: usize) -> f64 {
        (self.most[column] - self.least[column]).max(0.0)
    }

    fn ranges(&self) -> Vec<f64> {
        (0..self.width()).map(|column| self.range(column)).collect()
    }

    pub fn deviation(&self, column: usize) -> f64 {
        let mean_square = self.cross[(column, column)] / self.steps.max(f64::MIN_POSITIVE);
        mean_square.sqrt() * usable(self.range(column))
    }

    /// A constant column gets zero.
    pub(super) fn inverse_ranges(&self) -> Vec<f64> {
        let inverse = |range: f64| if range.is_normal() { 1.0 / range } else { 0.0 };
        self.ranges().into_iter().map(inverse).collect()
    }

    /// It is NaN if either column is constant.
    pub fn correlation(&self, one: usize, other: usize) -> f64 {
        let product = self.cross[(one.min(other), one.max(other))];
        product / (self.cross[(one, one)] * self.cross[(other, other)]).sqrt()
    }

    /// Merges by Chan's parallel update, which adds the two sums and a term for the distance
    /// between their means.
    pub fn merge(&mut self, other: &Self) {
        if other.rows == 0 {
            return;
        }
        let width = self.width();
        // These become the factors that bring each sum to the merged ranges.
        let mut ours = self.ranges();
        let mut theirs = other.ranges();
        for column in 0..width {
            self.least[column] = self.least[column].min(other.least[column]);
            self.most[column] = self.most[column].max(other.most[column]);
        }
        let share = other.steps / (self.steps + other.steps);
        let mut apart = vec![0.0; width];
        for (column, inverse) in self.inverse_ranges().into_iter().enumerate() {
            let distance = other.mean[column] - self.mean[column];
            ours[column] *= inverse;
            theirs[column] *= inverse;
            if self.rows > 0 {
                apart[column] = distance * inverse * (self.steps * share).sqrt();
            }
            self.mean[column] += distance * share;
        }
        let our_columns = self.cross.as_mut_slice().chunks_exact_mut(width);
        let columns = our_columns.zip(other.cross.as_slice().chunks_exact(width));
        crate::base::simd::run(
            #[inline(always)]
            || {
                for (j, (sums, added)) in columns.enumerate() {
                    let [ours_j, theirs_j, apart_j] = [ours[j], theirs[j], apart[j]];
                    let entries = sums[..=j].iter_mut().zip(added);
                    let factors = ours.iter().zip(&theirs).zip(&apart);
                    for ((sum, added), ((ours, theirs), apart)) in entries.zip(factors) {
                        *sum = *sum * ours * ours_j + added * theirs * theirs_j + apart * apart_j;
                    }
                }
            },
        );
        self.rows += other.rows;
        self.steps += other.steps;
    }

    /// Returns E[uuᵀ] with u = (x − centre)/scale, and each column's scale. The centre is the mean
    /// or zero. A column that is always at its centre has scale 0.
    pub fn second(&self, about_mean: bool) -> (Matrix, Vec<f64>) {
        let width = self.width();
        let extent = |column: usize| {
            if about_mean {
                self.range(column)
            } else {
                self.most[column].max(-self.least[column])
            }
        };
        let scales: Vec<f64> = (0..width).map(extent).map(usable).collect();
        let scaled = |values: &[f64]| -> Vec<f64> {
            let divide =
                |(value, &scale): (&f64, &f64)| if scale > 0.0 { value / scale } else { 0.0 };
            values.iter().zip(&scales).map(divide).collect()
        };
        let ranges = scaled(&self.ranges());
        let means = scaled(&self.mean);
        let second = Matrix::from_fn(width, width, |i, j| {
            let mean_product = self.cross[(i.min(j), i.max(j))] / self.steps.max(f64::MIN_POSITIVE);
            let central = mean_product * ranges[i] * ranges[j];
            if about_mean {
                central
            } else {
                central + means[i] * means[j]
            }
        });
        (second, scales)
    }

    /// Returns Σ xxᵀ, which may overflow unless the columns are of ordinary size.
    pub fn sums_of_products(&self) -> Matrix {
        let (second, scales) = self.second(false);
        second.map_with_location(|i, j, value| value * scales[i] * scales[j] * self.steps)
    }
}
