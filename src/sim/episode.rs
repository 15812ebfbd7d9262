//! Logged episodes, and the logs that they make.

use std::path::Path;

use super::{Actions, Configurable};
use crate::base::error::refuse;
use crate::data::hdf5::{LOG_FORMAT, Writer};
use crate::{Column, Log, ReadOptions, Result};

/// What an observer sees of one episode.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Episode {
    /// Every feature before each action, step after step.
    pub features: Vec<f64>,
    /// Each action, step after step.
    pub actions: Vec<f64>,
    /// One per step.
    pub rewards: Vec<f64>,
    /// Whether it ended by itself, and not at the horizon.
    pub terminated: bool,
}

impl Episode {
    /// Adds a step.
    pub fn push(&mut self, features: &[f64], action: &[f64], reward: f64) {
        self.features.extend(features);
        self.actions.extend(action);
        self.rewards.push(reward);
    }

    /// The number of steps.
    pub fn steps(&self) -> usize {
        self.rewards.len()
    }

    /// The features before a step's action.
    pub fn features_at(&self, step: usize) -> &[f64] {
        let width = self.features.len() / self.steps();
        &self.features[step * width..][..width]
    }

    /// A step's action.
    pub fn action_at(&self, step: usize) -> &[f64] {
        let width = self.actions.len() / self.steps();
        &self.actions[step * width..][..width]
    }

    /// The discounted sum of the rewards.
    pub fn discounted_return(&self, discount: f64) -> f64 {
        self.rewards
            .iter()
            .rev()
            .fold(0.0, |later, reward| reward + discount * later)
    }
}

fn joined(episodes: &[Episode], part: fn(&Episode) -> &Vec<f64>) -> Vec<f64> {
    episodes.iter().flat_map(part).copied().collect()
}

pub fn log_of(environment: &dyn Configurable, episodes: &[Episode]) -> Result<Log> {
    let (names, actions) = (environment.features(), environment.actions());
    for (index, episode) in episodes.iter().enumerate() {
        if episode.features.len() != episode.steps() * names.len()
            || episode.actions.len() != episode.steps() * actions.width()
        {
            refuse!(
                Usage,
                "episode {index} must hold {} features and {} action values for each of its {} steps",
                names.len(),
                actions.width(),
                episode.steps()
            );
        } else if episode
            .features
            .iter()
            .chain(&episode.actions)
            .chain(&episode.rewards)
            .any(|value| !value.is_finite())
        {
            refuse!(
                Usage,
                "episode {index} holds a value that is NaN or infinite"
            );
        }
    }
    let taken = joined(episodes, |episode| &episode.actions);
    let ids: Vec<u32> = episodes
        .iter()
        .zip(0..)
        .flat_map(|(episode, id)| std::iter::repeat_n(id, episode.steps()))
        .collect();
    let columns = vec![
        Column::real(
            "observations",
            names.len(),
            joined(episodes, |episode| &episode.features),
        )?
        .with_names(names)?,
        if let Actions::Discrete(_) = actions {
            Column::integer("actions", 1, taken)
        } else {
            Column::real("actions", actions.width(), taken)
        }?,
        Column::integer("episodes", 1, ids)?,
    ];
    Log::from_columns(columns, &ReadOptions::default())
}

pub fn write_log(
    path: &Path,
    environment: &dyn Configurable,
    episodes: &[Episode],
    omega: &[f64],
    true_features: &[usize],
) -> Result<()> {
    let (writer, names, actions) = (
        Writer::create(path, LOG_FORMAT, 1)?,
        environment.features(),
        environment.actions(),
    );
    let rows = episodes.iter().map(Episode::steps).sum();
    writer.integers_attribute(
        "true_features",
        &true_features
            .iter()
            .map(|&index| index as i64)
            .collect::<Vec<_>>(),
    )?;
    writer.text_attribute("omega", &serde_json::json!(omega).to_string())?;
    let observations = writer.rows::<f64>("observations", &[rows, names.len()])?;
    observations.name_columns(&names)?;
    observations.write(0, &joined(episodes, |episode| &episode.features))?;
    drop(observations);
    let taken = joined(episodes, |episode| &episode.actions);
    match actions {
        Actions::Discrete(_) => writer.array(
            "actions",
            &[rows],
            &taken
                .iter()
                .map(|&action| action as i64)
                .collect::<Vec<_>>(),
        ),
        _ => writer.array("actions", &[rows, actions.width()], &taken),
    }?;
    writer.array(
        "rewards",
        &[rows],
        &joined(episodes, |episode| &episode.rewards),
    )?;
    for (name, terminated) in [("terminals", true), ("timeouts", false)] {
        let flags = episodes.iter().flat_map(|episode| {
            (1..=episode.steps()).map(move |step| {
                u8::from(step == episode.steps() && episode.terminated == terminated)
            })
        });
        writer.array(name, &[rows], &flags.collect::<Vec<_>>())?;
    }
    writer.close()
}
