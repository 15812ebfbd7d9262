//! What the linear families share in cloning a policy: on some of the terms, or under a penalty.
//!
//! Priors and penalties act on weights per standard deviation, or per unit of an indicator.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::proximal::Penalty;
use crate::Result;
use crate::base::linalg::{Matrix, Vector, dot};
use crate::compute::{Backend, Portable, Statistic};
use crate::data::{Block, Columns, Selection};
use crate::design::{Dataset, Encoding, Subset};
use crate::options::Method;

pub trait Imitation: Sync {
    /// Refuses a method that has no meaning for the family.
    fn check(&self, _method: Method) -> Result<()> {
        Ok(())
    }

    fn fit(
        &self,
        data: &Dataset,
        rows: &Selection,
        free: FreeTerms,
        regulariser: Regulariser,
    ) -> Result<Cloned>;

    /// The log-likelihood of some rows under a policy that this family cloned.
    fn score(&self, data: &Dataset, rows: &Selection, policy: &Cloned) -> Result<Total>;
}

impl Method {
    pub(super) fn rewards_entropy(self) -> bool {
        matches!(self, Self::Shannon | Self::Tsallis)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Regulariser {
    pub method: Method,
    pub strength: f64,
}

impl Regulariser {
    /// For rows of `width` weights, each ending in an intercept, which only `prior` holds back.
    pub(super) fn penalty(self, width: usize, outputs: usize, prior: f64) -> Penalty {
        let strengths = |method: Method| {
            let applies = |index: usize| self.method == method && index % width < width - 1;
            Vector::from_fn(outputs * width, |index, _| {
                self.strength * f64::from(applies(index))
            })
        };
        Penalty {
            squares: strengths(Method::Ridge).add_scalar(prior),
            absolute: strengths(Method::Lasso),
        }
    }
}

/// A linear policy in the log's own units.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cloned {
    pub family: String,
    pub terms: Vec<String>,
    /// Every action, or every action dimension.
    pub outputs: Vec<String>,
    /// outputs × (terms, then the intercept). A Boltzmann policy's are centred over the actions.
    pub weights: Matrix,
    pub sigma: Vec<f64>,
    pub converged: bool,
}

/// The terms that a clone may use, in comparable units.
#[derive(Serialize, Deserialize)]
pub struct FreeTerms {
    pub(super) encoding: Arc<Encoding>,
    terms: Vec<FreeTerm>,
}

#[derive(Serialize, Deserialize)]
struct FreeTerm {
    index: usize,
    centre: f64,
    scale: f64,
}

impl FreeTerms {
    /// The units must treat all outputs alike.
    pub fn new(data: &Dataset, kept: &Subset) -> Self {
        let design = &data.hypotheses.design;
        let moments = &data.survey.moments;
        let zeroed = data.hypotheses.units.zeroed(kept).swap_remove(0);
        let is_free = |term: &usize| !zeroed.contains(term) && design.is_live(*term);
        let in_units = |index: usize| {
            if moments.least[index] == 0.0 && moments.most[index] == 1.0 {
                FreeTerm {
                    index,
                    centre: 0.0,
                    scale: 1.0,
                }
            } else {
                FreeTerm {
                    index,
                    centre: design.centre[index],
                    scale: design.scale[index],
                }
            }
        };
        Self {
            encoding: data.encoding.clone(),
            terms: (0..data.terms()).filter(is_free).map(in_units).collect(),
        }
    }

    /// The free terms, and then the intercept's column, which is zero if there is none.
    pub(super) fn width(&self) -> usize {
        self.terms.len() + 1
    }

    /// Rows of all the terms → rows of [`Self::width`].
    pub(super) fn values(&self, terms: &Columns) -> Vec<f64> {
        let mut values = Vec::with_capacity(terms.rows().len() * self.width());
        for row in terms.rows() {
            let standardised = |term: &FreeTerm| (row[term.index] - term.centre) / term.scale;
            values.extend(self.terms.iter().map(standardised));
            values.push(f64::from(self.encoding.intercept));
        }
        values
    }

    /// width × outputs → the weights of a [`Cloned`].
    pub(super) fn in_log_units(&self, weights: &Matrix) -> Matrix {
        let intercept = self.encoding.terms.len();
        let mut raw = Matrix::zeros(weights.ncols(), intercept + 1);
        raw.set_column(intercept, &weights.row(self.terms.len()).transpose());
        for (row, term) in self.terms.iter().enumerate() {
            let slopes = weights.row(row).transpose() / term.scale;
            raw.column_mut(intercept).axpy(-term.centre, &slopes, 1.0);
            raw.set_column(term.index, &slopes);
        }
        raw
    }
}

/// How likely an action is, given a linear policy's score for each output.
pub(super) trait Density: Portable {
    fn ln_density(&self, scores: &[f64], action: &[f64]) -> f64;
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Total {
    pub log_likelihood: f64,
    pub rows: usize,
}

impl Cloned {
    pub(super) fn score(
        &self,
        data: &Dataset,
        rows: &Selection,
        density: impl Density,
    ) -> Result<Total> {
        let scoring = Scoring {
            encoding: data.encoding.clone(),
            weights: self.weights.transpose(),
            density,
        };
        data.executor.fold("scoring held-out steps", &scoring, rows)
    }
}

#[derive(Serialize, Deserialize)]
struct Scoring<D> {
    encoding: Arc<Encoding>,
    /// (terms, then the intercept) × outputs.
    weights: Matrix,
    density: D,
}

impl<D: Density> Statistic for Scoring<D> {
    type Value = Total;

    fn zero(&self) -> Total {
        Total::default()
    }

    fn of(&self, block: Block, _: &Backend) -> Result<Total> {
        let block = self.encoding.encode(block)?;
        let of_row = |(terms, action): (&[f64], &[f64])| {
            let outputs = self.weights.as_slice().chunks_exact(terms.len() + 1);
            let scores: Vec<f64> = outputs
                .map(|own| dot(own, terms) + own[terms.len()])
                .collect();
            self.density.ln_density(&scores, action)
        };
        let steps = block.features.rows().zip(block.actions.rows());
        Ok(Total {
            log_likelihood: steps.map(of_row).sum(),
            rows: block.rows(),
        })
    }

    fn merge(&self, total: &mut Total, later: Total) -> Result<()> {
        total.log_likelihood += later.log_likelihood;
        total.rows += later.rows;
        Ok(())
    }

    fn size(&self) -> Option<usize> {
        Some(2)
    }
}
