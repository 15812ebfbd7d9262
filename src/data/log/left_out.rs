//! Says what a frame holds that its log does not use, and why.

use std::collections::HashSet;

use super::cells::Cell;
use crate::data::formats::account::LeftOut;
use crate::data::formats::entry::{Content, Entry};
use crate::data::layouts::frame::Frame;
use crate::data::layouts::{names, within};
use crate::options::ReadOptions;

/// `used` holds the cells that are read, and `marks` the entries of episodes and agents.
pub fn left_out(
    frame: &Frame,
    options: &ReadOptions,
    used: [&[Cell]; 3],
    marks: &HashSet<usize>,
) -> Vec<LeftOut> {
    let used: HashSet<&Cell> = used.into_iter().flatten().collect();
    let all_names = frame.names();
    let mut left_out = Vec::new();
    for (index, entry) in frame.entries.iter().enumerate() {
        if marks.contains(&index) {
            continue;
        }
        let mut unused: Vec<&str> = (0..entry.labels.len())
            .map(|column| Cell {
                entry: index,
                column,
            })
            .filter(|cell| !used.contains(cell))
            .map(|cell| cell.label(frame))
            .collect();
        if unused.len() == entry.labels.len() {
            unused = vec![&entry.name];
        }
        let reason = reason(entry, frame, &all_names, options);
        left_out.extend(unused.into_iter().map(|name| LeftOut::new(name, reason)));
    }
    left_out.extend(frame.left_out.iter().cloned());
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
    if let Some(why) = entry.aside.or(names::not_a_feature(&entry.name, all_names)) {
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
