//! Starts networks, and takes them through rounds of training.

use rand::Rng;

use super::rows::Rows;
use super::schedule::Schedule;
use crate::Result;
use crate::base::linalg::{Matrix, damped_inverse_factor};
use crate::base::random::{normal, stream};
use crate::compute::{Arena, Course, Trainee, Training};
use crate::policy::Network;

/// Lets dependent inputs be regressed on.
const RIDGE: f64 = 1e-3;
/// The last layer starts this much smaller, so that the first predictions are cautious.
const LAST_LAYER_SPREAD: f64 = 0.1;

/// One policy: a network for each fold.
#[derive(Clone)]
pub struct Team {
    pub states: Vec<Vec<f32>>,
    /// Teams of the same run get the same batches.
    pub run: u64,
    /// Each row's log-likelihood under its fold's network, when last scored.
    pub scores: Vec<f32>,
}

pub struct Coach {
    pub rows: Rows,
    pub arena: Arena,
    pub schedule: Schedule,
    /// The inverse of the inputs' second moments.
    precision: Matrix,
    seed: u64,
}

impl Coach {
    pub fn new(rows: Rows, seed: u64) -> Self {
        let unseen = if rows.is_cross_fitted() {
            rows.len() / rows.folds.len()
        } else {
            0
        };
        Self {
            arena: Arena::new(rows.perceptron),
            schedule: Schedule::new(rows.perceptron, rows.len(), rows.len() - unseen),
            precision: inverse(&rows.second_moments, RIDGE),
            rows,
            seed,
        }
    }

    /// For the first few folds.
    pub fn untrained(&self, folds: usize, dropped: &[usize]) -> Team {
        let lassos = self.rows.inputs.lassos();
        let spread = |layer: usize| {
            let is_last = layer == self.rows.perceptron.layers;
            let factor = if is_last { LAST_LAYER_SPREAD } else { 1.0 };
            factor / (self.arena.weights(layer).rows as f64).sqrt()
        };
        let start = |fold: usize| {
            let mut random = stream(self.seed, &[1, fold as u64]);
            let weight = |layer: usize| (spread(layer) * normal(&mut random)) as f32;
            let mut state = self.arena.start(&lassos, weight);
            for &input in dropped {
                self.arena.drop_input(&mut state, input);
            }
            state
        };
        Team {
            states: (0..folds).map(start).collect(),
            run: 0,
            scores: Vec::new(),
        }
    }

    /// A team that reads, in place of some inputs, their linear prediction from the others.
    pub fn without(&self, parent: &Team, dropped: &[usize]) -> Team {
        // With precision P, the prediction of the inputs D is −(P_DD)⁻¹·P_DK times the others.
        let across = self.precision.select_columns(dropped);
        let within = inverse(&across.select_rows(dropped), 0.0);
        let grid = self.arena.weights(0);
        let child = |parent: &Vec<f32>| {
            let weight = |at: usize, unit: usize| parent[grid.row(dropped[at])][unit].into();
            let passed = &across * (&within * Matrix::from_fn(dropped.len(), grid.columns, weight));
            let mut state = parent.clone();
            for (input, passed) in passed.row_iter().enumerate() {
                for (weight, &passed) in state[grid.row(input)].iter_mut().zip(&passed) {
                    *weight -= passed as f32;
                }
            }
            for &input in dropped {
                self.arena.drop_input(&mut state, input);
            }
            state
        };
        Team {
            states: parent.states.iter().map(child).collect(),
            run: parent.run,
            scores: Vec::new(),
        }
    }

    /// A trained state, apart from its rows.
    pub fn network(&self, state: &[f32]) -> Network {
        let layer = |layer: usize| {
            let grid = self.arena.weights(layer);
            (0..grid.rows)
                .map(|row| state[grid.row(row)].to_vec())
                .collect()
        };
        Network {
            inputs: self.rows.inputs.sources.clone(),
            turns: self.rows.inputs.turns(),
            layers: (0..=self.rows.perceptron.layers).map(layer).collect(),
        }
    }

    /// Of one team.
    pub fn steps_in(&self, rounds: std::ops::Range<usize>) -> usize {
        self.rows.folds.len() * self.schedule.steps[rounds].iter().sum::<usize>()
    }

    /// The ridge penalty that a team's networks pay, in nats per step.
    pub fn penalty(&self, team: &Team) -> f64 {
        let layers =
            (0..=self.rows.perceptron.layers).map(|layer| self.arena.weights(layer).span());
        let weights = layers.flat_map(|span| {
            team.states
                .iter()
                .flat_map(move |state| &state[span.clone()])
        });
        let squares: f64 = weights.map(|&weight| f64::from(weight).powi(2)).sum();
        0.5 * self.schedule.ridge() * squares / team.states.len() as f64
    }

    /// Trains the teams through a round, and scores them.
    pub fn train(&self, teams: &mut [Team], round: usize) -> Result<()> {
        self.take(teams, self.schedule.course(round))
    }

    pub fn score(&self, teams: &mut [Team]) -> Result<()> {
        let mut course = self.schedule.course(0);
        course.paces.clear();
        self.take(teams, course)
    }

    fn take(&self, teams: &mut [Team], course: Course) -> Result<()> {
        let sizes: Vec<usize> = teams.iter().map(|team| team.states.len()).collect();
        let mut trainees = Vec::new();
        for team in teams.iter_mut() {
            for (fold, state) in team.states.drain(..).enumerate() {
                let scored = self.rows.folds.rows_of(fold);
                trainees.push(Trainee {
                    state,
                    unseen: if self.rows.is_cross_fitted() {
                        scored.clone()
                    } else {
                        0..0
                    },
                    scored,
                    shuffle: stream(self.seed, &[2, team.run, fold as u64]).next_u64(),
                });
            }
        }
        let mut trained = self
            .rows
            .resident
            .run(Training { course, trainees })?
            .into_iter();
        for (team, size) in teams.iter_mut().zip(sizes) {
            team.scores.clear();
            for network in trained.by_ref().take(size) {
                team.states.push(network.state);
                team.scores.extend(network.scores);
            }
        }
        Ok(())
    }
}

fn inverse(matrix: &Matrix, ridge: f64) -> Matrix {
    match damped_inverse_factor(matrix, ridge) {
        Some(factor) => factor.transpose() * factor,
        None => Matrix::identity(matrix.nrows(), matrix.ncols()),
    }
}
