//! The answers for many agents, as an agents × units table.

use std::collections::HashSet;
use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::{Map, json};

use super::advice::rows_dropped;
use super::command::command;
use super::gate::Ruling;
use super::log_summary::LogSummary;
use super::result::{Report, SCHEMA, Verdict};
use super::table::Table;
use super::warning::Warning;
use crate::base::words::{count, list, printable};
use crate::{Log, Result, Settings};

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

pub(super) const LEGEND: &str = "● in the answer   ○ in some of several answers, or of a needed group   \
                                 ? unconfirmed   · not in it   = redundant   - constant or absent";

impl Agents {
    /// `unnamed_rows` belong to no agent.
    pub(crate) fn new(
        log: &Log,
        settings: &Settings,
        agents: Vec<(String, Result<Report>)>,
        unnamed_rows: usize,
    ) -> Self {
        Self {
            agents,
            warnings: rows_dropped(unnamed_rows, log.rows()).into_iter().collect(),
            log: LogSummary::new(log),
            command: command(log, settings),
        }
    }

    fn reports(&self) -> impl Iterator<Item = (&String, &Report)> {
        let outcomes = self.agents.iter();
        outcomes.filter_map(|(name, outcome)| Some((name, outcome.as_ref().ok()?)))
    }

    /// With [`Settings::forbid`], the worst ruling on any agent. One that has no report cannot be
    /// told.
    pub fn ruling(&self) -> Option<Ruling> {
        let rulings = self
            .reports()
            .filter_map(|(_, own)| Some(own.gate.as_ref()?.ruling));
        let has_failures = self.reports().count() < self.agents.len();
        Some(rulings.max()?.max(if has_failures {
            Ruling::CannotTell
        } else {
            Ruling::Absent
        }))
    }

    /// Agents that take different actions have different action units.
    pub(super) fn unit_names(&self) -> Vec<&String> {
        let mut seen = HashSet::new();
        let units = self.reports().flat_map(|(_, report)| &report.units);
        let names = units.map(|unit| &unit.name);
        names.filter(|name| seen.insert(*name)).collect()
    }

    pub(super) fn sentence(&self) -> String {
        let answers: HashSet<_> = self.reports().map(|(_, own)| &own.identified).collect();
        let answers = count(answers.len(), "distinct answer");
        let fitted = self.reports().count();
        let failures = match self.agents.len() - fitted {
            0 => String::new(),
            failed => format!(" {failed} could not be fitted."),
        };
        let doubts = self.about("The answer is doubtful for", |own| own.doubtful);
        let unconfirmed = self.about("Some units are unconfirmed for", |own| {
            own.unconfirmed().next().is_some()
        });
        let groups = self.about("Units that hide each other are also needed for", |own| {
            own.needed_groups().next().is_some()
        });
        let networks = self.about(
            "A linear policy did not do, so a network answered for",
            |own| own.families.len() > 1,
        );
        let forbidden = [
            self.about("A forbidden unit is used directly by", |own| {
                own.is_ruled(Ruling::Used)
            }),
            self.about(
                "The log cannot tell whether a forbidden unit is used by",
                |own| own.is_ruled(Ruling::CannotTell),
            ),
            self.about(
                "Direct use of the forbidden units is shown absent for",
                |own| own.is_ruled(Ruling::Absent),
            ),
        ]
        .concat();
        let memories = self.about("Earlier steps are needed for", |own| {
            own.memory.is_some()
                || own
                    .history
                    .is_some_and(|own| own.observations + own.actions > 0)
        });
        format!(
            "{} gave {answers}.{failures}{doubts}{unconfirmed}{groups}{networks}{memories}{forbidden}",
            count(fitted, "agent")
        )
    }

    /// A sentence that ends with the agents concerned, or nothing if there are none.
    fn about(&self, opening: &str, concerns: fn(&Report) -> bool) -> String {
        let concerned = self.reports().filter(|(_, own)| concerns(own));
        let names: Vec<&String> = concerned.map(|(name, _)| name).collect();
        if names.is_empty() {
            String::new()
        } else {
            format!(" {opening} {}.", list(names))
        }
    }

    /// The log's own warnings, and one for each kind that any agent has.
    pub(crate) fn gathered_warnings(&self) -> Vec<Warning> {
        let named = self
            .reports()
            .flat_map(|(name, report)| report.warnings.iter().map(move |warning| (name, warning)));
        let mut gathered = self.warnings.clone();
        for (first, names) in Warning::gather(named) {
            let example = match names[..] {
                [example, _, ..] => format!(" For {example}:"),
                _ => String::new(),
            };
            let message = format!("Concerns {}.{example} {}", list(&names), first.message);
            gathered.push(Warning::new(&first.code, message));
        }
        gathered
    }

    fn table(&self) -> Table {
        let names = self.unit_names();
        let mut headings = vec!["agent".to_owned(), ">steps".into()];
        headings.extend(names.iter().map(|name| format!(">{name}")));
        let mut table = Table::new(headings);
        for (agent, report) in self.reports() {
            let mut cells = vec![agent.clone(), report.rows.to_string()];
            cells.extend(names.iter().map(|name| report.symbol(name).into()));
            table.row(cells);
        }
        table
    }
}

impl Report {
    fn is_ruled(&self, ruling: Ruling) -> bool {
        self.gate.as_ref().is_some_and(|gate| gate.ruling == ruling)
    }

    /// See [`LEGEND`].
    pub(super) fn symbol(&self, name: &String) -> &'static str {
        let sets = &self.identified;
        let holding = sets.iter().filter(|set| set.contains(name)).count();
        let unit = self.units.iter().find(|unit| unit.name == *name);
        match unit.map(|unit| unit.verdict) {
            _ if holding > 0 && holding == sets.len() => "●",
            _ if holding > 0 || self.needed_groups().any(|group| group.contains(name)) => "○",
            Some(Verdict::Unconfirmed) => "?",
            Some(Verdict::Redundant) => "=",
            Some(Verdict::Constant) | None => "-",
            _ => "·",
        }
    }
}

impl Serialize for Agents {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut agents = Map::new();
        for (name, outcome) in &self.agents {
            let entry = match outcome {
                Ok(report) => json!(report),
                Err(error) => json!({"error": error.to_string()}),
            };
            agents.insert(name.clone(), entry);
        }
        json!({"schema": SCHEMA, "agents": agents, "warnings": self.warnings}).serialize(serializer)
    }
}

impl fmt::Display for Agents {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "Log  {}\n", printable(&self.log.title()))?;
        let sentence = printable(&self.sentence());
        writeln!(out, "{}\n{LEGEND}\n\n{sentence}", self.table())?;
        for (name, outcome) in &self.agents {
            if let Err(error) = outcome {
                writeln!(out, "  {}", printable(&format!("{name}: {error}")))?;
            }
        }
        Ok(())
    }
}
