//! A report for a person to read at a glance.

use std::collections::HashSet;
use std::fmt;

use super::audit::{Audit, Swapped, percent};
use super::checks::Memory;
use super::groups::{self, Group};
use super::lineage::Tried;
use super::result::{History, Report, UnitResult, Verdict};
use super::table::Table;
use crate::base::words::{count, list, nats, printable};
use crate::{Rule, Unit};

const SETS_SHOWN: usize = 12;
/// A longer table leaves out the units that do not predict the action, unless they are this probable.
const MOST_ROWS: usize = 64;
const LEAST_INCLUSION: f64 = 0.1;
/// Of a larger set, the headline names only the strongest few.
const MOST_NAMED: usize = 8;
const STRONGEST_NAMED: usize = 5;
/// More groups than this are only counted there.
const MOST_NAMED_GROUPS: usize = 2;
/// The headline names this many causes of doubt.
const MOST_CAUSES: usize = 2;
/// A smaller number shows as zero in three decimals.
const LEAST_DECIMAL: f64 = 1e-3;

impl Verdict {
    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::Used => "used",
            Self::NoEvidence => "no evidence",
            Self::Redundant => "redundant",
            Self::Constant => "constant",
            Self::Unconfirmed => "unconfirmed",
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

    /// An audit can say more of a unit that it does not call used.
    pub(super) fn verdict_text(&self) -> String {
        let verdict = self.verdict.words();
        match self
            .swapped
            .as_ref()
            .filter(|_| self.verdict == Verdict::NoEvidence)
        {
            Some(Swapped { read: true, .. }) => "read, but not shown to matter".into(),
            Some(&Swapped {
                share_high: Some(share),
                ..
            }) => format!("{verdict}; matters in under {} of states", percent(share)),
            _ => verdict.into(),
        }
    }

    pub(super) fn effect_text(&self) -> String {
        nats(self.effect)
    }

    pub(super) fn interval_text(&self) -> String {
        format!("{} to {}", nats(self.effect_low), nats(self.effect_high))
    }
}

impl History {
    fn sentence(self) -> String {
        let [states, actions] = [self.observations, self.actions].map(|steps| count(steps, "step"));
        match (self.observations, self.actions) {
            (0, 0) => "There is no evidence that it looks back.".into(),
            (_, 0) => format!("It looks back {states} at the states."),
            (0, _) => format!(
                "It looks back {actions} at its own actions, which a clone may learn to copy."
            ),
            _ => format!("It looks back {states} at the states, and {actions} at its own actions."),
        }
    }
}

