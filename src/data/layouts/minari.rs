//! Minari's `data` folder: one HDF5 file, or a folder of Arrow or Parquet per episode.

use std::path::Path;

use serde::Deserialize;

use super::{grouped, read_json};
use crate::Result;
use crate::data::frame::Frame;
use crate::data::open::{Reader, logs_under};

#[derive(Deserialize)]
struct Metadata {
    /// JSON inside a string.
    action_space: Option<String>,
}

#[derive(Deserialize)]
struct BoxSpace {
    low: Vec<f64>,
    high: Vec<f64>,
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
    // The bounds only improve a warning, so a log without readable ones is still a log.
    let space = read_json::<Metadata>(&metadata)
        .ok()
        .and_then(|metadata| json5::from_str::<BoxSpace>(&metadata.action_space?).ok());
    let bounds = space.map(|space| space.low.into_iter().zip(space.high).collect());
    Ok(frame.map(|frame| Frame { bounds, ..frame }))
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
