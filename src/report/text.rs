//! A report for a person to read at a glance.

use std::fmt;

use super::{Report, Table, UnitResult, Verdict};
use crate::base::words::{count, list, printable};
use crate::{Rule, Unit};

const SETS_SHOWN: usize = 12;

impl Verdict {
    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::Used => "used",
            Self::NoEvidence => "no evidence",
            Self::Redundant => "redundant",
            Self::Constant => "constant",
        }
    }
}

impl UnitResult {
    pub(super) fn p_text(&self) -> String {
        match self.log10_p {
            -3.0.. => format!("{:.3}", self.p_value),
            -300.0.. => format!("{:.1e}", self.p_value),
            _ => format!("1e{:.0}", self.log10_p),
        }
    }

    pub(super) fn effect_text(&self) -> String {
        if self.effect.abs() >= 1e-3 || self.effect == 0.0 {
            format!("{:.4}", self.effect)
        } else {
            format!("{:.1e}", self.effect)
        }
    }
}

impl Report {
    /// Labelled lines that say what was read and how it was tested.
    pub(super) fn facts(&self) -> Vec<(&'static str, String)> {
        let episodes = self
            .episodes
            .map_or("no episodes marked".into(), |episodes| {
                count(episodes, "episode")
            });
        let mut facts = vec![(
            "Log",
            format!(
                "{}: {}, {episodes}, {}",
                self.log.title(),
                count(self.rows, "step"),
                count(self.log.features.len(), "feature")
            ),
        )];
        if !self.log.left_out.is_empty() {
            facts.push((
                "Left out",
                list(self.log.left_out.iter().map(|column| &column.name)),
            ));
        }
        let outputs = self.weights.outputs.len();
        let policy = match &self.reference_action {
            Some(reference) if matches!(self.settings.unit, Unit::Action | Unit::Parameter) => {
                format!(
                    "Boltzmann over {} actions; units are relative to action {reference}",
                    outputs + 1
                )
            }
            Some(_) => format!("Boltzmann over {} actions", outputs + 1),
            None if self.policy == "neural" => {
                format!("neural, with {}", count(outputs, "hidden unit"))
            }
            None => format!("Gaussian in {}", count(outputs, "action dimension")),
        };
        let test = match self.test.as_str() {
            "lr" => "likelihood ratio",
            "robust" => "robust sign flips",
            _ => "held-out comparison",
        };
        let divided = self.design_effect.map_or(String::new(), |effect| {
            format!("; sets judged on λ/{effect:.1}")
        });
        facts.push((
            "Policy",
            format!("{policy}; log-likelihood {:.2}", self.log_likelihood),
        ));
        facts.push((
            "Test",
            format!(
                "{test}, {} rule, significance {}; {} fitted{divided}",
                self.rule,
                self.significance,
                count(self.subsets_fitted as usize, "subset")
            ),
        ));
        facts.push((
            "Device",
            format!(
                "{}: {}",
                self.backend.kind.to_uppercase(),
                self.backend.device
            ),
        ));
        facts
    }

    /// The units that every set holds.
    pub(super) fn common(&self) -> Vec<&String> {
        self.identified
            .first()
            .into_iter()
            .flatten()
            .filter(|name| self.identified.iter().all(|set| set.contains(name)))
            .collect()
    }

    /// The answer in a sentence.
    pub fn sentence(&self) -> String {
        let noun = match self.settings.unit {
            Unit::Action => "action",
            Unit::Parameter => "parameter",
            _ => "feature",
        };
        let verb = if self.settings.unit == Unit::Action {
            "steers"
        } else {
            "uses"
        };
        let redundant = self
            .units
            .iter()
            .filter(|unit| unit.verdict == Verdict::Redundant)
            .count();
        let mut sentence = match (&self.identified[..], self.settings.rule) {
            ([], _) => "No set has been proven.".into(),
            ([only], Rule::Bayesian) if !self.complete => {
                format!("The most probable set found holds {}.", list(only))
            }
            ([only], Rule::Bayesian) if only.is_empty() => {
                format!("Most probably the agent {verb} no {noun}.")
            }
            ([only], Rule::Bayesian) => format!("Most probably the agent {verb} {}.", list(only)),
            ([only], _) if only.is_empty() => {
                format!("There is no evidence that the agent {verb} any {noun}.")
            }
            ([only], _) => format!("The agent {verb} {}.", list(only)),
            (several, _) if self.common().is_empty() => {
                format!(
                    "{} sets explain the agent, and the log cannot choose among them.",
                    several.len()
                )
            }
            (several, _) => format!(
                "{} sets explain the agent, and the log cannot choose among them. All hold {}.",
                several.len(),
                list(self.common())
            ),
        };
        if self.settings.rule == Rule::Simplified && redundant > 0 {
            sentence += &format!(" This rule cannot judge the {redundant} marked redundant.");
        }
        if !self.complete {
            sentence += " This answer is incomplete.";
        }
        sentence
    }

    /// The sets worth listing after the sentence, each with any posterior mass.
    pub(super) fn alternatives(&self) -> Vec<(&[String], Option<f64>)> {
        match &self.posterior {
            Some(posterior) => posterior
                .sets
                .iter()
                .filter(|set| set.mass >= 1e-3)
                .map(|set| (&set.units[..], Some(set.mass)))
                .collect(),
            None if self.identified.len() > 1 => {
                self.identified.iter().map(|set| (&set[..], None)).collect()
            }
            None => Vec::new(),
        }
    }

    pub(super) fn statistic_name(&self) -> &'static str {
        if self.test == "held_out" { "z" } else { "λ" }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut facts = Table::new(["", ""]);
        self.facts()
            .into_iter()
            .for_each(|(label, fact)| facts.row([label.into(), fact]));
        let statistic = format!(">{}", self.statistic_name());
        let mut units = Table::new(
            ["unit", &statistic, ">df", ">p", ">nats/step", "verdict"]
                .into_iter()
                .chain(self.posterior.as_ref().map(|_| ">inclusion")),
        );
        for unit in &self.units {
            let df = unit.df.map_or("-".into(), |df| df.to_string());
            let cells = [
                unit.name.clone(),
                format!("{:.2}", unit.statistic),
                df,
                unit.p_text(),
                unit.effect_text(),
                unit.verdict.words().into(),
            ];
            units.row(
                cells
                    .into_iter()
                    .chain(unit.inclusion.map(|inclusion| format!("{inclusion:.3}"))),
            );
        }
        writeln!(out, "{facts}\n{units}\n{}", printable(&self.sentence()))?;
        let (alternatives, common) = (self.alternatives(), self.common());
        for (set, mass) in alternatives.iter().take(SETS_SHOWN) {
            match mass {
                Some(mass) => writeln!(out, "  {mass:.3}  {}", printable(&list(*set)))?,
                None => writeln!(
                    out,
                    "  {} {}",
                    if common.is_empty() { "-" } else { "+" },
                    printable(&list(set.iter().filter(|name| !common.contains(name))))
                )?,
            }
        }
        if alternatives.len() > SETS_SHOWN {
            writeln!(
                out,
                "  and {} more; --json lists them all",
                alternatives.len() - SETS_SHOWN
            )?;
        }
        match &self.posterior {
            Some(posterior) if posterior.mass_left_out > 0.0 => writeln!(
                out,
                "Sets that were not fitted hold at most {:.1e} of the probability.",
                posterior.mass_left_out
            ),
            _ => Ok(()),
        }
    }
}
