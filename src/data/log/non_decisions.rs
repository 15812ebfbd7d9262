//! Finds the rows at which the agent decided nothing: final states, and steps that wait for a
//! reset.
//!
//! Their actions are dummies, so whatever ends an episode would look used.

use std::ops::Range;

use fixedbitset::FixedBitSet;

use super::definition::Input;
use super::episodes::Episodes;
use super::marks::{Marks, flags_of};
use super::read::{are_zeros, gather};
use super::selection::Selection;
use crate::base::words::count;
use crate::data::formats::account::LeftOut;
use crate::data::layouts::frame::Frame;
use crate::data::layouts::names::{self, Mark};
use crate::{Monitor, Result};

/// So many stretches after an episode's end are looked at, and this share of them must be frozen.
const STRETCHES_SEEN: usize = 64;
const MIN_FROZEN: f64 = 0.9;

/// The rows to leave out, and the reasons that the report gives.
pub struct Dropped {
    pub rows: FixedBitSet,
    pub account: Vec<LeftOut>,
}

impl Dropped {
    pub fn none_of(rows: usize) -> Self {
        Self {
            rows: FixedBitSet::with_capacity(rows),
            account: Vec::new(),
        }
    }

    /// A rule that would leave no row has misjudged the log, and is not applied.
    pub fn add(&mut self, rows: impl IntoIterator<Item = usize>, reason: &str) {
        let mut rows = rows.into_iter().peekable();
        if rows.peek().is_none() {
            return;
        }
        let mut all = self.rows.clone();
        all.extend(rows);
        let added = all.difference_count(&self.rows);
        if added > 0 && !all.is_full() {
            self.account.push(LeftOut::new(count(added, "row"), reason));
            self.rows = all;
        }
    }
}

/// In RLDS the step with `is_last` holds the final state and a dummy action.
pub fn drop_final_states(frame: &Frame, dropped: &mut Dropped, monitor: &Monitor) -> Result<()> {
    for entry in frame
        .entries
        .iter()
        .filter(|entry| names::is_last_step(&entry.name))
    {
        let rows = flags_of(entry, dropped.rows.len(), monitor)?.unwrap_or_default();
        dropped.add(
            rows,
            &format!(
                "{} marks them as final states, which no action answers",
                entry.name
            ),
        );
    }
    Ok(())
}

/// Compares bits, so that missing values are equal too.
pub fn are_identical(one: &[f64], other: &[f64]) -> bool {
    one.iter()
        .zip(other)
        .all(|(a, b)| a.to_bits() == b.to_bits())
}

/// Some steps of one environment, which follow the end of an episode.
struct Stretch<'a> {
    environment: &'a Selection,
    steps: Range<usize>,
}

impl<'a> Stretch<'a> {
    fn rows(&self) -> impl Iterator<Item = usize> + use<'a> {
        self.environment
            .positions()
            .skip(self.steps.start)
            .take(self.steps.len())
    }

    /// Gives Some if the state stands still here, and moved in the episode's last steps. Its value
    /// says whether the step that is flagged as the last already holds that state.
    fn frozen(&self, features: &[Input]) -> Result<Option<bool>> {
        let start = self.steps.start;
        let before = Self {
            steps: start.saturating_sub(3)..start,
            ..*self
        }
        .ends(features)?;
        let states = self.ends(features)?;
        let is_final = |state: &Vec<f64>| are_identical(state, &states[0]);
        let has_moved = before.iter().any(|state| *state != before[0]);
        Ok((has_moved && states.iter().all(is_final)).then(|| before.last().is_some_and(is_final)))
    }

    /// The values of its first, second and last steps.
    fn ends(&self, inputs: &[Input]) -> Result<Vec<Vec<f64>>> {
        let rows = [0, 1, self.steps.len() - 1]
            .into_iter()
            .filter_map(|step| self.rows().nth(step));
        rows.map(|row| gather(inputs, row..row + 1)).collect()
    }
}

