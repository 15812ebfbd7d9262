//! A log-likelihood over stored rows, with its derivatives in f64.

use rayon::prelude::*;

use crate::Result;
use crate::base::linalg::{Matrix, Vector};
use crate::base::ranges::ranges;
use crate::compute::cpu::{Affine, Prediction};
use crate::compute::{Layout, Pass, Precision, Rows, Store, triangle};
use crate::data::Block;
use crate::fit::{Residuals, Steps};

/// From a row's action to its label.
type Labeller<'a> = Box<dyn Fn(&[f64]) -> u32 + Send + Sync + 'a>;

/// Turns blocks into the rows that the kernels read.
pub struct Source<'a> {
    pub steps: &'a Steps<'a>,
    pub layout: Layout,
    pub affine: Affine,
    /// Whether the affine map reads the actions as well as the terms.
    pub reads_actions: bool,
    pub label: Labeller<'a>,
}

impl Source<'_> {
    pub fn rows(&self, block: &Block) -> Rows<f64> {
        let tables = self.steps.tables(block);
        Rows {
            values: self
                .affine
                .apply(block.rows(), &tables[..1 + usize::from(self.reads_actions)]),
            labels: block
                .actions
                .chunks_exact(tables[1].1)
                .map(&self.label)
                .collect(),
            counts: vec![1.0; block.rows()],
        }
    }

    /// A store of rows that are already in memory.
    pub fn held(&self, rows: Rows<f64>, on_host: bool) -> Store<'static> {
        let backend = if on_host {
            self.steps.backend.host()
        } else {
            self.steps.backend.clone()
        };
        let parts = ranges(
            rows.len(),
            (backend.block_values() / self.layout.width).max(256),
        )
        .collect();
        Store::new(&backend, self.layout, parts, usize::MAX, move |part| {
            Ok(rows.slice(part).to_rows())
        })
    }

    /// Fills in the outputs from `first` on.
    pub fn residuals(&self, block: &Block, point: &Vector, first: usize, out: &mut Residuals) {
        let (rows, outputs) = (self.rows(block), self.layout.outputs);
        let prediction = Prediction::new(self.layout, rows.slice(0..rows.len()), point.as_slice());
        let table = |values: &[f64]| {
            Matrix::from_fn(outputs, rows.len(), |output, row| {
                values[output * prediction.step + row]
            })
        };
        out.residual
            .rows_mut(first, outputs)
            .copy_from(&table(&prediction.residual));
        out.variance
            .rows_mut(first, outputs)
            .copy_from(&table(&prediction.curvature));
    }
}

/// The term of a censored likelihood that no row holds: n·ln v over the uncensored rows, where
/// v = −(the last weight) is proportional to 1/σ. A steep penalty beyond `limit` floors σ.
#[derive(Debug, Clone, Copy)]
pub struct Sharpness {
    pub rows: f64,
    pub limit: f64,
}

impl Sharpness {
    /// Value, slope and curvature in the last weight.
    fn at(&self, last: f64) -> [f64; 3] {
        const STEEP: f64 = 100.0;
        let (v, excess) = (-last, (-last / self.limit - 1.0).max(0.0));
        let wall = if excess > 0.0 {
            STEEP / self.limit.powi(2)
        } else {
            0.0
        };
        let terms = [
            v.ln() - 0.5 * STEEP * excess * excess,
            STEEP * excess / self.limit - 1.0 / v,
            1.0 / (v * v) + wall,
        ];
        if v > 0.0 {
            terms.map(|term| self.rows * term)
        } else {
            [f64::NEG_INFINITY, 0.0, 0.0]
        }
    }
}

pub struct Objective<'a> {
    pub store: Store<'a>,
    pub rows: f64,
    pub sharpness: Option<Sharpness>,
}

/// ℓ and its first two derivatives at a point.
#[derive(Clone)]
pub struct Local {
    pub log_likelihood: f64,
    pub gradient: Vector,
    pub information: Matrix,
}

impl Objective<'_> {
    /// How many information matrices to hold at once.
    pub fn newton_batch(&self) -> usize {
        ((1 << 20) / self.store.layout.parameters().pow(2)).clamp(2, 512)
    }

    pub fn locals(&self, points: &[Vector], precision: Precision) -> Result<Vec<Local>> {
        let layout = self.store.layout;
        let (width, parameters, pairs) =
            (layout.width, layout.parameters(), triangle(layout.outputs));
        let flat: Vec<f64> = points.iter().flatten().copied().collect();
        let pass = Pass::Information { points: &flat };
        let sums = self.store.reduce(pass, precision)?;
        let places: Vec<(usize, usize)> = (0..parameters)
            .map(|index| (index / width, index % width))
            .collect();
        let unpack = |(sums, point): (&[f64], &Vector)| {
            let pair = |a: usize, b: usize| triangle(a.max(b)) + a.min(b);
            let (gradient, packed) = sums[1..].split_at(parameters);
            let entry = |(a, i), (b, j)| packed[pair(i, j) * pairs + pair(a, b)];
            let information = Matrix::from_fn(parameters, parameters, |row, column| {
                entry(places[row], places[column])
            });
            let mut local = Local {
                log_likelihood: sums[0],
                gradient: Vector::from_column_slice(gradient),
                information,
            };
            if let Some([value, slope, curvature]) =
                self.sharpness.map(|term| term.at(point[parameters - 1]))
            {
                local.log_likelihood += value;
                local.gradient[parameters - 1] += slope;
                local.information[(parameters - 1, parameters - 1)] += curvature;
            }
            local
        };
        Ok(sums
            .par_chunks_exact(pass.stride(layout))
            .zip(points)
            .map(unpack)
            .collect())
    }

    /// For each column of `steps`: ℓ(anchor + step) − ℓ(anchor) in the first row, and the gradient below.
    pub fn changes(&self, anchor: &Vector, steps: &Matrix, precision: Precision) -> Result<Matrix> {
        let sums = self.store.reduce(
            Pass::Gradient {
                anchor: anchor.as_slice(),
                steps: steps.as_slice(),
            },
            precision,
        )?;
        let (mut changes, last) = (
            Matrix::from_vec(1 + anchor.len(), steps.ncols(), sums),
            anchor.len() - 1,
        );
        if let Some(term) = self.sharpness {
            for (mut change, step) in changes.column_iter_mut().zip(steps.column_iter()) {
                let [value, slope, _] = term.at(anchor[last] + step[last]);
                change[0] += value - term.at(anchor[last])[0];
                change[1 + last] += slope;
            }
        }
        Ok(changes)
    }
}
