//! Turns episodes into a log, in memory or as an HDF5 file.

use std::path::Path;

use super::environment::{Actions, Configurable, Episode};
use crate::base::error::refuse;
use crate::data::Written;
use crate::data::hdf5::Writer;
use crate::{Column, Log, ReadOptions, Result};

fn joined(episodes: &[Episode], part: fn(&Episode) -> &Vec<f64>) -> Vec<f64> {
    episodes.iter().flat_map(part).copied().collect()
}

fn check_episode(index: usize, episode: &Episode, features: usize, actions: usize) -> Result<()> {
    let steps = episode.steps();
    if episode.features.len() != steps * features || episode.actions.len() != steps * actions {
        refuse!(
            Usage,
            "episode {index} must hold {features} features and {actions} action values \
             for each of its {steps} steps"
        );
    }
    let parts = [&episode.features, &episode.actions, &episode.rewards];
    if parts.into_iter().flatten().any(|value| !value.is_finite()) {
        refuse!(
            Usage,
            "episode {index} holds a value that is NaN or infinite"
        );
    }
    Ok(())
}

pub fn log_of(environment: &dyn Configurable, episodes: &[Episode]) -> Result<Log> {
    let names = environment.features();
    let actions = environment.actions();
    for (index, episode) in episodes.iter().enumerate() {
        check_episode(index, episode, names.len(), actions.width())?;
    }
    let features = joined(episodes, |episode| &episode.features);
    let observations = Column::real("observations", names.len(), features)?.with_names(names)?;
    let taken = joined(episodes, |episode| &episode.actions);
    let taken = match actions {
        Actions::Discrete(_) => Column::integer("actions", 1, taken)?,
        Actions::Continuous(..) => Column::real("actions", actions.width(), taken)?,
    };
    let ids: Vec<u32> = episodes
        .iter()
        .zip(0..)
        .flat_map(|(episode, id)| std::iter::repeat_n(id, episode.steps()))
        .collect();
    let columns = vec![observations, taken, Column::integer("episodes", 1, ids)?];
    Log::from_columns(columns, &ReadOptions::default())
}

/// For each step, whether it is the last of an episode that `terminated`, or of one that did not.
fn end_flags(episodes: &[Episode], terminated: bool) -> Vec<u8> {
    let mut flags = Vec::new();
    for episode in episodes {
        let last = episode.steps();
        let is_flagged = episode.terminated == terminated;
        flags.extend((1..=last).map(|step| u8::from(is_flagged && step == last)));
    }
    flags
}

pub fn write_log(
    path: &Path,
    environment: &dyn Configurable,
    episodes: &[Episode],
    omega: &[f64],
    true_features: &[usize],
) -> Result<()> {
    let writer = Writer::create(path, Written::Log, 1)?;
    let names = environment.features();
    let actions = environment.actions();
    let rows = episodes.iter().map(Episode::steps).sum();
    let true_features: Vec<i64> = true_features.iter().map(|&index| index as i64).collect();
    writer.integers_attribute("true_features", &true_features)?;
    writer.text_attribute("omega", &serde_json::json!(omega).to_string())?;

    let observations = writer.rows::<f64>("observations", &[rows, names.len()])?;
    observations.name_columns(&names)?;
    observations.write(0, &joined(episodes, |episode| &episode.features))?;
    drop(observations);

    let taken = joined(episodes, |episode| &episode.actions);
    match actions {
        Actions::Discrete(_) => {
            let discrete: Vec<i64> = taken.iter().map(|&action| action as i64).collect();
            writer.array("actions", &[rows], &discrete)?;
        }
        Actions::Continuous(..) => writer.array("actions", &[rows, actions.width()], &taken)?,
    }
    let rewards = joined(episodes, |episode| &episode.rewards);
    writer.array("rewards", &[rows], &rewards)?;
    writer.array("terminals", &[rows], &end_flags(episodes, true))?;
    writer.array("timeouts", &[rows], &end_flags(episodes, false))?;
    writer.close()
}
