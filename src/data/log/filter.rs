//! Keeps the rows that `--where` asks for. The others stay in the log, and still serve as lags.

use std::cmp::Ordering;
use std::sync::Arc;

use super::cells::{self, Cell};
use super::definition::{Log, OutcomeFilter, Sources};
use super::narrowing::check_rows;
use super::selection::Selection;
use crate::base::error::refuse;
use crate::base::words::{count, list, suggest};
use crate::data::formats::account::LeftOut;
use crate::data::formats::array::{Kind, for_each_row};
use crate::data::layouts::frame::Frame;
use crate::data::layouts::{folded, matching_literally, names};
use crate::options::{Condition, ReadOptions, iso_time, number_in};
use crate::{Monitor, Result};

/// `--where` may name these beside columns. They count from 0, within each agent.
const COUNTERS: [&str; 3] = ["@row", "@episode", "@step"];

/// The rows of a frame that meet one condition.
pub struct Matches {
    pub cell: Cell,
    rows: Selection,
    is_state: bool,
    may_be_outcome: bool,
}

/// Evaluates the conditions on columns. A feature that they hold constant leaves the `features`.
pub fn evaluate(
    frame: &Frame,
    options: &ReadOptions,
    features: &mut Vec<Cell>,
    (action, rows): (&str, usize),
    monitor: &Monitor,
) -> Result<Vec<Matches>> {
    let mut all = Vec::new();
    for condition in options.conditions()? {
        if COUNTERS.contains(&condition.name) {
            continue;
        }
        let Some(cell) = cells::single(frame, "--where", &[condition.name.into()])? else {
            continue;
        };
        check_rows(&frame.entries[cell.entry], action, rows)?;
        let is_date = iso_time(condition.value).is_some();
        all.push((
            cell,
            rows_meeting(frame, cell, &condition, monitor)?,
            is_date,
        ));
    }
    let kept = all
        .iter()
        .fold(Selection::of(0..rows), |kept, (_, met, _)| {
            kept.intersection(met)
        });
    let (mut found, mut constant) = (Vec::new(), Vec::new());
    for (cell, rows, is_date) in all {
        let name = &frame.entries[cell.entry].name;
        let is_state = features.contains(&cell);
        // The tests already condition on a feature that still varies, so the filter adds no bias.
        let varies = is_state && !is_date && varies_among(frame, cell, &kept, monitor)?;
        let spellings = [vec![cell.label(frame), name]];
        let is_named = |typed: &String| !matching_literally(typed, &spellings).is_empty();
        let is_observed =
            is_state && (frame.is_named_feature(name) || options.features.iter().any(is_named));
        let is_safe = is_date
            || names::is_exogenous(name, options)
            || options.decision.is_none() && (varies || is_observed);
        constant.extend((!varies).then_some(cell));
        found.push(Matches {
            cell,
            rows,
            is_state,
            may_be_outcome: !is_safe,
        });
    }
    if !kept.is_empty() {
        features.retain(|cell| !constant.contains(cell));
    }
    Ok(found)
}

fn rows_meeting(
    frame: &Frame,
    cell: Cell,
    condition: &Condition,
    monitor: &Monitor,
) -> Result<Selection> {
    let array = frame.entries[cell.entry].array()?;
    let accepts: Box<dyn Fn(f64) -> bool> = match &array.shape().kind {
        Kind::Text(levels) => {
            let accepted = accepted_levels(levels, condition)?;
            Box::new(move |code| !code.is_nan() && accepted[code as usize])
        }
        _ => {
            let number = condition.number()?;
            Box::new(move |value| condition.accepts_number(value, number))
        }
    };
    let mut rows = Selection::default();
    for_each_row(array.as_ref(), "choosing rows", monitor, |row, values| {
        rows.push(row..row + usize::from(accepts(values[cell.column])));
        Ok(())
    })?;
    Ok(rows)
}

