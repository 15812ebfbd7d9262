//! The Tobit fit of one action dimension, in Olsen's (1978) parametrisation.
//!
//! Rows hold the whitened terms and then e, the least-squares residual over its spread s. The score
//! t = w·z − v·e is (mean − action)/σ for σ = s/v and mean = (least squares + σ·w)·z, and the
//! likelihood is concave in (w, v).

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::base::linalg::{Matrix, Vector};
use crate::compute::{Affine, AffineRows, Head, Layout, Preparation, Rows, Side, Store};
use crate::data::Block;
use crate::design::{Dataset, Encoding};
use crate::families::concave::{self, LastWeightTerm, Likelihood, Problem, Taylor, WarmStart};
use crate::families::gaussian::{NOISE_FLOOR, Regression};
use crate::families::residuals::{Residualiser, Residuals};

/// A dimension that is always at one bound or the other shows no σ. With v held this near to zero,
/// its likelihood is a probit's.
const SWITCH_INVERSE_SCALE: f64 = 1e-6;
/// The penalty that floors σ is this steep for each row, so that it holds against any number of them.
const STEEPNESS: f64 = 100.0;

pub struct Dimension<'a> {
    rows: Arc<CensoredRows>,
    pub problem: Problem<'a>,
    /// The least-squares weights over s.
    least_squares: Vector,
    /// This is s. A switch has none.
    spread: Option<f64>,
}

impl<'a> Dimension<'a> {
    pub fn new(
        data: &'a Dataset,
        regression: &Regression,
        sigma: &[f64],
        output: usize,
    ) -> Result<Self> {
        let executor = &data.executor;
        let dimension = data.survey.varying[output];
        let spread = regression.spread(output);
        let known_v = regression
            .known_sigma(sigma, output)
            .map(|sigma| spread / sigma);
        let is_switch = known_v.is_none() && data.survey.inside[dimension] == 0.0;
        let known_v = known_v.or(is_switch.then_some(SWITCH_INVERSE_SCALE));
        let rows = Arc::new(CensoredRows {
            encoding: data.encoding.clone(),
            affine: regression.affine(data, output..output + 1),
            dimension,
        });
        let budget = data.memory.stored_rows / data.hypotheses.outputs;
        let likelihood = Likelihood {
            store: executor.store(rows.clone(), &executor.all_rows(), budget),
            rows: data.steps(),
            null_space: None,
            extra: Some(Box::new(InverseScale {
                rows: data.survey.inside[dimension],
                limit: known_v.map_or(spread / NOISE_FLOOR, |known| 2.0 * known),
            })),
        };

        let last = data.hypotheses.design.width();
        let point = |w: Vector, v: f64| w.resize_vertically(last, 0.0).push(-v);
        let least_squares: Vector = regression.design_weights().column(output) / spread;
        // A constant policy has the action's own deviation as its σ.
        let constant_v = known_v.unwrap_or(spread);
        let origin = point(&least_squares * -constant_v, constant_v);
        let start = point(Vector::zeros(0), known_v.unwrap_or(1.0));
        let pins = usize::from(known_v.is_some());
        let pinned = Matrix::from_fn(last + 1, pins, |row, _| f64::from(row == last));
        let problem = Problem::new(likelihood, WarmStart::None, origin, start, pinned)?;
        Ok(Self {
            rows,
            problem,
            least_squares,
            spread: (!is_switch).then_some(spread),
        })
    }

    /// This is the index of −v among the weights.
    fn last(&self) -> usize {
        self.rows.affine.width - 1
    }

    /// Each of the design's normals c gives the constraint cᵀ(w + v·least squares/s) = 0.
    pub fn normals(&self, normals: &Matrix) -> Matrix {
        let mut placed = normals.clone().resize_vertically(self.last() + 1, 0.0);
        placed.set_row(self.last(), &-(self.least_squares.transpose() * normals));
        placed
    }

    pub fn is_switch(&self) -> bool {
        self.spread.is_none()
    }

