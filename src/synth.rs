//! Generates synthetic logs of any size, from a linear agent whose features are known.

use std::ops::Range;
use std::path::Path;

use rand::RngExt;

use crate::base::error::refuse;
use crate::base::linalg::{dot, softmax};
use crate::base::ordered::in_order;
use crate::base::random::{choose, normal, stream};
use crate::base::ranges::ranges;
use crate::data::Written;
use crate::data::hdf5::Writer;
use crate::{Column, Log, Monitor, Policy, ReadOptions, Result};

/// This many rows share a random stream, so the log does not depend on the number of threads.
const BLOCK_ROWS: usize = 4096;
/// Only this many blocks are generated at once, which bounds the memory.
const BLOCKS_AT_ONCE: usize = 16;
const MAX_FEATURES: usize = 16_384;
const MAX_ACTIONS: usize = 1024;
/// Counts stay well within the whole numbers that an f64 holds exactly.
const COUNTS: Range<f64> = 1.0..1e13;
/// A weight's magnitude is drawn from this range, and divided by the root of the number of used
/// features.
const WEIGHT_SIZES: Range<f64> = 0.5..1.5;
/// The standard deviation of a Gaussian agent's actions about their mean.
const ACTION_NOISE: f64 = 0.5;

/// Consecutive rows of the log.
struct Block {
    rows: Range<usize>,
    features: Vec<f32>,
    actions: Vec<f32>,
}

/// A linear agent on correlated Gaussian features.
#[derive(Debug, Clone, clap::Args)]
pub struct Synthetic {
    /// Steps to log
    #[arg(long, default_value_t = 10_000, value_parser = parse_count)]
    pub rows: usize,
    /// Features to log
    #[arg(long, default_value_t = 8)]
    pub features: usize,
    /// How many of them the agent uses, evenly spaced [default: half]
    #[arg(long)]
    pub used: Option<usize>,
    /// Choices of a Boltzmann policy, or dimensions of a Gaussian one
    #[arg(long, default_value_t = 4)]
    pub actions: usize,
    /// boltzmann or gaussian
    #[arg(long, value_enum, default_value_t = Policy::Boltzmann, hide_possible_values = true)]
    pub policy: Policy,
    /// Correlation between neighbouring features
    #[arg(long, default_value_t = 0.5, allow_negative_numbers = true)]
    pub correlation: f64,
    /// Steps per episode
    #[arg(long, default_value_t = 200)]
    pub episode_length: usize,
    /// The same seed gives the same log
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
}

/// Accepts 1e6 as well as 1000000.
pub fn parse_count(text: &str) -> Result<usize, String> {
    let count = text
        .replace('_', "")
        .parse::<f64>()
        .ok()
        .filter(|count| COUNTS.contains(count) && count.fract() == 0.0);
    count
        .map(|count| count as usize)
        .ok_or_else(|| "expected a positive whole number, such as 5000 or 1e6".into())
}

impl Synthetic {
    pub fn new(policy: Policy, rows: usize, features: usize, actions: usize) -> Self {
        Self {
            rows,
            features,
            used: None,
            actions,
            policy,
            correlation: 0.5,
            episode_length: 200,
            seed: 0,
        }
    }

    fn is_discrete(&self) -> bool {
        self.policy == Policy::Boltzmann
    }

    pub fn validate(&self) -> Result<()> {
        let least_actions = if self.is_discrete() { 2 } else { 1 };
        if !matches!(self.policy, Policy::Boltzmann | Policy::Gaussian) {
            refuse!(Usage, "[--policy] must be boltzmann or gaussian");
        }
        if !(1..=MAX_FEATURES).contains(&self.features) || self.used > Some(self.features) {
            refuse!(
                Usage,
                "[--features] must be from 1 to {MAX_FEATURES}, and --used no more than that"
            );
        }
        if !(least_actions..=MAX_ACTIONS).contains(&self.actions) {
            refuse!(
                Usage,
                "[--actions] must be from {least_actions} to {MAX_ACTIONS}"
            );
        }
        if !(0.0..1.0).contains(&self.correlation.abs()) || self.episode_length == 0 {
            refuse!(
                Usage,
                "--correlation must lie between -1 and 1, and --episode-length above 0"
            );
        }
        Ok(())
    }

    pub fn true_features(&self) -> Vec<usize> {
        let used = self.used.unwrap_or(self.features.div_ceil(2));
        (0..used)
            .map(|index| index * self.features / used)
            .collect()
    }