impl Report {
    /// What effects are measured in, within a sentence.
    pub(super) fn effect_unit(&self) -> &'static str {
        self.audit
            .as_ref()
            .map_or("nats per step", Audit::effect_unit)
    }

    /// The same above a column.
    pub(super) fn effect_heading(&self) -> &'static str {
        self.audit
            .as_ref()
            .map_or("nats/step", Audit::effect_heading)
    }

    /// Labelled lines that say what was read and how it was tested.
    pub(super) fn facts(&self) -> Vec<(&'static str, String)> {
        let mut facts = vec![("Log", self.log_fact())];
        if !self.log.left_out.is_empty() {
            let names = self.log.left_out.iter().map(|column| &column.name);
            facts.push(("Left out", list(names)));
        }
        if let Some(audit) = &self.audit {
            facts.extend(audit.facts(&self.settings));
            return facts;
        }
        let kind = self.backend.kind.to_uppercase();
        facts.push(("Policy", self.policy_fact()));
        for Tried { family, reason, .. } in self.families.iter().filter(|tried| !tried.kept) {
            facts.push(("Moved on", format!("from {family}: {reason}")));
        }
        facts.extend(self.memory.iter().map(|own| ("Memory", own.fact())));
        facts.push(("Test", self.test_fact()));
        facts.push(("Device", format!("{kind}: {}", self.backend.device)));
        facts
    }

    /// The other rules name such groups' members in their sets.
    pub(super) fn shown_groups(&self) -> &[Group] {
        match self.settings.rule {
            Rule::Simplified => &self.groups,
            _ => &[],
        }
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
            .map(|own| format!("; {own}"))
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
        let Self {
            rule, significance, ..
        } = self;
        let flipped = self
            .method
            .flipped
            .iter()
            .map(|&unit| &self.units[unit].name);
        let testable = self.units.iter().filter(|unit| unit.df > Some(0)).count();
        let phrase = self.method.phrase;
        let test = if (1..testable).contains(&flipped.len()) {
            format!("likelihood ratio, but {phrase} for {}", list(flipped))
        } else {
            phrase.into()
        };
        let subsets = count(self.subsets_fitted as usize, "subset");
        let divided = match self.design_effect {
            Some(effect) => format!("; sets judged on λ/{effect:.1}"),
            None => String::new(),
        };
        let least = match self.settings.min_effect {
            0.0 => String::new(),
            least => format!(" for an effect above {least}"),
        };
        format!(
            "{test}, {rule} rule, significance {significance}{least}; {subsets} fitted{divided}"
        )
    }

    /// The units that every set holds.
    pub(super) fn common(&self) -> Vec<&String> {
        let is_in_all = |name: &&String| self.identified.iter().all(|set| set.contains(name));
        let first_set = self.identified.first().into_iter().flatten();
        first_set.filter(is_in_all).collect()
    }

    /// The answer in a sentence.
    pub fn sentence(&self) -> String {
        let mut sentence = match &self.identified[..] {
            [] => "No set has been proven.".into(),
            [only] => self.sentence_for_one(only),
            several => self.sentence_for_several(several.len()),
        };
        let unconfirmed: Vec<&String> = self.unconfirmed().map(|unit| &unit.name).collect();
        if !unconfirmed.is_empty() {
            let verbs = if unconfirmed.len() == 1 {
                "predicts the action, but is"
            } else {
                "predict the action, but are"
            };
            sentence += &format!(" {} {verbs} unconfirmed.", self.headline_list(&unconfirmed));
        }
        let verdicts = self.units.iter().map(|unit| unit.verdict);
        let redundant = verdicts.filter(|&own| own == Verdict::Redundant).count();
        if self.settings.rule == Rule::Simplified && redundant > 0 {
            sentence += &format!(" This rule cannot judge the {redundant} marked redundant.");
        }
        if let Some(history) = self.history {
            sentence += &format!(" {}", history.sentence());
        }
        for own in self.memory.iter().flat_map(Memory::sentences) {
            sentence += &format!(" {own}");
        }
        if !self.complete {
            sentence += " This answer is incomplete.";
        }
        let causes: Vec<&str> = self.doubts.iter().map(|own| own.cause.as_str()).collect();
        match causes.split_at_checked(MOST_CAUSES) {
            _ if causes.is_empty() => sentence,
            Some((first, [_, ..])) => {
                format!("Doubtful: {}; and more. {sentence}", first.join("; "))
            }
            _ => format!("Doubtful: {}. {sentence}", causes.join("; ")),
        }
    }

    pub(super) fn unconfirmed(&self) -> impl Iterator<Item = &UnitResult> {
        self.units
            .iter()
            .filter(|unit| unit.verdict == Verdict::Unconfirmed)
    }

    /// Each reason that a unit is unconfirmed, once.
    pub(super) fn reasons(&self) -> Vec<&String> {
        let mut seen = HashSet::new();
        let reasons = self.units.iter().filter_map(|unit| unit.reason.as_ref());
        reasons.filter(|own| seen.insert(*own)).collect()
    }

    /// Whether the policy that was fitted is not the agent's.
    pub(crate) fn has_misfit(&self) -> bool {
        self.doubts.iter().any(|doubt| doubt.is_misfit)
    }

    /// Only the paper's test leaves its claims unchallenged.
    fn claims_are_in_doubt(&self) -> bool {
        self.doubtful && !self.settings.takes_remedies()
    }

    /// The other rules name such groups' members in their sets.
    pub(super) fn needed_groups(&self) -> impl Iterator<Item = &Vec<String>> {
        let is_simplified = self.settings.rule == Rule::Simplified;
        self.one_of.iter().filter(move |_| is_simplified)
    }

    fn headline_list<S: AsRef<str>>(&self, set: &[S]) -> String {
        if set.len() <= MOST_NAMED {
            return list(set);
        }
        let members: HashSet<&str> = set.iter().map(AsRef::as_ref).collect();
        let mut units: Vec<&UnitResult> = self
            .units
            .iter()
            .filter(|unit| members.contains(unit.name.as_str()))
            .collect();
        units.sort_by(|a, b| b.effect.total_cmp(&a.effect));
        let strongest = units
            .iter()
            .take(STRONGEST_NAMED)
            .map(|unit| unit.name.clone());
        list(strongest.chain([format!("{} more", set.len() - STRONGEST_NAMED)]))
    }

    /// The units of a set, and the groups that the rule cannot split.
    fn needs(&self, set: &[String]) -> Option<String> {
        let all = self.needed_groups().count();
        let counted =
            (all > MOST_NAMED_GROUPS).then(|| format!("at least one from each of {all} groups"));
        let groups = self
            .needed_groups()
            .filter(|_| counted.is_none())
            .map(|group| match group.len() {
                ..=MOST_NAMED => format!("at least one of {}", group.join(", ")),
                _ => format!("at least one of {}", self.headline_list(group)),
            });
        let named = (!set.is_empty()).then(|| self.headline_list(set));
        let parts: Vec<String> = named
            .into_iter()
            .chain(groups)
            .chain(counted.clone())
            .collect();
        (!parts.is_empty()).then(|| parts.join(", and "))
    }

    fn sentence_for_one(&self, set: &[String]) -> String {
        let (verb, noun) = match self.settings.unit {
            Unit::Action => ("steers", "action"),
            Unit::Parameter => ("uses", "parameter"),
            _ => ("uses", "feature"),
        };
        let needs = self.needs(set);
        let is_empty = needs.is_none();
        let names = needs.unwrap_or_else(|| list(set));
        match self.settings.rule {
            _ if is_empty && self.unconfirmed().next().is_some() => {
                format!("No {noun} is confirmed.")
            }
            Rule::Bayesian if !self.complete || self.claims_are_in_doubt() => {
                format!("The most probable set found holds {names}.")
            }
            Rule::Bayesian if is_empty => {
                format!("Most probably the agent {verb} no {noun}.")
            }
            Rule::Bayesian => format!("Most probably the agent {verb} {names}."),
            _ if is_empty && self.settings.min_effect > 0.0 => {
                format!(
                    "No {noun} is shown to matter more than {} {}.",
                    self.settings.min_effect,
                    self.effect_unit()
                )
            }
            _ if is_empty => {
                format!("There is no evidence that the agent {verb} any {noun}.")
            }
            _ if self.claims_are_in_doubt() => {
                format!("This policy {verb} {names}, but the agent may not.")
            }
            Rule::Combinatorial if !self.complete && !self.method.has_df => {
                format!("One set that explains the agent holds {names}.")
            }
            _ => format!("The agent {verb} {names}."),
        }
    }

    fn sentence_for_several(&self, sets: usize) -> String {
        let verb = if self.claims_are_in_doubt() {
            "seem to explain"
        } else {
            "explain"
        };
        let tie = format!("{sets} sets {verb} the agent, and the log cannot choose among them.");
        let common = self.common();
        if common.is_empty() {
            tie
        } else {
            format!("{tie} All hold {}.", self.headline_list(&common))
        }
    }

    /// The sets worth listing after the sentence, each with any posterior mass.
    pub(super) fn alternatives(&self) -> Vec<(&[String], Option<f64>)> {
        if let Some(posterior) = &self.posterior {
            let notable = posterior
                .sets
                .iter()
                .filter(|set| set.mass >= LEAST_DECIMAL);
            return notable
                .map(|set| (&set.units[..], Some(set.mass)))
                .collect();
        }
        match &self.identified[..] {
            [_] => Vec::new(),
            several => several.iter().map(|set| (&set[..], None)).collect(),
        }
    }

    fn shows(&self, unit: &UnitResult) -> bool {
        self.units.len() <= MOST_ROWS
            || matches!(unit.verdict, Verdict::Used | Verdict::Unconfirmed)
            || unit.inclusion > Some(LEAST_INCLUSION)
    }

    fn unit_table(&self) -> Table {
        if self.audit.is_some() {
            return self.swap_table();
        }
        let statistic = format!(">{}", self.method.symbol);
        let mut headings = vec![
            "unit",
            &statistic,
            ">df",
            ">p",
            ">nats/step",
            ">interval",
            "verdict",
        ];
        if self.posterior.is_some() {
            headings.push(">inclusion");
        }
        let mut table = Table::new(headings);
        for unit in self.units.iter().filter(|own| self.shows(own)) {
            let mut cells = vec![
                unit.name.clone(),
                format!("{:.2}", unit.statistic),
                unit.df.map_or("-".into(), |df| df.to_string()),
                unit.p_text(),
                unit.effect_text(),
                unit.interval_text(),
                unit.verdict.words().into(),
            ];
            cells.extend(unit.inclusion.map(|inclusion| format!("{inclusion:.3}")));
            table.row(cells);
        }
        table
    }

    fn swap_table(&self) -> Table {
        let effect = format!(">{}", self.effect_heading());
        let changes = self
            .units
            .iter()
            .any(|own| own.swapped.as_ref().is_some_and(|own| own.change.is_some()));
        let change = if changes { ">change" } else { "" };
        let mut table = Table::new([
            "unit",
            ">swaps",
            ">p",
            &effect,
            ">interval",
            change,
            "verdict",
        ]);
        for unit in self.units.iter().filter(|own| self.shows(own)) {
            let Some(swapped) = &unit.swapped else {
                continue;
            };
            table.row([
                unit.name.clone(),
                swapped.swaps.to_string(),
                unit.p_text(),
                unit.effect_text(),
                unit.interval_text(),
                swapped.change.map(nats).unwrap_or_default(),
                unit.verdict_text(),
            ]);
        }
        table
    }

    fn write_alternatives(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let alternatives = self.alternatives();
        let common = self.common();
        let bullet = if common.is_empty() { "-" } else { "+" };
        for &(set, mass) in alternatives.iter().take(SETS_SHOWN) {
            let own = set.iter().filter(|name| !common.contains(name));
            match mass {
                Some(mass) => writeln!(out, "  {mass:.3}  {}", printable(&list(set)))?,
                None => writeln!(out, "  {bullet} {}", printable(&list(own)))?,
            }
        }
        let hidden = alternatives.len().saturating_sub(SETS_SHOWN);
        if hidden > 0 {
            writeln!(out, "  and {hidden} more; --json lists them all")?;
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut facts = Table::new(["", ""]);
        for (label, fact) in self.facts() {
            facts.row([label.into(), fact]);
        }
        let sentence = printable(&self.sentence());
        write!(out, "{facts}\n{}", self.unit_table())?;
        let hidden = self.units.iter().filter(|own| !self.shows(own)).count();
        if hidden > 0 {
            writeln!(
                out,
                "{} with no evidence of their own are not shown; --json and --html list them all",
                count(hidden, "unit")
            )?;
        }
        if let Some(groups) = groups::table(self.shown_groups(), self.effect_heading()) {
            write!(out, "\n{groups}")?;
        }
        writeln!(out, "\n{sentence}")?;
        self.write_alternatives(out)?;
        for reason in self.reasons() {
            writeln!(out, "  {}", printable(reason))?;
        }
        let left_out = self.posterior.as_ref().map_or(0.0, |own| own.mass_left_out);
        if left_out > 0.0 {
            writeln!(
                out,
                "Sets that were not fitted hold at most {left_out:.1e} of the probability."
            )?;
        }
        if let Some(gate) = &self.gate {
            writeln!(out, "\nForbidden: {}", gate.ruling.words())?;
            gate.lines()
                .iter()
                .try_for_each(|line| writeln!(out, "  {}", printable(line)))?;
        }
        Ok(())
    }
}
