//! Gives each row one id for its agent, from the columns that `--by` names.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::ops::Range;

use super::cells::{self, Cell};
use super::definition::OutcomeSplit;
use super::marks::{check_id, one_per_row};
use crate::base::error::refuse;
use crate::base::ranges::ranges;
use crate::data::formats::array::{Kind, SCAN_VALUES, Shared};
use crate::data::formats::memory::held;
use crate::data::layouts::frame::Frame;
use crate::data::layouts::{names, rejoined};
use crate::{Monitor, ReadOptions, Result};

/// A column with more values is an id of rows or episodes, named by mistake.
pub const MAX_AGENTS: usize = 100_000;
/// Joins an agent's values in its name.
pub const SEPARATOR: &str = "/";

/// The columns that a comma-separated list names. Each is an entry, or a column of a wider one.
pub fn cells(frame: &Frame, by: &str, rows: usize) -> Result<Vec<Cell>> {
    let typed = Vec::from_iter(by.split(',').map(String::from));
    let mut found = Vec::new();
    for name in rejoined(&typed, frame.names()) {
        let entries = frame.find(&name);
        if entries.is_empty() {
            found.extend(cells::in_typed_order(frame, "--by", &[name])?);
        }
        for entry in entries {
            one_per_row(&frame.entries[entry], rows)?;
            found.push(Cell { entry, column: 0 });
        }
    }
    Ok(found)
}

struct Column<'a> {
    name: &'a str,
    array: &'a Shared,
    /// Its position in the array.
    index: usize,
}

impl Column<'_> {
    fn kind(&self) -> &Kind {
        &self.array.shape().kind
    }

    /// Names the column if it may be an outcome. Whole logs are different agents, unless one has a
    /// name such as `successes`.
    fn as_possible_outcome(&self, options: &ReadOptions) -> Option<String> {
        match self.kind() {
            Kind::Text(logs) if self.name == names::LOG && !options.exogenous => {
                let log = logs.iter().find(|name| names::is_outcome(name))?;
                Some(format!("the log {log}"))
            }
            _ => (!names::is_exogenous(self.name, options)).then(|| self.name.into()),
        }
    }

    fn read(&self, rows: Range<usize>, values: &mut Vec<f64>) -> Result<()> {
        let mut all = Vec::new();
        self.array.read(rows, &mut all)?;
        values.extend(
            all.iter()
                .skip(self.index)
                .step_by(self.array.shape().width),
        );
        Ok(())
    }
}

/// Gives each row's id, and the columns that may be outcomes.
pub fn read(
    frame: &Frame,
    cells: &[Cell],
    options: &ReadOptions,
    rows: usize,
    monitor: &Monitor,
) -> Result<(Shared, Option<OutcomeSplit>)> {
    let column = |cell: &Cell| {
        Ok(Column {
            name: cell.label(frame),
            array: frame.entries[cell.entry].array()?,
            index: cell.column,
        })
    };
    let columns: Vec<Column> = cells.iter().map(column).collect::<Result<_>>()?;
    let (ids, keys) = combined(&columns, rows, monitor)?;
    let listed = |(at, column): (usize, &Column)| Some((at, column.as_possible_outcome(options)?));
    let split = OutcomeSplit {
        columns: columns.iter().enumerate().filter_map(listed).collect(),
        is_outcome: columns.iter().any(|column| names::is_outcome(column.name)),
        keys,
    };
    Ok((ids, (!split.columns.is_empty()).then_some(split)))
}

/// Ids that rise in the order in which agents are shown: numbers by size, text with `step_2` before
/// `step_10`, and whole logs as they were given. Unless they are one column's own numbers, the values
/// that each id stands for come with them.
fn combined(columns: &[Column], rows: usize, monitor: &Monitor) -> Result<(Shared, Vec<Vec<f64>>)> {
    if let [Column { array, .. }] = columns
        && array.shape().width == 1
        && !array.shape().kind.is_text()
    {
        return Ok((Shared::clone(array), Vec::new()));
    }
    let widest = columns
        .iter()
        .map(|column| column.array.shape().width)
        .max();
    let mut numbers: HashMap<Vec<u64>, usize> = HashMap::new();
    let (mut keys, mut ids) = (Vec::<Vec<f64>>::new(), Vec::with_capacity(rows));
    let mut key = Vec::new();
    for part in ranges(rows, SCAN_VALUES.div_ceil(widest.unwrap_or(1))) {
        monitor.check()?;
        let mut values = Vec::new();
        columns
            .iter()
            .try_for_each(|column| column.read(part.clone(), &mut values))?;
        for row in 0..part.len() {
            let cells = values[row..]
                .iter()
                .step_by(part.len())
                .copied()
                .map(canonical);
            key.clear();
            key.extend(cells.clone().map(f64::to_bits));
            if let Some(&number) = numbers.get(&key) {
                ids.push(number as f32);
            } else {
                cells
                    .clone()
                    .zip(columns)
                    .filter(|(id, _)| !id.is_nan())
                    .try_for_each(|(id, column)| check_id(column.name, id))?;
                check_count(columns[0].name, keys.len() + 1)?;
                numbers.insert(key.clone(), keys.len());
                ids.push(keys.len() as f32);
                keys.push(cells.collect());
            }
        }
    }
    let text = |agent: usize, column: usize| spelled(columns[column].kind(), keys[agent][column]);
    let first_with = |agent: usize, column: usize| {
        keys.iter()
            .position(|key| key[column] == keys[agent][column])
    };
    let compare = |one: usize, other: usize, column: usize| match columns[column].kind() {
        _ if columns[column].name == names::LOG => {
            first_with(one, column).cmp(&first_with(other, column))
        }
        Kind::Text(_) => natord::compare(&text(one, column), &text(other, column)),
        _ => keys[one][column].total_cmp(&keys[other][column]),
    };
    let (mut order, with_gaps): (Vec<usize>, Vec<usize>) =
        (0..keys.len()).partition(|&agent| !keys[agent].iter().any(|id| id.is_nan()));
    order.sort_by(|&one, &other| {
        (0..columns.len())
            .map(|column| compare(one, other, column))
            .fold(Ordering::Equal, Ordering::then)
    });
    let named = order.len();
    order.extend(with_gaps);
    let mut ranks = vec![0.0; keys.len()];
    order
        .iter()
        .enumerate()
        .for_each(|(rank, &agent)| ranks[agent] = rank as f32);
    ids.iter_mut().for_each(|id| *id = ranks[*id as usize]);
    let name = |&agent: &usize| {
        // Without quotes, a/b with c would have the same name as a with b/c.
        let quoted = |text: String| match columns.len() > 1 && text.contains(SEPARATOR) {
            true => format!("{text:?}"),
            false => text,
        };
        Vec::from_iter((0..columns.len()).map(|column| quoted(text(agent, column)))).join(SEPARATOR)
    };
    let ids = held(
        ids,
        1,
        Kind::Text(order[..named].iter().map(name).collect()),
    );
    Ok((
        ids,
        order.iter().map(|&agent| keys[agent].clone()).collect(),
    ))
}

/// Gives equal ids the same bits, and so too all gaps.
pub fn canonical(id: f64) -> f64 {
    // Adding zero turns −0 into 0.
    if id.is_nan() { f64::NAN } else { id + 0.0 }
}

/// Whether a row has no agent. Values with a gap among them get an id past those that have names, so
/// that the other values are not lost.
pub fn is_missing(kind: &Kind, id: f64) -> bool {
    id.is_nan() || matches!(kind, Kind::Text(names) if id as usize >= names.len())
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
