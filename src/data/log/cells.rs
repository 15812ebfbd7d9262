//! Resolves the layout's and the user's names into columns of a frame.

use std::collections::{BTreeSet, HashSet};

use crate::Result;
use crate::base::error::refuse;
use crate::base::words;
use crate::data::formats::array::ArrayShape;
use crate::data::formats::entry::{Content, Entry, IMAGES};
use crate::data::layouts::frame::Frame;
use crate::data::layouts::{matching, matching_literally, names, rejoined, within};
use crate::options::ReadOptions;

/// Refers to one column of one of the frame's entries, in all its rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cell {
    pub entry: usize,
    pub column: usize,
}

impl Cell {
    pub fn label(self, frame: &Frame) -> &str {
        &frame.entries[self.entry].labels[self.column]
    }

    fn is_skipped(self, frame: &Frame) -> bool {
        frame.entries[self.entry].is_skipped()
    }
}

/// Every column of the entries whose names pass.
pub fn cells_where(frame: &Frame, keep: impl Fn(&String) -> bool) -> Vec<Cell> {
    let mut cells = Vec::new();
    for (entry, held) in frame.entries.iter().enumerate() {
        if keep(&held.name) {
            cells.extend((0..held.labels.len()).map(|column| Cell { entry, column }));
        }
    }
    cells
}

fn cells_within(frame: &Frame, groups: &[String]) -> Vec<Cell> {
    cells_where(frame, |name| groups.iter().any(|group| within(name, group)))
}

/// The cells among which a name is looked for. Each answers to its own label and to its entry's
/// name.
struct Pool<'a> {
    cells: &'a [Cell],
    names: Vec<Vec<&'a str>>,
}

impl<'a> Pool<'a> {
    fn new(frame: &'a Frame, cells: &'a [Cell]) -> Self {
        let names_of = |cell: &Cell| vec![cell.label(frame), &frame.entries[cell.entry].name];
        Self {
            cells,
            names: cells.iter().map(names_of).collect(),
        }
    }

    fn find(
        &self,
        typed: &str,
        matching: fn(&str, &[Vec<&str>]) -> Vec<usize>,
    ) -> Option<Vec<Cell>> {
        let found = matching(typed, &self.names);
        (!found.is_empty()).then(|| found.iter().map(|&index| self.cells[index]).collect())
    }
}

/// The cells that `typed` names: looked for among the `preferred`, and then anywhere in the frame.
fn cells_named(
    frame: &Frame,
    option: &str,
    typed: &[String],
    preferred: &[Cell],
) -> Result<BTreeSet<Cell>> {
    let all_cells = cells_where(frame, |_| true);
    let pools = [Pool::new(frame, preferred), Pool::new(frame, &all_cells)];
    let mut chosen = BTreeSet::new();
    for name in typed {
        let found_by = |matching| pools.iter().find_map(|pool| pool.find(name, matching));
        let Some(found) = found_by(matching_literally).or_else(|| found_by(matching)) else {
            refuse!(
                Input,
                "[{option} {name}]: the log holds nothing of that name. {}",
                words::suggest(name, &known_names(frame, preferred))
            );
        };
        chosen.extend(found);
    }
    Ok(chosen)
}

/// The cells that each name gives, one name after another.
pub fn in_typed_order(frame: &Frame, option: &str, typed: &[String]) -> Result<Vec<Cell>> {
    let mut cells = Vec::new();
    for name in typed {
        cells.extend(cells_named(frame, option, std::slice::from_ref(name), &[])?);
    }
    if cells.is_empty() {
        refuse!(Usage, "[{option}] needs at least one column");
    }
    Ok(cells)
}

