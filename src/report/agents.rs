//! The answers for many agents, as an agents × units table.

use std::collections::HashSet;
use std::fmt;
use std::iter::once;

use serde::{Serialize, Serializer};
use serde_json::{Map, json};

use super::advice::rows_dropped;
use super::command::command;
use super::gate::Ruling;
use super::log_summary::LogSummary;
use super::result::{Report, SCHEMA, UnitResult, Verdict};
use super::table::Table;
use super::warning::Warning;
use crate::base::words::{count, names, printable};
use crate::compare::{Comparison, Difference};
use crate::data::LOG;
use crate::{Log, Result, Settings};

/// One answer per agent. It displays as a table, and serialises to the JSON of `psi identify --by`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Agents {
    /// Each agent's name, and its report or the reason that it has none.
    pub agents: Vec<(String, Result<Report>)>,
    /// The warnings about the log as a whole. Each report has its own as well.
    pub warnings: Vec<Warning>,
    /// For each unit, whether the agents differ in their use of it. Empty with fewer than two answers.
    pub differences: Vec<Difference>,
    /// This is the joint test of a difference in any unit.
    pub(crate) overall: Option<Difference>,
    pub(crate) pairs: usize,
    /// The columns that may be outcomes, if a difference was withheld for them.
    pub(crate) possible_outcomes: Option<String>,
    /// Whether whole logs are the agents, in the order given.
    pub(crate) are_logs: bool,
    pub(crate) log: LogSummary,
    pub(crate) command: String,
}

pub(super) const LEGEND: &str = "● used   ○ in a needed group, or in some of several answers   ? unconfirmed   \
                                 · no evidence   = redundant   - constant or absent";
/// A terminal's table of effects shows this many units.
const MAX_UNITS: usize = 12;
/// It gives intervals for up to this many agents.
const MAX_WITH_INTERVALS: usize = 4;

impl Agents {
    /// `unnamed_rows` belong to no agent.
    pub(crate) fn new(
        log: &Log,
        settings: &Settings,
        agents: Vec<(String, Result<Report>)>,
        comparison: Comparison,
        unnamed_rows: usize,
    ) -> Self {
        let gaps = rows_dropped(unnamed_rows, log.rows());
        let possible_outcomes = comparison
            .may_be_selected
            .then(|| names(log.possible_outcomes_of_agents()));
        Self {
            agents,
            warnings: gaps
                .into_iter()
                .chain(little_overlap(&comparison))
                .chain(different_actions(&comparison))
                .chain(possible_outcomes.as_ref().map(possible_outcome))
                .collect(),
            differences: comparison.units,
            overall: comparison.overall,
            pairs: comparison.pairs,
            possible_outcomes,
            are_logs: log
                .options
                .by_names()
                .last()
                .is_some_and(|name| name == LOG),
            log: LogSummary::new(log),
            command: command(log, settings),
        }
    }

    pub(super) fn reports(&self) -> impl Iterator<Item = (&String, &Report)> {
        let outcomes = self.agents.iter();
        outcomes.filter_map(|(name, outcome)| Some((name, outcome.as_ref().ok()?)))
    }

