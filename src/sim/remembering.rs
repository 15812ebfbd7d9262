//! A learner that never repeats a training, for studies whose cases begin alike.

use super::controller::Controller;
use super::environment::{Agent, Environment};
use super::episode::Episode;
use super::learner::Learner;
use crate::Result;

pub struct Remembering<'a, E> {
    learner: Learner<'a, E>,
    trainings: Vec<Training>,
}

struct Training {
    seed: u64,
    omega: Vec<f64>,
    outcome: Controller,
}

impl<'a, E> Remembering<'a, E> {
    pub fn new(learner: Learner<'a, E>) -> Self {
        Self {
            learner,
            trainings: Vec::new(),
        }
    }
}

impl<E: Environment> Agent for Remembering<'_, E> {
    fn retrain(&mut self, omega: &[f64], seed: u64) -> Result<()> {
        let is_same = |training: &&Training| training.seed == seed && training.omega == omega;
        if let Some(training) = self.trainings.iter().find(is_same) {
            self.learner.controller = training.outcome.clone();
            return Ok(());
        }
        self.learner.retrain(omega, seed)?;
        self.trainings.push(Training {
            seed,
            omega: omega.to_vec(),
            outcome: self.learner.controller.clone(),
        });
        Ok(())
    }

    fn observe(&mut self, omega: &[f64], episodes: usize, seed: u64) -> Result<Vec<Episode>> {
        self.learner.observe(omega, episodes, seed)
    }
}
