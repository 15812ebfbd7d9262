//! Scans that must see every row of an array while a log is opened. Each runs where the rows are.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::decision_index::differing;
use super::definition::Input;
use super::placement::Placement;
use super::read::gather;
use super::recipe::{Recipe, link_of, slots_of};
use crate::base::ranges::ranges;
use crate::base::remote::{Broadcast, Handle, Task, WorkerState, task};
use crate::base::wire::Portable;
use crate::data::formats::array::{Kind, SCAN_VALUES, Shared, as_a};
use crate::data::formats::levels;
use crate::data::formats::memory::held;
use crate::data::formats::stack::{Piece, stack};
use crate::{Error, Monitor, Result};

trait Scan: Portable + Clone {
    type Value: Portable;

    fn of(&self, array: &Shared, rows: Range<usize>, monitor: &Monitor) -> Result<Self::Value>;
}

#[derive(Serialize, Deserialize)]
struct Scanning<S> {
    scan: S,
    /// The handle of a recipe whose last step makes the array.
    array: Handle,
    stretches: Vec<Range<usize>>,
}

impl<S: Scan> Task for Scanning<S> {
    type Reply = Vec<S::Value>;

    fn run(self, worker_state: &WorkerState) -> Result<Self::Reply> {
        let arrays =
            worker_state.unpack(self.array, |recipe: Recipe| recipe.follow(worker_state))?;
        let of_rows = |rows| {
            self.scan
                .of(&arrays[arrays.len() - 1], rows, &Monitor::default())
        };
        self.stretches.iter().cloned().map(of_rows).collect()
    }
}

/// The scan's value for each of some stretches that make up the first `rows`, in any order.
fn scan<S: Scan>(scan: S, array: &Shared, rows: usize, monitor: &Monitor) -> Result<Vec<S::Value>> {
    let Some(link) = link_of(array) else {
        return Ok(vec![scan.of(array, 0..rows, monitor)?]);
    };
    let mut recipe = Recipe::default();
    recipe.add(array)?;
    let broadcast = Broadcast::new(&recipe)?;
    let placement = Placement::new(slots_of(array, 0..rows));
    let task = |slot: usize| {
        let held = placement
            .stretches(0..rows)
            .filter(|(holder, _)| *holder == slot);
        let stretches: Vec<_> = held.map(|(_, rows)| rows).collect();
        (!stretches.is_empty()).then(|| {
            (
                slot,
                Scanning {
                    scan: scan.clone(),
                    array: broadcast.handle,
                    stretches,
                },
            )
        })
    };
    let tasks: Vec<_> = (0..link.slots()).filter_map(task).collect();
    Ok(link
        .send_all("scanning a column", &tasks, &[&broadcast])?
        .into_iter()
        .flatten()
        .collect())
}

#[derive(Clone, Serialize, Deserialize)]
struct Distinct {
    name: String,
    column: usize,
}

task!(Scanning<Distinct>);

impl Scan for Distinct {
    type Value = Vec<f64>;

    fn of(&self, array: &Shared, rows: Range<usize>, monitor: &Monitor) -> Result<Vec<f64>> {
        let some = stack(vec![Piece {
            array: array.clone(),
            rows,
        }])
        .map_err(Error::Input)?;
        levels::distinct_numbers(&self.name, some.as_ref(), self.column, monitor)
    }
}

/// As [`levels::distinct_numbers`], among the first `rows`.
pub fn distinct_numbers(
    name: &str,
    array: &Shared,
    column: usize,
    rows: usize,
    monitor: &Monitor,
) -> Result<Vec<f64>> {
    let found = scan(
        Distinct {
            name: name.into(),
            column,
        },
        array,
        rows,
        monitor,
    )?;
    levels::distinct_numbers(
        name,
        held(found.concat(), 1, Kind::Real).as_ref(),
        0,
        &monitor.silent(),
    )
}

#[derive(Clone, Serialize, Deserialize)]
struct Weigh {
    column: usize,
}

/// A summary of the weights that are positive and finite.
#[derive(Default, Serialize, Deserialize)]
pub struct Weights {
    pub total: f64,
    pub count: usize,
    pub has_fractions: bool,
    pub differ_from_one: bool,
    /// The first row that has a negative weight, and that weight.
    pub negative: Option<(usize, f64)>,
}

task!(Scanning<Weigh>);

impl Scan for Weigh {
    type Value = Weights;

    fn of(&self, array: &Shared, rows: Range<usize>, monitor: &Monitor) -> Result<Weights> {
        let input = [Input {
            array: array.clone(),
            columns: vec![(self.column, None)],
        }];
        let mut weights = Weights::default();
        for part in ranges(rows.len(), SCAN_VALUES) {
            monitor.check()?;
            let part = rows.start + part.start..rows.start + part.end;
            for (row, weight) in part.clone().zip(gather(&input, part)?) {
                if weight < 0.0 {
                    weights.negative.get_or_insert((row, weight));
                }
                if weight > 0.0 && weight.is_finite() {
                    weights.total += weight;
                    weights.count += 1;
                    weights.has_fractions |= weight.fract() != 0.0;
                    weights.differ_from_one |= weight != 1.0;
                }
            }
        }
        Ok(weights)
    }
}

/// Summarises the weights in the first `rows` of an input with one column.
pub fn weights(
    Input { array, columns }: &Input,
    rows: usize,
    monitor: &Monitor,
) -> Result<Weights> {
    let parts = scan(
        Weigh {
            column: columns[0].0,
        },
        array,
        rows,
        monitor,
    )?;
    Ok(Weights {
        total: parts.iter().map(|part| part.total).sum(),
        count: parts.iter().map(|part| part.count).sum(),
        has_fractions: parts.iter().any(|part| part.has_fractions),
        differ_from_one: parts.iter().any(|part| part.differ_from_one),
        negative: parts
            .iter()
            .filter_map(|part| part.negative)
            .min_by_key(|(row, _)| *row),
    })
}

#[derive(Clone, Serialize, Deserialize)]
struct Differing;

task!(Scanning<Differing>);

impl Scan for Differing {
    type Value = Vec<bool>;

    fn of(&self, array: &Shared, rows: Range<usize>, monitor: &Monitor) -> Result<Vec<bool>> {
        as_a(array).map_or(Ok(Vec::new()), |decisions| {
            differing(decisions, rows, monitor)
        })
    }
}

/// As [`differing`], for a view of a table's decisions.
pub fn differing_columns(view: &[Input], monitor: &Monitor) -> Result<Vec<bool>> {
    let Some(Input { array, columns }) = view.first() else {
        return Ok(Vec::new());
    };
    let parts = scan(Differing, array, array.shape().rows, monitor)?;
    Ok((0..columns.len())
        .map(|column| parts.iter().any(|part| part[column]))
        .collect())
}
