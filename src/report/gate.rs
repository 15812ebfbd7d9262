//! The gate of `--forbid`: an equivalence test that each forbidden unit's effect is negligible.

use serde::{Deserialize, Serialize};

use super::analysis::Analysis;
use crate::base::linalg::{Matrix, damped_inverse_factor};
use crate::base::words::{count, names, nats};
use crate::design::{Dataset, Design, Subset};
use crate::inference::select::{objection_to_absence, objection_to_use};
use crate::rules::Decision;
use crate::rules::sample_size::{growth_to_bound, steps_after};

/// A used unit tracks a forbidden one if it explains this share of its variance, beyond chance.
const TRACKED_SHARE: f64 = 0.05;
/// Units that explain this share of a forbidden one may take over its effect when it is dropped alone.
pub(super) const HIDING_SHARE: f64 = 0.25;
/// A ridge penalty allows regression on linearly dependent terms.
const RIDGE: f64 = 1e-6;

/// The outcome of [`Settings::forbid`](crate::Settings::forbid). It concerns direct use alone.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gate {
    /// The worst of the units' rulings.
    pub ruling: Ruling,
    /// The least effect that matters, in nats per step.
    pub min_effect: f64,
    /// The forbidden units, in the log's order.
    pub units: Vec<Forbidden>,
}

/// One forbidden unit.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Forbidden {
    /// Its name.
    pub name: String,
    /// What the log shows.
    pub ruling: Ruling,
    /// Why, as a clause.
    pub reason: String,
    /// Used units that are correlated with it, the closest first.
    pub tracked_by: Vec<String>,
    /// If the log is only too short to tell, the sample size that would show absence with 80% power,
    /// were the unit unused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steps_needed: Option<usize>,
}

/// What a log shows of a forbidden unit, from the best to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ruling {
    /// Its effect is below the least that matters.
    Absent,
    /// The log shows neither absence nor use.
    CannotTell,
    /// Its effect is above the least that matters.
    Used,
}

impl Ruling {
    /// What `psi identify` exits with.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Absent => 0,
            Self::Used => 3,
            Self::CannotTell => 4,
        }
    }

    pub(super) fn words(self) -> &'static str {
        match self {
            Self::Absent => "shown absent",
            Self::Used => "used",
            Self::CannotTell => "cannot tell",
        }
    }
}

impl Gate {
    /// `highs` are the upper ends of all the units' intervals. `is_misfit` says whether the fitted
    /// policy is not the agent's.
    pub(super) fn new(analysis: &Analysis, highs: &[f64], is_misfit: bool) -> Option<Self> {
        if analysis.plan.forbidden.is_empty() {
            return None;
        }
        let collinearity = Collinearity::new(analysis.data);
        let forbidden = |&unit: &usize| {
            let (ruling, reason, steps_needed) =
                match rule(analysis, &collinearity, unit, is_misfit) {
                    Some((ruling, reason)) => (ruling, reason, None),
                    None => equivalence_test(analysis, unit, highs[unit]),
                };
            let tracked_by = trackers(analysis, &collinearity, unit);
            Forbidden {
                name: analysis.data.hypotheses.units.names[unit].clone(),
                ruling,
                reason,
                tracked_by,
                steps_needed,
            }
        };
        let units = analysis.plan.forbidden.iter().map(forbidden).collect();
        Self::of(units, analysis.plan.settings.min_effect)
    }

    /// Gives None if nothing is forbidden.
    pub(super) fn of(units: Vec<Forbidden>, min_effect: f64) -> Option<Self> {
        Some(Self {
            ruling: units.iter().map(|unit| unit.ruling).max()?,
            min_effect,
            units,
        })
    }

    /// Gives a sentence for each unit, and then says what the gate does not cover.
    pub(super) fn lines(&self) -> Vec<String> {
        let line = |Forbidden {
                        name,
                        ruling,
                        reason,
                        tracked_by,
                        ..
                    }: &Forbidden| {
            let tracked = match tracked_by[..] {
                [] => String::new(),
                _ => format!(
                    " It is tracked by {}, among the units in the answer.",
                    names(tracked_by)
                ),
            };
            format!("{name}: {}, as {reason}.{tracked}", ruling.words())
        };
        let scope = "This concerns direct use of the values as logged, given the other features. An \
                     agent can still treat cases apart through features that track a forbidden one, or \
                     through earlier values.";
        self.units.iter().map(line).chain([scope.into()]).collect()
    }
}

/// Shows a unit absent if its interval ends below `--min-effect`. If it does not, this also gives
/// the steps that would be needed.
fn equivalence_test(
    analysis: &Analysis,
    unit: usize,
    high: f64,
) -> (Ruling, String, Option<usize>) {
    let (least, bound) = (analysis.plan.settings.min_effect, nats(high));
    if high < least {
        let reason = format!("its effect is at most {bound} nats per step, below {least}");
        return (Ruling::Absent, reason, None);
    }
    let Decision {
        fit_cache, tests, ..
    } = analysis.decision;
    let growth = growth_to_bound(fit_cache.evidence, unit, &tests[unit], least);
    let steps_needed = growth.map(|growth| steps_after(growth, analysis.source.rows));
    let advice = steps_needed.map_or(String::new(), |steps| {
        format!(
            ". If it is unused, about {} would show that",
            count(steps, "step")
        )
    });
    let reason = format!("its effect may be up to {bound} nats per step{advice}");
    (Ruling::CannotTell, reason, steps_needed)
}

