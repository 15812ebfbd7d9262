//! Reads Minari's `data` folder: one HDF5 file, or a folder of Arrow or Parquet per episode.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::Result;
use crate::data::formats::contents::Format;
use crate::data::formats::progress::map_in_parallel;
use crate::data::layouts::frame::Frame;
use crate::data::layouts::join::{Part, join};
use crate::data::layouts::listing::{Exclusion, Listing, read_json};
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

    /// Lists the leaves of the observation space, each with its path.
    fn observations(&self) -> Vec<(String, Space)> {
        let space = self.observation_space.as_ref();
        let mut leaves = Vec::new();
        if let Some(space) = space.and_then(|json| json5::from_str(json).ok()) {
            collect_leaves(&space, "observations".into(), &mut leaves);
        }
        leaves
    }
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Space {
    r#type: String,
    shape: Vec<u64>,
}

#[derive(Deserialize)]
struct BoxSpace {
    low: Vec<f64>,
    high: Vec<f64>,
}

fn collect_leaves(space: &Value, path: String, out: &mut Vec<(String, Space)>) {
    match &space["subspaces"] {
        Value::Object(named) => {
            for (key, inner) in named {
                collect_leaves(inner, format!("{path}/{key}"), out);
            }
        }
        Value::Array(members) => {
            // HDF5 and Arrow name a tuple's members differently.
            for (index, inner) in members.iter().enumerate() {
                collect_leaves(inner, format!("{path}/_index_{index}"), out);
                collect_leaves(inner, format!("{path}/{index}"), out);
            }
        }
        _ => out.push((path, Space::deserialize(space).unwrap_or_default())),
    }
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
    let is_single = single.is_file();
    let is_dataset = match is_single {
        true => single.starts_with(wanted),
        false => wants_all || metadata.action_space.is_some(),
    };
    if !is_dataset {
        return Ok(None);
    }
    let exclusion = |file: &Path| {
        let is_episode = !is_single
            && is_episode_file(&path.join(file).components().collect::<PathBuf>(), &data);
        (!is_episode).then(|| Exclusion::new("not one of Minari's files"))
    };
    let mut listing = Listing::of(&path, |_| false, exclusion, &reader.monitor)?;
    listing.others.retain(|(file, _)| *file != single);
    let mut frame = match is_single {
        true => reader.file(&single)?,
        false if listing.shards.is_empty() => return Ok(None),
        false => episode_folders(reader, &listing.shards)?,
    };
    // Files that the one file links into are read through it.
    listing
        .others
        .retain(|(file, _)| !frame.linked_files.contains_key(file));
    frame.left_out.extend(listing.left_out());
    frame.bounds = metadata.action_bounds();
    describe(&mut frame, metadata.observations(), reader);
    Ok(Some(frame))
}

fn describe(frame: &mut Frame, spaces: Vec<(String, Space)>, reader: &Reader) {
    for (path, space) in spaces {
        for entry in frame.entries.iter_mut().filter(|entry| entry.name == path) {
            entry.is_category |= matches!(&*space.r#type, "Discrete" | "MultiDiscrete");
            reader.note_axes(entry, &space.shape);
        }
    }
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

fn episode_folders(reader: &Reader, files: &[PathBuf]) -> Result<Frame> {
    let episodes: Vec<&[PathBuf]> = files.chunk_by(|a, b| a.parent() == b.parent()).collect();
    let inner = reader.for_one_of(episodes.len());
    if let Some(opener) = reader.opener {
        opener.expect(files, inner.files)?;
    }
    let parts = map_in_parallel(&episodes, "reading episodes", &reader.monitor, |files| {
        episode(&inner, files)
    })?;
    join(&parts, reader)
}

fn episode(reader: &Reader, files: &[PathBuf]) -> Result<Part> {
    let mut frame = reader.files(files)?;
    frame.layout = if frame.layout == Format::Parquet.name() {
        "Minari Parquet"
    } else {
        "Minari Arrow"
    };
    frame.features = vec!["observations".into()];
    let number = files[0].parent().and_then(episode_number);
    let place = format!("episode {}", number.unwrap_or_default());
    // Every column has T + 1 rows, and the last action is padding.
    let steps = frame.action_rows(&place, reader.options)?.saturating_sub(1);
    Ok(Part::episode(place, steps, frame))
}
