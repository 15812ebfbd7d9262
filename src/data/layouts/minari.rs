//! Minari's `data` folder: one HDF5 file, or a folder of Arrow or Parquet per episode.

use std::path::Path;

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
        (Value::Object(named), _) => {
            named.iter().flat_map(|(key, inner)| discrete_paths(inner, &format!("{path}/{key}"))).collect()
        }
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

pub fn read(reader: &Reader, data: &Path) -> Result<Option<Frame>> {
    let (single, metadata) = (data.join("main_data.hdf5"), data.join("metadata.json"));
    let frame = if single.is_file() {
        Some(reader.file(&single)?)
    } else if metadata.is_file() {
        episode_folders(reader, data)?
    } else {
        None
    };
    // Early versions of Minari wrote no metadata file, and such a log is still a log.
    let Metadata { observation_space, action_space } = read_json(&metadata).unwrap_or_default();
    let limits = action_space.and_then(|space| json5::from_str::<BoxSpace>(&space).ok());
    let bounds = limits.map(|space| space.low.into_iter().zip(space.high).collect());
    let observed = observation_space.and_then(|space| json5::from_str::<Value>(&space).ok());
    let categorical = observed.map_or(Vec::new(), |space| discrete_paths(&space, "observations"));
    Ok(frame.map(|frame| Frame { bounds, categorical, ..frame }))
}

fn episode_folders(reader: &Reader, data: &Path) -> Result<Option<Frame>> {
    let mut files = logs_under(data)?;
    let number = |file: &Path| file.parent()?.file_name()?.to_str()?.parse::<u64>().ok();
    files.retain(|file| number(file).is_some() && file.parent().and_then(Path::parent) == Some(data));
    let mut episodes = Vec::new();
    for parts in files.chunk_by(|a, b| a.parent() == b.parent()) {
        let mut frame = reader.shards(parts)?;
        frame.layout = if frame.layout.starts_with("Parquet") { "Minari Parquet" } else { "Minari Arrow" };
        frame.features = vec!["observations".into()];
        let place = format!("episode {}", number(&parts[0]).unwrap_or_default());
        // Every column has T + 1 rows, and the last action is padding.
        let steps = grouped::steps(&place, &frame.entries)?.saturating_sub(1);
        episodes.push(grouped::episode(place, steps, frame));
    }
    Ok((!episodes.is_empty()).then(|| Frame::join(episodes)))
}
