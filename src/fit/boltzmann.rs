//! Linear Boltzmann policies.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::concave::{Objective, Problem, Source, Status};
use super::{
    At, Clusters, Fit, Fitter, Linear, Precision, Residuals, Scores, Space, Steps, Summary, Survey,
    collapse,
};
use crate::Result;
use crate::base::linalg::{Matrix, Vector};
use crate::compute::Head;
use crate::compute::{Layout, Rows, Store};
use crate::data::Block;
use crate::model::{Choices, Subset};

pub struct Boltzmann<'a> {
    space: &'a Space,
    rows: usize,
    source: Arc<Source<'a>>,
    problem: Problem<'a>,
    summary: Summary,
}

impl<'a> Boltzmann<'a> {
    pub fn new(
        steps: &'a Steps,
        survey: &Survey,
        choices: &'a Choices,
        space: &'a Space,
    ) -> Result<Self> {
        let (design, rows) = (&space.design, survey.rows());
        let layout = Layout {
            head: Head::Softmax,
            width: design.width(),
            outputs: space.outputs,
        };
        let source = Arc::new(Source {
            steps,
            layout,
            affine: design.affine(),
            reads_actions: false,
            label: Box::new(|action| choices.label(action)),
        });
        let (store, pilot) = match collapse(steps)? {
            Some(distinct) => (
                source.held(
                    Rows {
                        counts: distinct.counts,
                        ..source.rows(&distinct.block)
                    },
                    false,
                ),
                None,
            ),
            None => {
                let reader = source.clone();
                let load = move |part| Ok(reader.rows(&steps.read(part)?));
                let mut taken = 0;
                // The pilot is at most an eighth of the log.
                let every = (8 * steps.sample.rows()).div_ceil(rows).min(8);
                let few = steps.sample.filtered(|_| {
                    taken += 1;
                    taken % every == 0
                });
                let pilot = (few.rows() > 6 * layout.parameters()).then(|| Objective {
                    store: source.held(source.rows(&few), true),
                    rows: few.rows() as f64,
                    sharpness: None,
                });
                (
                    Store::new(&steps.backend, layout, steps.parts(), steps.budget(), load),
                    pilot,
                )
            }
        };
        let origin = Vector::from_fn(layout.parameters(), |index, _| {
            match index % layout.width == design.rank() {
                true => (choices.counts[1 + index / layout.width] as f64
                    / choices.counts[0] as f64)
                    .ln(),
                false => 0.0,
            }
        });
        let objective = Objective {
            store,
            rows: rows as f64,
            sharpness: None,
        };
        let problem = Problem::new(
            objective,
            pilot,
            origin.clone(),
            origin,
            Matrix::zeros(layout.parameters(), 0),
        )?;

        let (full, by_output) = (&problem.full, |weights: &Vector| {
            Matrix::from_column_slice(layout.width, layout.outputs, weights.as_slice())
        });
        let polish = &full.step * f64::from(full.status == Status::Converged);
        let summary = Summary {
            log_likelihood: full.supremum().min(0.0),
            weights: design.raw_weights(&by_output(&(&full.point + polish))),
            sigma: Vec::new(),
            separation: (full.status == Status::Separated).then(|| {
                design.leading_terms(&by_output(&full.step).rows(0, design.rank()).into_owned())
            }),
            deterministic: Vec::new(),
            converged: full.status != Status::Stalled,
        };
        Ok(Self {
            space,
            rows,
            source,
            problem,
            summary,
        })
    }

    /// Each output's normals, placed at its own weights.
    fn normals(&self, subset: &Subset) -> Matrix {
        let (normals, layout) = (self.space.normals(subset), self.source.layout);
        let mut placed = Matrix::zeros(
            layout.parameters(),
            (0..layout.outputs)
                .map(|output| normals.of(output).ncols())
                .sum(),
        );
        let mut column = 0;
        for (output, own) in (0..layout.outputs).map(|output| (output, normals.of(output))) {
            placed
                .view_mut((output * layout.width, column), own.shape())
                .copy_from(own);
            column += own.ncols();
        }
        placed
    }
}

impl Fitter for Boltzmann<'_> {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn fit(&self, subsets: &[Subset], precision: Precision) -> Result<Vec<Fit>> {
        let fits = self.problem.restricted(
            subsets.len(),
            |index| self.normals(&subsets[index]),
            precision,
            |fit| (fit.statistic, fit.converged),
        )?;
        Ok(subsets
            .par_iter()
            .zip(fits)
            .map(|(subset, (statistic, converged))| {
                Fit::ratio(statistic, self.space.df(subset), self.rows, converged)
            })
            .collect())
    }
}

impl Linear for Boltzmann<'_> {
    fn whitened_weights(&self) -> Matrix {
        let Layout { width, outputs, .. } = self.source.layout;
        Matrix::from_column_slice(width, outputs, self.problem.full.point.as_slice())
            .resize_vertically(self.space.design.rank(), 0.0)
    }

    fn residuals(&self, block: &Block) -> Residuals {
        let mut residuals = Residuals::zeros(self.space.outputs, block.rows());
        // A policy that explains every action leaves only rounding.
        if self.summary.log_likelihood < -0.1 {
            self.source
                .residuals(block, &self.problem.full.point, 0, &mut residuals);
        }
        residuals
    }

    fn scores(&self, units: Range<usize>, clusters: &Clusters, at: At) -> Result<Vec<Vec<Scores>>> {
        let normals: Vec<Matrix> = units
            .map(|unit| self.normals(&self.space.units.all_but(unit)))
            .collect();
        Ok(self
            .problem
            .scores(&self.source, &normals, clusters, at)?
            .into_iter()
            .map(|scores| vec![scores])
            .collect())
    }
}