/// Letter case counts only if the log holds the value exactly as it was typed.
fn accepted_levels(levels: &[String], condition: &Condition) -> Result<Vec<bool>> {
    let value = condition.value;
    if let Some(time) = iso_time(value) {
        // A day stands for all its hours, so each level is cut to the value's length.
        let accepts = |level: &String| match iso_time(level) {
            Some(date) => Ok(condition.accepts(date.chars().take(time.len()).cmp(time.chars()))),
            None => refuse!(
                Input,
                "[--where] compares dates as year-month-day, but {} holds {level:?}",
                condition.name
            ),
        };
        return levels.iter().map(accepts).collect();
    }
    let is_exact = condition.tests_equality() && levels.iter().any(|level| level == value);
    let ordering = |level: &String| match (number_in(level), number_in(value)) {
        _ if is_exact => level.as_str().cmp(value),
        _ if let (Ok(one), Ok(other)) = (level.parse::<i128>(), value.parse()) => one.cmp(&other),
        (Some(one), Some(other)) => one.total_cmp(&other),
        _ => natord::compare(&folded(level), &folded(value)),
    };
    let orderings = Vec::from_iter(levels.iter().map(ordering));
    if condition.tests_equality() && !orderings.contains(&Ordering::Equal) {
        refuse!(
            Input,
            "[--where] looks for {value:?}, which {} never holds. {}",
            condition.name,
            suggest(value, levels)
        );
    }
    Ok(orderings
        .into_iter()
        .map(|ordering| condition.accepts(ordering))
        .collect())
}

fn varies_among(frame: &Frame, cell: Cell, rows: &Selection, monitor: &Monitor) -> Result<bool> {
    let (mut first, mut varies) = (None, false);
    for_each_row(
        frame.entries[cell.entry].array()?.as_ref(),
        "choosing rows",
        monitor,
        |row, values| {
            if !varies && rows.contains(row) {
                varies = *first.get_or_insert(values[cell.column]) != values[cell.column];
            }
            Ok(())
        },
    )?;
    Ok(varies)
}

impl Log {
    /// Keeps the rows that meet the `conditions`. `earlier` counts the [`Sources`] that the frame
    /// already reflects.
    pub(super) fn keep_rows(
        &mut self,
        frame: &Frame,
        conditions: &[Matches],
        earlier: usize,
    ) -> Result<()> {
        let followed = |met: &Matches| {
            let follow = |rows: Selection, sources: &Sources| {
                rows.among(if met.is_state {
                    &sources.states
                } else {
                    &sources.actions
                })
            };
            self.sources[earlier..]
                .iter()
                .fold(met.rows.clone(), follow)
        };
        let meeting = |some: &[&Matches]| {
            some.iter()
                .fold(self.kept(), |kept, met| kept.intersection(&followed(met)))
        };
        let (mut outcomes, others): (Vec<_>, Vec<_>) =
            conditions.iter().partition(|met| met.may_be_outcome);
        outcomes.sort_by_key(|met| met.cell);
        let rows_without = meeting(&others);
        let kept = rows_without.intersection(&meeting(&outcomes));
        self.outcome_filter = (kept != rows_without).then(|| {
            let columns = outcomes.chunk_by(|a, b| a.cell == b.cell);
            let named = |same: &[&Matches]| (same[0].cell.label(frame).into(), meeting(same));
            Arc::new(OutcomeFilter {
                conditions: columns.map(named).collect(),
                rows_without,
            })
        });
        self.only = Some(Arc::new(kept));
        if self.agents.is_none() {
            self.apply_counters()?;
        }
        let typed = list(
            self.options
                .conditions()?
                .iter()
                .map(|condition| condition.typed),
        );
        if self.kept().is_empty() {
            refuse!(Input, "[--where] leaves no rows, since none has {typed}");
        }
        let dropped = self.rows - self.kept().rows();
        self.left_out.extend(
            (dropped > 0)
                .then(|| LeftOut::new(count(dropped, "row"), format!("they do not have {typed}"))),
        );
        Ok(())
    }

    /// Applies the conditions on [`COUNTERS`].
    pub(super) fn apply_counters(&mut self) -> Result<()> {
        for condition in self.options.clone().conditions()? {
            let Some(counter) = COUNTERS.iter().position(|name| *name == condition.name) else {
                continue;
            };
            if counter > 0 && self.episodes.is_none() {
                refuse!(
                    Input,
                    "the log marks no episodes, so it has no {}. Name their marks with [--episodes]",
                    condition.name
                );
            }
            let (number, mut rows) = (condition.number()?, Selection::default());
            for (stretch, episode, first) in self.numbered_stretches() {
                for (row, step) in stretch.zip(first..) {
                    let is_met =
                        condition.accepts_number([row, episode, step][counter] as f64, number);
                    rows.push(row..row + usize::from(is_met));
                }
            }
            self.only = Some(Arc::new(self.kept().intersection(&rows)));
            if let Some(filter) = self.outcome_filter.as_mut().map(Arc::make_mut) {
                filter.rows_without = filter.rows_without.intersection(&rows);
            }
        }
        Ok(())
    }

    /// The rows that reads do not leave out by their position.
    pub(crate) fn kept(&self) -> Selection {
        self.only
            .as_deref()
            .cloned()
            .unwrap_or(Selection::of(0..self.rows))
    }
}
