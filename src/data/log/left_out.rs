//! Says what a frame holds that its log does not use, and why.

use std::collections::HashSet;

use super::cells::Cell;
use super::definition::LeftOut;
use crate::data::formats::entry::{Content, Entry};
use crate::data::layouts::frame::Frame;
use crate::data::layouts::{names, within};
use crate::options::ReadOptions;

/// `taken` holds the entries that are actions or marks.
pub fn left_out(
    frame: &Frame,
    options: &ReadOptions,
    features: &[Cell],
    taken: &HashSet<usize>,
) -> Vec<LeftOut> {
    let features: HashSet<&Cell> = features.iter().collect();
    let all_names = frame.names();
    let mut left_out = Vec::new();
    for (index, entry) in frame.entries.iter().enumerate() {
        if taken.contains(&index) {
            continue;
        }
        let mut unused: Vec<&str> = (0..entry.labels.len())
            .map(|column| Cell {
                entry: index,
                column,
            })
            .filter(|cell| !features.contains(cell))
            .map(|cell| cell.label(frame))
            .collect();
        if unused.len() == entry.labels.len() {
            unused = vec![&entry.name];
        }
        let reason = reason(entry, frame, &all_names, options);
        left_out.extend(unused.into_iter().map(|name| LeftOut {
            name: name.to_owned(),
            reason: reason.to_owned(),
        }));
    }
    left_out
}

fn reason<'a>(
    entry: &'a Entry,
    frame: &Frame,
    all_names: &[&str],
    options: &ReadOptions,
) -> &'a str {
    if let Content::Skipped(why) = &entry.content {
        return why;
    }
    if let Some(why) = names::not_a_feature(&entry.name, all_names) {
        return why;
    }
    let groups = &frame.features;
    let observed = groups.is_empty() || groups.iter().any(|group| within(&entry.name, group));
    if observed || !options.observations.is_empty() {
        "not selected"
    } else {
        "not an observation"
    }
}
