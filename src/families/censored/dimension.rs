//! The fit of one action dimension.
//!
//! Rows hold the whitened terms and then e, the least-squares residual over its spread s. The score
//! t = w·z − v·e is (mean − action)/σ for σ = s/v and mean = (least squares + σ·w)·z, and the
//! likelihood is concave in (w, v).

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::sharpness::Sharpness;
use crate::Result;
use crate::base::linalg::{Matrix, Vector};
use crate::compute::{Affine, AffineRows, Head, Layout, Preparation, Rows};
use crate::data::Block;
use crate::design::{Dataset, Encoding};
use crate::families::concave::{self, Guide, Likelihood, Problem};
use crate::families::gaussian::{NOISE_FLOOR, Regression};
use crate::families::residuals::{Residualiser, Residuals};

/// A dimension that is always at one bound or the other shows no σ. With v held this near to zero,
/// its likelihood is a probit's.
const SWITCH_SHARPNESS: f64 = 1e-6;

pub struct Dimension<'a> {
    rows: Arc<CensoredRows>,
    pub problem: Problem<'a>,
    /// The least-squares weights over s.
    least_squares: Vector,
    /// s, or none for a switch.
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
        let known_sharpness = regression
            .known_sigma(sigma, output)
            .map(|sigma| spread / sigma);
        let is_switch = known_sharpness.is_none() && data.survey.inside[dimension] == 0.0;
        let known_sharpness = known_sharpness.or(is_switch.then_some(SWITCH_SHARPNESS));
        let rows = Arc::new(CensoredRows {
            encoding: data.encoding.clone(),
            affine: regression.affine(data, output..output + 1),
            dimension,
        });
        let budget = data.memory.stored_rows / data.hypotheses.outputs;
        let likelihood = Likelihood {
            store: executor.store(rows.clone(), &executor.all_rows(), budget),
            rows: data.steps(),
            unseen: None,
            extra: Some(Box::new(Sharpness {
                rows: data.survey.inside[dimension],
                limit: known_sharpness.map_or(spread / NOISE_FLOOR, |known| 2.0 * known),
            })),
        };

        let last = data.hypotheses.design.width();
        let point = |w: Vector, v: f64| w.resize_vertically(last, 0.0).push(-v);
        let least_squares: Vector = regression.design_weights().column(output) / spread;
        // A constant policy has the action's own deviation as its σ.
        let constant_sharpness = known_sharpness.unwrap_or(spread);
        let origin = point(&least_squares * -constant_sharpness, constant_sharpness);
        let start = point(Vector::zeros(0), known_sharpness.unwrap_or(1.0));
        let pins = usize::from(known_sharpness.is_some());
        let pinned = Matrix::from_fn(last + 1, pins, |row, _| f64::from(row == last));
        let problem = Problem::new(likelihood, Guide::None, origin, start, pinned)?;
        Ok(Self {
            rows,
            problem,
            least_squares,
            spread: (!is_switch).then_some(spread),
        })
    }

    /// Where −v lies among the weights.
    fn last(&self) -> usize {
        self.rows.affine.width - 1
    }

    /// cᵀ(w + v·least squares/s) = 0, for each of the design's normals c.
    pub fn normals(&self, normals: &Matrix) -> Matrix {
        let mut placed = normals.clone().resize_vertically(self.last() + 1, 0.0);
        placed.set_row(self.last(), &-(self.least_squares.transpose() * normals));
        placed
    }

    pub fn is_switch(&self) -> bool {
        self.spread.is_none()
    }

    /// v, at a point such as the full fit's.
    pub fn sharpness(&self, point: &Vector) -> f64 {
        -point[self.last()]
    }

    /// In units of the action's own deviation, which a switch is given.
    pub fn sigma(&self, point: &Vector) -> f64 {
        self.spread
            .map_or(1.0, |spread| spread / self.sharpness(point))
    }

    /// The mean's weights over σ.
    pub fn weights(&self, point: &Vector) -> Vector {
        let least_squares = self
            .least_squares
            .clone()
            .resize_vertically(self.last(), 0.0);
        point.rows(0, self.last()) + least_squares * self.sharpness(point)
    }

    pub fn full(&self) -> &Vector {
        &self.problem.full.point
    }

    pub fn at_fit(&self) -> AtFit {
        (self.rows.clone(), self.problem.full.point.clone())
    }
}

pub type AtFit = (Arc<CensoredRows>, Vector);

/// For each output, unless it has no noise.
#[derive(Serialize, Deserialize)]
pub struct CensoredResiduals(pub Vec<Option<AtFit>>);

#[typetag::serde]
impl Residualiser for CensoredResiduals {
    fn of(&self, block: &Block) -> Residuals {
        let mut all = Residuals::zeros(self.0.len(), block.rows());
        for (output, own) in self.0.iter().enumerate() {
            if let Some((rows, point)) = own {
                let own = concave::residuals(rows.layout(), &rows.of_encoded(block), point);
                all.residual.set_row(output, &own.residual.row(0));
                all.variance.set_row(output, &own.variance.row(0));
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
