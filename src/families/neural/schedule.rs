//! The training schedule: steps, batch sizes, learning rates and penalties.
//!
//! Round 0 trains the full policy from scratch. After round 1, each is three times as long as the
//! one before. Every round ends at a learning rate of zero, so that its networks can be scored.

use crate::compute::{MAX_BATCH, MIN_BATCH, Pace, Perceptron, TrainingConfig};

pub const ROUNDS: usize = 4;
/// These are the steps for a log of `USUAL_ROWS`.
const STEPS: [f64; ROUNDS] = [1500.0, 150.0, 450.0, 1350.0];
const RATES: [f32; ROUNDS] = [0.015, 0.005, 0.008, 0.01];
const USUAL_ROWS: f64 = 30_000.0;
/// The rows drawn grow with the root of the log's, from this multiple on.
const MIN_LENGTH: f64 = 1.0 / 3.0;
/// The batch grows in place of the steps. It also grows with the inputs, whose axes cost the same for
/// any batch, as long as this multiple of the steps is left.
const MIN_STEPS: f64 = 0.25;
/// A linear policy has no features to learn, and needs this share of the steps.
const LINEAR_SHARE: f64 = 0.25;
const WARM_UP_STEPS: f32 = 10.0;
/// The lasso grows over this share of round 0. At full strength from the start, it would keep
/// whichever of two correlated inputs came first.
const LASSO_ONSET: f32 = 0.4;
/// The precision of each weight's prior is this many times the weights per row, within limits.
const PRECISION_FACTOR: f64 = 12.0;
const MIN_PRECISION: f64 = 3.0;
const MAX_PRECISION: f64 = 50.0;
/// The paper's network has only a weak prior, which keeps a greedy agent's weights finite.
const PAPERS_PRECISION: f64 = 1.0 / 9.0;
/// Its few units need large weights, and so learn at this multiple of the rates.
const PAPERS_RATE: f32 = 2.0;

pub struct Schedule {
    perceptron: Perceptron,
    is_papers: bool,
    training_rows: f64,
    batch: usize,
    steps: [usize; ROUNDS],
}

impl Schedule {
    pub fn new(perceptron: Perceptron, is_papers: bool, rows: usize, training_rows: usize) -> Self {
        // Round 0 must draw every row.
        let one_pass = training_rows as f64 / (STEPS[0] * MIN_BATCH as f64);
        let length = (rows as f64 / USUAL_ROWS)
            .sqrt()
            .max(MIN_LENGTH)
            .max(one_pass);
        let for_width =
            (perceptron.inputs.next_power_of_two() / MIN_BATCH).min((length / MIN_STEPS) as usize);
        let growth = 1 << (length as usize).max(for_width).max(1).ilog2();
        let batch = (MIN_BATCH * growth).min(MAX_BATCH);
        let share = if perceptron.layers == 0 {
            LINEAR_SHARE
        } else {
            1.0
        };
        let length = one_pass.max(share * length) * MIN_BATCH as f64 / batch as f64;
        Self {
            perceptron,
            is_papers,
            training_rows: training_rows as f64,
            batch,
            steps: STEPS.map(|steps| (length * steps) as usize),
        }
    }

    pub fn config(&self, round: usize) -> TrainingConfig {
        let steps = self.steps[round] as f32;
        let rate = RATES[round] * if self.is_papers { PAPERS_RATE } else { 1.0 };
        let pace = |step: usize| {
            let taken = step as f32;
            let warmed = ((taken + 1.0) / WARM_UP_STEPS).min(1.0);
            let onset = if self.is_papers {
                0.0
            } else if round == 0 {
                taken / (LASSO_ONSET * steps)
            } else {
                1.0
            };
            Pace {
                rate: rate * warmed * (1.0 - taken / steps),
                // The mean gradient's noise is that of one row, over the root of their number.
                lasso: onset.min(1.0).powi(2) / self.training_rows.sqrt() as f32,
            }
        };
        TrainingConfig {
            perceptron: self.perceptron,
            batch: self.batch,
            steps_before: self.steps[..round].iter().sum(),
            paces: (0..self.steps[round]).map(pace).collect(),
            ridge: self.ridge() as f32,
        }
    }

    pub fn ridge(&self) -> f64 {
        let weights_per_row = self.perceptron.parameters() as f64 / self.training_rows;
        let precision = (PRECISION_FACTOR * weights_per_row).clamp(MIN_PRECISION, MAX_PRECISION);
        match self.is_papers {
            true => PAPERS_PRECISION / self.training_rows,
            false => precision / self.training_rows,
        }
    }
}
