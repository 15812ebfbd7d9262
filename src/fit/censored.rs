//! Linear Gaussian policies whose actions were clipped: a Tobit likelihood for each dimension.
//!
//! Rows hold the whitened terms and then e, the least-squares residual over its spread s. The score
//! t = w·z − v·e is (mean − action)/σ for σ = s/v and mean = (least squares + σ·w)·z, and the
//! likelihood is concave in (w, v).

use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::Arc;

use super::concave::{Objective, Problem, Sharpness, Source, Status};
use super::gaussian::Regression;
use super::{
    At, Clusters, Fit, Fitter, Linear, Precision, Residuals, Scores, Space, Steps, Summary, Survey,
};
use crate::Result;
use crate::base::linalg::{Matrix, Vector};
use crate::compute::Head;
use crate::compute::{Layout, Store};
use crate::data::Block;
use crate::model::{NOISE_FLOOR, Subset};

pub struct Censored<'a> {
    space: &'a Space,
    rows: usize,
    dimensions: Vec<Dimension<'a>>,
    summary: Summary,
}

struct Dimension<'a> {
    source: Arc<Source<'a>>,
    problem: Problem<'a>,
    /// The least-squares weights over s.
    pilot: Vector,
}

impl<'a> Dimension<'a> {
    fn new(
        steps: &'a Steps,
        survey: &Survey,
        space: &Space,
        regression: &Regression,
        output: usize,
    ) -> Result<Self> {
        let (design, dimension, spread) = (
            &space.design,
            survey.varying[output],
            regression.spread(output),
        );
        let layout = Layout {
            head: Head::Censored,
            width: design.width() + 1,
            outputs: 1,
        };
        let bounds = steps.bounds[dimension];
        let label = Box::new(move |action: &[f64]| bounds.side(action[dimension]) as u32);
        let source = Arc::new(Source {
            steps,
            layout,
            affine: regression.affine(steps, design, output..output + 1),
            reads_actions: true,
            label,
        });
        let reader = source.clone();
        let store = Store::new(
            &steps.backend,
            layout,
            steps.parts(),
            steps.budget() / space.outputs,
            move |part| Ok(reader.rows(&steps.read(part)?)),
        );

        let known = (!steps.settings.sigma.is_empty())
            .then(|| spread / regression.known_sigma(steps, output));
        let sharpness = Sharpness {
            rows: survey.inside[dimension] as f64,
            limit: known.map_or(spread / NOISE_FLOOR, |known| 2.0 * known),
        };
        let pilot: Vector = regression.design_weights().column(output) / spread;
        let with_last =
            |weights: Vector, last: f64| weights.resize_vertically(design.width(), 0.0).push(last);
        let constant = known.unwrap_or(spread);
        let origin = with_last(&pilot * -constant, -constant);
        let start = with_last(Vector::zeros(0), -known.unwrap_or(1.0));
        let pinned = Matrix::from_fn(layout.width, usize::from(known.is_some()), |row, _| {
            f64::from(row == design.width())
        });
        let objective = Objective {
            store,
            rows: survey.rows() as f64,
            sharpness: Some(sharpness),
        };
        Ok(Self {
            source,
            problem: Problem::new(objective, None, origin, start, pinned)?,
            pilot,
        })
    }

    /// cᵀ(w + v·pilot) = 0, for each of the design's normals c.
    fn normals(&self, normals: &Matrix) -> Matrix {
        let last = self.source.layout.width - 1;
        let mut placed = normals.clone().resize_vertically(last + 1, 0.0);
        placed.set_row(last, &-(self.pilot.transpose() * normals));
        placed
    }

    fn sharpness(&self) -> f64 {
        -self.problem.full.point[self.source.layout.width - 1]
    }

    /// The mean's weights over σ.
    fn weights(&self) -> Vector {
        let width = self.source.layout.width - 1;
        self.problem.full.point.rows(0, width)
            + self.pilot.clone().resize_vertically(width, 0.0) * self.sharpness()
    }
}

