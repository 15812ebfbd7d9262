//! Checks that scores do not persist from step to step.

use super::context::Context;
use super::excess::{inflation, live_terms};
use super::finding::{Check, Finding, Inflation, all_units};
use crate::base::words::list;

/// With this share of its variance between episodes, a term inherits the residuals' own
/// persistence.
const EXPOSED: f64 = 0.15;

/// Where it is evident, a unit's own scores could pass by chance, so every unit takes sign flips.
pub fn serial_correlation(context: &Context) -> Finding {
    let Context {
        data,
        dependence,
        clustering,
        ..
    } = context;
    let excess = |&term: &usize| match clustering.shares[term] > EXPOSED {
        true => dependence.excess[term].or(dependence.residual_excess),
        false => dependence.excess[term],
    };
    let of_unit = |unit: usize| {
        let terms = live_terms(data, unit);
        Inflation {
            time: terms
                .iter()
                .map(|&term| dependence.times[term])
                .fold(1.0, f64::max),
            ..inflation(&Vec::from_iter(terms.iter().map(excess)))
        }
    };
    let cause = "the policy's errors persist from step to step";
    let finding = Finding::calibrating(Check::SerialCorrelation, cause, data, of_unit);
    let Some(terms) = &dependence.terms else {
        return finding;
    };
    let names = list(terms.iter().map(|&term| data.encoding.terms.name(term)));
    Finding {
        statistic: data.hypotheses.units.len() as f64,
        cause: if terms.is_empty() {
            cause.into()
        } else {
            format!("{cause} along {names}")
        },
        units: all_units(data),
        is_widespread: true,
        ..finding
    }
}
