//! Tables: named columns, in a file or in memory.

use super::frame::Frame;
use super::matching::within;
use super::names;
use crate::data::formats::Column;
use crate::data::formats::entry::Entry;

/// All columns are features, unless the table gathers its observations into vectors.
pub fn interpret(mut frame: Frame) -> Frame {
    let gathers = |group: &str, entry: &Entry| {
        let is_vector_or_member = entry.labels.len() > 1 || entry.name != group;
        within(&entry.name, group) && is_vector_or_member
    };
    let group = names::OBSERVATIONS
        .iter()
        .find(|group| frame.entries.iter().any(|entry| gathers(group, entry)));
    frame.features = group.iter().map(|group| group.to_string()).collect();
    with_actions(frame)
}

/// A caller hands over only what is meant to be used, so all columns are features.
pub fn from_memory(columns: Vec<Column>) -> Frame {
    let entries = columns.into_iter().map(|column| column.0).collect();
    with_actions(Frame::new("arrays", entries))
}

fn with_actions(mut frame: Frame) -> Frame {
    frame.actions = frame
        .names()
        .into_iter()
        .filter(|name| names::is_action(name))
        .map(String::from)
        .collect();
    frame
}
