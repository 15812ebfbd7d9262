//! A log-likelihood over stored rows, with its derivatives in f64.

use rayon::prelude::*;

use crate::Result;
use crate::base::linalg::{Matrix, Vector};
use crate::compute::{Layout, Pass, Precision, Prediction, Rows, Store, triangle};
use crate::data::Selection;
use crate::design::MODEST_PARAMETERS;
use crate::families::residuals::Residuals;

/// Numbers in the information matrices that are held at once.
const INFORMATION_VALUES: usize = 1 << 20;
/// An intercept and a sharpness, which the limit on terms does not count.
const LAST_WEIGHTS: usize = 2;
/// Copying fewer numbers than this is not worth another core.
const LEAST_SHARED_VALUES: usize = 1 << 16;

pub struct Likelihood<'a> {
    pub store: Store<'a>,
    /// The steps that the store stands for.
    pub rows: f64,
    pub extra: Option<Box<dyn LastWeightTerm>>,
    /// Orthonormal directions Z in which no row's ℓ changes. The term −rows·‖Zᵀw‖²/2 picks one of
    /// the weights that they make equal.
    pub unseen: Option<Matrix>,
}

/// A part of the log-likelihood that no row holds, and that depends only on the last weight.
pub trait LastWeightTerm: Send + Sync {
    fn at(&self, last_weight: f64) -> Taylor;

    /// The same term for other rows.
    fn for_rows(&self, store: &Store) -> Result<Box<dyn LastWeightTerm>>;
}

pub struct Taylor {
    pub value: f64,
    pub slope: f64,
    /// Minus the second derivative.
    pub curvature: f64,
}

/// ℓ and its first two derivatives at a point.
#[derive(Clone)]
pub struct Local {
    pub log_likelihood: f64,
    pub gradient: Vector,
    pub information: Matrix,
}

impl<'a> Likelihood<'a> {
    pub fn new(store: Store<'a>, rows: f64) -> Self {
        Self {
            store,
            rows,
            extra: None,
            unseen: None,
        }
    }

    /// The term for the unseen directions, and its gradient.
    fn restraint(&self, unseen: &Matrix, point: &Vector) -> (f64, Vector) {
        let along = unseen.tr_mul(point);
        (
            -0.5 * self.rows * along.norm_squared(),
            unseen * along * -self.rows,
        )
    }

    /// Whether a Newton step is so dear that only a few can be taken.
    pub(super) fn is_vast(&self) -> bool {
        self.store.layout.parameters() > MODEST_PARAMETERS + LAST_WEIGHTS
    }

    /// How many information matrices to hold at once.
    pub(super) fn newton_batch(&self) -> usize {
        (INFORMATION_VALUES / self.store.layout.parameters().pow(2)).clamp(1, 512)
    }

    /// The likelihood of some of the log's rows, for a single pass.
    pub(super) fn within(&self, rows: &Selection) -> Result<Self> {
        let store = self.store.streaming(rows);
        let extra = self.extra.as_ref().map(|term| term.for_rows(&store));
        Ok(Self {
            extra: extra.transpose()?,
            rows: rows.rows() as f64,
            unseen: None,
            store,
        })
    }

    pub fn locals(&self, points: &[Vector], precision: Precision) -> Result<Vec<Local>> {
        let layout = self.store.layout;
        let flat: Vec<f64> = points.iter().flatten().copied().collect();
        let pass = Pass::Information { points: &flat };
        let sums = self.store.reduce(pass, precision)?;
        let last = layout.parameters() - 1;
        let local = |(sums, point): (&[f64], &Vector)| {
            let mut local = unpack(layout, sums);
            if let Some(term) = &self.extra {
                let Taylor {
                    value,
                    slope,
                    curvature,
                } = term.at(point[last]);
                local.log_likelihood += value;
                local.gradient[last] += slope;
                local.information[(last, last)] += curvature;
            }
            if let Some(unseen) = &self.unseen {
                let (value, slope) = self.restraint(unseen, point);
                local.log_likelihood += value;
                local.gradient += slope;
                local
                    .information
                    .gemm(self.rows, unseen, &unseen.transpose(), 1.0);
            }
            local
        };
        let members = sums.par_chunks_exact(pass.stride(layout)).zip(points);
        Ok(members.map(local).collect())
    }