    /// With [`Settings::forbid`], the worst ruling on any agent. An agent that has no report counts
    /// as [`Ruling::CannotTell`].
    pub fn ruling(&self) -> Option<Ruling> {
        let rulings = self
            .reports()
            .filter_map(|(_, report)| Some(report.gate.as_ref()?.ruling));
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

    /// Gives the headline, and then the sentences that qualify it.
    pub(super) fn sentences(&self) -> Vec<String> {
        let failed = self.agents.len() - self.reports().count();
        let failures = if failed > 0 {
            format!("{} could not be fitted.", count(failed, "agent"))
        } else {
            String::new()
        };
        let doubts = self.about("The answer is doubtful for", |report| report.doubtful);
        let unconfirmed = self.about("Some units are unconfirmed for", |report| {
            report.unconfirmed().next().is_some()
        });
        let groups = self.about("Units that hide each other are also needed for", |report| {
            report.needed_groups().next().is_some()
        });
        let networks = self.about(
            "A linear policy did not do, so a network answered for",
            |report| report.families.len() > 1,
        );
        let forbidden = [
            self.about("A forbidden unit is used directly by", |report| {
                report.is_ruled(Ruling::Used)
            }),
            self.about(
                "The log cannot tell whether a forbidden unit is used by",
                |report| report.is_ruled(Ruling::CannotTell),
            ),
            self.about(
                "Direct use of the forbidden units is shown absent for",
                |report| report.is_ruled(Ruling::Absent),
            ),
        ];
        let memories = self.about("Earlier steps are needed for", |report| {
            report.memory.is_some()
                || report
                    .history
                    .is_some_and(|history| history.observations + history.actions > 0)
        });
        let notes = [failures, doubts, unconfirmed, groups, networks, memories];
        let all = self.headline().into_iter().chain(forbidden).chain(notes);
        all.filter(|sentence| !sentence.is_empty()).collect()
    }

    /// Ends a sentence with the agents concerned. It is empty if there are none.
    fn about(&self, opening: &str, concerns: fn(&Report) -> bool) -> String {
        let concerned = self.reports().filter(|(_, report)| concerns(report));
        match Vec::from_iter(concerned.map(|(name, _)| name)) {
            agents if agents.is_empty() => String::new(),
            agents if agents.len() > 1 && agents.len() == self.agents.len() => {
                format!("{opening} every agent.")
            }
            agents => format!("{opening} {}.", names(agents)),
        }
    }

    /// Gives the log's own warnings, and one of each kind that any agent has.
    pub(crate) fn gathered_warnings(&self) -> Vec<Warning> {
        let named = self
            .reports()
            .flat_map(|(name, report)| report.warnings.iter().map(move |warning| (name, warning)));
        let mut gathered = self.warnings.clone();
        for (first, agents) in Warning::gather(named) {
            let example = match agents[..] {
                [example, _, ..] => format!(" For {example}:"),
                _ => String::new(),
            };
            let message = message!("Concerns {}.{example} {}", names(&agents), first.marked());
            gathered.push(Warning::new(&first.code, message));
        }
        gathered
    }

    /// Tabulates each agent's effects. A few agents are the columns, and many are the rows.
    fn table(&self, units: &[&String]) -> Table {
        let reports = Vec::from_iter(self.reports());
        let has_intervals = reports.len() <= MAX_WITH_INTERVALS;
        let cell = |report: &Report, name: &String| match report.unit(name) {
            Some(unit) if has_intervals => format!(
                "{} ({}) {}",
                unit.effect_text(),
                unit.interval_text(),
                report.symbol(name)
            ),
            Some(unit) => format!("{} {}", unit.effect_text(), report.symbol(name)),
            None => "-".into(),
        };
        let numeric_heading = |name: &&String| format!(">{name}");
        if has_intervals {
            let headings = reports.iter().map(|(agent, _)| numeric_heading(agent));
            let mut table = Table::new(once("nats/step".to_owned()).chain(headings));
            for &name in units {
                table.row(
                    once(name.clone()).chain(reports.iter().map(|(_, report)| cell(report, name))),
                );
            }
            table.row(
                once("steps".into())
                    .chain(reports.iter().map(|(_, report)| report.rows.to_string())),
            );
            return table;
        }
        let mut table = Table::new(
            ["nats/step".to_owned(), ">steps".into()]
                .into_iter()
                .chain(units.iter().map(numeric_heading)),
        );
        for (agent, report) in reports {
            table.row(
                [agent.clone(), report.rows.to_string()]
                    .into_iter()
                    .chain(units.iter().map(|name| cell(report, name))),
            );
        }
        table
    }
}

fn possible_outcome(columns: &String) -> Warning {
    let message = message!(
        "Choosing rows by an outcome makes one policy differ from itself, and these were chosen by \
         {columns}. If that was set before the agent acted, add [--exogenous]."
    );
    Warning::new("possible_outcome", message)
}

fn different_actions(comparison: &Comparison) -> Option<Warning> {
    let [one, other] = comparison.other_actions.as_ref()?;
    let message = format!(
        "{one} and {other} do not take the same actions. Actions are matched by their labels, so check that the \
         logs spell and number them alike."
    );
    Some(Warning::new("different_actions", message))
}

fn little_overlap(comparison: &Comparison) -> Option<Warning> {
    let [one, other] = comparison.apart.first()?;
    let more = match comparison.apart.len() - 1 {
        0 => String::new(),
        others => format!(" Nor could {}.", count(others, "other pair")),
    };
    let message = format!(
        "{one} and {other} meet almost none of the same states, so they could not be compared.{more} Log the \
         agents in the same situations."
    );
    Some(Warning::new("little_overlap", message))
}

impl Report {
    fn is_ruled(&self, ruling: Ruling) -> bool {
        self.gate.as_ref().is_some_and(|gate| gate.ruling == ruling)
    }

    pub(super) fn unit(&self, name: &str) -> Option<&UnitResult> {
        self.units.iter().find(|unit| unit.name == name)
    }

    /// [`LEGEND`] says what each symbol means.
    pub(super) fn symbol(&self, name: &String) -> &'static str {
        let mut groups = self.identified.iter().chain(self.needed_groups());
        match self.unit(name).map(|unit| unit.verdict) {
            _ if self.always_needs(name) => "●",
            _ if groups.any(|group| group.contains(name)) => "○",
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
        let fields = json!({
            "schema": SCHEMA,
            "agents": agents,
            "differences": self.differences,
            "overall_difference": self.overall,
            "warnings": self.warnings,
        });
        fields.serialize(serializer)
    }
}

impl fmt::Display for Agents {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for sentence in self.sentences() {
            writeln!(out, "{}", printable(&sentence))?;
        }
        for (name, outcome) in &self.agents {
            if let Err(error) = outcome {
                writeln!(out, "  {}", printable(&format!("{name}: {error}")))?;
            }
        }
        if let Some(legend) = self.difference_legend() {
            writeln!(out, "\n{}{legend}", self.difference_table(MAX_UNITS))?;
        }
        let mut units = self.ranked_units();
        let hidden = units.drain(MAX_UNITS.min(units.len())..).count();
        writeln!(out, "\n{}{LEGEND}", self.table(&units))?;
        if hidden > 0 {
            writeln!(
                out,
                "Not shown: {}. --json and --html list them all.",
                count(hidden, "weaker unit")
            )?;
        }
        writeln!(out, "\nLog  {}", printable(&self.log.title()))
    }
}