/// A finished environment may repeat its last state until the batch ends, with its flag on or off.
/// In a log that `has_padding`, a lone step after the flag is a final state. In one that `is_shifted`,
/// the row of a final state holds a real action.
pub fn drop_waiting(
    frame: &Frame,
    marks: &Marks,
    [features, actions]: [&[Input]; 2],
    [has_padding, is_shifted]: [bool; 2],
    dropped: &mut Dropped,
    monitor: &Monitor,
) -> Result<()> {
    let rows = dropped.rows.len();
    let mut ends = Vec::new();
    for (index, (entry, name)) in frame.entries.iter().zip(frame.names_of_marks()).enumerate() {
        let is_named = marks.are_flags && marks.entries.contains(&index);
        if names::mark(name).map_or(is_named, |mark| mark == Mark::End) {
            ends.extend(flags_of(entry, rows, monitor)?.unwrap_or_default());
        }
    }
    if ends.is_empty() {
        return Ok(());
    }
    ends.sort_unstable();
    ends.dedup();
    let environments = match marks.episodes.as_ref().filter(|_| !marks.are_flags) {
        Some(episodes) => episodes.rows_of_each(rows),
        None => Episodes::from_starts(frame.breaks.clone(), rows).rows_of_each(rows),
    };
    let (mut flagged, mut tails) = (Vec::new(), Vec::new());
    for environment in &environments {
        let (steps, length) = (environment.places_of(&ends), environment.rows());
        let stretch = |steps| Stretch { environment, steps };
        let runs = steps
            .chunk_by(|a, b| a + 1 == *b)
            .filter(|run| run.len() > 1);
        flagged.extend(runs.map(|run| stretch(run[1]..run[0] + run.len())));
        let last = steps.iter().rfind(|&&step| step + 1 < length);
        tails.extend(last.map(|step| stretch(step + 1..length)));
    }
    if has_padding && !is_shifted {
        let real = |tail: &Stretch| {
            Vec::from_iter(
                tail.rows()
                    .filter(|&row| !dropped.rows.contains(row))
                    .take(2),
            )
        };
        let lone: Vec<usize> = tails
            .iter()
            .map(real)
            .filter(|rows| rows.len() == 1)
            .flatten()
            .collect();
        dropped.add(lone, "they are final states, which no action answers");
    }
    for (stretches, are_flagged) in [(flagged, true), (tails, false)] {
        // Flags from the first step on may be those of episodes of one step.
        let is_telling = |stretch: &&Stretch| stretch.steps.len() > 1 && stretch.steps.start > 1;
        let long = Vec::from_iter(stretches.iter().filter(is_telling));
        let seen = Vec::from_iter(long.iter().step_by(long.len() / STRETCHES_SEEN + 1));
        // Zeros are a dummy action only where real steps often have another.
        let mut active = 0;
        for Stretch { environment, steps } in seen.iter().filter(|_| are_flagged) {
            let last_real = Stretch {
                environment,
                steps: steps.start - 2..steps.start,
            };
            active += usize::from(
                !last_real
                    .ends(actions)?
                    .iter()
                    .all(|action| are_zeros(action)),
            );
        }
        let may_idle = active > 1 && 2 * active >= seen.len();
        let (mut frozen, mut flags_final_state) = (0, !is_shifted);
        for stretch in &seen {
            let found = stretch.frozen(features)?;
            let is_idle = may_idle
                && stretch
                    .ends(actions)?
                    .iter()
                    .all(|action| are_zeros(action));
            frozen += usize::from(is_idle || found.is_some());
            flags_final_state &= found.unwrap_or(!is_idle);
        }
        if frozen > usize::from(!are_flagged) && frozen as f64 >= MIN_FROZEN * seen.len() as f64 {
            let earlier = usize::from(flags_final_state);
            let whole = stretches.iter().map(|stretch| Stretch {
                steps: stretch.steps.start - earlier..stretch.steps.end,
                ..*stretch
            });
            dropped.add(
                whole.flat_map(|stretch| stretch.rows()),
                "their episode has ended, and they wait for its reset",
            );
        }
    }
    Ok(())
}
