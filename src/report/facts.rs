//! What was read and how it was tested, as labelled lines.

use super::result::{Report, Tried};
use crate::base::words::{count, list, names};

impl Report {
    pub(super) fn facts(&self) -> Vec<(&'static str, String)> {
        let mut facts = vec![("Log", self.log_fact())];
        if !self.log.left_out.is_empty() {
            let left_out = self.log.left_out.iter().map(|column| &column.name);
            facts.push(("Left out", list(left_out)));
        }
        if let Some(audit) = &self.audit {
            facts.extend(audit.facts(&self.threshold()));
            return facts;
        }
        let kind = self.backend.kind.to_uppercase();
        facts.push(("Policy", self.policy_fact()));
        for Tried { family, reason, .. } in self.families.iter().filter(|tried| !tried.kept) {
            facts.push(("Moved on", format!("from {family}: {reason}")));
        }
        facts.extend(self.memory.iter().map(|memory| ("Memory", memory.fact())));
        facts.push(("Test", self.test_fact()));
        facts.push(("Device", format!("{kind}: {}", self.backend.device)));
        facts
    }

    fn log_fact(&self) -> String {
        let steps = count(
            self.rows,
            if self.log.has_decisions {
                "decision"
            } else {
                "step"
            },
        );
        let episodes = match self.episodes {
            Some(episodes) => count(episodes, "episode"),
            None => "no episodes marked".into(),
        };
        let features = count(self.log.features.len(), "feature");
        let beside: String = self
            .log
            .beside
            .iter()
            .map(|phrase| format!("; {phrase}"))
            .collect();
        format!(
            "{}: {steps}, {episodes}, {features}{beside}",
            self.log.title()
        )
    }

    fn policy_fact(&self) -> String {
        let relative = match &self.reference_action {
            Some(reference) if self.settings.tests_each_action() => {
                format!("; units are relative to action {reference}")
            }
            _ => String::new(),
        };
        let policy = &self.family.phrase;
        format!(
            "{policy}{relative}; log-likelihood {:.2}",
            self.log_likelihood
        )
    }

    fn test_fact(&self) -> String {
        let flipped = self
            .method
            .flipped
            .iter()
            .map(|&unit| &self.units[unit].name);
        let testable = self.units.iter().filter(|unit| unit.df > Some(0)).count();
        let phrase = self.method.phrase;
        let test = if (1..testable).contains(&flipped.len()) {
            format!("likelihood ratio, but {phrase} for {}", names(flipped))
        } else {
            phrase.into()
        };
        let subsets = count(self.subsets_fitted as usize, "subset");
        let divided = match self.design_effect {
            Some(effect) => format!("; sets judged on λ/{effect:.1}"),
            None => String::new(),
        };
        let (rule, threshold) = (&self.rule, self.threshold());
        format!("{test}, {rule} rule, {threshold}; {subsets} fitted{divided}")
    }

    fn threshold(&self) -> String {
        let significance = self.significance;
        match self.settings.min_effect {
            0.0 => format!("significance {significance}"),
            least => format!("significance {significance} for an effect above {least}"),
        }
    }
}
