//! What the arrays of a file mean. Each layout fills in a frame's features, actions and episodes.

mod grouped;
mod imitation;
mod lerobot;
mod minari;
pub mod names;
mod partitioned;

use std::path::Path;

pub use partitioned::restore_columns;

use super::frame::{Content, Frame, within};
use super::open::Reader;
use crate::{Error, Result};

/// How the HDF5 reader describes d3rlpy's `discrete_action` when it is set.
pub const TRUE_SCALAR: &str = "a single value (true)";

/// HDF5 and npz: named arrays, of which only some are observations.
pub fn arrays(mut frame: Frame) -> Result<Frame> {
    let discrete = frame
        .get("discrete_action")
        .is_some_and(|entry| matches!(&entry.content, Content::Skipped(why) if why == TRUE_SCALAR));
    if frame.get("discrete_action").is_some() {
        frame.layout = "d3rlpy 1";
    } else if frame.layout == "npz" && frame.get("episode_starts").is_some() {
        frame.layout = "stable-baselines npz";
    }
    let mut frame = imitation::align(grouped::join_episodes(frame)?)?;
    let first_present = |choices: &[&str]| {
        let present = |choice: &&str| {
            frame
                .entries
                .iter()
                .map(|entry| entry.name.split('/').next().unwrap_or_default())
                .find(|root| root.eq_ignore_ascii_case(choice))
        };
        vec![
            choices
                .iter()
                .find_map(present)
                .unwrap_or(choices[0])
                .to_owned(),
        ]
    };
    let (features, actions) = (
        first_present(names::OBSERVATIONS),
        first_present(names::ACTIONS),
    );
    (frame.features, frame.actions, frame.discrete) = (features, actions, discrete);
    Ok(frame)
}

/// Named columns. All are features, unless the table gathers its observations into vectors.
pub fn table(mut frame: Frame) -> Frame {
    frame.actions = frame
        .names()
        .into_iter()
        .filter(|name| names::is_action(name))
        .map(String::from)
        .collect();
    let gathered = |group: &&&str| {
        frame.entries.iter().any(|entry| {
            within(&entry.name, group) && (entry.labels.len() > 1 || entry.name != **group)
        })
    };
    if frame.layout != "arrays" {
        frame.features = names::OBSERVATIONS
            .iter()
            .find(gathered)
            .map(|group| group.to_string())
            .into_iter()
            .collect();
    }
    frame
}

/// A dataset that is a folder with a structure of its own, if this is one or a part of one.
pub fn dataset(reader: &Reader, path: &Path) -> Result<Option<Frame>> {
    if path.join("meta/info.json").is_file() {
        return lerobot::read(reader, path).map(Some);
    }
    minari::read(reader, path)
}

/// JSON5, because Python writes `Infinity` bare.
fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    let text = std::fs::read_to_string(path).map_err(|cause| Error::file(path, cause))?;
    json5::from_str(&text).map_err(|cause| super::open::damaged(path, cause))
}