    /// Returns v, which is proportional to 1/σ.
    pub fn inverse_scale(&self, point: &Vector) -> f64 {
        -point[self.last()]
    }

    /// The result is in units of the action's own deviation, which is also what a switch is given.
    pub fn sigma(&self, point: &Vector) -> f64 {
        self.spread
            .map_or(1.0, |spread| spread / self.inverse_scale(point))
    }

    /// The mean's weights over σ.
    pub fn weights(&self, point: &Vector) -> Vector {
        let least_squares = self
            .least_squares
            .clone()
            .resize_vertically(self.last(), 0.0);
        point.rows(0, self.last()) + least_squares * self.inverse_scale(point)
    }

    pub fn full(&self) -> &Vector {
        &self.problem.full.point
    }

    pub fn at_fit(&self) -> AtFit {
        (self.rows.clone(), self.problem.full.point.clone())
    }
}

pub type AtFit = (Arc<CensoredRows>, Vector);

/// Each output has its fit, unless it has no noise.
#[derive(Serialize, Deserialize)]
pub struct CensoredResiduals(pub Vec<Option<AtFit>>);

#[typetag::serde]
impl Residualiser for CensoredResiduals {
    fn of(&self, block: &Block) -> Residuals {
        let mut all = Residuals::zeros(self.0.len(), block.rows());
        for (output, fit) in self.0.iter().enumerate() {
            if let Some((rows, point)) = fit {
                let found = concave::residuals(rows.layout(), &rows.of_encoded(block), point);
                all.residual.set_row(output, &found.residual.row(0));
                all.variance.set_row(output, &found.variance.row(0));
            }
        }
        all
    }
}

#[derive(Serialize, Deserialize)]
pub struct CensoredRows {
    encoding: Arc<Encoding>,
    affine: Affine,
    dimension: usize,
}

impl CensoredRows {
    fn of_encoded(&self, block: &Block) -> Rows<f64> {
        let sides = block.actions.rows().map(|action| self.label(action));
        Rows::of(
            block,
            self.affine.apply(block.rows(), &block.tables()),
            sides.collect(),
        )
    }
}

#[typetag::serde]
impl Preparation for CensoredRows {
    fn layout(&self) -> Layout {
        Layout::plain(Head::Censored, self.affine.width, 1)
    }

    fn rows(&self, block: Block) -> Result<Rows<f64>> {
        Ok(self.of_encoded(&self.encoding.encode(block)?))
    }

    fn as_affine(&self) -> Option<&dyn AffineRows> {
        Some(self)
    }
}

impl AffineRows for CensoredRows {
    fn affine(&self) -> &Affine {
        &self.affine
    }

    fn label(&self, action: &[f64]) -> u32 {
        self.encoding.bounds[self.dimension].side(action[self.dimension]) as u32
    }
}

/// This is the part of the Tobit likelihood that no row holds: n·ln v over the uncensored rows,
/// where v = −(the last weight). A steep penalty beyond `limit` floors σ.
#[derive(Debug, Clone, Copy)]
struct InverseScale {
    rows: f64,
    limit: f64,
}

impl LastWeightTerm for InverseScale {
    fn at(&self, last_weight: f64) -> Taylor {
        let v = -last_weight;
        if v <= 0.0 || v.is_nan() {
            return Taylor {
                value: f64::NEG_INFINITY,
                slope: 0.0,
                curvature: 0.0,
            };
        }
        let excess = (v / self.limit - 1.0).max(0.0);
        let wall = if excess > 0.0 {
            STEEPNESS / self.limit.powi(2)
        } else {
            0.0
        };
        Taylor {
            value: self.rows * (v.ln() - 0.5 * STEEPNESS * excess * excess),
            slope: self.rows * (STEEPNESS * excess / self.limit - 1.0 / v),
            curvature: self.rows * (1.0 / (v * v) + wall),
        }
    }

    fn for_rows(&self, store: &Store) -> Result<Box<dyn LastWeightTerm>> {
        let rows = store.count(Some(Side::Inside as u32))?;
        Ok(Box::new(Self { rows, ..*self }))
    }
}
