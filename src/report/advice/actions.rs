//! Warnings about continuous actions.

use super::names::actions;
use crate::base::words::count;
use crate::design::Dataset;
use crate::inference::checks::piles;
use crate::report::findings::Findings;
use crate::report::warning::Warning;

pub fn deterministic(
    Findings {
        data,
        family,
        summary,
        ..
    }: &Findings,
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
    let advice = family
        .if_noiseless
        .map_or(String::new(), |advice| format!(" {advice}"));
    let message = format!(
        "The features give {names} almost exactly, so the noise was held at a floor. The verdicts \
         stand, but the statistics' sizes reflect that floor.{advice}"
    );
    Some(Warning::new("deterministic", message))
}

pub fn beyond_bounds(Findings { data, .. }: &Findings) -> Option<Warning> {
    let counts = &data.survey.beyond;
    let total: usize = counts.iter().sum();
    let message = format!(
        "{} of {} lay outside --bounds and counted as clipped there. If actions were logged before \
         clipping, leave --bounds out.",
        count(total, "value"),
        actions(
            data,
            (0..counts.len()).filter(|&dimension| counts[dimension] > 0)
        )
    );
    (total > 0).then(|| Warning::new("clipped_actions", message).about("beyond the bounds"))
}

pub fn clipped(Findings { plan, data, .. }: &Findings) -> Option<Warning> {
    if !plan.family.capabilities().takes_bounds {
        return None;
    }
    let piles = piles(data);
    let advice = which_bounds(data, piles.first()?.dimension);
    let percent = (100.0 * piles.iter().map(|pile| pile.share).fold(0.0, f64::max)).ceil();
    let names = actions(data, piles.iter().map(|pile| pile.dimension));
    let message = format!(
        "Up to {percent:.0}% of the values of {names} sit at an extreme, which can make unused \
         features look used. {advice}. If they are choices, use --policy boltzmann."
    );
    Some(Warning::new("clipped_actions", message))
}

fn which_bounds(data: &Dataset, dimension: usize) -> String {
    let least = data.survey.moments.least[data.terms() + dimension];
    let most = data.survey.moments.most[data.terms() + dimension];
    match (
        data.encoding.bounds.get(dimension),
        &data.executor.log.declared_bounds,
    ) {
        (Some(given), _) => format!(
            "That is inside --bounds, so they do not count as clipped: {} runs from {} to {}",
            data.encoding.action_names[dimension],
            number(given.logged(least)),
            number(given.logged(most))
        ),
        (None, Some(declared)) => {
            format!(
                "The log's metadata declares {}: rerun with that",
                bounds_flags(declared)
            )
        }
        (None, None) => {
            let seen = bounds_flags(&[(least, most)]);
            format!("If they were clipped, give the limits, such as {seen}")
        }
    }
}

/// Without the digits that widening a single adds.
fn number(value: f64) -> String {
    let single = value as f32;
    if f64::from(single) == value {
        single.to_string()
    } else {
        value.to_string()
    }
}

fn bounds_flags(bounds: &[(f64, f64)]) -> String {
    let are_alike = bounds.iter().all(|pair| *pair == bounds[0]);
    let distinct = if are_alike { &bounds[..1] } else { bounds };
    let flag = |&(low, high): &(f64, f64)| format!("--bounds={},{}", number(low), number(high));
    distinct.iter().map(flag).collect::<Vec<_>>().join(" ")
}