/// Puts features in the order in which the options name them. The columns of one array stay together.
pub fn sort_as_typed(frame: &Frame, options: &ReadOptions, features: &mut [Cell]) -> Result<()> {
    let typed = [&options.features, &options.observations]
        .into_iter()
        .find(|names| !names.is_empty());
    if let Some(typed) = typed {
        let order = in_typed_order(frame, "--features", typed)?;
        features.sort_by_cached_key(|cell| {
            let of_array = order.iter().position(|listed| listed.entry == cell.entry);
            (
                of_array,
                cell.entry,
                order.iter().position(|listed| listed == cell),
            )
        });
    }
    Ok(())
}

/// The one column that an option names, if it is given.
pub fn single(frame: &Frame, option: &str, typed: &[String]) -> Result<Option<Cell>> {
    if typed.is_empty() {
        return Ok(None);
    }
    match in_typed_order(frame, option, typed)?[..] {
        [cell] => Ok(Some(cell)),
        ref cells => refuse!(
            Input,
            "[{option}] takes one column here, but {} has {}",
            words::list(typed),
            cells.len()
        ),
    }
}

/// Finds the reward, if it is one number for each of the `rows`.
pub fn reward(frame: &Frame, rows: usize) -> Option<Cell> {
    let fits = |shape: &ArrayShape| (shape.rows, shape.width) == (rows, 1) && !shape.kind.is_text();
    let entry = frame.entries.iter().position(|entry| {
        names::is_reward(&entry.name) && entry.array().is_ok_and(|array| fits(array.shape()))
    })?;
    Some(Cell { entry, column: 0 })
}

/// What a mistyped name may have meant, the `preferred` first.
fn known_names<'a>(frame: &'a Frame, preferred: &[Cell]) -> Vec<&'a str> {
    let mut known: Vec<&str> = preferred.iter().map(|cell| cell.label(frame)).collect();
    let listed: HashSet<&str> = known.iter().copied().collect();
    let others = frame.names().into_iter();
    known.extend(others.filter(|name| !listed.contains(name)));
    known
}

/// The columns of the action, of which there is at least one.
pub fn actions(frame: &Frame, options: &ReadOptions) -> Result<Vec<Cell>> {
    let mut usual = cells_within(frame, &frame.actions);
    if usual.is_empty() && options.actions.is_empty() {
        usual = cells_where(frame, |name| names::is_part_of_action(name));
        usual.retain(|cell| !cell.is_skipped(frame));
        // By itself, a column such as `action_taken` may as well be a feature.
        if matches!(usual[..], [only] if !only.label(frame).contains('.')) {
            usual.clear();
        }
    }
    if !options.actions.is_empty() {
        let named = cells_named(frame, "--actions", &options.actions, &usual)?;
        return Ok(named.into_iter().collect());
    }
    if usual.is_empty() {
        refuse!(
            Input,
            "cannot tell which holds the action: name it with [--actions]. The log holds {}",
            words::list(frame.names())
        );
    }
    Ok(usual)
}

/// The columns of the features. `taken` holds the entries that have another use, and `beside` the
/// single cells that do.
pub fn features(
    frame: &Frame,
    options: &ReadOptions,
    taken: &HashSet<usize>,
    beside: &BTreeSet<Cell>,
    actions: &[Cell],
) -> Result<Vec<Cell>> {
    let mut chosen = usual_features(frame);
    chosen.retain(|cell| !taken.contains(&cell.entry) && !cell.is_skipped(frame));
    chosen.retain(|cell| frame.entries[cell.entry].aside.is_none());
    for (option, typed) in [
        ("--observations", &options.observations),
        ("--features", &options.features),
    ] {
        if !typed.is_empty() {
            chosen = named_features(frame, option, typed, &chosen, actions)?;
        }
    }
    let excluded = cells_named(frame, "--exclude", &options.exclude, &chosen)?;
    chosen.retain(|cell| !excluded.contains(cell) && !beside.contains(cell));
    if chosen.is_empty() && options.per_action.is_empty() {
        let held = frame.entries.iter().map(|entry| match &entry.content {
            Content::Skipped(why) => format!("{} ({why})", entry.name),
            _ => entry.name.clone(),
        });
        refuse!(
            Input,
            "no features are left: name them with [--observations] or [--features]. The log holds {}",
            words::list(held)
        );
    }
    Ok(chosen)
}