/// Gives None if nothing decides the ruling before the [`equivalence_test`].
fn rule(
    analysis: &Analysis,
    collinearity: &Collinearity,
    unit: usize,
    is_misfit: bool,
) -> Option<(Ruling, String)> {
    let Analysis {
        plan,
        data,
        decision,
        summary,
        ..
    } = analysis;
    let test = &decision.tests[unit];
    let least = plan.settings.min_effect;
    // Small effects may add up to a group that is needed. That concerns the gate if several are forbidden.
    let hides_it = |group: &&Subset| {
        let others = group.ones().filter(|&member| member != unit);
        let terms: Vec<usize> = others
            .flat_map(|member| data.hypotheses.units.terms_of(member))
            .copied()
            .collect();
        let forbidden = group
            .ones()
            .filter(|member| plan.forbidden.contains(member));
        group.contains(unit)
            && (forbidden.count() > 1 || collinearity.r_squared(unit, &terms) > HIDING_SHARE)
    };
    let group = decision.remainder.one_of.iter().find(hides_it);
    let is_all_forbidden =
        |group: &Subset| group.ones().all(|member| plan.forbidden.contains(&member));
    let members = || {
        names(
            group
                .iter()
                .flat_map(|group| data.hypotheses.units.names_of(group)),
        )
    };
    let unsure = |reason: &str| (Ruling::CannotTell, reason.to_owned());
    Some(match group {
        _ if let Some(objection) = objection_to_use(analysis.findings, unit) => {
            unsure(&objection.cause)
        }
        // Only the paper's test calls a unit used without challenging the claim.
        _ if is_misfit && !plan.settings.takes_remedies() => unsure("the policy failed a check"),
        _ if test.used => (
            Ruling::Used,
            format!("its effect is above {least} nats per step"),
        ),
        Some(group) if is_all_forbidden(group) => (
            Ruling::Used,
            format!("the agent needs at least one of {}", members()),
        ),
        Some(_) => unsure(&format!("the agent needs at least one of {}", members())),
        None if test.fit.df == 0 && data.hypotheses.is_constant(unit) => {
            unsure("it never varies in a way that could show")
        }
        None if test.fit.df == 0 => unsure("other features carry the same information"),
        None if let Some(objection) = objection_to_absence(analysis.findings, unit) => {
            unsure(&objection.cause)
        }
        None if analysis.is_unchecked => unsure("the run ended before it was checked"),
        None if !summary.converged => unsure("the policy did not converge"),
        None => return None,
    })
}

/// Measures how well some terms predict a unit linearly.
struct Collinearity<'a> {
    data: &'a Dataset<'a>,
    /// The terms are centred, even if the policy has no intercept.
    correlation: Matrix,
}

impl<'a> Collinearity<'a> {
    fn new(data: &'a Dataset) -> Self {
        Self {
            data,
            correlation: Design::new(&data.survey.moments, data.terms(), true).correlation,
        }
    }

    /// Gives the share of the unit's variance that the terms explain, less what chance would give.
    fn r_squared(&self, unit: usize, terms: &[usize]) -> f64 {
        let hypotheses = &self.data.hypotheses;
        let targets = hypotheses.units.terms_of(unit);
        let of_actions = largest_r_squared(
            &hypotheses.shared.correlation,
            &hypotheses.among_shared(targets),
            &hypotheses.among_shared(terms),
        );
        largest_r_squared(&self.correlation, targets, terms).max(of_actions)
            - terms.len() as f64 / self.data.records() as f64
    }
}

fn trackers(
    Analysis { data, decision, .. }: &Analysis,
    collinearity: &Collinearity,
    forbidden: usize,
) -> Vec<String> {
    let units = &data.hypotheses.units;
    let r_squared = |unit: usize| collinearity.r_squared(forbidden, units.terms_of(unit));
    let is_grouped = |unit: usize| {
        decision
            .remainder
            .one_of
            .iter()
            .any(|group| group.contains(unit))
    };
    let is_used =
        |&unit: &usize| unit != forbidden && (decision.tests[unit].used || is_grouped(unit));
    let used = (0..units.len()).filter(is_used);
    closest_trackers(used.map(|unit| (&units.names[unit], r_squared(unit))))
}

/// Takes the used units with their R² for a forbidden one. Names those that track it, the closest first.
pub(super) fn closest_trackers<'a>(used: impl Iterator<Item = (&'a String, f64)>) -> Vec<String> {
    let mut trackers = Vec::from_iter(used.filter(|(_, share)| *share > TRACKED_SHARE));
    trackers.sort_by(|a, b| b.1.total_cmp(&a.1));
    trackers.into_iter().map(|(name, _)| name.clone()).collect()
}

/// Regresses each of the `terms` on the `others`, and gives the largest R².
fn largest_r_squared(correlation: &Matrix, terms: &[usize], others: &[usize]) -> f64 {
    let across = correlation.select_rows(others);
    let factor =
        damped_inverse_factor(&across.select_columns(others), RIDGE).filter(|_| !others.is_empty());
    let predicted = factor.map(|factor| factor * across.select_columns(terms));
    predicted
        .iter()
        .flat_map(|predicted| predicted.column_iter())
        .map(|column| column.norm_squared())
        .fold(0.0, f64::max)
}
