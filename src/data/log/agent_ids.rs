//! Gives each row one id for its agent, from the columns that `--by` names.

use std::cmp::Ordering;
use std::collections::HashMap;

use super::definition::OutcomeSplit;
use super::marks::{check_id, one_per_row};
use crate::base::error::refuse;
use crate::base::ranges::ranges;
use crate::base::words::list;
use crate::data::formats::array::{Kind, SCAN_VALUES, Shared};
use crate::data::formats::entry::Entry;
use crate::data::formats::memory::held;
use crate::data::layouts::frame::Frame;
use crate::data::layouts::{names, rejoined};
use crate::{Monitor, ReadOptions, Result};

/// A column with more values is an id of rows or episodes, named by mistake.
pub const MAX_AGENTS: usize = 100_000;
/// Joins an agent's values in its name.
pub const SEPARATOR: &str = "/";

/// The entries that a comma-separated list names.
pub fn entries(frame: &Frame, by: &str) -> Result<Vec<usize>> {
    let typed = Vec::from_iter(by.split(',').map(String::from));
    let mut entries = Vec::new();
    for name in rejoined(&typed, frame.names()) {
        entries.extend(frame.require("--by", &name)?);
    }
    Ok(entries)
}

/// Gives each row's id, and the columns that may be outcomes.
pub fn read(
    frame: &Frame,
    entries: &[usize],
    options: &ReadOptions,
    rows: usize,
    monitor: &Monitor,
) -> Result<(Shared, Option<OutcomeSplit>)> {
    let entries = Vec::from_iter(entries.iter().map(|&index| &frame.entries[index]));
    let (ids, keys) = combined(&entries, rows, monitor)?;
    let (settings, others): (Vec<usize>, Vec<usize>) =
        (0..entries.len()).partition(|&column| is_exogenous(entries[column], options));
    let others = Vec::from_iter(others.iter().map(|&column| &entries[column].name));
    let mut numbers = HashMap::new();
    let stratum = |key: &Vec<f64>| {
        let values = Vec::from_iter(settings.iter().map(|&column| key[column].to_bits()));
        let next = numbers.len();
        *numbers.entry(values).or_insert(next)
    };
    let spelled = others.iter().map(|name| match name.as_str() {
        names::LOG => "the choice of file",
        name => name,
    });
    let split = OutcomeSplit {
        names: list(spelled),
        is_outcome: others.iter().any(|name| names::is_outcome(name)),
        strata: keys.iter().map(stratum).collect(),
    };
    Ok((ids, (!others.is_empty()).then_some(split)))
}

/// Whole logs are different agents, unless one has a name such as `successes`.
fn is_exogenous(entry: &Entry, options: &ReadOptions) -> bool {
    match entry.array().map(|array| &array.shape().kind) {
        Ok(Kind::Text(logs)) if entry.name == names::LOG => {
            options.exogenous || !logs.iter().any(|name| names::is_outcome(name))
        }
        _ => names::is_exogenous(&entry.name, options),
    }
}

/// Ids that rise in the order in which agents are shown: numbers by size, text with `step_2` before
/// `step_10`, and whole logs as they were given. Unless they are one column's own numbers, the values
/// that each id stands for come with them.
fn combined(entries: &[&Entry], rows: usize, monitor: &Monitor) -> Result<(Shared, Vec<Vec<f64>>)> {
    let arrays = entries
        .iter()
        .map(|entry| one_per_row(entry, rows))
        .collect::<Result<Vec<_>>>()?;
    if let [array] = arrays[..]
        && !array.shape().kind.is_text()
    {
        return Ok((entries[0].array()?.clone(), Vec::new()));
    }
    let mut numbers: HashMap<Vec<u64>, usize> = HashMap::new();
    let (mut keys, mut ids) = (Vec::<Vec<f64>>::new(), Vec::with_capacity(rows));
    let mut key = Vec::new();
    for part in ranges(rows, SCAN_VALUES) {
        monitor.check()?;
        let mut values = Vec::new();
        arrays
            .iter()
            .try_for_each(|array| array.read(part.clone(), &mut values))?;
        for row in 0..part.len() {
            // Adding zero turns −0 into 0.
            let cells = values[row..].iter().step_by(part.len()).map(|id| id + 0.0);
            key.clear();
            key.extend(cells.clone().map(f64::to_bits));
            if cells.clone().any(f64::is_nan) {
                ids.push(f32::NAN);
            } else if let Some(&number) = numbers.get(&key) {
                ids.push(number as f32);
            } else {
                cells
                    .clone()
                    .zip(entries)
                    .try_for_each(|(id, entry)| check_id(&entry.name, id))?;
                check_count(&entries[0].name, keys.len() + 1)?;
                numbers.insert(key.clone(), keys.len());
                ids.push(keys.len() as f32);
                keys.push(cells.collect());
            }
        }
    }
    let text =
        |agent: usize, column: usize| spelled(&arrays[column].shape().kind, keys[agent][column]);
    let first_with = |agent: usize, column: usize| {
        keys.iter()
            .position(|key| key[column] == keys[agent][column])
    };
    let compare = |one: usize, other: usize, column: usize| match arrays[column].shape().kind {
        _ if entries[column].name == names::LOG => {
            first_with(one, column).cmp(&first_with(other, column))
        }
        Kind::Text(_) => natord::compare(&text(one, column), &text(other, column)),
        _ => keys[one][column].total_cmp(&keys[other][column]),
    };
    let mut order = Vec::from_iter(0..keys.len());
    order.sort_by(|&one, &other| {
        (0..arrays.len())
            .map(|column| compare(one, other, column))
            .fold(Ordering::Equal, Ordering::then)
    });
    let mut ranks = vec![0.0; keys.len()];
    order
        .iter()
        .enumerate()
        .for_each(|(rank, &agent)| ranks[agent] = rank as f32);
    ids.iter_mut()
        .filter(|id| !id.is_nan())
        .for_each(|id| *id = ranks[*id as usize]);
    let name = |&agent: &usize| {
        // Without quotes, a/b with c would have the same name as a with b/c.
        let quoted = |text: String| match arrays.len() > 1 && text.contains(SEPARATOR) {
            true => format!("{text:?}"),
            false => text,
        };
        Vec::from_iter((0..arrays.len()).map(|column| quoted(text(agent, column)))).join(SEPARATOR)
    };
    let ids = held(ids, 1, Kind::Text(order.iter().map(name).collect()));
    Ok((
        ids,
        order.iter().map(|&agent| keys[agent].clone()).collect(),
    ))
}

pub fn spelled(kind: &Kind, id: f64) -> String {
    match kind {
        Kind::Text(levels) => levels[id as usize].clone(),
        _ => id.to_string(),
    }
}

pub fn check_count(by: &str, agents: usize) -> Result<()> {
    if agents > MAX_AGENTS {
        refuse!(
            Limit,
            "{by} has more than {MAX_AGENTS} values; it does not look like a column of agents"
        );
    }
    Ok(())
}
