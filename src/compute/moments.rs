//! Means and cross products of columns, in a form that adds across blocks at any scale.

use crate::base::linalg::Matrix;

#[derive(Debug, Clone)]
pub struct Moments {
    pub rows: usize,
    pub least: Vec<f64>,
    pub most: Vec<f64>,
    pub mean: Vec<f64>,
    /// Σ uuᵀ with u = (x − mean)/range. Only the upper triangle is kept up to date.
    pub(super) cross: Matrix,
}

impl Moments {
    pub fn empty(width: usize) -> Self {
        let (least, most) = (vec![f64::INFINITY; width], vec![f64::NEG_INFINITY; width]);
        Self {
            rows: 0,
            least,
            most,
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

    pub fn deviation(&self, column: usize) -> f64 {
        let range = Some(self.range(column))
            .filter(|range| range.is_normal())
            .unwrap_or(0.0);
        (self.cross[(column, column)] / self.rows.max(1) as f64).sqrt() * range
    }

    /// Zero for a constant column.
    pub(super) fn inverse_ranges(&self) -> Vec<f64> {
        (0..self.width())
            .map(|column| self.range(column))
            .map(|range| if range.is_normal() { 1.0 / range } else { 0.0 })
            .collect()
    }

    /// Chan's update: the two sums, and a term for the distance between their means.
    pub fn merge(&mut self, other: &Self) {
        if other.rows == 0 {
            return;
        }
        let ranges = |moments: &Self| {
            (0..moments.width())
                .map(|column| moments.range(column))
                .collect::<Vec<_>>()
        };
        let (mut own, mut theirs) = (ranges(self), ranges(other));
        let share = other.rows as f64 / (self.rows + other.rows) as f64;
        for column in 0..self.width() {
            self.least[column] = self.least[column].min(other.least[column]);
            self.most[column] = self.most[column].max(other.most[column]);
        }
        let mut apart = self.inverse_ranges();
        for column in 0..self.width() {
            let (inverse, distance) = (apart[column], other.mean[column] - self.mean[column]);
            own[column] *= inverse;
            theirs[column] *= inverse;
            apart[column] = if self.rows == 0 {
                0.0
            } else {
                distance * inverse * (self.rows as f64 * share).sqrt()
            };
            self.mean[column] += distance * share;
        }
        let width = self.width();
        let columns = self
            .cross
            .as_mut_slice()
            .chunks_exact_mut(width)
            .zip(other.cross.as_slice().chunks_exact(width));
        crate::base::simd::run(
            #[inline(always)]
            || {
                for (j, (sums, added)) in columns.enumerate() {
                    let (factors, last) = (
                        own.iter().zip(&theirs).zip(&apart),
                        [own[j], theirs[j], apart[j]],
                    );
                    for ((sum, added), ((own, theirs), apart)) in
                        sums[..=j].iter_mut().zip(added).zip(factors)
                    {
                        *sum = *sum * own * last[0] + added * theirs * last[1] + apart * last[2];
                    }
                }
            },
        );
        self.rows += other.rows;
    }

    /// E[uuᵀ] with u = (x − centre)/scale, about the mean or about zero, and each column's scale.
    /// A column that is always at its centre has scale 0.
    pub fn second(&self, about_mean: bool) -> (Matrix, Vec<f64>) {
        let width = self.width();
        let extent = |column: usize| {
            if about_mean {
                self.range(column)
            } else {
                self.most[column].max(-self.least[column])
            }
        };
        let scales: Vec<f64> = (0..width)
            .map(extent)
            .map(|scale| if scale.is_normal() { scale } else { 0.0 })
            .collect();
        let scaled = |value: f64, column: usize| {
            if scales[column] > 0.0 {
                value / scales[column]
            } else {
                0.0
            }
        };
        let second = Matrix::from_fn(width, width, |i, j| {
            let central = self.cross[(i.min(j), i.max(j))] / self.rows.max(1) as f64
                * scaled(self.range(i), i)
                * scaled(self.range(j), j);
            if about_mean {
                central
            } else {
                central + scaled(self.mean[i], i) * scaled(self.mean[j], j)
            }
        });
        (second, scales)
    }

    /// Σ xxᵀ, for columns of ordinary size.
    pub fn sums_of_products(&self) -> Matrix {
        let (second, scales) = self.second(false);
        second.map_with_location(|i, j, value| value * scales[i] * scales[j] * self.rows as f64)
    }
}
