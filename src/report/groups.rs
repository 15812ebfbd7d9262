//! The groups that hold a used unit, as a tree.

use serde::{Deserialize, Serialize};

use super::table::Table;
use crate::base::words::{by_array, nats};
use crate::design::Units;
use crate::rules::{Needed, Remainder};

/// A longer list of names is cut short in a terminal.
const MAX_CHARACTERS: usize = 72;

/// Some units that cannot all be dropped, though none of them is claimed alone.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Group {
    /// Their names.
    pub units: Vec<String>,
    /// Nats per step lost without all of them.
    pub effect: f64,
    /// The groups within it that hold a used unit too. One that has none is in [`one_of`](crate::Report::one_of).
    pub within: Vec<Group>,
}

/// A group that is close to being claimed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CloseGroup {
    pub units: Vec<String>,
    pub steps_needed: usize,
}

/// The leaves are the smallest needed groups. A larger group is shown only if it holds several.
pub(super) fn tree(remainder: &Remainder, units: &Units) -> Vec<Group> {
    let holds = |needed: &Needed| {
        let smallest = remainder.one_of.iter();
        smallest
            .filter(|group| group.is_subset(&needed.units))
            .count()
    };
    let is_shown = |needed: &&Needed| holds(needed) > 1 || remainder.one_of.contains(&needed.units);
    let mut shown = Vec::from_iter(remainder.needed.iter().filter(is_shown));
    shown.sort_by_key(|needed| needed.units.count_ones(..));
    let mut roots: Vec<(&Needed, Group)> = Vec::new();
    for needed in shown {
        let is_within = |(inner, _): &mut (&Needed, Group)| inner.units.is_subset(&needed.units);
        let mut within = Vec::from_iter(roots.extract_if(.., is_within));
        if within.len() == 1 {
            roots.extend(within);
            continue;
        }
        within.sort_by_key(|(inner, _)| inner.units.minimum());
        let group = Group {
            units: units.names_of(&needed.units),
            effect: needed.effect,
            within: within.into_iter().map(|(_, group)| group).collect(),
        };
        roots.push((needed, group));
    }
    roots.into_iter().map(|(_, group)| group).collect()
}

impl Group {
    /// `lead` comes before its own line, and `indent` before those of the groups within it.
    fn draw(&self, lead: &str, indent: &str, table: &mut Table) {
        let mut names = by_array(&self.units).join(", ");
        if let Some((end, _)) = names.char_indices().nth(MAX_CHARACTERS) {
            names.replace_range(names[..end].rfind(", ").unwrap_or(end).., ", …");
        }
        let size = self.units.len().to_string();
        table.row([format!("{lead}{names}"), size, nats(self.effect)]);
        for (at, inner) in self.within.iter().enumerate() {
            let [branch, stem] = match at + 1 == self.within.len() {
                true => ["└ ", "  "],
                false => ["├ ", "│ "],
            };
            inner.draw(
                &format!("{indent}{branch}"),
                &format!("{indent}{stem}"),
                table,
            );
        }
    }
}

pub(super) fn table(groups: &[Group], effect_heading: &str) -> Option<Table> {
    let mut table = Table::new(["at least one of", ">units", &format!(">{effect_heading}")]);
    for group in groups {
        group.draw("", "", &mut table);
    }
    (!groups.is_empty()).then_some(table)
}
