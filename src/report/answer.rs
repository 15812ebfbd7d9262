//! The answer in sentences.

use std::collections::HashSet;

use super::checks::Memory;
use super::result::{History, Report, UnitResult, Verdict};
use crate::base::words::{capitalised, count, list, names};
use crate::{Rule, Unit};

/// If a set is larger than this, the headline names only its strongest few units.
const MAX_NAMED: usize = 8;
const STRONGEST_NAMED: usize = 5;
/// If there are more groups than this, the headline only counts them.
const MAX_NAMED_GROUPS: usize = 2;
/// The report names this many causes of doubt.
const MAX_CAUSES: usize = 2;
/// The report names this many of the units and groups that are close to a claim.
const MAX_CLOSE: usize = 4;
/// A smaller number shows as zero in three decimals.
const MIN_DECIMAL: f64 = 1e-3;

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
    /// Whether the unit is in every identified set.
    pub(super) fn always_needs(&self, name: &String) -> bool {
        !self.identified.is_empty() && self.identified.iter().all(|set| set.contains(name))
    }

    /// The units that every set holds.
    pub(super) fn common(&self) -> Vec<&String> {
        let first_set = self.identified.first().into_iter().flatten();
        first_set.filter(|name| self.always_needs(name)).collect()
    }

    /// The answer in a few sentences.
    pub fn sentence(&self) -> String {
        self.sentences().join(" ")
    }

    /// Gives the headline, and then the sentences that qualify it.
    pub(super) fn sentences(&self) -> Vec<String> {
        let mut all = vec![match &self.identified[..] {
            [] => "No set has been proven.".into(),
            [only] => self.sentence_for_one(only),
            several => self.sentence_for_several(several.len()),
        }];
        all.extend(self.doubt());
        let unconfirmed = Vec::from_iter(self.unconfirmed().map(|unit| &unit.name));
        match unconfirmed[..] {
            [] => {}
            [_, _, ..] if self.unconfirmed().any(|unit| unit.p_value >= unit.level) => {
                all.push(format!(
                    "Some of {} predict the action, but they are unconfirmed.",
                    names(unconfirmed)
                ));
            }
            [only] => all.push(format!("{only} predicts the action, but is unconfirmed.")),
            _ => all.push(format!(
                "{} predict the action, but are unconfirmed.",
                names(unconfirmed)
            )),
        }
        let redundant = self
            .units
            .iter()
            .filter(|unit| unit.verdict == Verdict::Redundant)
            .count();
        if self.settings.rule == Rule::Simplified && redundant > 0 {
            all.push(format!(
                "This rule cannot judge the {redundant} marked redundant."
            ));
        }
        all.extend(self.history.map(History::sentence));
        all.extend(self.memory.iter().flat_map(Memory::sentences));
        if !self.complete {
            all.push("This answer is incomplete.".into());
        }
        all
    }

    /// A cause that only concerns unconfirmed units is given with those, unless it is the sole doubt.
    fn doubt(&self) -> Option<String> {
        let reasons = self.reasons();
        let is_reason = |cause: &str| {
            let opening = capitalised(cause);
            reasons.iter().any(|reason| reason.starts_with(&opening))
        };
        let causes = self.doubts.iter().map(|doubt| doubt.cause.as_str());
        let (given, mut causes): (Vec<_>, Vec<_>) = causes.partition(|cause| is_reason(cause));
        if causes.is_empty() && self.doubtful {
            causes = given;
        }
        let more = if causes.len() > MAX_CAUSES {
            "; and more"
        } else {
            ""
        };
        (!causes.is_empty()).then(|| {
            format!(
                "Doubtful: {}{more}.",
                causes[..causes.len().min(MAX_CAUSES)].join("; ")
            )
        })
    }

    /// Says how many steps are needed by each of the units and groups that are closest to a claim.
    pub(super) fn close_calls(&self) -> Vec<String> {
        let units = self
            .units
            .iter()
            .filter_map(|unit| Some((unit.steps_needed?, unit.name.clone())));
        let groups = self.close_groups.iter().map(|group| {
            (
                group.steps_needed,
                format!("one of {}", names(&group.units)),
            )
        });
        let mut all = Vec::from_iter(units.chain(groups));
        all.sort_by_key(|(steps, _)| *steps);
        let line = |(steps, name): &(usize, String)| {
            format!(
                "If {name} is used, about {} would show it.",
                count(*steps, "step")
            )
        };
        all.iter().take(MAX_CLOSE).map(line).collect()
    }

    pub(super) fn unconfirmed(&self) -> impl Iterator<Item = &UnitResult> {
        self.units
            .iter()
            .filter(|unit| unit.verdict == Verdict::Unconfirmed)
    }

    /// Gives the distinct reasons that units are unconfirmed.
    pub(super) fn reasons(&self) -> Vec<&String> {
        let mut seen = HashSet::new();
        let reasons = self.units.iter().filter_map(|unit| unit.reason.as_ref());
        reasons.filter(|reason| seen.insert(*reason)).collect()
    }

    /// Whether the fitted policy is misspecified.
    pub(crate) fn has_misfit(&self) -> bool {
        self.doubts.iter().any(|doubt| doubt.is_misfit)
    }

    /// Only `--test lr` lets a claim stand unchallenged after a check has failed.
    fn claims_are_in_doubt(&self) -> bool {
        self.doubtful && !self.settings.takes_remedies()
    }

    /// Only the simplified rule needs groups. The others name the members in their sets.
    pub(super) fn needed_groups(&self) -> impl Iterator<Item = &Vec<String>> {
        let is_simplified = self.settings.rule == Rule::Simplified;
        self.one_of.iter().filter(move |_| is_simplified)
    }

    fn headline_list<S: AsRef<str>>(&self, set: &[S]) -> String {
        if set.len() <= MAX_NAMED {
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

    /// Lists the units of a set, and the groups that the rule cannot split.
    fn needs(&self, set: &[String]) -> Option<String> {
        let all = self.needed_groups().count();
        let counted =
            (all > MAX_NAMED_GROUPS).then(|| format!("at least one from each of {all} groups"));
        let groups = self
            .needed_groups()
            .filter(|_| counted.is_none())
            .map(|group| match group.len() {
                ..=MAX_NAMED => format!("at least one of {}", group.join(", ")),
                _ => format!("at least one of {}", names(group)),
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
        let named = needs.unwrap_or_else(|| list(set));
        match self.settings.rule {
            _ if is_empty
                && (self.unconfirmed().next().is_some()
                    || self.doubtful && self.settings.takes_remedies()) =>
            {
                format!("No {noun} is confirmed.")
            }
            Rule::Bayesian if !self.complete || self.claims_are_in_doubt() => {
                format!("The most probable set found holds {named}.")
            }
            Rule::Bayesian if is_empty => {
                format!("Most probably the agent {verb} no {noun}.")
            }
            Rule::Bayesian => format!("Most probably the agent {verb} {named}."),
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
                format!("This policy {verb} {named}, but the agent may not.")
            }
            Rule::Combinatorial if !self.complete && !self.method.has_df => {
                format!("One set that explains the agent holds {named}.")
            }
            _ => format!("The agent {verb} {named}."),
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
            let notable = posterior.sets.iter().filter(|set| set.mass >= MIN_DECIMAL);
            return notable
                .map(|set| (&set.units[..], Some(set.mass)))
                .collect();
        }
        match &self.identified[..] {
            [_] => Vec::new(),
            several => several.iter().map(|set| (&set[..], None)).collect(),
        }
    }
}
