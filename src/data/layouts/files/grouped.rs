//! Files that keep each episode apart: Minari, robomimic and d3rlpy 2.

use std::collections::BTreeMap;

use crate::data::formats::entry::Entry;
use crate::data::formats::pace::map_watched;
use crate::data::layouts::frame::Frame;
use crate::data::layouts::join::{Part, join};
use crate::data::layouts::names;
use crate::{Monitor, Result};

/// One way of naming each episode's arrays.
struct Grouping {
    layout: &'static str,
    /// What precedes an episode's number in messages.
    noun: &'static str,
    /// Splits a path into its episode's number and its name within the episode.
    split: fn(&str) -> Option<(u64, String)>,
}

const GROUPINGS: &[Grouping] = &[
    Grouping {
        layout: "Minari HDF5",
        noun: "episode_",
        split: |path| in_group(path, "episode_"),
    },
    Grouping {
        layout: "robomimic",
        noun: "demo_",
        split: |path| in_group(path, "data/demo_"),
    },
    Grouping {
        layout: "d3rlpy 2",
        noun: "episode ",
        split: numbered,
    },
];

fn in_group(path: &str, prefix: &str) -> Option<(u64, String)> {
    let (number, name) = path.strip_prefix(prefix)?.split_once('/')?;
    Some((number.parse().ok()?, name.to_owned()))
}

/// `actions_3`, or `observations_3_1` for the second array of a tuple.
fn numbered(path: &str) -> Option<(u64, String)> {
    match path.split('_').collect::<Vec<_>>()[..] {
        [name, number] => Some((number.parse().ok()?, name.to_owned())),
        ["observations", number, member] => {
            Some((number.parse().ok()?, format!("observations/{member}")))
        }
        _ => None,
    }
}

/// One array per name, running through all episodes. A frame without episodes passes unchanged.
pub fn interpret(frame: Frame, monitor: &Monitor) -> Result<Frame> {
    let Some(grouping) = grouping_of(&frame) else {
        return Ok(frame);
    };
    let mut episodes: BTreeMap<u64, Vec<Entry>> = BTreeMap::new();
    for entry in &frame.entries {
        monitor.check()?;
        if let Some((number, name)) = (grouping.split)(&entry.name) {
            episodes.entry(number).or_default().push(entry.moved(&name));
        }
    }
    let part = |(number, entries)| {
        let place = format!("{}{number}", grouping.noun);
        let episode = Frame::new(grouping.layout, entries);
        let steps = episode.action_rows(&place)?;
        Ok(Part::episode(place, steps, episode))
    };
    let parts = map_watched(episodes.into_iter(), "reading episodes", monitor, part)?;
    Ok(Frame {
        discrete: frame.discrete,
        ..join(&parts, monitor)?
    })
}

fn grouping_of(frame: &Frame) -> Option<&'static Grouping> {
    if frame.get("observations").is_some() {
        return None;
    }
    GROUPINGS.iter().find(|grouping| {
        frame
            .entries
            .iter()
            .filter_map(|entry| (grouping.split)(&entry.name))
            .any(|(_, name)| names::is_action(&name))
    })
}
