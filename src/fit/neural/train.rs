//! Adam for many networks in step, all on the same batches.

use std::f32::consts::PI;
use std::ops::Range;

use rand::RngExt;

use super::data::Data;
use crate::Result;
use crate::base::random::{Random, normal, stream};
use crate::compute::Network;
use crate::fit::Steps;

/// In units of the action's deviation. Below it, the likelihood measures the optimiser and not the policy.
pub const SIGMA_FLOOR: f32 = 0.01;
const STEPS_PER_ROUND: usize = 600;

/// One network, and which of its weights may move.
pub struct Member {
    weights: Vec<f32>,
    free: Vec<f32>,
}

impl Member {
    pub fn random(network: Network, seed: u64, restart: usize) -> Self {
        let mut random = stream(seed, &[1, restart as u64]);
        let spread = |index: usize| match index {
            _ if index < network.first_layer() => (network.inputs as f64).sqrt().recip(),
            _ if index < network.log_sigmas() => 0.5 / (network.hidden as f64).sqrt(),
            _ => 0.0,
        };
        Self::without(
            network,
            (0..network.parameters())
                .map(|index| (normal(&mut random) * spread(index)) as f32)
                .collect(),
            &[],
        )
    }

    pub fn without(network: Network, mut weights: Vec<f32>, inputs: &[usize]) -> Self {
        let mut free = vec![1.0; weights.len()];
        for own in inputs
            .iter()
            .map(|input| input * network.hidden..(input + 1) * network.hidden)
        {
            weights[own.clone()].fill(0.0);
            free[own].fill(0.0);
        }
        Self { weights, free }
    }
}

/// Every table has the member as its fastest index.
pub struct Trainer<'a> {
    steps: &'a Steps<'a>,
    data: &'a Data,
    network: Network,
    members: usize,
    weights: Vec<f32>,
    free: Vec<f32>,
    random: Random,
    /// Mean log-likelihood of the training rows after the last round.
    pub fitness: Vec<f64>,
}

impl<'a> Trainer<'a> {
    pub fn new(steps: &'a Steps, data: &'a Data, network: Network, members: Vec<Member>) -> Self {
        let interleave = |table: fn(&Member) -> &[f32]| {
            (0..network.parameters())
                .flat_map(|index| members.iter().map(move |member| table(member)[index]))
                .collect()
        };
        let (weights, free) = (
            interleave(|member| &member.weights),
            interleave(|member| &member.free),
        );
        Self {
            steps,
            data,
            network,
            members: members.len(),
            weights,
            free,
            random: stream(steps.settings.seed, &[2]),
            fitness: Vec::new(),
        }
    }

    pub fn weights_of(&self, member: usize) -> Vec<f32> {
        self.weights[member..]
            .iter()
            .step_by(self.members)
            .copied()
            .collect()
    }

    /// Warms up to `rate` and cools to zero, and returns the new fitness.
    pub fn round(&mut self, rate: f32) -> Result<Vec<f64>> {
        let (backend, rows) = (&self.steps.backend, self.data.training_rows);
        let batch = (rows / 32).clamp(128, 1024).min(rows);
        // A weak prior, N(0, 3²) on each weight, keeps a greedy agent's network finite.
        let (decay, layers) = (
            1.0 / (9.0 * rows as f32),
            self.network.log_sigmas() * self.members,
        );
        let (mut first, mut second) = (
            vec![0.0f32; self.weights.len()],
            vec![0.0f32; self.weights.len()],
        );
        for step in 1..=STEPS_PER_ROUND {
            let start = self
                .random
                .random_range(0..rows + batch)
                .saturating_sub(batch)
                .min(rows - batch);
            // Halves, so that two cores have work even when one vector holds all the members.
            let halves = [start..start + batch / 2, start + batch / 2..start + batch];
            let whole = start..start + batch;
            let ranges = if backend.is_gpu() {
                std::slice::from_ref(&whole)
            } else {
                &halves
            };
            let mut sums = backend
                .network(&self.data.placed, ranges, &self.weights, true)?
                .into_iter();
            let mut gradient = sums.next().unwrap_or_default();
            sums.for_each(|more| {
                gradient
                    .iter_mut()
                    .zip(more)
                    .for_each(|(sum, more)| *sum += more)
            });

            let progress = step as f32 / STEPS_PER_ROUND as f32;
            let correction =
                (1.0 - 0.99f32.powi(step as i32)).sqrt() / (1.0 - 0.9f32.powi(step as i32));
            let size = rate
                * (20.0 * progress).min(1.0)
                * 0.5
                * (1.0 + (PI * progress).cos())
                * correction;
            let moments = first.iter_mut().zip(&mut second).zip(&self.free);
            for (index, ((weight, sum), ((first, second), free))) in self
                .weights
                .iter_mut()
                .zip(&gradient[self.members..])
                .zip(moments)
                .enumerate()
            {
                let slope = (sum / batch as f32
                    - if index < layers { decay * *weight } else { 0.0 })
                    * free;
                *first += 0.1 * (slope - *first);
                *second += 0.01 * (slope * slope - *second);
                *weight += size * *first / (second.sqrt() + 1e-8);
            }
            self.weights[layers..]
                .iter_mut()
                .for_each(|log_sigma| *log_sigma = log_sigma.max(SIGMA_FLOOR.ln()));
            backend.monitor.advance(1);
        }
        let pieces = self.evaluate(&crate::base::ranges::ranges(rows, 4096).collect::<Vec<_>>())?;
        self.fitness = (0..self.members)
            .map(|member| pieces.iter().map(|piece| piece[member]).sum::<f64>() / rows as f64)
            .collect();
        Ok(self.fitness.clone())
    }

    /// Each held-out cluster's log-likelihood under each member.
    pub fn held_out(&self) -> Result<Vec<Vec<f64>>> {
        self.evaluate(&self.data.held_out)
    }

    fn evaluate(&self, ranges: &[Range<usize>]) -> Result<Vec<Vec<f64>>> {
        let sums = self
            .steps
            .backend
            .network(&self.data.placed, ranges, &self.weights, false)?;
        Ok(sums
            .into_iter()
            .map(|sums| sums.into_iter().map(f64::from).collect())
            .collect())
    }
}
