//! Logs of any size with a known answer.

use std::ops::Range;
use std::path::Path;

use rand::RngExt;

use crate::base::error::refuse;
use crate::base::linalg::{dot, softmax};
use crate::base::ordered::in_order;
use crate::base::random::{choose, normal, stream};
use crate::base::ranges::ranges;
use crate::data::hdf5::{LOG_FORMAT, Writer};
use crate::{Column, Log, Monitor, Policy, ReadOptions, Result};

const BLOCK_ROWS: usize = 4096;

/// A linear agent on correlated Gaussian features.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct Synthetic {
    /// Steps to log
    #[cfg_attr(feature = "cli", arg(long, default_value_t = 10_000, value_parser = parse_count))]
    pub rows: usize,
    /// Features to log
    #[cfg_attr(feature = "cli", arg(long, default_value_t = 8))]
    pub features: usize,
    /// How many of them the agent uses, evenly spaced [default: half]
    #[cfg_attr(feature = "cli", arg(long))]
    pub used: Option<usize>,
    /// Choices of a Boltzmann policy, or dimensions of a Gaussian one
    #[cfg_attr(feature = "cli", arg(long, default_value_t = 4))]
    pub actions: usize,
    /// boltzmann or gaussian
    #[cfg_attr(feature = "cli", arg(
        long,
        value_enum,
        default_value_t = Policy::Boltzmann,
        hide_possible_values = true,
    ))]
    pub policy: Policy,
    /// Correlation between neighbouring features
    #[cfg_attr(
        feature = "cli",
        arg(long, default_value_t = 0.5, allow_negative_numbers = true)
    )]
    pub correlation: f64,
    /// Steps per episode
    #[cfg_attr(feature = "cli", arg(long, default_value_t = 200))]
    pub episode_length: usize,
    /// The same seed gives the same log
    #[cfg_attr(feature = "cli", arg(long, default_value_t = 0))]
    pub seed: u64,
}

/// Accepts 1e6 as well as 1000000.
pub fn parse_count(text: &str) -> Result<usize, String> {
    let count = text
        .replace('_', "")
        .parse::<f64>()
        .ok()
        .filter(|count| (1.0..1e13).contains(count) && count.fract() == 0.0);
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
            refuse!(Usage, "--policy must be boltzmann or gaussian");
        } else if !(1..=4096).contains(&self.features) || self.used > Some(self.features) {
            refuse!(
                Usage,
                "--features must be from 1 to 4096, and --used no more than that"
            );
        } else if !(least_actions..=1024).contains(&self.actions) {
            refuse!(Usage, "--actions must be from {least_actions} to 1024");
        } else if !(0.0..1.0).contains(&self.correlation.abs()) || self.episode_length == 0 {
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

    /// For each action, weights on the used features. None is near zero, and a Boltzmann agent's
    /// first action has none, so that every used feature matters.
    fn weights(&self) -> Vec<Vec<f64>> {
        let (used, mut random) = (self.true_features().len(), stream(self.seed, &[0]));
        let mut weight = |action: usize| {
            let size = f64::from(action > 0 || !self.is_discrete()) * random.random_range(0.5..1.5)
                / (used as f64).sqrt();
            if random.random() { size } else { -size }
        };
        (0..self.actions)
            .map(|action| (0..used).map(|_| weight(action)).collect())
            .collect()
    }

    /// Visits each block's first row, features and actions, in order.
    fn generate(
        &self,
        monitor: &Monitor,
        mut take: impl FnMut(usize, Vec<f32>, Vec<f32>) -> Result<()> + Send,
    ) -> Result<()> {
        let (weights, used, fresh) = (
            self.weights(),
            self.true_features(),
            (1.0 - self.correlation.powi(2)).sqrt(),
        );
        let block = |rows: &Range<usize>| {
            monitor.check()?;
            let mut random = stream(self.seed, &[1, rows.start as u64]);
            let (mut features, mut actions) = (
                Vec::<f32>::with_capacity(rows.len() * self.features),
                Vec::new(),
            );
            let (mut seen, mut scores) = (vec![0.0; used.len()], vec![0.0; self.actions]);
            for row in 0..rows.len() {
                let mut value = normal(&mut random);
                for _ in 0..self.features {
                    value = self.correlation * value + fresh * normal(&mut random);
                    features.push(value as f32);
                }
                seen.iter_mut().zip(&used).for_each(|(seen, feature)| {
                    *seen = features[row * self.features + feature].into()
                });
                scores
                    .iter_mut()
                    .zip(&weights)
                    .for_each(|(score, weights)| *score = dot(weights, &seen));
                if self.is_discrete() {
                    softmax(&mut scores);
                    actions.push(choose(&scores, &mut random) as f32);
                } else {
                    actions.extend(
                        scores
                            .iter()
                            .map(|mean| (mean + 0.5 * normal(&mut random)) as f32),
                    );
                }
            }
            monitor.advance(rows.len());
            Ok((rows.start, features, actions))
        };
        monitor.begin("generating rows", Some(self.rows as u64));
        for rows in ranges(self.rows, 16 * BLOCK_ROWS) {
            let blocks: Vec<_> = ranges(rows.len(), BLOCK_ROWS)
                .map(|block| rows.start + block.start..rows.start + block.end)
                .collect();
            in_order(
                &blocks,
                blocks.len(),
                block,
                |(first, features, actions)| take(first, features, actions),
            )?;
        }
        Ok(())
    }

    pub fn write(&self, path: &Path, monitor: &Monitor) -> Result<()> {
        let writer = Writer::create(path, LOG_FORMAT, 1)?;
        writer.integers_attribute(
            "true_features",
            &self
                .true_features()
                .iter()
                .map(|&index| index as i64)
                .collect::<Vec<_>>(),
        )?;
        let observations = writer.rows::<f32>("observations", &[self.rows, self.features])?;
        observations.name_columns(
            &(0..self.features)
                .map(|index| format!("x{index}"))
                .collect::<Vec<_>>(),
        )?;
        let taken = if self.is_discrete() {
            writer.rows::<i64>("actions", &[self.rows])
        } else {
            writer.rows::<f32>("actions", &[self.rows, self.actions])
        }?;
        let timeouts = writer.rows::<u8>("timeouts", &[self.rows])?;
        self.generate(monitor, |first, features, actions| {
            let rows = first..first + features.len() / self.features;
            observations.write(first, &features)?;
            timeouts.write(
                first,
                &rows
                    .map(|row| {
                        u8::from((row + 1) % self.episode_length == 0 || row + 1 == self.rows)
                    })
                    .collect::<Vec<_>>(),
            )?;
            if self.is_discrete() {
                taken.write(
                    first,
                    &actions
                        .iter()
                        .map(|&action| action as i64)
                        .collect::<Vec<_>>(),
                )
            } else {
                taken.write(first, &actions)
            }
        })?;
        drop((observations, taken, timeouts));
        writer.close()
    }

    /// The same rows in memory, with no episodes marked.
    pub fn log(&self, monitor: &Monitor) -> Result<Log> {
        let (mut all_features, mut all_actions) =
            (Vec::with_capacity(self.rows * self.features), Vec::new());
        self.generate(monitor, |_, features, actions| {
            all_features.extend(features);
            all_actions.extend(actions);
            Ok(())
        })?;
        let actions = if self.is_discrete() {
            Column::integer("actions", 1, all_actions)
        } else {
            Column::real("actions", self.actions, all_actions)
        };
        Log::from_columns(
            vec![Column::real("x", self.features, all_features)?, actions?],
            &ReadOptions::default(),
        )
    }
}
