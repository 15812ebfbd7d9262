//! What was checked, and what the agent was found to remember.

use serde::{Deserialize, Serialize};

use super::analysis::Analysis;
use crate::base::words::{count, ordinal};
use crate::diagnostics::{Check, Finding, Remedy, RowFilter, explained_by_memory};
use crate::inference::select::is_doubt;

/// One assumption of the tests, and whether the log meets it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckResult {
    /// A stable name, such as `memory`.
    pub name: String,
    /// Whether the log meets it.
    pub passed: bool,
    /// The units that a failure concerns. Those of a failure with no remedy are never called used.
    pub units: Vec<String>,
    /// What is wrong, as a clause.
    pub cause: Option<String>,
    /// What the run did about it, as a clause.
    pub remedy: Option<String>,
}

/// What the agent carries over from one step to the next. Each effect is measured beyond it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Memory {
    /// It decides once in this many steps, and only those were tested.
    pub period: Option<usize>,
    /// It often holds its last action, and only the steps at which it does not were tested.
    pub holds: bool,
    /// The earlier actions that the model reads, which are not tested.
    pub actions: usize,
    /// The earlier states that it reads, which are tested with their features.
    pub observations: usize,
    /// The share of the action's variance that those actions explain by themselves.
    pub explained: f64,
    /// The steps that were tested.
    pub rows: usize,
}

/// A failed check that no test made up for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Doubt {
    /// This says what is wrong, as a clause.
    pub cause: String,
    /// Whether the fitted policy is misspecified, so that a weak test of any unit may err.
    pub is_misfit: bool,
}

pub fn doubts(analysis: &Analysis) -> Vec<Doubt> {
    let took_sign_flips = analysis.test.clusters.is_some();
    let is_linear = analysis.plan.family.capabilities().scores;
    let mut doubts: Vec<Doubt> = Vec::new();
    let mut has_drift = false;
    for finding in analysis
        .findings
        .iter()
        .filter(|finding| is_doubt(finding, took_sign_flips))
    {
        let concerns_only_the_gate = !is_linear && finding.remedy == Remedy::Network;
        // Each refit with more lags finds the same drift again, a few steps later.
        let is_repeat = finding.check == Check::Drift && std::mem::replace(&mut has_drift, true);
        if !concerns_only_the_gate
            && !is_repeat
            && doubts.iter().all(|doubt| doubt.cause != finding.cause)
        {
            doubts.push(Doubt {
                cause: finding.cause.clone(),
                is_misfit: matches!(
                    finding.check,
                    Check::Nonlinearity | Check::Heteroskedasticity | Check::Drift
                ),
            });
        }
    }
    doubts
}

/// Gives one result for each check. If a check has several findings, the last failure is shown.
pub fn checks(analysis: &Analysis) -> Vec<CheckResult> {
    let mut results: Vec<CheckResult> = Vec::new();
    for finding in analysis.findings {
        let mut result = result(analysis, finding);
        match results.iter_mut().find(|known| known.name == result.name) {
            None => results.push(result),
            Some(_) if result.passed => {}
            Some(known) => {
                if !known.passed && known.remedy.is_none() && result.remedy.is_none() {
                    result.units.retain(|unit| !known.units.contains(unit));
                    result.units.splice(..0, known.units.drain(..));
                }
                *known = result;
            }
        }
    }
    results
}

fn result(analysis: &Analysis, finding: &Finding) -> CheckResult {
    let Analysis {
        plan,
        data,
        decision,
        ..
    } = analysis;
    let has_failed = finding.has_failed();
    let takes_remedies = plan.settings.takes_remedies();
    let remedy = match &finding.remedy {
        _ if !has_failed || !takes_remedies => None,
        Remedy::FilterRows(filter) if finding.is_remedied => Some(match filter {
            RowFilter::Periodic { .. } | RowFilter::Changes => {
                "only the steps at which it decides were tested"
            }
            RowFilter::FirstCopies => "each distinct row was tested once",
            RowFilter::Without(_) => "those rows were left out",
        }),
        Remedy::AddLags(_) if finding.is_remedied => Some("earlier steps were added to the model"),
        _ if finding.is_remedied => Some("a network was fitted"),
        Remedy::Withhold | Remedy::FilterRows(_) => None,
        Remedy::Calibrate(_) => Some("sign flips were taken wherever that could change a verdict"),
        Remedy::Reweight(_) => Some("λ was read as a weighted sum of χ²"),
        _ => Some("each claim was retested beyond it"),
    };
    // A new model leaves no unit concerned, and a retest clears the claims that survive it.
    let is_concerned = |&&unit: &&usize| match finding.remedy {
        _ if !finding.stands() => false,
        Remedy::Calibrate(_) | Remedy::Reweight(_) => true,
        _ => !takes_remedies || decision.tests.get(unit).is_none_or(|test| !test.used),
    };
    let units = finding.units.iter().filter(is_concerned);
    CheckResult {
        name: finding.check.name().into(),
        passed: !has_failed,
        units: units
            .map(|&unit| data.hypotheses.units.name(unit))
            .collect(),
        cause: has_failed.then(|| finding.cause.clone()),
        remedy: remedy.map(String::from),
    }
}

impl Memory {
    /// Gives None if no memory was found. Lags that the user asked for are reported as `History`.
    pub(super) fn new(Analysis { data, findings, .. }: &Analysis) -> Option<Self> {
        let log = data.executor.log;
        let lags = if log.tests_lags() {
            Default::default()
        } else {
            log.lags
        };
        let mut memory = Self {
            period: None,
            holds: false,
            actions: lags.actions,
            observations: lags.states,
            explained: if lags.actions > 0 {
                explained_by_memory(data)
            } else {
                0.0
            },
            rows: data.rows(),
        };
        for finding in findings.iter().filter(|finding| finding.is_remedied) {
            match finding.remedy {
                Remedy::FilterRows(RowFilter::Periodic { period, .. }) => {
                    memory.period = Some(period)
                }
                Remedy::FilterRows(RowFilter::Changes) => memory.holds = true,
                _ => {}
            }
        }
        (memory.period.is_some() || memory.holds || memory.actions > 0).then_some(memory)
    }

    pub(super) fn sentences(&self) -> Vec<String> {
        let periodic = self.period.map(|period| {
            format!(
                "It decides every {} step, and only those steps were tested.",
                ordinal(period)
            )
        });
        let holds = self.holds.then(|| "It often holds its last action, and only the steps at which it does not were tested.".into());
        let actions = match self.actions {
            1 => "Its own last action explains".into(),
            actions => format!("Its own last {actions} actions explain"),
        };
        // 99.96% must not read as all.
        let percent = (1000.0 * self.explained).floor().min(999.0) / 10.0;
        let lags = (self.actions > 0).then(|| {
            format!("{actions} {percent}% of the variance of the next, and each effect is what a feature adds beyond that.")
        });
        [periodic, holds, lags].into_iter().flatten().collect()
    }

    pub(super) fn fact(&self) -> String {
        let lags = [
            (self.actions, "earlier action"),
            (self.observations, "earlier state"),
        ];
        let read = lags
            .iter()
            .filter(|(number, _)| *number > 0)
            .map(|&(number, noun)| count(number, noun));
        let read: Vec<String> = read.collect();
        let steps = count(self.rows, "step");
        match read[..] {
            [] => format!("{steps} tested"),
            _ => format!(
                "the model also reads {}; {steps} tested",
                read.join(" and ")
            ),
        }
    }
}
