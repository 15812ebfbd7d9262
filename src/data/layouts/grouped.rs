//! Files that keep each episode apart: Minari, robomimic and d3rlpy 2.

use std::collections::BTreeMap;

use crate::Result;
use crate::base::error::refuse;
use crate::data::frame::{Entry, Frame, within};

/// Splits a path into its episode's number and its name within the episode.
type Split = fn(&str) -> Option<(u64, String)>;

const LAYOUTS: [(&str, &str, Split); 3] = [
    ("Minari HDF5", "episode_", |path| in_group(path, "episode_")),
    ("robomimic", "demo_", |path| in_group(path, "data/demo_")),
    ("d3rlpy 2", "episode ", numbered),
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
pub fn join_episodes(frame: Frame) -> Result<Frame> {
    let has_actions = |split: Split| {
        frame
            .entries
            .iter()
            .filter_map(|entry| split(&entry.name))
            .any(|(_, name)| super::names::is_action(&name))
    };
    let Some(&(layout, noun, split)) = LAYOUTS
        .iter()
        .find(|(.., split)| has_actions(*split) && frame.get("observations").is_none())
    else {
        return Ok(frame);
    };
    let mut episodes: BTreeMap<u64, Vec<Entry>> = BTreeMap::new();
    for entry in &frame.entries {
        if let Some((number, name)) = split(&entry.name) {
            episodes.entry(number).or_default().push(entry.moved(&name));
        }
    }
    let episodes = episodes.into_iter().map(|(number, entries)| {
        let place = format!("{noun}{number}");
        let steps = steps(&place, &entries)?;
        Ok(episode(place, steps, Frame::new(layout, entries)))
    });
    Ok(Frame::join(episodes.collect::<Result<_>>()?))
}

pub fn steps(place: &str, entries: &[Entry]) -> Result<usize> {
    match entries.iter().find(|entry| {
        super::names::ACTIONS
            .iter()
            .any(|name| within(&entry.name, name))
    }) {
        Some(actions) => Ok(actions.array()?.shape().rows),
        None => refuse!(Input, "{place} has no actions"),
    }
}

/// One episode, ready to be joined. An array with a row too many also holds the state after the
/// last action, which no action answers: the last row goes, never the first.
pub fn episode(place: String, steps: usize, mut frame: Frame) -> (String, usize, Frame) {
    for entry in frame
        .entries
        .iter_mut()
        .filter(|entry| entry.rows() == Some(steps + 1))
    {
        entry.keep_rows(std::iter::once(0..steps));
    }
    frame.episode_starts = Some(vec![0]);
    (place, steps, frame)
}
