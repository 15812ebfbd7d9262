//! Finds the features and actions among a table's named columns, in a file or in memory.

use super::frame::Frame;
use super::matching::within;
use super::reader::Reader;
use super::{names, trajectories};
use crate::Result;
use crate::data::formats::entry::{Content, Entry, PICKLED};

/// All columns are features, unless the table gathers its observations into vectors, or is a
/// library's dump of its buffer.
pub fn interpret(mut frame: Frame, reader: &Reader) -> Result<Frame> {
    // RLDS keeps each step's fields under one name.
    if frame.get("steps/is_last").is_some() && reader.options.actions.is_empty() {
        frame.descend("steps");
    }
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
        frame.features = frame.names_where(names::is_observation);
        frame
            .entries
            .iter_mut()
            .filter(|entry| entry.name == "obs")
            .for_each(name_pickles);
    }
    frame.is_table = true;
    Ok(frame)
}

/// RLlib and Tianshou add many columns of their own to the observations.
fn is_buffer(frame: &Frame) -> bool {
    let has = |name: &str| frame.get(name).is_some();
    let has_some = |prefix: &str| frame.names().iter().any(|name| name.starts_with(prefix));
    has("eps_id") && has_some("new_obs") || has("rew") && has_some("obs_next")
}

/// RLlib may pack each observation as a pickle, in base64.
fn name_pickles(entry: &mut Entry) {
    let is_text = match &entry.content {
        Content::Array(array) => array.shape().kind.is_text(),
        content => content.has_too_many_levels(),
    };
    if is_text {
        let why = message!("it holds text, which in RLlib's files is {PICKLED}");
        entry.content = Content::Faulty(why);
    }
}

pub fn with_actions(mut frame: Frame) -> Frame {
    frame.actions = frame.names_where(names::is_action);
    frame
}
