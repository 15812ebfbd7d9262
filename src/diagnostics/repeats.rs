//! Checks whether the agent decides at every step, or repeats its action or plays out a chunk in
//! between.
//!
//! A step that only carries on an earlier decision is no answer to its own state.

use std::collections::HashMap;

use super::basis::sorted_sample;
use super::finding::{Check, Finding, Remedy, all_units};
use super::row_filter::RowFilter;
use super::sample::{has_time_order, in_order_taken};
use crate::base::words::ordinal;
use crate::design::{ActionKind, Dataset, fingerprint};

const CHECK: Check = Check::Other("action_repeat");
const LONGEST_PERIOD: usize = 64;
/// A period must account for this share of the intervals between changes, of which there must be
/// `MIN_INTERVALS`. The gaps in the sample spoil a few.
const PERIODIC_SHARE: f64 = 0.97;
const MIN_INTERVALS: usize = 30;
/// Chunks are looked for in this many steps of each episode.
const FIRST_STEPS: usize = 4096;
/// A large change must be this much likelier at the start of a chunk than at any other step, and by
/// this z.
const MIN_CONTRAST: f64 = 0.25;
const EVIDENT_Z: f64 = 5.0;
/// Each place in a chunk must have been seen at this many different steps of an episode.
const MIN_CHUNKS: usize = 3;
/// Held actions matter from this share of the steps.
const MIN_HELD: f64 = 0.02;

/// A row of the sample, and the one before it in its episode.
struct Transition {
    episode: usize,
    /// The row's number in its episode.
    number: usize,
    /// How many steps back the row before lies.
    stride: usize,
    /// A hash of the action.
    action: u64,
    /// The squared length of the change in a continuous action, or 1 for any change in a discrete
    /// one.
    change: f64,
}

pub fn action_repeat(data: &Dataset) -> Finding {
    if !has_time_order(data) {
        return Finding::passed(CHECK);
    }
    let steps = transitions(data);
    let is_continuous = data.encoding.action_kind == ActionKind::Continuous;
    let filter = exact_period(&steps, is_continuous)
        .or_else(|| (is_continuous && holds_actions(&steps)).then_some(RowFilter::Changes))
        .or_else(|| chunks(&steps));
    let Some(filter) = filter else {
        return Finding::passed(CHECK);
    };
    let (cause, advice) = match filter {
        RowFilter::Periodic { period, .. } => (
            format!("the agent decides every {} step", ordinal(period)),
            message!("Keep only those steps, with [--every {period}]"),
        ),
        _ => (
            "the agent often holds its last action".into(),
            "Log only the steps at which it decides".into(),
        ),
    };
    Finding {
        remedy: Remedy::FilterRows(filter),
        ..Finding::failed(CHECK, cause, advice, all_units(data))
    }
}

fn transitions(data: &Dataset) -> Vec<Transition> {
    let sample = &data.sample;
    let numbers = data.executor.log.step_numbers(&sample.positions);
    let moments = &data.survey.moments;
    let varying = data.survey.varying.iter();
    let factor = |dimension: usize| moments.deviation(data.terms() + dimension).recip();
    let factors = Vec::from_iter(varying.map(|&dimension| (dimension, factor(dimension))));
    let transition = |pair: &[(usize, usize)]| {
        let [(earlier_episode, earlier), (episode, row)] = [pair[0], pair[1]];
        let (last, action) = (sample.actions.row(earlier), sample.actions.row(row));
        let squared = |&(dimension, factor): &(usize, f64)| {
            ((action[dimension] - last[dimension]) * factor).powi(2)
        };
        (episode == earlier_episode && numbers[row] > numbers[earlier]).then(|| Transition {
            episode,
            number: numbers[row],
            stride: numbers[row] - numbers[earlier],
            action: fingerprint(&[action]),
            change: match data.encoding.action_kind {
                ActionKind::Discrete => f64::from(action != last),
                ActionKind::Continuous => factors.iter().map(squared).sum(),
            },
        })
    };
    in_order_taken(sample)
        .windows(2)
        .filter_map(transition)
        .collect()
}

