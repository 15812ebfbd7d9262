//! The flags that would test some units together.

use super::names::feature_names;
use crate::base::words::with_ranges;
use crate::report::analysis::Analysis;
use crate::report::command::quoted;

/// Longer flags would not be read, or typed.
const MOST_CHARACTERS: usize = 120;

/// ", as with" the flags. It is empty if they would be too long or not be accepted, or if a name
/// would not survive the commas, spaces and quotes around it.
pub fn as_with(Analysis { markov, .. }: &Analysis, groups: &[Vec<usize>]) -> String {
    let (settings, data) = (markov.settings, &markov.data);
    // A product of features belongs to several units, and would bring theirs in.
    if settings.tests_each_action() || settings.basis.is_some() {
        return String::new();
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
        length += names.iter().map(|own| own.len() + 1).sum::<usize>();
        if length > MOST_CHARACTERS || names.iter().any(|name| name.contains(is_special)) {
            return String::new();
        }
        flags.push(quoted(&format!("--group={label}={}", names.join(","))));
    }
    format!(", as with {}", flags.join(" "))
}
