//! Trains many networks together, a round at a time.

use std::ops::Range;

use rand::RngExt;

use super::member::Member;
use super::round::{Evaluation, Round};
use super::rows::NetworkRows;
use crate::Result;
use crate::base::random::{Random, stream};
use crate::base::ranges::ranges;

const STEPS_PER_ROUND: usize = 600;
const BATCHES_PER_EPOCH: usize = 32;
const LEAST_BATCH: usize = 128;
const LARGEST_BATCH: usize = 1024;
/// Longer sums in single precision would lose the differences between networks.
const SUMMED_ROWS: usize = 4096;

/// Every table has the member as its fastest index.
pub struct Trainer<'a> {
    rows: &'a NetworkRows,
    members: usize,
    weights: Vec<f32>,
    free: Vec<f32>,
    random: Random,
}

impl<'a> Trainer<'a> {
    pub fn new(rows: &'a NetworkRows, members: &[Member], seed: u64) -> Self {
        let interleave = |table: fn(&Member) -> &[f32]| {
            let across = |index: usize| members.iter().map(move |member| table(member)[index]);
            (0..rows.network.parameters()).flat_map(across).collect()
        };
        Self {
            rows,
            members: members.len(),
            weights: interleave(|member| &member.weights),
            free: interleave(|member| &member.free),
            random: stream(seed, &[2]),
        }
    }

    pub fn weights_of(&self, member: usize) -> Vec<f32> {
        self.weights[member..]
            .iter()
            .step_by(self.members)
            .copied()
            .collect()
    }

    /// Returns each member's fitness: the mean log-likelihood of the training rows.
    pub fn round(&mut self, peak_rate: f32) -> Result<Vec<f64>> {
        let training_rows = self.rows.rows;
        let round = Round {
            network: self.rows.network,
            batches: (0..STEPS_PER_ROUND).map(|_| self.draw_batch()).collect(),
            weights: std::mem::take(&mut self.weights),
            free: self.free.clone(),
            training_rows,
            peak_rate,
        };
        self.weights = self.rows.resident.run(round)?;
        let pieces = self.evaluate(ranges(training_rows, SUMMED_ROWS).collect())?;
        let total = |member: usize| pieces.iter().map(|piece| piece[member]).sum::<f64>();
        Ok((0..self.members)
            .map(|member| total(member) / training_rows as f64)
            .collect())
    }

    /// A batch that would overhang an end is moved inside, so the ends are not drawn too rarely.
    fn draw_batch(&mut self) -> Range<usize> {
        let rows = self.rows.rows;
        let length = (rows / BATCHES_PER_EPOCH)
            .clamp(LEAST_BATCH, LARGEST_BATCH)
            .min(rows);
        let end = self
            .random
            .random_range(0..rows + length)
            .clamp(length, rows);
        end - length..end
    }

    fn evaluate(&self, ranges: Vec<Range<usize>>) -> Result<Vec<Vec<f64>>> {
        self.rows.resident.run(Evaluation {
            network: self.rows.network,
            weights: self.weights.clone(),
            ranges,
        })
    }
}
