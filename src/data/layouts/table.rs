//! Tables: named columns, in a file or in memory.

use super::frame::Frame;
use super::matching::within;
use super::reader::Reader;
use super::{names, trajectories};
use crate::Result;
use crate::data::formats::entry::Entry;

/// All columns are features, unless the table gathers its observations into vectors, or is a
/// library's dump of its buffer.
pub fn interpret(frame: Frame, reader: &Reader) -> Result<Frame> {
    let mut frame = trajectories::interpret(with_actions(frame), reader)?;
    let gathers = |group: &str, entry: &Entry| {
        let is_vector_or_member = entry.labels.len() > 1 || entry.name.len() > group.len();
        within(&entry.name.to_lowercase(), group) && is_vector_or_member
    };
    let first_member = |group| frame.entries.iter().find(|entry| gathers(group, entry));
    let gathered = names::OBSERVATIONS.iter().copied().find_map(first_member);
    if let Some(entry) = gathered {
        frame.features = vec![names::root(&entry.name).to_owned()];
    } else if is_buffer(&frame) {
        let observations = frame
            .names()
            .into_iter()
            .filter(|own| names::is_observation(own));
        frame.features = observations.map(String::from).collect();
    }
    Ok(frame)
}

/// RLlib and Tianshou add many columns of their own to the observations.
fn is_buffer(frame: &Frame) -> bool {
    let has = |name: &str| frame.names().iter().any(|own| own.starts_with(name));
    has("eps_id") && has("new_obs") || has("obs_next") && has("rew")
}

pub fn with_actions(mut frame: Frame) -> Frame {
    let actions = frame
        .names()
        .into_iter()
        .filter(|name| names::is_action(name));
    frame.actions = actions.map(String::from).collect();
    frame
}
