//! The alternative sets, and the exchanges between them.

use crate::base::words::{by_array, nats};
use std::collections::{BTreeMap, HashSet};

use super::page::escape;
use crate::report::{Group, Report};

const SETS_SHOWN: usize = 200;
const EXCHANGES_SHOWN: usize = 50;

fn chips<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let chips: String = names
        .into_iter()
        .map(|name| format!("<span class=\"chip\">{}</span> ", escape(name)))
        .collect();
    if chips.is_empty() {
        "nothing".into()
    } else {
        chips
    }
}

pub fn groups(report: &Report) -> String {
    match nested(report.shown_groups(), report.effect_unit()) {
        list if list.is_empty() => list,
        list => format!(
            "<p>The agent needs at least one of each, though none can be claimed alone.</p>{list}"
        ),
    }
}

fn nested(groups: &[Group], unit: &str) -> String {
    let item = |own: &Group| {
        let (names, effect) = (chips(&by_array(&own.units)), nats(own.effect));
        format!(
            "<li>{names}{effect} {unit}{}</li>",
            nested(&own.within, unit)
        )
    };
    match String::from_iter(groups.iter().map(item)) {
        items if items.is_empty() => items,
        items => format!("<ul>{items}</ul>"),
    }
}

pub fn alternatives(report: &Report) -> String {
    let alternatives = report.alternatives();
    if alternatives.is_empty() {
        return String::new();
    }
    let common = report.common();
    let lead = match &report.posterior {
        Some(posterior) if posterior.mass_left_out == 0.0 => "The most probable sets.".into(),
        Some(posterior) => format!(
            "The most probable sets. Those not fitted hold at most {:.1e} of the probability.",
            posterior.mass_left_out
        ),
        None if common.is_empty() => "Each of these is enough, and needs all its members.".into(),
        None => format!(
            "Every set holds {}and then one of:",
            chips(common.iter().copied())
        ),
    };
    let item = |(set, mass): &(&[String], Option<f64>)| match mass {
        Some(mass) => format!("<li><b>{mass:.3}</b> {}</li>", chips(*set)),
        None => {
            let own = set.iter().filter(|name| !common.contains(name));
            format!("<li>{}</li>", chips(own))
        }
    };
    let items: String = alternatives.iter().take(SETS_SHOWN).map(item).collect();
    let more = match alternatives.len().saturating_sub(SETS_SHOWN) {
        0 => String::new(),
        hidden => format!("<p>And {hidden} more.</p>"),
    };
    let exchanges = smallest_exchanges(&report.identified);
    let swaps: String = exchanges.iter().map(Exchange::item).collect();
    format!("<p>{lead}</p><ol>{items}</ol>{more}<ul class=\"swaps\">{swaps}</ul>")
}

/// What turns one set into another.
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

    fn item(&self) -> String {
        let gained = chips(self.gained.iter().copied());
        let lost = chips(self.lost.iter().copied());
        format!("<li>{gained}can stand in for {lost}</li>")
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
                let alike = by_size.entry(gained.len() + lost.len()).or_default();
                alike.push(Exchange { gained, lost });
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