impl<'a> Censored<'a> {
    pub fn new(steps: &'a Steps, survey: &Survey, space: &'a Space) -> Result<Self> {
        let (design, regression) = (&space.design, Regression::new(steps, survey, &space.design));
        let dimensions: Vec<Dimension> = (0..space.outputs)
            .map(|output| Dimension::new(steps, survey, space, &regression, output))
            .collect::<Result<_>>()?;
        let sigma = |output: usize| regression.spread(output) / dimensions[output].sharpness();
        let log_likelihood = |output: usize| {
            let unit =
                0.5 * TAU.ln() + (regression.spread(output) * regression.deviation[output]).ln();
            dimensions[output].problem.full.supremum()
                - survey.inside[survey.varying[output]] as f64 * unit
        };
        let weights: Vec<Vector> = (0..space.outputs)
            .map(|output| dimensions[output].weights() * sigma(output))
            .collect();
        // A small noise also leaves the weights loose, and is not separation.
        let diverging = dimensions
            .iter()
            .filter(|own| own.problem.full.status == Status::Separated && own.sharpness() < 100.0);
        let diverging: Vec<Vector> = diverging
            .map(|own| own.problem.full.step.rows(0, design.rank()).into_owned())
            .collect();
        let summary = Summary {
            log_likelihood: (0..space.outputs).map(log_likelihood).sum(),
            weights: regression.in_log_units(design, Matrix::from_columns(&weights)),
            sigma: (0..space.outputs)
                .map(|output| sigma(output) * regression.deviation[output])
                .collect(),
            separation: (!diverging.is_empty())
                .then(|| design.leading_terms(&Matrix::from_columns(&diverging))),
            deterministic: (0..space.outputs)
                .filter(|&output| sigma(output) <= NOISE_FLOOR && steps.settings.sigma.is_empty())
                .collect(),
            converged: dimensions
                .iter()
                .all(|own| own.problem.full.status != Status::Stalled),
        };
        Ok(Self {
            space,
            rows: survey.rows(),
            dimensions,
            summary,
        })
    }

    fn normals(&self, subset: &Subset, output: usize) -> Matrix {
        self.dimensions[output].normals(self.space.normals(subset).of(output))
    }
}

impl Fitter for Censored<'_> {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn fit(&self, subsets: &[Subset], precision: Precision) -> Result<Vec<Fit>> {
        let mut totals = vec![(0.0, true); subsets.len()];
        for (output, dimension) in self.dimensions.iter().enumerate() {
            let fits = dimension.problem.restricted(
                subsets.len(),
                |index| self.normals(&subsets[index], output),
                precision,
                |fit| (fit.statistic, fit.converged),
            )?;
            for (total, (statistic, converged)) in totals.iter_mut().zip(fits) {
                *total = (total.0 + statistic.max(0.0), total.1 && converged);
            }
        }
        Ok(subsets
            .iter()
            .zip(totals)
            .map(|(subset, (statistic, converged))| {
                Fit::ratio(statistic, self.space.df(subset), self.rows, converged)
            })
            .collect())
    }
}

impl Linear for Censored<'_> {
    fn whitened_weights(&self) -> Matrix {
        Matrix::from_columns(
            &self
                .dimensions
                .iter()
                .map(Dimension::weights)
                .collect::<Vec<_>>(),
        )
        .resize_vertically(self.space.design.rank(), 0.0)
    }

    fn residuals(&self, block: &Block) -> Residuals {
        let mut residuals = Residuals::zeros(self.space.outputs, block.rows());
        for (output, dimension) in self
            .dimensions
            .iter()
            .enumerate()
            .filter(|(output, _)| !self.summary.deterministic.contains(output))
        {
            dimension.source.residuals(
                block,
                &dimension.problem.full.point,
                output,
                &mut residuals,
            );
        }
        residuals
    }

    fn scores(&self, units: Range<usize>, clusters: &Clusters, at: At) -> Result<Vec<Vec<Scores>>> {
        let mut all: Vec<Vec<Scores>> = units.clone().map(|_| Vec::new()).collect();
        for (output, dimension) in self.dimensions.iter().enumerate() {
            let normals: Vec<Matrix> = units
                .clone()
                .map(|unit| self.normals(&self.space.units.all_but(unit), output))
                .collect();
            let scores = dimension
                .problem
                .scores(&dimension.source, &normals, clusters, at)?;
            all.iter_mut()
                .zip(scores)
                .for_each(|(unit, scores)| unit.push(scores));
        }
        Ok(all)
    }
}
