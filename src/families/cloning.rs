//! Behavioural cloning for the linear families: on some of the terms, or under a penalty.
//!
//! Priors and penalties act on weights per standard deviation, or per unit of an indicator.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::proximal::Penalty;
use crate::Result;
use crate::base::linalg::{Matrix, Vector};
use crate::data::{Columns, Selection};
use crate::design::{Dataset, Encoding, Subset};
use crate::options::Method;
use crate::policy::{Body, ContinuousAction, Linear, Model};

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
    /// The weights are rows of `width`, each ending in an intercept, which only `prior` penalises.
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
    /// These name every discrete action, or every dimension of a continuous one.
    pub outputs: Vec<String>,
    /// They are outputs × (terms, then the intercept). A Boltzmann policy's are centred over the
    /// actions.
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

    /// A row holds the free terms and then the intercept's column, which is zero if there is none.
    pub(super) fn width(&self) -> usize {
        self.terms.len() + 1
    }

    /// Turns rows of all the terms into standardised rows of [`Self::width`].
    pub(super) fn values(&self, terms: &Columns) -> Vec<f64> {
        let mut values = Vec::with_capacity(terms.rows().len() * self.width());
        for row in terms.rows() {
            let standardised = |term: &FreeTerm| (row[term.index] - term.centre) / term.scale;
            values.extend(self.terms.iter().map(standardised));
            values.push(f64::from(self.encoding.intercept));
        }
        values
    }

    /// Turns weights of width × outputs into those of a [`Cloned`].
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

impl Cloned {
    /// `kept` holds the units that it was free to read.
    pub fn model(&self, data: &Dataset, kept: &Subset) -> Model {
        let rows = self
            .weights
            .row_iter()
            .map(|row| row.iter().copied().collect());
        let linear = Linear {
            weights: rows.collect(),
            shared: Vec::new(),
            sigma: self.sigma.clone(),
        };
        let continuous = vec![ContinuousAction::PLAIN; self.sigma.len()];
        let mut model = Model::new(&self.family, data, kept, Body::Linear(linear), continuous);
        if !self.sigma.is_empty() {
            // It also has weights for the dimensions that never vary.
            model.places = (0..self.sigma.len()).collect();
        }
        model
    }
}