    /// Draws each action's weights on the used features. No weight is near zero, and a Boltzmann
    /// agent's first action is the reference, so every used feature matters.
    fn weights(&self) -> Vec<Vec<f64>> {
        let used = self.true_features().len();
        let mut random = stream(self.seed, &[0]);
        let mut weight = |action: usize| {
            let is_reference = action == 0 && self.is_discrete();
            let drawn = random.random_range(WEIGHT_SIZES) / (used as f64).sqrt();
            let size = if is_reference { 0.0 } else { drawn };
            if random.random() { size } else { -size }
        };
        (0..self.actions)
            .map(|action| (0..used).map(|_| weight(action)).collect())
            .collect()
    }

    fn block(&self, rows: Range<usize>, used: &[usize], weights: &[Vec<f64>]) -> Block {
        // The features of a row are an AR(1) sequence, and this scale keeps their variance at 1.
        let innovation_scale = (1.0 - self.correlation.powi(2)).sqrt();
        let mut random = stream(self.seed, &[1, rows.start as u64]);
        let mut features = Vec::<f32>::with_capacity(rows.len() * self.features);
        let mut actions = Vec::new();
        let mut seen = vec![0.0; used.len()];
        let mut scores = vec![0.0; self.actions];
        for row in 0..rows.len() {
            let mut value = normal(&mut random);
            for _ in 0..self.features {
                value = self.correlation * value + innovation_scale * normal(&mut random);
                features.push(value as f32);
            }
            for (seen, feature) in seen.iter_mut().zip(used) {
                *seen = features[row * self.features + feature].into();
            }
            for (score, weights) in scores.iter_mut().zip(weights) {
                *score = dot(weights, &seen);
            }
            if self.is_discrete() {
                softmax(&mut scores);
                actions.push(choose(&scores, &mut random) as f32);
            } else {
                let noisy = |mean: &f64| (mean + ACTION_NOISE * normal(&mut random)) as f32;
                actions.extend(scores.iter().map(noisy));
            }
        }
        Block {
            rows,
            features,
            actions,
        }
    }

    /// Visits each block, in order.
    fn generate(
        &self,
        monitor: &Monitor,
        mut take: impl FnMut(Block) -> Result<()> + Send,
    ) -> Result<()> {
        let weights = self.weights();
        let used = self.true_features();
        let block = |rows: &Range<usize>| {
            monitor.check()?;
            let block = self.block(rows.clone(), &used, &weights);
            monitor.advance(rows.len());
            Ok(block)
        };
        monitor.begin("generating rows", Some(self.rows as u64));
        for rows in ranges(self.rows, BLOCKS_AT_ONCE * BLOCK_ROWS) {
            let blocks: Vec<_> = ranges(rows.len(), BLOCK_ROWS)
                .map(|block| rows.start + block.start..rows.start + block.end)
                .collect();
            in_order(&blocks, blocks.len(), block, &mut take)?;
        }
        Ok(())
    }

    fn ends_episode(&self, row: usize) -> bool {
        (row + 1).is_multiple_of(self.episode_length) || row + 1 == self.rows
    }

    pub fn write(&self, path: &Path, monitor: &Monitor) -> Result<()> {
        let writer = Writer::create(path, Written::Log, 1)?;
        let used = self.true_features();
        let used: Vec<i64> = used.iter().map(|&index| index as i64).collect();
        writer.integers_attribute("true_features", &used)?;
        let observations = writer.rows::<f32>("observations", &[self.rows, self.features])?;
        let names: Vec<String> = (0..self.features).map(|at| format!("x{at}")).collect();
        observations.name_columns(&names)?;
        let taken = if self.is_discrete() {
            writer.rows::<i64>("actions", &[self.rows])?
        } else {
            writer.rows::<f32>("actions", &[self.rows, self.actions])?
        };
        let timeouts = writer.rows::<u8>("timeouts", &[self.rows])?;
        self.generate(monitor, |block| {
            let first = block.rows.start;
            observations.write(first, &block.features)?;
            let ends: Vec<u8> = block
                .rows
                .map(|row| self.ends_episode(row).into())
                .collect();
            timeouts.write(first, &ends)?;
            if self.is_discrete() {
                let actions: Vec<i64> = block.actions.iter().map(|&action| action as i64).collect();
                taken.write(first, &actions)
            } else {
                taken.write(first, &block.actions)
            }
        })?;
        drop((observations, taken, timeouts));
        writer.close()
    }

    /// Returns the same rows in memory, with no episodes marked.
    pub fn log(&self, monitor: &Monitor) -> Result<Log> {
        let mut all_features = Vec::with_capacity(self.rows * self.features);
        let mut all_actions = Vec::new();
        self.generate(monitor, |block| {
            all_features.extend(block.features);
            all_actions.extend(block.actions);
            Ok(())
        })?;
        let features = Column::real("x", self.features, all_features)?;
        let actions = if self.is_discrete() {
            Column::integer("actions", 1, all_actions)?
        } else {
            Column::real("actions", self.actions, all_actions)?
        };
        Log::from_columns(vec![features, actions], &ReadOptions::default())
    }
}
