//! How long and how fast networks train.
//!
//! Round 0 trains the full policy from nothing. Each later round is three times as long as the one
//! before, and ends at a rate of zero, so that its networks can be scored.

use crate::compute::{Course, Pace, Perceptron};

pub const ROUNDS: usize = 4;
/// For a log of the usual length.
const STEPS: [f64; ROUNDS] = [1500.0, 150.0, 450.0, 1350.0];
const RATES: [f32; ROUNDS] = [0.015, 0.005, 0.008, 0.01];
const USUAL_ROWS: f64 = 30_000.0;
/// Steps grow with the root of the rows, within these multiples.
const LEAST_LENGTH: f64 = 1.0 / 3.0;
const MOST_LENGTH: f64 = 4.0;
const WARM_UP_STEPS: f32 = 10.0;
/// The lasso grows over this share of round 0. At full strength from the start, it would keep
/// whichever of two correlated inputs came first.
const LASSO_ONSET: f32 = 0.4;
/// The precision of each weight's prior is this many times the weights per row, within limits.
const PRECISION_PER_CROWDING: f64 = 12.0;
const LEAST_PRECISION: f64 = 3.0;
const MOST_PRECISION: f64 = 50.0;

pub struct Schedule {
    perceptron: Perceptron,
    training_rows: f64,
    pub steps: [usize; ROUNDS],
}

impl Schedule {
    pub fn new(perceptron: Perceptron, rows: usize, training_rows: usize) -> Self {
        let length = (rows as f64 / USUAL_ROWS)
            .sqrt()
            .clamp(LEAST_LENGTH, MOST_LENGTH);
        Self {
            perceptron,
            training_rows: training_rows as f64,
            steps: STEPS.map(|steps| (length * steps) as usize),
        }
    }

    pub fn course(&self, round: usize) -> Course {
        let steps = self.steps[round] as f32;
        let pace = |step: usize| {
            let taken = step as f32;
            let warmed = ((taken + 1.0) / WARM_UP_STEPS).min(1.0);
            let onset = if round == 0 {
                taken / (LASSO_ONSET * steps)
            } else {
                1.0
            };
            Pace {
                rate: RATES[round] * warmed * (1.0 - taken / steps),
                // The mean gradient's noise is that of one row, over the root of their number.
                lasso: onset.min(1.0).powi(2) / self.training_rows.sqrt() as f32,
            }
        };
        Course {
            perceptron: self.perceptron,
            steps_before: self.steps[..round].iter().sum(),
            paces: (0..self.steps[round]).map(pace).collect(),
            ridge: self.ridge() as f32,
        }
    }

    pub fn ridge(&self) -> f64 {
        let crowding = self.perceptron.parameters() as f64 / self.training_rows;
        let precision = (PRECISION_PER_CROWDING * crowding).clamp(LEAST_PRECISION, MOST_PRECISION);
        precision / self.training_rows
    }
}
