//! The lineage of a log's arrays: how they are made of its files' entries. A worker makes them
//! again from it, and the client tells from it which worker holds which rows.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::decision_index::{DecisionIndex, Decisions, View};
use super::definition::Input;
use crate::base::ranges::overlaps;
use crate::base::remote::{Link, WorkerState};
use crate::data::formats::array::{ArrayShape, Shared, as_a};
use crate::data::formats::picked::{Picked, Picks, picked};
use crate::data::formats::runs::Runs;
use crate::data::formats::stack::{Piece, Stack, stack};
use crate::data::layouts::remote::{RemoteArray, Reopened, Shard};
use crate::{Error, Result};

/// An [`Input`], with the number of its array.
pub type Numbered = (usize, Vec<(usize, Option<Vec<f64>>)>);

/// A step makes one array, and refers to earlier ones by their numbers.
#[derive(Serialize, Deserialize)]
enum Step {
    Entry {
        shard: usize,
        entry: usize,
        shape: ArrayShape,
    },
    Stack(Vec<(usize, Range<usize>)>),
    Picked {
        array: usize,
        picks: usize,
    },
    Decisions {
        shape: ArrayShape,
        inputs: Vec<Numbered>,
        decision_index: usize,
        view: View,
    },
    /// Marks, and whatever the client has made itself, are sent by value.
    Values(Runs),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Recipe {
    shards: Vec<Arc<Shard>>,
    decision_indexes: Vec<Arc<DecisionIndex>>,
    picks: Vec<Arc<Picks>>,
    steps: Vec<Step>,
    /// The number of each part, by its address, since many arrays share their parts.
    #[serde(skip)]
    numbers: HashMap<usize, usize>,
}

impl Recipe {
    /// Gives the array's number.
    pub fn add(&mut self, array: &Shared) -> Result<usize> {
        let address = Arc::as_ptr(array).addr();
        if let Some(&number) = self.numbers.get(&address) {
            return Ok(number);
        }
        let step = self.step_for(array)?;
        self.steps.push(step);
        self.numbers.insert(address, self.steps.len() - 1);
        Ok(self.steps.len() - 1)
    }

    pub fn add_inputs(&mut self, inputs: &[Input]) -> Result<Vec<Numbered>> {
        inputs
            .iter()
            .map(|input| Ok((self.add(&input.array)?, input.columns.clone())))
            .collect()
    }

    fn step_for(&mut self, array: &Shared) -> Result<Step> {
        let shape = array.shape().clone();
        if let Some(RemoteArray {
            home,
            entry,
            marks: None,
            ..
        }) = as_a(array)
        {
            let shard = listed(&mut self.shards, &mut self.numbers, &home.shard);
            return Ok(Step::Entry {
                shard,
                entry: *entry,
                shape,
            });
        }
        if let Some(Stack { pieces, .. }) = as_a(array) {
            let pieces = pieces
                .iter()
                .map(|piece| Ok((self.add(&piece.array)?, piece.rows.clone())));
            return pieces.collect::<Result<_>>().map(Step::Stack);
        }
        if let Some(Picked { array, picks, .. }) = as_a(array) {
            return Ok(Step::Picked {
                array: self.add(array)?,
                picks: listed(&mut self.picks, &mut self.numbers, picks),
            });
        }
        if let Some(Decisions {
            inputs,
            decision_index,
            view,
            ..
        }) = as_a(array)
        {
            return Ok(Step::Decisions {
                shape,
                inputs: self.add_inputs(inputs)?,
                decision_index: listed(
                    &mut self.decision_indexes,
                    &mut self.numbers,
                    decision_index,
                ),
                view: *view,
            });
        }
        Runs::of(array.as_ref(), 0..shape.rows).map(Step::Values)
    }

    /// Makes all the arrays, in the order of their numbers. No file is opened yet.
    pub fn follow(self, worker_state: &WorkerState) -> Result<Vec<Shared>> {
        let mut arrays: Vec<Shared> = Vec::new();
        for step in self.steps {
            arrays.push(match step {
                Step::Entry {
                    shard,
                    entry,
                    shape,
                } => Arc::new(Reopened::new(
                    worker_state,
                    self.shards[shard].clone(),
                    entry,
                    shape,
                )),
                Step::Stack(pieces) => {
                    let piece = |(number, rows): (usize, _)| Piece {
                        array: arrays[number].clone(),
                        rows,
                    };
                    stack(pieces.into_iter().map(piece).collect()).map_err(Error::Input)?
                }
                Step::Decisions {
                    shape,
                    inputs,
                    decision_index,
                    view,
                } => Arc::new(Decisions {
                    shape,
                    inputs: inputs_among(&arrays, inputs),
                    decision_index: self.decision_indexes[decision_index].clone(),
                    view,
                }),
                Step::Picked { array, picks } => picked(&arrays[array], &self.picks[picks]),
                Step::Values(runs) => Arc::new(runs),
            });
        }
        Ok(arrays)
    }
}

/// Gives the item's place in the list, and adds it if it is new.
fn listed<T>(list: &mut Vec<Arc<T>>, numbers: &mut HashMap<usize, usize>, item: &Arc<T>) -> usize {
    *numbers.entry(Arc::as_ptr(item).addr()).or_insert_with(|| {
        list.push(item.clone());
        list.len() - 1
    })
}

pub fn inputs_among(arrays: &[Shared], inputs: Vec<Numbered>) -> Vec<Input> {
    let input = |(number, columns): Numbered| Input {
        array: arrays[number].clone(),
        columns,
    };
    inputs.into_iter().map(input).collect()
}

/// The link to the workers, or None if no part of the array lies with one.
pub fn link_of(array: &Shared) -> Option<&Arc<Link>> {
    if let Some(Stack { pieces, .. }) = as_a(array) {
        return pieces.iter().find_map(|piece| link_of(&piece.array));
    }
    if let Some(Picked { array, .. }) = as_a(array) {
        return link_of(array);
    }
    if let Some(Decisions { inputs, .. }) = as_a(array) {
        return inputs.iter().find_map(|input| link_of(&input.array));
    }
    as_a::<RemoteArray>(array).map(|remote| &remote.home.link)
}

/// The worker slot that holds each stretch of some rows, and its length.
pub fn slots_of(array: &Shared, rows: Range<usize>) -> Vec<(usize, usize)> {
    if let Some(Stack { pieces, starts, .. }) = as_a(array) {
        let of_piece = |(index, within): (usize, Range<usize>)| {
            let Piece { array, rows } = &pieces[index];
            slots_of(array, rows.start + within.start..rows.start + within.end)
        };
        return overlaps(starts, rows).flat_map(of_piece).collect();
    }
    if let Some(Picked { array, picks, .. }) = as_a(array) {
        return picks
            .runs(rows)
            .flat_map(|run| slots_of(array, run))
            .collect();
    }
    if let Some(Decisions {
        inputs,
        decision_index,
        ..
    }) = as_a(array)
        && let Some(input) = inputs.first()
    {
        // A decision goes with its first row.
        let stored = decision_index.rows_of(rows);
        let decisions_before =
            |row: usize| decision_index.starts.partition_point(|&start| start < row);
        let mut end = stored.start;
        let in_decisions = |(slot, length): (usize, usize)| {
            end += length;
            (slot, decisions_before(end) - decisions_before(end - length))
        };
        return slots_of(&input.array, stored)
            .into_iter()
            .map(in_decisions)
            .collect();
    }
    as_a::<RemoteArray>(array).map_or(vec![(0, rows.len())], |remote| remote.slots_of(rows))
}
