//! Minari's `data` folder: one HDF5 file, or a folder of Arrow or Parquet per episode.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::metadata::read_json;
use crate::Result;
use crate::data::formats::pace::map_watched;
use crate::data::formats::recognise::logs_under;
use crate::data::layouts::frame::Frame;
use crate::data::layouts::join::{Part, join};
use crate::data::layouts::reader::Reader;

/// The file that holds every episode, where they are stored as HDF5.
const SINGLE_FILE: &str = "main_data.hdf5";
/// A path may be the `data` folder, an episode's folder in it, or a file in that.
const LEVELS_WITHIN_DATA: usize = 3;

/// Each space is JSON inside a string.
#[derive(Deserialize, Default)]
struct Metadata {
    observation_space: Option<String>,
    action_space: Option<String>,
}

impl Metadata {
    fn action_bounds(&self) -> Option<Vec<(f64, f64)>> {
        let space: BoxSpace = json5::from_str(self.action_space.as_ref()?).ok()?;
        Some(space.low.into_iter().zip(space.high).collect())
    }

    fn discrete_observations(&self) -> Option<Vec<String>> {
        let space: Value = json5::from_str(self.observation_space.as_ref()?).ok()?;
        Some(discrete_paths(&space, "observations"))
    }
}

#[derive(Deserialize)]
struct BoxSpace {
    low: Vec<f64>,
    high: Vec<f64>,
}

/// The paths of the discrete spaces at or under `path`.
fn discrete_paths(space: &Value, path: &str) -> Vec<String> {
    let mut paths = Vec::new();
    match (&space["subspaces"], space["type"].as_str()) {
        (Value::Object(named), _) => {
            for (key, inner) in named {
                paths.extend(discrete_paths(inner, &format!("{path}/{key}")));
            }
        }
        (Value::Array(members), _) => {
            // HDF5 and Arrow name a tuple's members differently.
            for (index, inner) in members.iter().enumerate() {
                paths.extend(discrete_paths(inner, &format!("{path}/_index_{index}")));
                paths.extend(discrete_paths(inner, &format!("{path}/{index}")));
            }
        }
        (_, Some("Discrete" | "MultiDiscrete")) => paths.push(path.to_owned()),
        _ => {}
    }
    paths
}

/// `path` is the dataset, its `data` folder, or an episode or a file within that.
pub fn read(reader: &Reader, path: &Path) -> Result<Option<Frame>> {
    let Ok(path) = path.canonicalize() else {
        return Ok(None);
    };
    let Some(data) = data_folder(&path) else {
        return Ok(None);
    };
    let wants_all = data.starts_with(&path);
    let wanted = if wants_all { &data } else { &path };
    // Early versions of Minari wrote no metadata file, and such a log is still a log.
    let metadata: Metadata = read_json(&data.join("metadata.json")).unwrap_or_default();
    let single = data.join(SINGLE_FILE);
    let frame = match single.is_file() {
        true if single.starts_with(wanted) => Some(reader.file(&single)?),
        false if wants_all || metadata.action_space.is_some() => {
            episode_folders(reader, &data, wanted)?
        }
        _ => None,
    };
    Ok(frame.map(|frame| Frame {
        bounds: metadata.action_bounds(),
        categorical: metadata.discrete_observations().unwrap_or_default(),
        ..frame
    }))
}

fn data_folder(path: &Path) -> Option<PathBuf> {
    let is_data = |folder: &PathBuf| {
        // An episode's folder has a metadata file too.
        let is_episode = episode_number(folder).is_some();
        folder.join(SINGLE_FILE).is_file()
            || (!is_episode && folder.join("metadata.json").is_file())
    };
    let above = path
        .ancestors()
        .take(LEVELS_WITHIN_DATA)
        .map(Path::to_owned);
    std::iter::once(path.join("data"))
        .chain(above)
        .find(is_data)
}

fn episode_number(folder: &Path) -> Option<u64> {
    folder.file_name()?.to_str()?.parse().ok()
}

/// Whether the file is `data/<number>/part-*`.
fn is_episode_file(file: &Path, data: &Path) -> bool {
    let (Some(name), Some(folder)) = (file.file_name(), file.parent()) else {
        return false;
    };
    name.to_string_lossy().starts_with("part-")
        && episode_number(folder).is_some()
        && folder.parent() == Some(data)
}

fn episode_folders(reader: &Reader, data: &Path, wanted: &Path) -> Result<Option<Frame>> {
    let monitor = &reader.monitor;
    let mut files = logs_under(wanted, monitor)?;
    files.retain(|file| is_episode_file(file, data));
    if files.is_empty() {
        return Ok(None);
    }
    let episodes: Vec<&[PathBuf]> = files.chunk_by(|a, b| a.parent() == b.parent()).collect();
    let inner = reader.silent();
    let parts = map_watched(episodes.iter(), "reading episodes", monitor, |files| {
        episode(&inner, files)
    })?;
    join(&parts, monitor).map(Some)
}

fn episode(reader: &Reader, files: &[PathBuf]) -> Result<Part> {
    let mut frame = reader.files(files)?;
    frame.layout = if frame.layout.starts_with("Parquet") {
        "Minari Parquet"
    } else {
        "Minari Arrow"
    };
    frame.features = vec!["observations".into()];
    let number = files[0].parent().and_then(episode_number);
    let place = format!("episode {}", number.unwrap_or_default());
    // Every column has T + 1 rows, and the last action is padding.
    let steps = frame.action_rows(&place)?.saturating_sub(1);
    Ok(Part::episode(place, steps, frame))
}
