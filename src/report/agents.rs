//! The answers for many agents, as an agents × units table.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::{LogSummary, Report, SCHEMA, Table, Verdict, Warning};
use crate::Result;
use crate::base::words::{count, list, printable};

/// One answer per agent. It displays as a table, and serialises to the JSON of `psi identify --by`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Agents {
    /// Each agent's name, and its report or the reason that it has none.
    pub agents: Vec<(String, Result<Report>)>,
    /// About the log as a whole. Each report has its own as well.
    pub warnings: Vec<Warning>,
    pub(crate) log: LogSummary,
    pub(crate) command: String,
}

pub(super) const LEGEND: &str = "● in the answer   ○ in some of several answers   · not in it   = redundant   - constant or absent";

impl Agents {
    fn reports(&self) -> impl Iterator<Item = (&String, &Report)> {
        self.agents
            .iter()
            .filter_map(|(name, outcome)| Some((name, outcome.as_ref().ok()?)))
    }

    /// Agents that take different actions have different action units.
    pub(super) fn unit_names(&self) -> Vec<&String> {
        let mut seen = std::collections::HashSet::new();
        self.reports()
            .flat_map(|(_, report)| &report.units)
            .map(|unit| &unit.name)
            .filter(|name| seen.insert(*name))
            .collect()
    }

    pub(super) fn sentence(&self) -> String {
        let answers: std::collections::HashSet<_> = self
            .reports()
            .map(|(_, report)| &report.identified)
            .collect();
        let (all, fitted) = (self.agents.len(), self.reports().count());
        let failed = if fitted < all {
            format!(" {} could not be fitted.", all - fitted)
        } else {
            String::new()
        };
        format!(
            "{} gave {}.{failed}",
            count(fitted, "agent"),
            count(answers.len(), "distinct answer")
        )
    }

    /// The log's own warnings, and one for each kind that any agent has.
    pub(crate) fn gathered_warnings(&self) -> Vec<Warning> {
        let mut kinds: Vec<(&Warning, Vec<&String>)> = Vec::new();
        for (name, warning) in self
            .reports()
            .flat_map(|(name, report)| report.warnings.iter().map(move |warning| (name, warning)))
        {
            match kinds
                .iter_mut()
                .find(|(first, _)| first.code == warning.code)
            {
                Some((_, names)) if names.last() == Some(&name) => {}
                Some((_, names)) => names.push(name),
                None => kinds.push((warning, vec![name])),
            }
        }
        let gathered = kinds.into_iter().map(|(first, names)| {
            let example = if names.len() > 1 {
                format!(" For {}:", names[0])
            } else {
                String::new()
            };
            Warning::new(
                &first.code,
                format!("Concerns {}.{example} {}", list(&names), first.message),
            )
        });
        self.warnings.iter().cloned().chain(gathered).collect()
    }
}

impl Report {
    /// See [`LEGEND`].
    pub(super) fn symbol(&self, name: &String) -> &'static str {
        let holding = self
            .identified
            .iter()
            .filter(|set| set.contains(name))
            .count();
        match self
            .units
            .iter()
            .find(|unit| unit.name == *name)
            .map(|unit| unit.verdict)
        {
            _ if holding > 0 && holding == self.identified.len() => "●",
            _ if holding > 0 => "○",
            Some(Verdict::Redundant) => "=",
            Some(Verdict::Constant) | None => "-",
            _ => "·",
        }
    }
}

impl Serialize for Agents {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let entry = |(name, outcome): &(String, Result<Report>)| {
            (
                name.clone(),
                outcome.as_ref().map_or_else(
                    |error| json!({"error": error.to_string()}),
                    |report| json!(report),
                ),
            )
        };
        let agents: Map<String, Value> = self.agents.iter().map(entry).collect();
        json!({"schema": SCHEMA, "agents": agents, "warnings": self.warnings}).serialize(serializer)
    }
}

impl fmt::Display for Agents {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let names = self.unit_names();
        let mut table = Table::new(
            ["agent".to_owned(), ">steps".into()]
                .into_iter()
                .chain(names.iter().map(|name| format!(">{name}"))),
        );
        for (agent, report) in self.reports() {
            table.row(
                [agent.clone(), report.rows.to_string()]
                    .into_iter()
                    .chain(names.iter().map(|name| report.symbol(name).into())),
            );
        }
        writeln!(
            out,
            "Log  {}\n\n{table}\n{LEGEND}\n\n{}",
            printable(&self.log.title()),
            self.sentence()
        )?;
        let mut failed = self
            .agents
            .iter()
            .filter_map(|(name, outcome)| Some((name, outcome.as_ref().err()?)));
        failed.try_for_each(|(name, error)| {
            writeln!(out, "  {}", printable(&format!("{name}: {error}")))
        })
    }
}
