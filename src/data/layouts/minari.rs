//! Minari's `data` folder: one HDF5 file, or a folder of Arrow or Parquet per episode.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::{grouped, read_json};
use crate::Result;
use crate::data::frame::Frame;
use crate::data::open::{Reader, logs_under};

/// Each space is JSON inside a string.
#[derive(Deserialize, Default)]
struct Metadata {
    observation_space: Option<String>,
    action_space: Option<String>,
}

#[derive(Deserialize)]
struct BoxSpace {
    low: Vec<f64>,
    high: Vec<f64>,
}

/// The paths of the discrete spaces at or under `path`.
fn discrete_paths(space: &Value, path: &str) -> Vec<String> {
    match (&space["subspaces"], space["type"].as_str()) {
        (Value::Object(named), _) => named
            .iter()
            .flat_map(|(key, inner)| discrete_paths(inner, &format!("{path}/{key}")))
            .collect(),
        // HDF5 and Arrow name a tuple's members differently.
        (Value::Array(members), _) => (members.iter().enumerate())
            .flat_map(|(index, inner)| {
                [format!("{path}/_index_{index}"), format!("{path}/{index}")]
                    .map(|path| discrete_paths(inner, &path))
                    .concat()
            })
            .collect(),
        (_, Some("Discrete" | "MultiDiscrete")) => vec![path.to_owned()],
        _ => Vec::new(),
    }
}

/// `path` is the dataset, its `data` folder, or an episode or a file within that.
pub fn read(reader: &Reader, path: &Path) -> Result<Option<Frame>> {
    const SINGLE: &str = "main_data.hdf5";
    let Ok(whole) = path.canonicalize() else {
        return Ok(None);
    };
    let is_data = |folder: &PathBuf| {
        folder.join(SINGLE).is_file()
            || (folder.join("metadata.json").is_file() && episode_number(folder).is_none())
    };
    let mut folders = [whole.join("data")]
        .into_iter()
        .chain(whole.ancestors().take(3).map(Path::to_owned));
    let Some(data) = folders.find(is_data) else {
        return Ok(None);
    };
    let within = if data.starts_with(&whole) {
        &data
    } else {
        &whole
    };
    let (single, metadata) = (data.join(SINGLE), data.join("metadata.json"));
    // Early versions of Minari wrote no metadata file, and such a log is still a log.
    let Metadata {
        observation_space,
        action_space,
    } = read_json(&metadata).unwrap_or_default();
    let frame = match single.is_file() {
        true => single
            .starts_with(within)
            .then(|| reader.file(&single))
            .transpose()?,
        false if *within == data || action_space.is_some() => {
            episode_folders(reader, &data, within)?
        }
        false => None,
    };
    let limits = action_space.and_then(|space| json5::from_str::<BoxSpace>(&space).ok());
    let bounds = limits.map(|space| space.low.into_iter().zip(space.high).collect());
    let observed = observation_space.and_then(|space| json5::from_str::<Value>(&space).ok());
    let categorical = observed.map_or(Vec::new(), |space| discrete_paths(&space, "observations"));
    Ok(frame.map(|frame| Frame {
        bounds,
        categorical,
        ..frame
    }))
}

fn episode_number(folder: &Path) -> Option<u64> {
    folder.file_name()?.to_str()?.parse().ok()
}

fn episode_folders(reader: &Reader, data: &Path, within: &Path) -> Result<Option<Frame>> {
    let mut files = logs_under(within)?;
    let number = |file: &Path| episode_number(file.parent()?);
    let is_part = |file: &Path| {
        file.file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with("part-"))
    };
    files.retain(|file| {
        is_part(file)
            && number(file).is_some()
            && file.parent().and_then(Path::parent) == Some(data)
    });
    let mut episodes = Vec::new();
    for parts in files.chunk_by(|a, b| a.parent() == b.parent()) {
        let mut frame = reader.files(parts)?;
        frame.layout = if frame.layout.starts_with("Parquet") {
            "Minari Parquet"
        } else {
            "Minari Arrow"
        };
        frame.features = vec!["observations".into()];
        let place = format!("episode {}", number(&parts[0]).unwrap_or_default());
        // Every column has T + 1 rows, and the last action is padding.
        let steps = grouped::steps(&place, &frame.entries)?.saturating_sub(1);
        episodes.push(grouped::episode(place, steps, frame));
    }
    Ok((!episodes.is_empty()).then(|| Frame::join(episodes)))
}
