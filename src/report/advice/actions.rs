//! Warnings about continuous actions.

use super::names::actions;
use crate::Covariance;
use crate::base::message::Message;
use crate::base::words::count;
use crate::design::{Bounds, Dataset};
use crate::diagnostics::{Pile, piles};
use crate::report::analysis::Analysis;
use crate::report::warning::Warning;

const FEW_ACTIONS: usize = 32;

pub fn deterministic(
    Analysis {
        data,
        family,
        summary,
        ..
    }: &Analysis,
) -> Option<Warning> {
    if summary.deterministic.is_empty() {
        return None;
    }
    let names = actions(
        data,
        summary
            .deterministic
            .iter()
            .map(|&output| data.survey.varying[output]),
    );
    let advice = family.if_noiseless.map_or(Message::default(), |advice| {
        message!(" {}", Message::marked(advice))
    });
    let message = message!(
        "The features give {names} almost exactly, so the noise was held at a floor. The verdicts \
         stand, unless a feature was computed from the action, but the statistics' sizes reflect that \
         floor.{advice}"
    );
    Some(Warning::new("deterministic", message))
}

pub fn beyond_bounds(Analysis { data, .. }: &Analysis) -> Option<Warning> {
    let counts = &data.survey.beyond;
    let total = counts.iter().sum::<f64>().ceil() as usize;
    let message = message!(
        "{} of {} lay outside [--bounds] and counted as clipped there. If actions were logged before \
         clipping, leave the bounds out.",
        count(total, "value"),
        actions(
            data,
            (0..counts.len()).filter(|&dimension| counts[dimension] > 0.0)
        )
    );
    (total > 0).then(|| Warning::new("clipped_actions", message).about("beyond the bounds"))
}

pub fn clipped(Analysis { plan, data, .. }: &Analysis) -> Option<Warning> {
    if !plan.family.capabilities().takes_bounds {
        return None;
    }
    let piles = piles(data);
    let first = piles.first()?;
    let advice = match data.encoding.bounds.get(first.dimension) {
        Some(given) => inside_bounds(data, given, first.dimension),
        None if plan.settings.covariance == Covariance::Full => {
            "Bounds cannot be given with a full covariance".into()
        }
        None => suggest_bounds(data, &piles),
    };
    let percent = (100.0 * piles.iter().map(|pile| pile.share).fold(0.0, f64::max)).ceil();
    let names = actions(data, piles.iter().map(|pile| pile.dimension));
    let settings = plan.settings;
    let has_no_continuous_option = data.encoding.bounds.is_empty()
        && settings.sigma.is_empty()
        && settings.covariance != Covariance::Full;
    let or_discrete = if has_no_continuous_option && are_few(data) {
        message!(" If they are choices, use [--policy boltzmann].")
    } else {
        "".into()
    };
    let message = message!(
        "Up to {percent:.0}% of the values of {names} sit at an extreme, which can make unused \
         features look used. {advice}.{or_discrete}"
    );
    Some(Warning::new("clipped_actions", message))
}

/// Whether the actions take so few values that they could be discrete.
fn are_few(data: &Dataset) -> bool {
    let mut distinct: Vec<&[f64]> = Vec::new();
    data.sample.actions.rows().all(|action| {
        if !distinct.contains(&action) {
            distinct.push(action);
        }
        distinct.len() <= FEW_ACTIONS
    })
}

fn extremes(data: &Dataset, dimension: usize) -> [f64; 2] {
    let moments = &data.survey.moments;
    [&moments.least, &moments.most].map(|values| values[data.terms() + dimension])
}

fn inside_bounds(data: &Dataset, given: &Bounds, dimension: usize) -> Message {
    let [least, most] = extremes(data, dimension).map(|end| number(given.logged(end)));
    let name = &data.encoding.action_names[dimension];
    message!(
        "That is inside the bounds given, so they do not count as clipped: {name} runs from \
         {least} to {most}"
    )
}

fn suggest_bounds(data: &Dataset, piles: &[Pile]) -> Message {
    let meets_a_pile = |declared: &&Vec<(f64, f64)>| {
        piles.iter().all(|pile| {
            let [least, most] = extremes(data, pile.dimension);
            let (low, high) = declared[pile.dimension];
            least as f32 == low as f32 || most as f32 == high as f32
        })
    };
    if let Some(declared) = data
        .executor
        .log
        .declared_bounds
        .as_ref()
        .filter(meets_a_pile)
    {
        return message!(
            "The log's metadata declares {}: rerun with that",
            bounds_flags(declared)
        );
    }
    // One dimension's limits must not cut into another.
    let of_dimension = |dimension: usize| {
        let is_piled = piles.iter().any(|pile| pile.dimension == dimension);
        if is_piled {
            extremes(data, dimension).into()
        } else {
            (f64::NEG_INFINITY, f64::INFINITY)
        }
    };
    let seen: Vec<(f64, f64)> = (0..data.encoding.action_names.len())
        .map(of_dimension)
        .collect();
    message!(
        "If they were clipped, give the limits, such as {}",
        bounds_flags(&seen)
    )
}

/// Leaves out the digits that widening an f32 to f64 adds.
fn number(value: f64) -> String {
    let single = value as f32;
    if f64::from(single) == value {
        single.to_string()
    } else {
        value.to_string()
    }
}

fn bounds_flags(bounds: &[(f64, f64)]) -> Message {
    let are_alike = bounds.iter().all(|pair| *pair == bounds[0]);
    let distinct = if are_alike { &bounds[..1] } else { bounds };
    let flag = |&(low, high): &(f64, f64)| message!("[--bounds={},{}]", number(low), number(high));
    Message::spaced(distinct.iter().map(flag))
}
