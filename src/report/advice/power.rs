//! The warning that the claims leave much unexplained, and the groups that might claim more.

use crate::base::words::list;
use crate::design::Dataset;
use crate::report::command::quoted;
use crate::report::findings::Findings;
use crate::report::result::{UnitResult, Verdict};
use crate::report::warning::Warning;

/// Of all that the features explain.
const NOTABLE_SHORTFALL: f64 = 0.05;
/// Units this correlated can hide each other.
const CLOSE: f64 = 0.7;
/// More names than this would not be read, or typed.
const MOST_NAMED: usize = 24;

pub fn low_power(
    Findings { data, decision, .. }: &Findings,
    units: &[UnitResult],
) -> Option<Warning> {
    let share = decision
        .shortfall
        .filter(|&share| share > NOTABLE_SHORTFALL)?;
    let is_open = |&unit: &usize| {
        matches!(
            units[unit].verdict,
            Verdict::NoEvidence | Verdict::Redundant
        )
    };
    let open: Vec<usize> = (0..units.len()).filter(is_open).collect();
    let close = groups(data, &open);
    let remedy = if close.is_empty() {
        "Log more steps, or test"
    } else {
        "Some are close enough to hide each other, so test"
    };
    let groups = if close.is_empty() {
        vec![open.clone()]
    } else {
        close
    };
    let how = group_flags(data, &groups).unwrap_or("--group or --unit sensor".into());
    let message = format!(
        "The units called used miss {:.0}% of what all the features explain, so the agent also \
         uses some of {}, though none can be claimed alone. {remedy} them together, as with {how}.",
        100.0 * share,
        list(open.iter().map(|&unit| &units[unit].name))
    );
    Some(Warning::new("low_power", message))
}

/// Units that chains of close correlations join.
fn groups(data: &Dataset, open: &[usize]) -> Vec<Vec<usize>> {
    let hypotheses = &data.hypotheses;
    let terms_of = |unit: usize| hypotheses.units.terms_of(unit);
    let are_close = |one: usize, other: usize| {
        let is_close = |a: usize, b: usize| hypotheses.design.correlation[(a, b)].abs() > CLOSE;
        terms_of(one)
            .iter()
            .any(|&a| terms_of(other).iter().any(|&b| is_close(a, b)))
    };
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for &unit in open {
        let joins = |group: &mut Vec<usize>| group.iter().any(|&member| are_close(member, unit));
        let mut joined: Vec<usize> = groups.extract_if(.., joins).flatten().collect();
        joined.push(unit);
        groups.push(joined);
    }
    groups.retain(|group| group.len() > 1);
    groups
}

/// None if they would be too long, or a name would not survive the flag's own commas.
fn group_flags(data: &Dataset, groups: &[Vec<usize>]) -> Option<String> {
    let mut flags = Vec::new();
    let mut named = 0;
    for (group, number) in groups.iter().zip(1..) {
        let terms = group
            .iter()
            .flat_map(|&unit| data.hypotheses.units.terms_of(unit));
        let names = super::names::feature_names(data, terms.copied());
        named += names.len();
        if named > MOST_NAMED || names.iter().any(|name| name.contains(',')) {
            return None;
        }
        flags.push(quoted(&format!(
            "--group=together_{number}={}",
            names.join(",")
        )));
    }
    Some(flags.join(" "))
}
