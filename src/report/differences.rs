//! The differences among agents, in words.

use super::agents::Agents;
use super::table::Table;
use super::text::p_text;
use crate::base::words::{count, names, rounded};
use crate::compare::Difference;

impl Agents {
    /// Says where the agents differ, and which of the units that they use show no difference.
    pub(super) fn headline(&self) -> Vec<String> {
        let Some(overall) = &self.overall else {
            let only = self
                .reports()
                .map(|(name, report)| format!("{name}: {}", report.sentences()[0]));
            return only
                .chain(["There is no second agent to compare it with.".into()])
                .collect();
        };
        let agents = count(self.reports().count(), "agent");
        let named = |passes: &dyn Fn(&Difference) -> bool| {
            let found = Vec::from_iter(
                self.differences
                    .iter()
                    .filter(|unit| passes(unit))
                    .map(|unit| &unit.name),
            );
            (!found.is_empty()).then(|| names(found))
        };
        let first = match named(&|unit| unit.differs) {
            Some(units) => format!("The {agents} differ in their use of {units}."),
            None if overall.differs => {
                format!("The {agents} differ, but the log cannot say in which unit.")
            }
            None if overall.between.is_none() => format!("The {agents} could not be compared."),
            None if self.possible_outcomes.is_some() => {
                format!("No difference between the {agents} is confirmed.")
            }
            None => format!("There is no evidence that the {agents} differ in what they use."),
        };
        let is_used = |name: &String| self.reports().any(|(_, report)| report.always_needs(name));
        let alike = named(&|unit| {
            unit.p_value >= unit.level && unit.between.is_some() && is_used(&unit.name)
        });
        let unconfirmed = named(&|unit| unit.p_value < unit.level && !unit.differs);
        let untested = named(&|unit| unit.between.is_none() && is_used(&unit.name));
        let rest = [
            untested.map(|units| format!("Used, but not compared: {units}.")),
            alike.map(|units| format!("Used, with no evidence of a difference: {units}.")),
            unconfirmed.map(|units| match &self.possible_outcomes {
                Some(columns) => format!(
                    "They may differ in {units}, unless their rows were chosen by an outcome: {columns}."
                ),
                None => format!(
                    "They may differ in {units}, which neither of that pair is shown to use."
                ),
            }),
        ];
        [first]
            .into_iter()
            .chain(rest.into_iter().flatten())
            .collect()
    }

    pub(super) fn differ_in(&self, name: &str) -> bool {
        let mut units = self.differences.iter();
        units.any(|unit| unit.differs && unit.name == name)
    }

    /// The significant differences come first, and each part is in order of p-value.
    pub(super) fn ranked_differences(&self) -> Vec<&Difference> {
        let mut all = Vec::from_iter(&self.differences);
        all.sort_by(|a, b| {
            b.differs
                .cmp(&a.differs)
                .then(a.p_value.total_cmp(&b.p_value))
        });
        all
    }

    /// The units that differ come first, and each part is in order of the largest effect.
    pub(super) fn ranked_units(&self) -> Vec<&String> {
        let mut units = self.unit_names();
        units.sort_by_cached_key(|name| {
            let effects = self
                .reports()
                .filter_map(|(_, report)| report.unit(name))
                .map(|unit| unit.effect);
            let differs = self.differ_in(name);
            // Non-negative floats sort as their bits do.
            std::cmp::Reverse((differs, effects.fold(0.0, f64::max).to_bits()))
        });
        units
    }

    /// Gives the unit's name, its p-value and its verdict.
    pub(super) fn difference_cells(&self, difference: &Difference) -> [String; 3] {
        let verdict = match &difference.between {
            None => "not compared".into(),
            Some([one, other]) if difference.differs && self.pairs > 1 => {
                format!("differs, most clearly between {one} and {other}")
            }
            _ if difference.differs => "differs".into(),
            _ if difference.p_value < difference.level => "unconfirmed".into(),
            _ => "no evidence".into(),
        };
        [
            difference.name.clone(),
            match difference.between {
                Some(_) => p_text(difference.p_value.log10().max(-300.0)),
                None => "-".into(),
            },
            verdict,
        ]
    }

    /// The table has this many `rows`, and more if more units differ.
    pub(super) fn difference_table(&self, rows: usize) -> Table {
        let mut table = Table::new(["unit", ">p", "difference"]);
        for (rank, difference) in self.ranked_differences().into_iter().enumerate() {
            if rank < rows || difference.differs {
                table.row(self.difference_cells(difference));
            }
        }
        table
    }

    /// Gives None if no units were compared.
    pub(super) fn difference_legend(&self) -> Option<String> {
        let level = rounded(self.differences.first()?.level);
        Some(format!(
            "A difference needs p < {level}. It is one in how the action responds to the unit, in like states."
        ))
    }
}
