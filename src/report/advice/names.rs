//! Lists features and actions within a warning.

use std::collections::BTreeSet;

use crate::base::message::Message;
use crate::base::words::{names, with_ranges};
use crate::design::Dataset;
use crate::report::analysis::Analysis;
use crate::report::command::quoted;

/// Nobody would read or type longer flags.
const MAX_CHARACTERS: usize = 120;

/// Lists the features that some terms read.
pub fn features(data: &Dataset, terms: impl IntoIterator<Item = usize>) -> String {
    names(feature_names(data, terms))
}

fn feature_names<'a>(data: &'a Dataset, terms: impl IntoIterator<Item = usize>) -> Vec<&'a str> {
    let read = terms
        .into_iter()
        .flat_map(|term| data.encoding.terms.reads(term));
    let distinct: BTreeSet<usize> = read.collect();
    let name = |feature: usize| data.executor.log.features[feature].name.as_str();
    distinct.into_iter().map(name).collect()
}

/// Gives " along a and b", or nothing if there are no terms.
pub fn along(data: &Dataset, terms: &[usize]) -> String {
    if terms.is_empty() {
        String::new()
    } else {
        format!(" along {}", features(data, terms.iter().copied()))
    }
}

pub fn actions(data: &Dataset, dimensions: impl IntoIterator<Item = usize>) -> String {
    names(
        dimensions
            .into_iter()
            .map(|dimension| &data.encoding.action_names[dimension]),
    )
}

/// Gives ", as with" and the flags that would test each group as one unit. It is empty if they would
/// be too long or be refused, or if a name would not survive the commas, spaces and quotes around it.
pub fn group_flags(Analysis { markov, .. }: &Analysis, groups: &[Vec<usize>]) -> Message {
    let (settings, data) = (markov.settings, &markov.data);
    // A product of features belongs to several units, and would bring theirs in.
    if settings.tests_each_action() || settings.basis.is_some() {
        return Message::default();
    }
    let units = &data.hypotheses.units;
    let labels = (1..).map(|number| format!("together_{number}"));
    let labels = labels.filter(|label| !units.names.contains(label));
    let is_special = |c: char| c.is_whitespace() || ",'\\^".contains(c);
    let mut flags = Vec::new();
    let mut length = 0;
    for (group, label) in groups.iter().zip(labels) {
        let terms = group.iter().flat_map(|&unit| units.terms_of(unit));
        let names = feature_names(data, terms.copied());
        let names = with_ranges(&names);
        length += names.iter().map(|name| name.len() + 1).sum::<usize>();
        if length > MAX_CHARACTERS || names.iter().any(|name| name.contains(is_special)) {
            return Message::default();
        }
        let group = quoted(&format!("{label}={}", names.join(",")));
        flags.push(message!("[--group={group}]"));
    }
    message!(", as with {}", Message::spaced(flags))
}