/// Finds the longest period of which nearly all the intervals between changes are multiples.
fn exact_period(steps: &[Transition], is_continuous: bool) -> Option<RowFilter> {
    let changes: Vec<&Transition> = steps.iter().filter(|step| step.change > 0.0).collect();
    let pairs = changes
        .windows(2)
        .filter(|pair| pair[0].episode == pair[1].episode);
    let intervals: Vec<usize> = pairs.map(|pair| pair[1].number - pair[0].number).collect();
    let spare = ((1.0 - PERIODIC_SHARE) * intervals.len() as f64) as usize;
    let is_period = |&period: &usize| {
        let off_period = intervals.iter().filter(|&gap| gap % period > 0).nth(spare);
        let has_steps_between =
            || 2 * steps.iter().filter(|step| step.stride < period).count() > steps.len();
        // A discrete action that changes at regular intervals may follow a state that does.
        let is_irregular =
            || is_continuous || intervals.iter().filter(|&&gap| gap > period).count() > spare;
        off_period.is_none() && has_steps_between() && is_irregular()
    };
    if intervals.len() < MIN_INTERVALS {
        return None;
    }
    let period = (2..=LONGEST_PERIOD).rev().find(is_period)?;
    Some(RowFilter::Periodic {
        period,
        phase: None,
    })
}

/// A value that comes at no other time is not repeated by chance, as a clipped or rounded one is.
fn holds_actions(steps: &[Transition]) -> bool {
    let least = MIN_HELD * steps.len() as f64;
    let held = || steps.iter().filter(|step| step.change == 0.0);
    if held().count() as f64 <= least {
        return false;
    }
    let mut arrivals: HashMap<u64, usize> = HashMap::new();
    for step in steps.iter().filter(|step| step.change > 0.0) {
        *arrivals.entry(step.action).or_default() += 1;
    }
    let is_unique = |step: &&Transition| arrivals.get(&step.action) == Some(&1);
    let are_continuous =
        2 * arrivals.values().filter(|&&count| count == 1).count() > arrivals.len();
    are_continuous && held().filter(is_unique).count() as f64 > least
}

/// Finds the period, and the place in it, at which large changes stand out most.
fn chunks(steps: &[Transition]) -> Option<RowFilter> {
    let sizes = sorted_sample(&Vec::from_iter(steps.iter().map(|step| step.change)));
    let median = *sizes.get(sizes.len() / 2)?;
    // For each step's number, these count the large changes and all the changes.
    let mut counts: Vec<[f64; 2]> = Vec::new();
    for step in steps
        .iter()
        .filter(|step| step.number < FIRST_STEPS && step.stride == 1)
    {
        counts.resize(counts.len().max(step.number + 1), [0.0; 2]);
        counts[step.number][0] += f64::from(step.change > median);
        counts[step.number][1] += 1.0;
    }
    let contrast = |period: usize| {
        let mut places = vec![[0.0; 2]; period];
        for chunk in counts.chunks(period) {
            for (place, count) in places.iter_mut().zip(chunk) {
                *place = [place[0] + count[0], place[1] + count[1]];
            }
        }
        let mut rates: Vec<(f64, usize)> = places
            .iter()
            .map(|[large, all]| large / all.max(1.0))
            .zip(0..)
            .collect();
        rates.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (contrast, phase) = (rates[0].0 - rates[1].0, rates[0].1);
        // A rate has a variance of at most a quarter over its count.
        let variance = rates[..2]
            .iter()
            .map(|&(_, place)| 0.25 / places[place][1])
            .sum::<f64>();
        let is_evident = contrast > MIN_CONTRAST.max(EVIDENT_Z * variance.sqrt());
        is_evident.then_some((contrast, period, phase))
    };
    let periods = 2..=LONGEST_PERIOD.min(counts.len() / MIN_CHUNKS);
    let (_, period, phase) = periods
        .filter_map(contrast)
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(RowFilter::Periodic {
        period,
        phase: Some(phase),
    })
}
