//! Whether the log shows that some forbidden units are not used.

use serde::{Deserialize, Serialize};

use super::analysis::Analysis;
use crate::base::linalg::{Matrix, damped_inverse_factor};
use crate::base::words::{count, names, nats};
use crate::design::{Dataset, Design, Subset};
use crate::inference::select::{objection_to_absence, objection_to_use};
use crate::rules::Decision;
use crate::rules::sample_size::{growth_to_bound, steps_after};

/// A used unit tracks a forbidden one if it explains this share of its variance, beyond chance.
pub(super) const TRACKED_SHARE: f64 = 0.05;
/// Others that explain this share may take over its effect when it is dropped alone.
pub(super) const HIDING_SHARE: f64 = 0.25;
/// Lets dependent terms be regressed on.
const RIDGE: f64 = 1e-6;

/// The outcome of [`Settings::forbid`](crate::Settings::forbid). It concerns direct use alone.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gate {
    /// The worst of the units'.
    pub ruling: Ruling,
    /// In nats per step.
    pub min_effect: f64,
    /// In the log's order.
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
    /// If the log is only too short to tell: the steps that would show absence four times in five, were
    /// the unit unused.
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
    /// Neither.
    CannotTell,
    /// Its effect is above that.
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
        let likeness = Likeness::new(analysis.data);
        let all = &analysis.data.hypotheses.units.names;
        let forbidden = |&unit: &usize| {
            let (least, high) = (analysis.plan.settings.min_effect, nats(highs[unit]));
            let mut steps_needed = None;
            let (ruling, reason) =
                rule(analysis, &likeness, unit, is_misfit).unwrap_or_else(|| {
                    if highs[unit] < least {
                        return (
                            Ruling::Absent,
                            format!("its effect is at most {high} nats per step, below {least}"),
                        );
                    }
                    let Decision {
                        fit_cache, tests, ..
                    } = analysis.decision;
                    let growth = growth_to_bound(fit_cache.evidence, unit, &tests[unit], least);
                    steps_needed = growth.map(|own| steps_after(own, analysis.source.rows));
                    let advice = steps_needed.map_or(String::new(), |own| {
                        format!(
                            ". If it is unused, about {} would show that",
                            count(own, "step")
                        )
                    });
                    (
                        Ruling::CannotTell,
                        format!("its effect may be up to {high} nats per step{advice}"),
                    )
                });
            let tracked_by = trackers(analysis, &likeness, unit)
                .into_iter()
                .map(|own| all[own].clone());
            Forbidden {
                name: all[unit].clone(),
                ruling,
                reason,
                tracked_by: tracked_by.collect(),
                steps_needed,
            }
        };
        let units = analysis.plan.forbidden.iter().map(forbidden).collect();
        Self::of(units, analysis.plan.settings.min_effect)
    }

    /// None if nothing is forbidden.
    pub(super) fn of(units: Vec<Forbidden>, min_effect: f64) -> Option<Self> {
        Some(Self {
            ruling: units.iter().map(|own| own.ruling).max()?,
            min_effect,
            units,
        })
    }

    /// A sentence for each unit, and what the gate does not cover.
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

/// None if it rests on the interval alone.
fn rule(
    analysis: &Analysis,
    likeness: &Likeness,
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
        let others = group.ones().filter(|&own| own != unit);
        let terms: Vec<usize> = others
            .flat_map(|own| data.hypotheses.units.terms_of(own))
            .copied()
            .collect();
        let forbidden = group.ones().filter(|own| plan.forbidden.contains(own));
        group.contains(unit)
            && (forbidden.count() > 1 || likeness.share(unit, &terms) > HIDING_SHARE)
    };
    let group = decision.remainder.one_of.iter().find(hides_it);
    let is_all_forbidden = |group: &Subset| group.ones().all(|own| plan.forbidden.contains(&own));
    let members = || {
        names(
            group
                .iter()
                .flat_map(|own| data.hypotheses.units.names_of(own)),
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

/// How well some terms predict a unit.
struct Likeness<'a> {
    data: &'a Dataset<'a>,
    /// About their means, even if the policy has no intercept.
    correlation: Matrix,
}

impl<'a> Likeness<'a> {
    fn new(data: &'a Dataset) -> Self {
        Self {
            data,
            correlation: Design::new(&data.survey.moments, data.terms(), true).correlation,
        }
    }

    /// Of its variance, beyond chance.
    fn share(&self, unit: usize, terms: &[usize]) -> f64 {
        let hypotheses = &self.data.hypotheses;
        let own = hypotheses.units.terms_of(unit);
        let of_actions = explained(
            &hypotheses.shared.correlation,
            &hypotheses.among_shared(own),
            &hypotheses.among_shared(terms),
        );
        explained(&self.correlation, own, terms).max(of_actions)
            - terms.len() as f64 / self.data.records() as f64
    }
}

fn trackers(
    Analysis { data, decision, .. }: &Analysis,
    likeness: &Likeness,
    forbidden: usize,
) -> Vec<usize> {
    let units = &data.hypotheses.units;
    let share = |unit: usize| likeness.share(forbidden, units.terms_of(unit));
    let is_grouped = |unit: usize| {
        decision
            .remainder
            .one_of
            .iter()
            .any(|group| group.contains(unit))
    };
    let is_used =
        |&unit: &usize| unit != forbidden && (decision.tests[unit].used || is_grouped(unit));
    let mut shares: Vec<(usize, f64)> = (0..units.len())
        .filter(is_used)
        .map(|unit| (unit, share(unit)))
        .collect();
    shares.retain(|(_, share)| *share > TRACKED_SHARE);
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    shares.into_iter().map(|(unit, _)| unit).collect()
}

/// The largest share of any of some terms that others give linearly.
fn explained(correlation: &Matrix, terms: &[usize], others: &[usize]) -> f64 {
    let across = correlation.select_rows(others);
    let factor =
        damped_inverse_factor(&across.select_columns(others), RIDGE).filter(|_| !others.is_empty());
    let predicted = factor.map(|own| own * across.select_columns(terms));
    predicted
        .iter()
        .flat_map(|own| own.column_iter())
        .map(|own| own.norm_squared())
        .fold(0.0, f64::max)
}
