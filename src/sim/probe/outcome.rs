//! The result of a probe, and its text.

use std::fmt;

use serde::Serialize;

use crate::Warning;
use crate::base::words::{count, list};
use crate::report::Table;

/// One configuration, and what it showed.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Round {
    /// The configuration.
    pub omega: Vec<f64>,
    /// The feature that it was chosen for, under the `gradient` strategy.
    pub target: Option<String>,
    /// Steps observed.
    pub rows: usize,
    /// The mean discounted return of the episodes.
    pub mean_return: f64,
    /// The family that was tested. None if nothing could be.
    pub policy: Option<String>,
    /// Features first shown to be used.
    pub learned: Vec<String>,
    /// Features still without evidence.
    pub undecided: Vec<String>,
}

/// The outcome of [`probe`](crate::sim::probe). It displays as the text that `psi probe` prints.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Probe {
    /// The features that the agent was shown to see.
    pub identified: Vec<String>,
    /// How often it had to learn again.
    pub retrainings: usize,
    /// The starting configuration, and then one per retraining.
    pub rounds: Vec<Round>,
    /// One for each kind of warning that any round gave.
    pub warnings: Vec<Warning>,
}

impl Round {
    fn heading(&self, number: usize) -> String {
        let aim = match &self.target {
            Some(target) => format!(", aimed at {target}"),
            None => String::new(),
        };
        let steps = count(self.rows, "step");
        let policy = self
            .policy
            .as_ref()
            .map_or(String::new(), |policy| format!(", {policy} policy"));
        format!(
            "Round {number}{aim}: {steps}, mean return {:.2}{policy}",
            self.mean_return
        )
    }

    fn facts(&self) -> Table {
        let omega: Vec<String> = self.omega.iter().map(|knob| format!("{knob:.2}")).collect();
        let mut facts = Table::new(["", "", ""]);
        let mut indented = |label: &str, fact| facts.row([String::new(), label.into(), fact]);
        indented("ω", omega.join(" "));
        indented("learned", list(&self.learned));
        indented("undecided", list(&self.undecided));
        facts
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (number, round) in self.rounds.iter().enumerate() {
            write!(out, "{}\n{}", round.heading(number), round.facts())?;
        }
        let answer = if self.identified.is_empty() {
            "there is no evidence that the agent sees any feature".into()
        } else {
            format!("the agent is shown to see {}", list(&self.identified))
        };
        let retrainings = count(self.retrainings, "retraining");
        writeln!(out, "\nAfter {retrainings}, {answer}.")
    }
}
