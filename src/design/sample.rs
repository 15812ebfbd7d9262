//! A sample of the log, which starts fits, places bases and feeds the checks.
//!
//! It is made of windows of consecutive steps within episodes, wherever the file keeps them.

use std::ops::Range;

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use crate::base::random::stream;

use crate::compute::statistic;
use crate::compute::{Backend, Executor, Statistic};
use crate::data::{Block, Columns, Log, Selection, copies};
use crate::{Error, Result};

const WINDOWS: usize = 16;
/// The checks take a few milliseconds on this many numbers.
const SAMPLE_VALUES: usize = 1 << 19;
const MIN_ROWS: usize = 2048;
const MAX_ROWS: usize = 16384;
/// Only per-action features for many actions can reach this.
const MAX_VALUES: usize = 1 << 25;

/// Draws a sample of the usual size, for rows that will be encoded as `width` values.
pub fn sample(executor: &Executor, width: usize) -> Result<Block> {
    let wanted = (SAMPLE_VALUES / width).clamp(MIN_ROWS, MAX_ROWS);
    sample_of(executor, wanted.min(MAX_VALUES / width + WINDOWS))
}

/// Draws about `wanted` rows in evenly spaced windows, or all of a small log. Weighted rows are
/// drawn in proportion, so the sample has no weights.
pub fn sample_of(executor: &Executor, wanted: usize) -> Result<Block> {
    let log = executor.log;
    let kept = log.kept();
    let mut gather = Gather::from_log(log);
    if let Some(weighting) = log.weighting.filter(|weighting| weighting.are_frequencies) {
        gather.steps_each = Some((weighting.mean * kept.rows() as f64 / wanted as f64).max(1.0));
        let drawn = executor.fold("sampling", &gather, &executor.all_rows())?;
        return Ok(drawn.picked(shuffled_within(&drawn.episodes)));
    }
    let chosen = windows(log, kept.ranges(), wanted);
    let sample = match executor.fold("sampling", &gather, &chosen) {
        // A message should name the log's first gap, which the sample may have passed over.
        Err(fault @ Error::Input(_)) => check_rows(executor).and(Err(fault)),
        outcome => outcome,
    }?;
    let lost_many = sample.rows() < wanted / 4 * 3;
    if !lost_many || chosen.rows() == kept.rows() {
        return Ok(sample);
    }
    // Windows that fall on dropped rows would leave the checks blind.
    let complete = complete_rows(executor, &executor.all_rows())?;
    let chosen = windows(log, complete.ranges(), wanted);
    executor.fold("sampling", &gather, &chosen)
}

/// Draws from these rows alone, as [`sample_of`] does.
pub fn sample_at(executor: &Executor, rows: &Selection) -> Result<Block> {
    executor.fold("sampling", &Gather::from_log(executor.log), rows)
}

/// A frequency table has lost the order of its steps, so they are shuffled within their `episodes`.
fn shuffled_within(episodes: &[usize]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..episodes.len()).collect();
    order.shuffle(&mut stream(0, &[]));
    order.sort_by_key(|&row| episodes[row]);
    order
}

/// Fails at the log's first gap, or other row that cannot be read.
pub fn check_rows(executor: &Executor) -> Result<()> {
    complete_rows(executor, &executor.all_rows()).map(drop)
}

/// Whether any of some rows is free of gaps.
pub fn any_complete(executor: &Executor, rows: &Selection) -> Result<bool> {
    Ok(!complete_rows(executor, rows)?.is_empty())
}

fn complete_rows(executor: &Executor, rows: &Selection) -> Result<Selection> {
    executor.fold("finding gaps", &CompleteRows, rows)
}

fn windows(
    log: &Log,
    among: impl Iterator<Item = Range<usize>> + Clone,
    wanted: usize,
) -> Selection {
    let steps: usize = among.clone().map(|rows| rows.len()).sum();
    if steps <= wanted + wanted / 4 {
        return among.collect();
    }
    let length = wanted / WINDOWS;
    let starts = (0..WINDOWS).map(|window| window * (steps - length) / (WINDOWS - 1));
    let cuts: Vec<usize> = starts.flat_map(|start| [start, start + length]).collect();
    // Windows alternate with the stretches between them.
    let pieces = log.cut_by_rank(among, &cuts);
    pieces
        .filter(|(_, piece)| piece % 2 == 0)
        .map(|(rows, _)| rows)
        .collect()
}

/// Collects the rows themselves into one block.
#[derive(Serialize, Deserialize)]
struct Gather {
    /// Even a sample of no rows must have these widths.
    features: usize,
    actions: usize,
    /// If given, each row is drawn once for this many of its steps.
    steps_each: Option<f64>,
}

statistic!(Gather);

impl Gather {
    fn from_log(log: &Log) -> Self {
        Self {
            features: log.features.len(),
            actions: log.actions.len(),
            steps_each: log.weighting.map(|weighting| weighting.mean),
        }
    }
}

impl Statistic for Gather {
    type Value = Block;

    fn zero(&self) -> Block {
        Block {
            features: Columns::new(self.features, Vec::new()),
            actions: Columns::new(self.actions, Vec::new()),
            ..Block::default()
        }
    }

    fn of(&self, block: Block, _: &Backend) -> Result<Block> {
        let Some(steps_each) = self.steps_each else {
            return Ok(block);
        };
        let draws = |row: usize| {
            std::iter::repeat_n(
                row,
                copies(block.positions[row], block.weight(row), steps_each),
            )
        };
        Ok(Block {
            weights: Columns::default(),
            ..block.picked((0..block.rows()).flat_map(draws))
        })
    }

    fn merge(&self, total: &mut Block, later: Block) -> Result<()> {
        total.append(later);
        Ok(())
    }

    fn size(&self) -> Option<usize> {
        None
    }
}

/// Finds the rows that have no missing values.
#[derive(Serialize, Deserialize)]
struct CompleteRows;

statistic!(CompleteRows);

impl Statistic for CompleteRows {
    type Value = Selection;

    fn zero(&self) -> Selection {
        Selection::default()
    }

    fn of(&self, block: Block, _: &Backend) -> Result<Selection> {
        Ok(block
            .positions
            .into_iter()
            .map(|row| row..row + 1)
            .collect())
    }

    fn merge(&self, total: &mut Selection, later: Selection) -> Result<()> {
        later.ranges().for_each(|rows| total.push(rows));
        Ok(())
    }

    fn size(&self) -> Option<usize> {
        None
    }
}
