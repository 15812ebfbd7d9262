//! Finds the rows that only fill episodes up to one length. Those of nothing but zeros are in
//! `blanks.rs`.

use std::ops::Range;

use fixedbitset::FixedBitSet;

use super::definition::{Input, width_of};
use super::episodes::Episodes;
use super::marks::flags_of;
use super::non_decisions::{Dropped, are_identical};
use super::read::gather;
use crate::data::layouts::frame::Frame;
use crate::data::layouts::names;
use crate::options::ReadOptions;
use crate::{Monitor, Result};

/// Up to so many rows show whether the padding's action is a dummy, and fewer than `FEWEST_ROWS`
/// cannot.
const ROWS_SEEN: usize = 32;
const FEWEST_ROWS: usize = 8;
/// So many episodes are looked at, and a quarter of them must end in so many repeats.
const EPISODES_SEEN: usize = 16;
const TELLING_REPEATS: usize = 3;

/// Drops what a flag such as `filled` marks as padding. That must lie at the ends of episodes and, unless
/// the name leaves no doubt, hold a dummy action. Otherwise the flag is a feature like any other.
pub fn drop_flagged(
    frame: &mut Frame,
    options: &ReadOptions,
    episodes: &Episodes,
    actions: &[Input],
    dropped: &mut Dropped,
    monitor: &Monitor,
) -> Result<bool> {
    let rows = dropped.rows.len();
    for entry in frame
        .entries
        .iter_mut()
        .filter(|entry| names::may_flag_padding(&entry.name))
    {
        let is_feature = [&options.features, &options.categorical]
            .iter()
            .any(|typed| names::is_among(&entry.name, typed));
        let Some(flagged) = flags_of(entry, rows, monitor)?.filter(|_| !is_feature) else {
            continue;
        };
        let mut padding = FixedBitSet::with_capacity(rows);
        padding.extend(flagged);
        // A flag may be set on the real steps, or on the padding.
        for flags_real_steps in [true, false] {
            padding.toggle_range(..);
            let is_certain = flags_real_steps
                && names::is_filled(&entry.name)
                && rows >= FEWEST_ROWS * episodes.count();
            let is_dummy = || {
                Ok::<_, crate::Error>(
                    is_constant(actions, padding.ones())?
                        && !is_constant(actions, padding.zeroes())?,
                )
            };
            if !padding.is_clear()
                && lies_at_ends(&padding, episodes)
                && (is_certain || is_dummy()?)
            {
                entry.aside = Some("it marks the padding");
                dropped.add(
                    padding.ones(),
                    &format!("{} marks them as padding", entry.name),
                );
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// After the flag that ends an episode, its final state may come before the padding.
fn lies_at_ends(padding: &FixedBitSet, episodes: &Episodes) -> bool {
    let is_real = |row: &usize| !padding.contains(*row);
    let follows_a_gap = |row: usize| {
        let mut earlier = episodes.before(row);
        earlier.next().is_some_and(|last| !is_real(&last))
            && earlier.filter(is_real).nth(1).is_some()
    };
    !padding.zeroes().any(follows_a_gap)
}

fn is_constant(inputs: &[Input], rows: impl Iterator<Item = usize>) -> Result<bool> {
    let rows = Vec::from_iter(rows);
    let seen = rows
        .iter()
        .step_by(rows.len() / ROWS_SEEN + 1)
        .map(|&row| gather(inputs, row..row + 1));
    let seen = seen.collect::<Result<Vec<_>>>()?;
    Ok(seen.len() >= FEWEST_ROWS && seen.iter().all(|values| are_identical(values, &seen[0])))
}

/// Drops the last state of each episode if it is repeated, where many episodes end in repeats of a
/// continuous state with one action. The first of the repeats may be a real step, and goes whatever its
/// action, since to choose rows by their action would bias the tests.
pub fn drop_repeated(
    episodes: &Episodes,
    [features, actions]: [&[Input]; 2],
    is_shifted: bool,
    dropped: &mut Dropped,
    monitor: &Monitor,
) -> Result<()> {
    let width = width_of(features);
    if width == 0 || episodes.are_interleaved() {
        return Ok(());
    }
    let starts = Vec::from_iter(
        episodes
            .within(0..dropped.rows.len())
            .map(|(start, _)| start)
            .chain([dropped.rows.len()]),
    );
    let all = || starts.windows(2).map(|pair| pair[0]..pair[1]);
    // The repeats among the last of an episode's rows, if its state moves before them.
    let repeats = |rows: Range<usize>| -> Result<Option<Range<usize>>> {
        let mut looked_at = TELLING_REPEATS + 1;
        loop {
            let states = gather(features, rows.end - looked_at.min(rows.len())..rows.end)?;
            let last = &states[states.len() - width..];
            match states
                .rchunks(width)
                .position(|state| !are_identical(state, last))
            {
                Some(count) => {
                    return Ok((count > 1 && last.iter().any(|value| value.fract() != 0.0))
                        .then_some(rows.end - count..rows.end));
                }
                None if looked_at >= rows.len() => return Ok(None),
                None => looked_at *= 8,
            }
        }
    };
    let seen = Vec::from_iter(all().step_by(episodes.count() / EPISODES_SEEN + 1));
    let mut dummies = Vec::new();
    for rows in seen.iter().cloned() {
        if let Some(tail) = repeats(rows)?.filter(|tail| tail.len() >= TELLING_REPEATS) {
            dummies.push(gather(actions, tail.end + 1 - TELLING_REPEATS..tail.end)?);
        }
    }
    let mut each = dummies
        .iter()
        .flat_map(|actions_taken| actions_taken.chunks(width_of(actions)));
    if dummies.len() < (seen.len() / 4).max(2)
        || !each.all(|action| are_identical(action, &dummies[0]))
    {
        return Ok(());
    }
    let mut found = Vec::new();
    for rows in all() {
        monitor.check()?;
        found.extend(repeats(rows)?.map(|tail| tail.skip(is_shifted.into())));
    }
    dropped.add(
        found.into_iter().flatten(),
        "they repeat the last state of their episode, as padding does",
    );
    Ok(())
}
