//! The jobs that run where the rows are. Every table has the member as its fastest index.

use std::f32::consts::PI;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::base::simd;
use crate::compute::{Job, Network, Rowset, job};

/// In units of the action's deviation. Below it, the likelihood measures the optimiser and not the
/// policy.
pub const SIGMA_FLOOR: f32 = 0.01;
/// A weak prior on each weight keeps a greedy agent's network finite.
const PRIOR_VARIANCE: f32 = 9.0;
/// The rate rises over one part in this many of a round.
const WARM_UP_PARTS: f32 = 20.0;
/// Adam's running means of the slope and of its square: the share that each keeps, and gains.
const FIRST_MOMENT: [f32; 2] = [0.9, 0.1];
const SECOND_MOMENT: [f32; 2] = [0.99, 0.01];
/// Keeps a weight with no slope still.
const EPSILON: f32 = 1e-8;

/// Adam for many networks in step, all on the same batches. It returns their weights.
#[derive(Clone, Serialize, Deserialize)]
pub struct Round {
    pub network: Network,
    pub weights: Vec<f32>,
    pub free: Vec<f32>,
    pub batches: Vec<Range<usize>>,
    pub training_rows: usize,
    pub peak_rate: f32,
}

impl Round {
    /// Warms up and cools to zero, with Adam's correction for means that start at zero.
    fn rate(&self, step: usize) -> f32 {
        let progress = step as f32 / self.batches.len() as f32;
        let gathered = |[kept, _]: [f32; 2]| 1.0 - kept.powi(step as i32);
        let correction = gathered(SECOND_MOMENT).sqrt() / gathered(FIRST_MOMENT);
        let warmed = self.peak_rate * (WARM_UP_PARTS * progress).min(1.0);
        warmed * 0.5 * (1.0 + (PI * progress).cos()) * correction
    }
}

job!(Round);

impl Job for Round {
    type Item = f32;

    fn run(mut self, rows: &Rowset) -> Result<Vec<f32>> {
        let mut weights = std::mem::take(&mut self.weights);
        let members = weights.len() / self.network.parameters();
        let in_layers = self.network.log_sigmas() * members;
        let decay = 1.0 / (PRIOR_VARIANCE * self.training_rows as f32);
        let mut decays = vec![0.0; weights.len()];
        decays[..in_layers].fill(decay);
        let mut first = vec![0.0f32; weights.len()];
        let mut second = vec![0.0f32; weights.len()];
        for (batch, step) in self.batches.iter().zip(1..) {
            let gradient = rows.gradient(self.network, batch.clone(), &weights)?;
            let rate = self.rate(step);
            let rows_summed = batch.len() as f32;
            let moving = weights.iter_mut().zip(&gradient).zip(&self.free);
            let moments = first.iter_mut().zip(&mut second).zip(&decays);
            simd::run(
                #[inline(always)]
                || {
                    for (((weight, sum), free), ((first, second), decay)) in moving.zip(moments) {
                        let slope = (sum / rows_summed - decay * *weight) * free;
                        *first += FIRST_MOMENT[1] * (slope - *first);
                        *second += SECOND_MOMENT[1] * (slope * slope - *second);
                        *weight += rate * *first / (second.sqrt() + EPSILON);
                    }
                },
            );
            for log_sigma in &mut weights[in_layers..] {
                *log_sigma = log_sigma.max(SIGMA_FLOOR.ln());
            }
            rows.monitor().advance(1);
        }
        Ok(weights)
    }

    fn members(&self) -> usize {
        self.weights.len() / self.network.parameters()
    }

    fn part(&self, members: Range<usize>) -> Self {
        let own = |table: &[f32]| {
            table
                .chunks_exact(self.members())
                .flat_map(|all| &all[members.clone()])
                .copied()
                .collect()
        };
        Self {
            weights: own(&self.weights),
            free: own(&self.free),
            batches: self.batches.clone(),
            ..*self
        }
    }

    fn join(parts: Vec<(Range<usize>, Vec<f32>)>) -> Vec<f32> {
        let parameters = parts
            .first()
            .map_or(0, |(members, own)| own.len() / members.len());
        let of_parameter = |parameter: usize| {
            parts
                .iter()
                .flat_map(move |(members, own)| &own[parameter * members.len()..][..members.len()])
        };
        (0..parameters).flat_map(of_parameter).copied().collect()
    }
}

/// For each range of rows, the log-likelihood under each network.
#[derive(Clone, Serialize, Deserialize)]
pub struct Evaluation {
    pub network: Network,
    pub weights: Vec<f32>,
    pub ranges: Vec<Range<usize>>,
}

job!(Evaluation);

impl Job for Evaluation {
    type Item = Vec<f64>;

    fn run(self, rows: &Rowset) -> Result<Vec<Vec<f64>>> {
        let widen = |sums: Vec<f32>| sums.into_iter().map(f64::from).collect();
        Ok(rows
            .likelihoods(self.network, &self.ranges, &self.weights)?
            .into_iter()
            .map(widen)
            .collect())
    }
}
