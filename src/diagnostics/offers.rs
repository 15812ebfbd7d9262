//! A block in the long format of a conditional logit, with a row for each action on offer.
//!
//! A shared term's score is Σ (y − p)·z over those rows. Its variance is Σ p·(z − E[z])².

use std::ops::Range;

use super::excess::Excess;
use crate::base::linalg::{Matrix, Vector, dot};
use crate::compute::Table;
use crate::data::Block;
use crate::design::{Choices, Dataset};
use crate::families::Residuals;

/// This keeps a term that never varies from dividing by zero.
const TINY: f64 = 1e-30;

pub struct Offers {
    /// For each of the block's rows, the range of its offers.
    pub decisions: Vec<Range<usize>>,
    /// Each offer's index in the block's rows × the actions of the choice set.
    pub cells: Vec<usize>,
    pub probability: Vec<f64>,
    /// The residual is y − p.
    pub residual: Vec<f64>,
}

/// What the shared terms' scores show.
pub struct SharedScores {
    /// The scores are rows × terms, with a spare column.
    pub scores: Table,
    /// See [`noise`](super::noise).
    pub excess_variance: Vec<Excess>,
    pub rarity: Vec<f64>,
}

impl Offers {
    /// `block` is encoded.
    pub fn new(data: &Dataset, block: &Block, residuals: &Residuals) -> Self {
        Self::among(
            &data.survey.choices,
            data.encoding.terms.shared().len(),
            block,
            residuals,
        )
    }

    /// `shared` is the number of terms that each action has.
    pub fn among(
        choices: &Choices,
        shared: usize,
        block: &Block,
        Residuals { residual, .. }: &Residuals,
    ) -> Self {
        let actions = block.per_action.width / shared;
        let mut offers = Self {
            decisions: Vec::new(),
            cells: Vec::new(),
            probability: Vec::new(),
            residual: Vec::new(),
        };
        for (row, label) in choices.labels(&block.actions).into_iter().enumerate() {
            let start = offers.cells.len();
            let of_outputs = residual.column(row);
            let residuals = [-of_outputs.sum()]
                .into_iter()
                .chain(of_outputs.iter().copied());
            for (class, (&action, residual)) in choices.columns.iter().zip(residuals).enumerate() {
                if block.offers(row, action) {
                    offers.cells.push(row * actions + action);
                    offers
                        .probability
                        .push((f64::from(class == label as usize) - residual).max(0.0));
                    offers.residual.push(residual);
                }
            }
            offers.decisions.push(start..offers.cells.len());
        }
        offers
    }

    /// Returns a column for each shared term, divided by how much the term differs among a row's
    /// actions.
    pub fn terms(&self, scales: &[f64], block: &Block) -> Matrix {
        let value = |offer: usize, term: usize| {
            block.per_action.values[self.cells[offer] * scales.len() + term]
        };
        let divisor = |term: usize| {
            if scales[term] > 0.0 {
                scales[term]
            } else {
                1.0
            }
        };
        Matrix::from_fn(self.cells.len(), scales.len(), |offer, term| {
            value(offer, term) / divisor(term)
        })
    }

    /// Subtracts from each value its expectation within the decision.
    pub fn centre(&self, values: &mut [f64]) {
        for decision in &self.decisions {
            let mean = dot(
                &values[decision.clone()],
                &self.probability[decision.clone()],
            );
            values[decision.clone()]
                .iter_mut()
                .for_each(|value| *value -= mean);
        }
    }

    pub fn centred(&self, mut columns: Matrix) -> Matrix {
        columns
            .as_mut_slice()
            .chunks_exact_mut(self.cells.len())
            .for_each(|column| self.centre(column));
        columns
    }

    /// Returns Σ p·value², for values that are centred.
    pub fn variance(&self, values: &[f64]) -> f64 {
        values
            .iter()
            .zip(&self.probability)
            .map(|(value, p)| p * value * value)
            .sum()
    }

    /// Computes the score of each term with the others projected out. `centred` holds the terms.
    pub fn shared_scores(&self, data: &Dataset, centred: &Matrix) -> SharedScores {
        let whitening = &data.hypotheses.shared.whitening;
        let isolated = centred * (whitening * whitening.transpose());
        let rows = self.decisions.len();
        let mut found = SharedScores {
            scores: Table::zeros(rows, isolated.ncols() + 1),
            excess_variance: Vec::new(),
            rarity: Vec::new(),
        };
        for (term, values) in isolated
            .as_slice()
            .chunks_exact(self.cells.len())
            .enumerate()
        {
            let expected = self.variance(values);
            let values =
                Vector::from_column_slice(values) / (expected / rows as f64).sqrt().max(TINY);
            let [mut surplus, mut squared_surplus, mut fourth] = [0.0; 3];
            for (decision, out) in self.decisions.iter().zip(found.scores.rows_mut()) {
                let values = &values.as_slice()[decision.clone()];
                let moment = |power: i32| {
                    values
                        .iter()
                        .zip(&self.probability[decision.clone()])
                        .map(|(value, p)| p * value.powi(power))
                        .sum::<f64>()
                };
                let score = dot(values, &self.residual[decision.clone()]);
                out[term] = score as f32;
                surplus += score * score - moment(2);
                squared_surplus += (score * score - moment(2)).powi(2);
                fourth += moment(4);
            }
            found.excess_variance.push(Excess::new(
                surplus / squared_surplus.sqrt().max(TINY),
                1.0 + surplus / rows as f64,
            ));
            // A term that varies only outside the sample is as rare as can be.
            let kurtosis = if expected > TINY {
                fourth / rows as f64
            } else {
                f64::INFINITY
            };
            found.rarity.push((kurtosis / data.steps()).min(1.0));
        }
        found
    }
}
