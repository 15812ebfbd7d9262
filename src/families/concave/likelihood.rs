//! A log-likelihood over stored rows, with its derivatives in f64.

use rayon::prelude::*;

use crate::Result;
use crate::base::linalg::{Matrix, Vector};
use crate::compute::{Layout, Pass, Precision, Prediction, Rows, Store, triangle};
use crate::data::Selection;
use crate::design::MODEST_PARAMETERS;
use crate::families::residuals::Residuals;

/// The information matrices that are held at once have at most this many numbers.
const INFORMATION_VALUES: usize = 1 << 20;
/// The limit on terms counts neither an intercept nor a Tobit model's inverse scale.
const LAST_WEIGHTS: usize = 2;
/// Copying fewer numbers than this is not worth another core.
const MIN_SHARED_VALUES: usize = 1 << 16;

pub struct Likelihood<'a> {
    pub store: Store<'a>,
    /// The steps that the store stands for.
    pub rows: f64,
    pub extra: Option<Box<dyn LastWeightTerm>>,
    /// No row's ℓ changes along these orthonormal directions Z. The term −rows·‖Zᵀw‖²/2 picks one
    /// point among the equivalent weights.
    pub null_space: Option<Matrix>,
}

/// A part of the log-likelihood that no row holds, and that depends only on the last weight.
pub trait LastWeightTerm: Send + Sync {
    fn at(&self, last_weight: f64) -> Taylor;

    /// Returns the same term for other rows.
    fn for_rows(&self, store: &Store) -> Result<Box<dyn LastWeightTerm>>;
}

pub struct Taylor {
    pub value: f64,
    pub slope: f64,
    /// This is minus the second derivative.
    pub curvature: f64,
}

/// ℓ and its first two derivatives at a point.
#[derive(Clone)]
pub struct Derivatives {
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
            null_space: None,
        }
    }

    /// Returns the penalty on the null space, and its gradient.
    fn null_penalty(&self, null_space: &Matrix, point: &Vector) -> (f64, Vector) {
        let along = null_space.tr_mul(point);
        (
            -0.5 * self.rows * along.norm_squared(),
            null_space * along * -self.rows,
        )
    }

    /// Whether a Newton step costs so much that only a few can be taken.
    pub(super) fn is_newton_costly(&self) -> bool {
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
            null_space: None,
            store,
        })
    }

    pub fn derivatives(&self, points: &[Vector], precision: Precision) -> Result<Vec<Derivatives>> {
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
            if let Some(null_space) = &self.null_space {
                let (value, slope) = self.null_penalty(null_space, point);
                local.log_likelihood += value;
                local.gradient += slope;
                local
                    .information
                    .gemm(self.rows, null_space, &null_space.transpose(), 1.0);
            }
            local
        };
        let members = sums.par_chunks_exact(pass.stride(layout)).zip(points);
        Ok(members.map(local).collect())
    }

    /// The gradient is summed in single precision.
    pub(super) fn gradient(&self, point: &Vector) -> Result<Vector> {
        let no_step = Matrix::zeros(point.len(), 1);
        let change = self.changes(point, &no_step, Precision::Single)?;
        Ok(Vector::from_column_slice(&change.as_slice()[1..]))
    }

    /// For each column of `steps`, returns ℓ(anchor + step) − ℓ(anchor) in the first row, and the
    /// gradient below.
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
        if let Some(null_space) = &self.null_space {
            let (at_anchor, _) = self.null_penalty(null_space, anchor);
            for (mut change, step) in changes.column_iter_mut().zip(steps.column_iter()) {
                let (value, slope) = self.null_penalty(null_space, &(anchor + step));
                change[0] += value - at_anchor;
                change.rows_mut(1, slope.len()).axpy(1.0, &slope, 1.0);
            }
        }
        Ok(changes)
    }
}

/// Unpacks one point's result from [`Pass::Information`].
fn unpack(layout: Layout, sums: &[f64]) -> Derivatives {
    let parameters = layout.parameters();
    let (gradient, packed) = sums[1..].split_at(parameters);
    let output_pairs = triangle(layout.outputs);
    let pair = |a: usize, b: usize| triangle(a.max(b)) + a.min(b);
    let mut information = Matrix::zeros(parameters, parameters);
    let columns = information.as_mut_slice().par_chunks_mut(parameters);
    let columns = columns.with_min_len(MIN_SHARED_VALUES.div_ceil(parameters));
    let (packed, of_shared) = packed.split_at(layout.per_output_information());
    columns
        .take(layout.per_output_weights())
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
    for (j, row) in (layout.per_output_weights()..).zip(of_shared.chunks_exact(parameters)) {
        for (i, &entry) in row[..=j].iter().enumerate() {
            information[(i, j)] = entry;
            information[(j, i)] = entry;
        }
    }
    Derivatives {
        log_likelihood: sums[0],
        gradient: Vector::from_column_slice(gradient),
        information,
    }
}

/// Returns the residuals of some prepared rows, at the weights `point`.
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
