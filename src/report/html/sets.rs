//! The alternative sets, the exchanges between them, and the groups that cannot be split.

use std::collections::{BTreeMap, HashSet};

use maud::{Markup, html};

use crate::base::words::{by_array, nats};
use crate::report::{Group, Report};

const SETS_SHOWN: usize = 200;
const EXCHANGES_SHOWN: usize = 50;

fn chips(names: impl IntoIterator<Item = impl AsRef<str>>) -> Markup {
    let mut names = names.into_iter().peekable();
    html! {
        @if names.peek().is_none() { "nothing" }
        @for name in names { span.chip { (name.as_ref()) } " " }
    }
}

pub fn groups(report: &Report) -> Markup {
    let groups = report.shown_groups();
    html! {
        @if !groups.is_empty() {
            p { "The agent needs at least one of each, though none can be claimed alone." }
            (nested(groups, report.effect_unit()))
        }
    }
}

fn nested(groups: &[Group], effect_unit: &str) -> Markup {
    html! {
        ul {
            @for group in groups {
                li {
                    (chips(by_array(&group.units))) (nats(group.effect)) " " (effect_unit)
                    @if !group.within.is_empty() { (nested(&group.within, effect_unit)) }
                }
            }
        }
    }
}

pub fn alternatives(report: &Report) -> Markup {
    let alternatives = report.alternatives();
    if alternatives.is_empty() {
        return Markup::default();
    }
    let common = report.common();
    html! {
        p {
            @if let Some(posterior) = &report.posterior {
                "The most probable sets."
                @if posterior.mass_left_out != 0.0 {
                    " Those not fitted hold at most "
                    (format!("{:.1e}", posterior.mass_left_out))
                    " of the probability."
                }
            } @else if common.is_empty() {
                "Each of these is enough, and needs all its members."
            } @else {
                "Every set holds " (chips(&common)) "and then one of:"
            }
        }
        ol {
            @for &(set, mass) in alternatives.iter().take(SETS_SHOWN) {
                @if let Some(mass) = mass {
                    li { b { (format!("{mass:.3}")) } " " (chips(set)) }
                } @else {
                    li { (chips(set.iter().filter(|name| !common.contains(name)))) }
                }
            }
        }
        @if alternatives.len() > SETS_SHOWN {
            p { "And " (alternatives.len() - SETS_SHOWN) " more." }
        }
        ul.swaps {
            @for exchange in smallest_exchanges(&report.identified) {
                li { (chips(exchange.gained)) "can stand in for " (chips(exchange.lost)) }
            }
        }
    }
}

/// The units to add and to remove that turn one set into another.
struct Exchange<'a> {
    gained: Vec<&'a String>,
    lost: Vec<&'a String>,
}

impl Exchange<'_> {
    /// Whether this is part of the `other`, in either direction.
    fn is_within(&self, other: &Self) -> bool {
        let within =
            |part: &[&String], whole: &[&String]| part.iter().all(|name| whole.contains(name));
        (within(&self.gained, &other.gained) && within(&self.lost, &other.lost))
            || (within(&self.lost, &other.gained) && within(&self.gained, &other.lost))
    }
}

/// The smallest exchanges that turn one identified set into another.
fn smallest_exchanges(identified: &[Vec<String>]) -> Vec<Exchange<'_>> {
    let sets = &identified[..identified.len().min(SETS_SHOWN)];
    let members: Vec<HashSet<&String>> = sets.iter().map(|set| set.iter().collect()).collect();
    let difference = |a: usize, b: usize| -> Vec<&String> {
        sets[a]
            .iter()
            .filter(|name| !members[b].contains(name))
            .collect()
    };
    let mut by_size: BTreeMap<usize, Vec<Exchange>> = BTreeMap::new();
    for a in 0..sets.len() {
        for b in 0..a {
            let gained = difference(a, b);
            let lost = difference(b, a);
            if !gained.is_empty() && !lost.is_empty() {
                let same_size = by_size.entry(gained.len() + lost.len()).or_default();
                same_size.push(Exchange { gained, lost });
            }
        }
    }
    let mut smallest: Vec<Exchange> = Vec::new();
    for exchange in by_size.into_values().flatten() {
        let is_implied = smallest.iter().any(|known| known.is_within(&exchange));
        if !is_implied && smallest.len() < EXCHANGES_SHOWN {
            smallest.push(exchange);
        }
    }
    smallest
}
