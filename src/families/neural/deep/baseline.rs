//! The full policy, trained twice through every round. Each subset is measured against it.

use super::coach::{Coach, Team};
use super::folds::Folds;
use super::schedule::ROUNDS;
use crate::{Monitor, Result};

/// A cluster counts in full unless the two runs disagree on it by this many times the median.
const TOLERATED_DISAGREEMENT: f64 = 2.0;
/// In squared nats. Where most clusters are predicted perfectly, the others must still count.
const LEAST_DISAGREEMENT: f64 = 1e-3;
/// One run differs from the mean of two others by this share of the variance between two.
const LUCK_SHARE: f64 = 0.75;
/// On a short log, a shortcut such as the last action leads however long the networks train, since
/// it spares them weights. So a gap must also exceed a share of what the full policy's weights
/// cost: its overfit, and a part of its penalty. The share is this over the rows, up to a limit.
const SHORTCUT_ROWS: f64 = 450.0;
const MOST_SHORTCUT: f64 = 0.3;
const OF_PENALTY: f64 = 0.25;

pub struct Baseline {
    /// After round 0. Every subset starts from it.
    pub parent: Team,
    /// One of the runs, after the last round.
    pub finished: Team,
    /// After each round, each cluster's log-likelihood under each run.
    sums: Vec<[Vec<f64>; 2]>,
    /// How much each cluster counts. An episode far from all others, such as a fall, is predicted
    /// by luck, and would drown the rest.
    weights: Vec<f64>,
    /// Each cluster's rows, times its weight.
    pub rows: Vec<f64>,
    /// Nats per step that an unused input may win by sparing weights.
    pub shortcut: f64,
}

impl Baseline {
    pub fn new(coach: &Coach, monitor: &Monitor) -> Result<Self> {
        let folds = &coach.rows.folds;
        let steps = coach.steps_in(0..1) + 2 * coach.steps_in(1..ROUNDS);
        monitor.begin("training the full policy, step", Some(steps as u64));
        let mut first = [coach.untrained(folds.len(), &[])];
        coach.train(&mut first, 0)?;
        let [parent] = first;
        let mut runs = [0, 1].map(|run| Team {
            run,
            ..parent.clone()
        });
        let sums_of = |team: &Team| folds.sums(|row| team.scores[row].into());
        let mut sums = vec![runs.each_ref().map(sums_of)];
        let mut squared_gaps = vec![0.0; coach.rows.len()];
        for round in 1..ROUNDS {
            coach.train(&mut runs, round)?;
            sums.push(runs.each_ref().map(sums_of));
            for (row, total) in squared_gaps.iter_mut().enumerate() {
                *total += f64::from(runs[0].scores[row] - runs[1].scores[row]).powi(2);
            }
        }
        let sizes = folds.sums(|_| 1.0);
        let weights = if coach.rows.is_cross_fitted() {
            weights(&folds.sums(|row| squared_gaps[row]), &sizes)
        } else {
            vec![1.0; sizes.len()]
        };
        let [finished, _] = runs;
        let mut swapped = [finished.clone()];
        swapped[0].states.rotate_left(1);
        coach.score(&mut swapped)?;
        let mut baseline = Self {
            shortcut: 0.0,
            rows: sizes
                .iter()
                .zip(&weights)
                .map(|(size, weight)| size * weight)
                .collect(),
            parent,
            finished,
            sums,
            weights,
        };
        let lost_on_seen = baseline.losses(ROUNDS - 1, &sums_of(&swapped[0]));
        let overfit = (-baseline.per_step(&lost_on_seen)).max(0.0);
        let share = (SHORTCUT_ROWS / coach.rows.len() as f64).min(MOST_SHORTCUT);
        baseline.shortcut = share * (overfit + OF_PENALTY * coach.penalty(&baseline.finished));
        Ok(baseline)
    }

    /// What each cluster loses under a policy whose log-likelihoods are `sums`, weighted.
    pub fn losses(&self, round: usize, sums: &[f64]) -> Vec<f64> {
        let loss = |(cluster, own): (usize, &f64)| {
            self.weights[cluster] * (self.mean(round, cluster) - own)
        };
        sums.iter().enumerate().map(loss).collect()
    }

    fn mean(&self, round: usize, cluster: usize) -> f64 {
        let [one, other] = &self.sums[round];
        one[cluster].midpoint(other[cluster])
    }

    pub fn per_step(&self, losses: &[f64]) -> f64 {
        losses.iter().sum::<f64>() / self.rows.iter().sum::<f64>()
    }

    /// Nats per step that the last round gained. It shows how much misfit is left.
    pub fn last_gain(&self) -> f64 {
        let before = |cluster: usize| self.mean(ROUNDS - 2, cluster);
        let before: Vec<f64> = (0..self.rows.len()).map(before).collect();
        self.per_step(&self.losses(ROUNDS - 1, &before)).max(0.0)
    }

    /// The deviation that the luck of training adds to a loss per step, over the last two rounds.
    pub fn luck(&self, folds: &Folds) -> f64 {
        let rounds = &self.sums[ROUNDS - 2..];
        let mut variance = 0.0;
        for [one, other] in rounds {
            let mut gaps = (0..one.len()).map(|at| self.weights[at] * (one[at] - other[at]));
            for clusters in &folds.clusters {
                let of_fold: Vec<f64> = gaps.by_ref().take(clusters.len()).collect();
                variance += self.per_step(&of_fold).powi(2) / rounds.len() as f64;
            }
        }
        (LUCK_SHARE * variance).sqrt()
    }
}

fn weights(squared_gaps: &[f64], sizes: &[f64]) -> Vec<f64> {
    let per_row = squared_gaps.iter().zip(sizes).map(|(sum, size)| sum / size);
    let disagreements: Vec<f64> = per_row.collect();
    let mut sorted = disagreements.clone();
    sorted.sort_by(f64::total_cmp);
    let median = sorted.get(sorted.len() / 2).copied().unwrap_or(0.0);
    let tolerated = TOLERATED_DISAGREEMENT * median.max(LEAST_DISAGREEMENT);
    disagreements
        .iter()
        .map(|&own| tolerated / own.max(tolerated))
        .collect()
}
