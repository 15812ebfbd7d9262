//! Joins files that hold similar groups, each with its own actions: Minari, robomimic, ManiSkill,
//! d3rlpy 2 and more.

use std::collections::{BTreeSet, HashMap};

use super::{libraries, vectorised};
use crate::Result;
use crate::base::error::refuse;
use crate::data::formats::account::LeftOut;
use crate::data::formats::contents::Format;
use crate::data::formats::entry::Entry;
use crate::data::formats::progress::map_with_progress;
use crate::data::formats::walk::natural_key;
use crate::data::layouts::copies::originals;
use crate::data::layouts::frame::Frame;
use crate::data::layouts::join::{Part, join};
use crate::data::layouts::matching::{above, within};
use crate::data::layouts::names;
use crate::data::layouts::reader::Reader;
use crate::options::ReadOptions;

/// A layout is recognised by the prefix before each group's number.
const KNOWN: [(&str, &str); 4] = [
    ("episode_", "Minari HDF5"),
    ("data/demo_", "robomimic"),
    ("traj_", "ManiSkill"),
    (NUMBERED, "d3rlpy 2"),
];
/// What the arrays that share a number are called together, in messages.
const NUMBERED: &str = "episode ";

/// Concatenates the arrays of each name across the groups. A frame without groups passes unchanged.
pub fn interpret(mut frame: Frame, reader: &Reader) -> Result<Frame> {
    let options = reader.options;
    let is_numbered = is_numbered(&frame);
    let groups = if is_numbered {
        BTreeSet::new()
    } else {
        groups_with_actions(&frame, options)
    };
    match groups.first() {
        None if !is_numbered => return Ok(frame),
        Some(only) if groups.len() == 1 && !is_episode(only) => {
            if is_whole_log(&frame, only, options) {
                frame.descend(&only.clone());
            }
            return Ok(frame);
        }
        _ => {}
    }

    let stems: BTreeSet<&str> = groups.iter().map(|group| stem(group)).collect();
    let mut members: HashMap<String, Vec<Entry>> = HashMap::new();
    let mut left_out = frame.left_out;
    for entry in &frame.entries {
        reader.monitor.check()?;
        let split = match is_numbered {
            true => numbered(&entry.name),
            false => in_group(entry, &groups, &stems)?,
        };
        match split {
            Some((group, name)) => members.entry(group).or_default().push(entry.moved(&name)),
            None => left_out.push(LeftOut::new(&entry.name, "it lies outside the episodes")),
        }
    }
    let mut members: Vec<_> = members.into_iter().collect();
    members.sort_by_cached_key(|(group, _)| natural_key(group));
    let known = KNOWN
        .iter()
        .find(|(known, _)| stem(&members[0].0) == *known);
    let known = known.filter(|_| is_numbered || frame.layout == Format::Hdf5.name());
    let layout = known.map_or("like groups", |(_, layout)| layout);
    let are_episodes = members.iter().any(|(group, _)| is_episode(group));
    let inner = reader.for_one_of(1);
    let part = |(place, entries)| part(place, are_episodes, Frame::new(layout, entries), &inner);
    let parts = map_with_progress(
        members.into_iter(),
        "reading episodes",
        &reader.monitor,
        part,
    )?;
    let mut whole = join(&without_aliases(parts, &mut left_out, options), reader)?;
    whole.left_out.extend(left_out);
    Ok(Frame {
        discrete: frame.discrete,
        attributes: frame.attributes,
        ..whole
    })
}

/// A group such as `train` or `run_2` may hold many episodes, and then marks them.
fn part(place: String, is_episode: bool, frame: Frame, reader: &Reader) -> Result<Part> {
    let frame = vectorised::interpret(libraries::exorl(frame, reader)?, reader)?;
    let steps = frame.action_rows(&place, reader.options)?;
    let is_episode = is_episode && frame.breaks.len() < 2;
    let part = if is_episode {
        Part::episode
    } else {
        Part::segment
    };
    Ok(part(place, steps, frame))
}

fn is_episode(group: &str) -> bool {
    names::names_an_episode(names::leaf(group))
}

/// Whether the one group with actions holds all that is wanted, and the user has not spelled out
/// the log's arrays.
fn is_whole_log(frame: &Frame, group: &str, options: &ReadOptions) -> bool {
    let features = || options.observations.iter().chain(&options.features);
    let by = options.by_names();
    let typed = features().chain(&options.episodes).chain(&by);
    let mut named = typed.flat_map(|name| frame.find(name));
    let is_spelled_out = !options.actions.is_empty() && features().next().is_some();
    !is_spelled_out && named.all(|index| within(&frame.entries[index].name, group))
}