/// The columns that are features if no option says otherwise.
pub fn usual_features(frame: &Frame) -> Vec<Cell> {
    let all = frame.names();
    cells_where(frame, |name| match &frame.features[..] {
        [] if frame.ordinary.contains(name) => true,
        [] => names::not_a_feature(name, &all).is_none() && !frame.actions.contains(name),
        groups => groups.iter().any(|group| within(name, group)) && !names::is_bookkeeping(name),
    })
}

/// Rejoins the names in the options that were split at a comma of their own.
pub fn with_whole_names(frame: &Frame, mut options: ReadOptions) -> ReadOptions {
    let ReadOptions {
        observations,
        actions,
        features,
        exclude,
        categorical,
        mask,
        per_action,
        ..
    } = &mut options;
    let lists = [observations, actions, features, exclude, categorical, mask].into_iter();
    for typed in lists.chain(per_action.iter_mut().map(|(_, sources)| sources)) {
        let known = frame
            .entries
            .iter()
            .flat_map(|entry| entry.labels.iter().chain([&entry.name]));
        *typed = rejoined(typed, known.map(String::as_str));
    }
    options
}

fn named_features(
    frame: &Frame,
    option: &str,
    typed: &[String],
    preferred: &[Cell],
    actions: &[Cell],
) -> Result<Vec<Cell>> {
    let mut named = cells_named(frame, option, typed, preferred)?;
    if let Some(cell) = named.iter().find(|cell| actions.contains(cell)) {
        refuse!(
            Usage,
            "[{option}]: {} is the action, and cannot also be a feature",
            cell.label(frame)
        );
    }
    // A group may hold images beside its vectors, but a name that gives nothing else is a mistake.
    for name in typed {
        let of_name = cells_named(frame, option, std::slice::from_ref(name), preferred)?;
        if of_name.iter().all(|cell| cell.is_skipped(frame)) {
            for cell in of_name {
                frame.entries[cell.entry].array()?;
            }
        }
    }
    named.retain(|cell| !cell.is_skipped(frame));
    Ok(named.into_iter().collect())
}

/// The images among the observations, unless the options say that the agent does not see them.
pub fn unread(frame: &Frame, options: &ReadOptions) -> Result<Vec<String>> {
    let mut observed = usual_features(frame);
    for (option, typed) in [
        ("--observations", &options.observations),
        ("--features", &options.features),
    ] {
        if !typed.is_empty() {
            observed = Vec::from_iter(cells_named(frame, option, typed, &observed)?);
        }
    }
    let excluded = cells_named(frame, "--exclude", &options.exclude, &observed)?;
    let entries = observed.iter().filter(|cell| !excluded.contains(cell));
    let is_image = |entry: &&Entry| match &entry.content {
        // Arrow holds an encoded picture as bytes, which in a plain table may be anything.
        content if !frame.features.is_empty() || entry.name.ends_with("bytes") => {
            content.is_skipped_images()
        }
        _ => entry.is_skipped_as(IMAGES),
    };
    let images = entries
        .map(|cell| &frame.entries[cell.entry])
        .filter(is_image);
    let names: BTreeSet<&String> = images.map(|entry| &entry.name).collect();
    Ok(names.into_iter().cloned().collect())
}

/// The cells whose numbers the user or the layout takes for categories.
pub fn categorical(frame: &Frame, options: &ReadOptions, among: &[Cell]) -> Result<BTreeSet<Cell>> {
    let mut cells = cells_named(frame, "--categorical", &options.categorical, among)?;
    cells.extend(
        among
            .iter()
            .filter(|cell| frame.entries[cell.entry].is_category),
    );
    Ok(cells)
}
