//! The full policy, trained twice through every round. Each subset is measured against it.

use std::collections::BTreeMap;

use super::folds::Folds;
use super::rows::{Chunk, Stratum};
use super::schedule::ROUNDS;
use super::trainer::{Ensemble, Trainer};
use crate::Result;

const NAME: &str = "the full policy";
/// A cluster counts in full unless the two runs disagree on it by this many times the median.
const TOLERATED_DISAGREEMENT: f64 = 2.0;
/// This is in squared nats. Where most clusters are predicted perfectly, the others must still
/// count.
const MIN_DISAGREEMENT: f64 = 1e-3;
/// One run differs from the mean of two others by this share of the variance between two.
const SEED_SHARE: f64 = 0.75;
/// On a short log, a shortcut such as the last action leads however long the networks train, since
/// it spares them weights. So a gap must also exceed a share of what the full policy's weights
/// cost: its overfit, and a part of its penalty. The share is this over the rows, up to a limit.
const SHORTCUT_ROWS: f64 = 450.0;
const MAX_SHORTCUT: f64 = 0.3;
const OF_PENALTY: f64 = 0.25;

pub struct Baseline {
    /// This is the policy after round 0, from which every subset starts.
    pub parent: Ensemble,
    /// One of the runs, after the last round.
    pub finished: Ensemble,
    records: BTreeMap<Stratum, Record>,
    /// Each cluster counts for this much. An outlying episode, such as a fall, is predicted by
    /// chance, and would drown the rest.
    weights: Vec<f64>,
    /// Each cluster's rows, times its weight.
    pub rows: Vec<f64>,
    penalty: f64,
}

/// Each cluster's sums over the rows of one stratum.
#[derive(Clone)]
struct Record {
    rows: Vec<f64>,
    /// The log-likelihood after each round, under each run.
    held_out: [[Vec<f64>; 2]; ROUNDS],
    /// This is the final log-likelihood under networks that were trained on the cluster.
    in_sample: Vec<f64>,
}

impl Baseline {
    pub fn new(trainer: &Trainer, parent: Ensemble) -> Result<Self> {
        let zeros = vec![0.0; trainer.rows.folds.clusters()];
        let empty = Record {
            rows: zeros.clone(),
            held_out: [(); ROUNDS].map(|()| [zeros.clone(), zeros.clone()]),
            in_sample: zeros.clone(),
        };
        let strata = trainer.rows.events().chain([Stratum::All]);
        let mut records = BTreeMap::from_iter(strata.map(|stratum| (stratum, empty.clone())));
        let mut squared_gaps = zeros;
        let mut runs = [0, 1].map(|run| Ensemble {
            run,
            ..parent.clone()
        });
        for round in 0..ROUNDS {
            let mut visit = |chunk: &Chunk, scores: &[Vec<f32>]| {
                let gap = |row: usize| f64::from(scores[0][row] - scores[1][row]);
                chunk.add(&mut squared_gaps, Stratum::All, |row| gap(row).powi(2));
                for (&stratum, record) in &mut records {
                    for (sums, scores) in record.held_out[round].iter_mut().zip(scores) {
                        chunk.add(sums, stratum, |row| scores[row].into());
                    }
                }
            };
            match round {
                0 => trainer.score(&mut runs, NAME, &mut visit)?,
                _ => trainer.train(&mut runs, round, NAME, Some(&mut visit))?,
            }
        }
        let [finished, mut swapped] = runs;
        swapped.states.rotate_left(1);
        trainer.score(&mut [swapped], NAME, &mut |chunk, scores| {
            for (&stratum, record) in &mut records {
                chunk.add(&mut record.in_sample, stratum, |row| scores[0][row].into());
                chunk.add(&mut record.rows, stratum, |_| 1.0);
            }
        })?;
        let sizes = &records[&Stratum::All].rows;
        let weights = match trainer.rows.is_cross_fitted() {
            true => weights(&squared_gaps, sizes),
            false => vec![1.0; sizes.len()],
        };
        Ok(Self {
            rows: sizes
                .iter()
                .zip(&weights)
                .map(|(size, weight)| size * weight)
                .collect(),
            penalty: trainer.penalty(&finished),
            parent,
            finished,
            records,
            weights,
        })
    }

    /// This is the mean over the rows.
    pub fn log_likelihood(&self) -> f64 {
        let all = &self.records[&Stratum::All];
        all.held_out[ROUNDS - 1][0].iter().sum::<f64>() / all.rows.iter().sum::<f64>()
    }

    /// Returns each cluster's weighted loss under a policy whose log-likelihoods are `sums`.
    pub fn losses(&self, stratum: Stratum, round: usize, sums: &[f64]) -> Vec<f64> {
        let each = self.means(stratum, round).zip(sums).zip(&self.weights);
        each.map(|((mean, sum), weight)| weight * (mean - sum))
            .collect()
    }

    fn means(&self, stratum: Stratum, round: usize) -> impl Iterator<Item = f64> {
        let [one, other] = &self.records[&stratum].held_out[round];
        one.iter()
            .zip(other)
            .map(|(one, other)| one.midpoint(*other))
    }

    pub fn per_step(&self, losses: &[f64]) -> f64 {
        losses.iter().sum::<f64>() / self.rows.iter().sum::<f64>()
    }

    /// The nats per step that the last round gained show how much misfit is left.
    pub fn last_gain(&self, stratum: Stratum) -> f64 {
        let before = Vec::from_iter(self.means(stratum, ROUNDS - 2));
        self.per_step(&self.losses(stratum, ROUNDS - 1, &before))
            .max(0.0)
    }

    /// An unused input may win this many nats per step by sparing weights.
    pub fn shortcut(&self, stratum: Stratum) -> f64 {
        let overfit =
            -self.per_step(&self.losses(stratum, ROUNDS - 1, &self.records[&stratum].in_sample));
        let [rows, all] =
            [stratum, Stratum::All].map(|stratum| self.records[&stratum].rows.iter().sum::<f64>());
        let share = (SHORTCUT_ROWS / rows).min(MAX_SHORTCUT);
        share * (overfit.max(0.0) + OF_PENALTY * self.penalty * rows / all)
    }

    /// The deviation that the seed of training adds to a loss per step, over the last two rounds.
    pub fn seed_deviation(&self, stratum: Stratum, folds: &Folds) -> f64 {
        let rounds = &self.records[&stratum].held_out[ROUNDS - 2..];
        let mut variance = 0.0;
        for [one, other] in rounds {
            for fold in 0..folds.len() {
                let gap = |at: usize| self.weights[at] * (one[at] - other[at]);
                let gaps = Vec::from_iter(folds.clusters_of(fold).map(gap));
                variance += self.per_step(&gaps).powi(2) / rounds.len() as f64;
            }
        }
        (SEED_SHARE * variance).sqrt()
    }
}

fn weights(squared_gaps: &[f64], sizes: &[f64]) -> Vec<f64> {
    let per_row = squared_gaps.iter().zip(sizes).map(|(sum, size)| sum / size);
    let disagreements: Vec<f64> = per_row.collect();
    let mut sorted = disagreements.clone();
    sorted.sort_by(f64::total_cmp);
    let median = sorted.get(sorted.len() / 2).copied().unwrap_or(0.0);
    let tolerated = TOLERATED_DISAGREEMENT * median.max(MIN_DISAGREEMENT);
    disagreements
        .iter()
        .map(|&disagreement| tolerated / disagreement.max(tolerated))
        .collect()
}