fn stem(group: &str) -> &str {
    group.trim_end_matches(|c: char| c.is_ascii_digit())
}

/// Finds the outermost groups with actions. There are none if the root has actions, or if the user
/// names arrays by their full path in a group.
fn groups_with_actions(frame: &Frame, options: &ReadOptions) -> BTreeSet<String> {
    let mut groups = BTreeSet::new();
    for name in frame.names() {
        let mut starts = [0]
            .into_iter()
            .chain(name.match_indices('/').map(|(at, _)| at + 1));
        let is_action = |&start: &usize| {
            let (group, rest) = name.split_at(start);
            names::is_the_action(rest, options)
                || names::is_part_of_action(rest) && is_episode(group.trim_end_matches('/'))
        };
        match starts.find(is_action) {
            Some(0) => return BTreeSet::new(),
            Some(start) => _ = groups.insert(name[..start - 1].to_owned()),
            None => {}
        }
    }
    let is_inner = |group: &String| above(group).any(|outer| groups.contains(outer));
    let outermost: BTreeSet<String> = groups
        .iter()
        .filter(|group| !is_inner(group))
        .cloned()
        .collect();
    let mut typed = [&options.observations, &options.features]
        .into_iter()
        .flatten();
    let is_full_path = |typed: &String| {
        let typed = typed.trim_start_matches('/');
        outermost.iter().any(|group| within(typed, group))
    };
    let root_has_states = frame.get("observations").is_some()
        || frame.first_present(names::OBSERVATIONS).is_some()
            && !outermost.iter().any(|group| is_episode(group));
    let is_flat = root_has_states || typed.any(is_full_path);
    if is_flat { BTreeSet::new() } else { outermost }
}

/// Returns the entry's group, and its name within that.
fn in_group(
    entry: &Entry,
    groups: &BTreeSet<String>,
    stems: &BTreeSet<&str>,
) -> Result<Option<(String, String)>> {
    let path = &entry.name;
    let is_sibling = |group: &str| stem(group) != group && stems.contains(stem(group));
    // This fails on a link to an episode that is missing.
    if is_sibling(path) && !entry.is_skipped() {
        entry.array()?;
    }
    match above(path).find(|&group| groups.contains(group) || is_sibling(group)) {
        Some(group) if !groups.contains(group) => refuse!(Input, "{group} has no actions"),
        found => Ok(found.map(|group| (group.to_owned(), path[group.len() + 1..].to_owned()))),
    }
}

/// `obs_0` and `action_0` may instead be the columns of one table, which have one axis each.
fn is_numbered(frame: &Frame) -> bool {
    let has = |wanted: &dyn Fn(&str, &Entry) -> bool| {
        let is_wanted =
            |entry: &Entry| numbered(&entry.name).is_some_and(|(_, name)| wanted(&name, entry));
        frame.entries.iter().any(is_wanted)
    };
    frame.get("observations").is_none()
        && has(&|name, _| names::is_action(name))
        && has(&|name, entry| name == "terminated" || entry.dimensions.len() > 1)
}

/// Splits `actions_3`, or `observations_3_1` for the second array of a tuple, into an episode and a
/// name.
fn numbered(path: &str) -> Option<(String, String)> {
    let (number, name) = match path.split('_').collect::<Vec<_>>()[..] {
        [name, number] if !name.contains('/') => (number, name.to_owned()),
        ["observations", number, member] => (number, format!("observations/{member}")),
        _ => return None,
    };
    number.parse::<u64>().ok()?;
    Some((format!("{NUMBERED}{number}"), name))
}

/// Leaves out the groups that are only other names for one that stays.
fn without_aliases(
    parts: Vec<Part>,
    left_out: &mut Vec<LeftOut>,
    options: &ReadOptions,
) -> Vec<Part> {
    let is_linked = |part: &Part| {
        let mut links = part.frame.entries.iter().filter(|entry| entry.is_link);
        links.any(|entry| names::is_the_action(&entry.name, options))
    };
    if !parts.iter().any(is_linked) {
        return parts;
    }
    let mut originals = originals(&parts);
    for (part, original) in parts.iter().zip(&mut originals) {
        // Episodes that are stored apart stay, even if they are equal.
        original.take_if(|original| !is_linked(part) && !is_linked(&parts[*original]));
        if let Some(original) = original {
            let other = &parts[*original].place;
            let reason = format!("another name for {other}, which is not read twice");
            left_out.push(LeftOut::new(&part.place, reason));
        }
    }
    let kept = parts
        .into_iter()
        .zip(originals)
        .filter(|(_, original)| original.is_none());
    kept.map(|(part, _)| part).collect()
}