    /// In single precision.
    pub(super) fn gradient(&self, point: &Vector) -> Result<Vector> {
        let no_step = Matrix::zeros(point.len(), 1);
        let change = self.changes(point, &no_step, Precision::Single)?;
        Ok(Vector::from_column_slice(&change.as_slice()[1..]))
    }

    /// For each column of `steps`: ℓ(anchor + step) − ℓ(anchor) in the first row, and the gradient
    /// below.
    pub(super) fn changes(
        &self,
        anchor: &Vector,
        steps: &Matrix,
        precision: Precision,
    ) -> Result<Matrix> {
        let pass = Pass::Gradient {
            anchor: anchor.as_slice(),
            steps: steps.as_slice(),
        };
        let sums = self.store.reduce(pass, precision)?;
        let mut changes = Matrix::from_vec(1 + anchor.len(), steps.ncols(), sums);
        if let Some(term) = &self.extra {
            let last = anchor.len() - 1;
            let at_anchor = term.at(anchor[last]).value;
            for (mut change, step) in changes.column_iter_mut().zip(steps.column_iter()) {
                let Taylor { value, slope, .. } = term.at(anchor[last] + step[last]);
                change[0] += value - at_anchor;
                change[1 + last] += slope;
            }
        }
        if let Some(unseen) = &self.unseen {
            let (at_anchor, _) = self.restraint(unseen, anchor);
            for (mut change, step) in changes.column_iter_mut().zip(steps.column_iter()) {
                let (value, slope) = self.restraint(unseen, &(anchor + step));
                change[0] += value - at_anchor;
                change.rows_mut(1, slope.len()).axpy(1.0, &slope, 1.0);
            }
        }
        Ok(changes)
    }
}

/// One member's result from [`Pass::Information`].
fn unpack(layout: Layout, sums: &[f64]) -> Local {
    let parameters = layout.parameters();
    let (gradient, packed) = sums[1..].split_at(parameters);
    let output_pairs = triangle(layout.outputs);
    let pair = |a: usize, b: usize| triangle(a.max(b)) + a.min(b);
    let mut information = Matrix::zeros(parameters, parameters);
    let columns = information.as_mut_slice().par_chunks_mut(parameters);
    let columns = columns.with_min_len(LEAST_SHARED_VALUES.div_ceil(parameters));
    let (packed, of_shared) = packed.split_at(layout.own_information());
    columns
        .take(layout.own_weights())
        .enumerate()
        .for_each(|(index, column)| {
            let (b, j) = (index / layout.width, index % layout.width);
            for i in 0..layout.width {
                let cell = &packed[pair(i, j) * output_pairs..];
                for a in 0..layout.outputs {
                    column[a * layout.width + i] = cell[pair(a, b)];
                }
            }
        });
    for (j, row) in (layout.own_weights()..).zip(of_shared.chunks_exact(parameters)) {
        for (i, &entry) in row[..=j].iter().enumerate() {
            information[(i, j)] = entry;
            information[(j, i)] = entry;
        }
    }
    Local {
        log_likelihood: sums[0],
        gradient: Vector::from_column_slice(gradient),
        information,
    }
}

/// Of some prepared rows, at the weights `point`.
pub fn residuals(layout: Layout, rows: &Rows<f64>, point: &Vector) -> Residuals {
    let prediction = Prediction::new(layout, rows.slice(0..rows.len()), point.as_slice());
    let table = |values: &[f64]| {
        let entry = |output: usize, row: usize| values[output * prediction.step + row];
        Matrix::from_fn(layout.outputs, rows.len(), entry)
    };
    Residuals {
        residual: table(&prediction.residual),
        variance: table(&prediction.curvature),
    }
}
