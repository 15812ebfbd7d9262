//! The differences among agents, in words.

use super::agents::Agents;
use super::table::Table;
use super::text::p_text;
use crate::base::words::{count, names, rounded};
use crate::compare::Difference;

impl Agents {
    /// Where the agents differ, and which of the units that they use show no difference.
    pub(super) fn headline(&self) -> Vec<String> {
        let Some(overall) = &self.overall else {
            let only = self
                .reports()
                .map(|(name, own)| format!("{name}: {}", own.sentences()[0]));
            return only
                .chain(["There is no second agent to compare it with.".into()])
                .collect();
        };
        let agents = count(self.reports().count(), "agent");
        let named = |passes: &dyn Fn(&Difference) -> bool| {
            let found = Vec::from_iter(
                self.differences
                    .iter()
                    .filter(|own| passes(own))
                    .map(|own| &own.name),
            );
            (!found.is_empty()).then(|| names(found))
        };
        let first = match named(&|own| own.differs) {
            Some(units) => format!("The {agents} differ in their use of {units}."),
            None if overall.differs => {
                format!("The {agents} differ, but the log cannot say in which unit.")
            }
            None if overall.between.is_none() => format!("The {agents} could not be compared."),
            None => format!("There is no evidence that the {agents} differ in what they use."),
        };
        let is_used = |name: &String| self.reports().any(|(_, own)| own.symbol(name) == "●");
        let alike =
            named(&|own| own.p_value >= own.level && own.between.is_some() && is_used(&own.name));
        let unconfirmed = named(&|own| own.p_value < own.level && !own.differs);
        let untested = named(&|own| own.between.is_none() && is_used(&own.name));
        let rest = [
            untested.map(|own| format!("Used, but not compared: {own}.")),
            alike.map(|own| format!("Used, with no evidence of a difference: {own}.")),
            unconfirmed.map(|own| {
                format!("They may differ in {own}, which neither of that pair is shown to use.")
            }),
        ];
        [first]
            .into_iter()
            .chain(rest.into_iter().flatten())
            .collect()
    }

    /// Those that are shown come first, and then the most nearly so.
    pub(super) fn ranked_differences(&self) -> Vec<&Difference> {
        let mut all = Vec::from_iter(&self.differences);
        all.sort_by(|a, b| {
            b.differs
                .cmp(&a.differs)
                .then(a.p_value.total_cmp(&b.p_value))
        });
        all
    }

    /// The units that differ, and then the others, each by their largest effect.
    pub(super) fn ranked_units(&self) -> Vec<&String> {
        let mut units = self.unit_names();
        units.sort_by_cached_key(|name| {
            let effects = self
                .reports()
                .filter_map(|(_, own)| own.unit(name))
                .map(|own| own.effect);
            let differs = self
                .differences
                .iter()
                .any(|own| own.differs && own.name == **name);
            // The bits of a positive number rise with it.
            std::cmp::Reverse((differs, effects.fold(0.0, f64::max).to_bits()))
        });
        units
    }

    /// The unit, its p and its verdict.
    pub(super) fn difference_cells(&self, own: &Difference) -> [String; 3] {
        let verdict = match &own.between {
            None => "not compared".into(),
            Some([one, other]) if own.differs && self.pairs > 1 => {
                format!("differs, most clearly between {one} and {other}")
            }
            _ if own.differs => "differs".into(),
            _ if own.p_value < own.level => "unconfirmed".into(),
            _ => "no evidence".into(),
        };
        [
            own.name.clone(),
            match own.between {
                Some(_) => p_text(own.p_value.log10().max(-300.0)),
                None => "-".into(),
            },
            verdict,
        ]
    }

    /// With its legend. It has so many `rows`, and more if more units differ.
    pub(super) fn difference_table(&self, rows: usize) -> Option<(Table, String)> {
        let level = rounded(self.differences.first()?.level);
        let mut table = Table::new(["unit", ">p", "difference"]);
        let shown = self
            .ranked_differences()
            .into_iter()
            .enumerate()
            .filter(|(rank, own)| *rank < rows || own.differs);
        shown.for_each(|(_, own)| table.row(self.difference_cells(own)));
        let legend = format!(
            "A difference needs p < {level}. It is one in how the action responds to the unit, in like states."
        );
        Some((table, legend))
    }
}
