//! One run, from a plan to its report.
//!
//! [`filter_rows`] first leaves out the rows that are no evidence, such as duplicates. Then
//! [`attempt`] takes one policy through six stages: fit, diagnose, select, test, challenge and
//! report. A diagnostic that fails may start the attempt again, with lags or with a neural network.
//! [`family`] holds the rules for moving to a network and back.
//!
//! docs/method.md has the table of which test runs and why. [`inference::choose`](crate::inference::choose)
//! picks a procedure from the policy and `--test`, and `inference/automatic.rs` then decides which
//! units take sign flips.

mod claims;
mod family;
mod report;
mod selection_bias;

use std::ops::ControlFlow;

pub use self::family::leaves_family;

use self::claims::challenge_claims;
use self::family::{Candidate, Outcome, choose_family};
use self::report::report;
use crate::base::error::if_possible;
use crate::compute::Devices;
use crate::data::Lags;
use crate::design::ActionKind;
use crate::diagnostics::{Check, Finding, Remedy, diagnose_fit, diagnose_rows};
use crate::inference::select::revisions;
use crate::plan::Plan;
use crate::report::{Report, Source};
use crate::rules::decide;
use crate::{Log, Result};

/// Leaving out some rows can reveal others to leave out, so the number of rounds is limited.
const MAX_FILTERS: usize = 5;

/// A run that moves on to a network chooses among `devices` again.
pub fn run(plan: Plan, devices: &Devices) -> Result<Report> {
    let source = Source::new(&plan.data);
    filter_rows(plan, source, Vec::new(), devices)
}

/// Applies one row filter at a time, and then goes on with the run. It recurses because each plan
/// borrows its filtered log. `findings` holds those that earlier filters have remedied.
fn filter_rows(
    plan: Plan,
    source: Source,
    mut findings: Vec<Finding>,
    devices: &Devices,
) -> Result<Report> {
    let of_rows = diagnose_rows(&plan.data);
    let may_filter = plan.settings.takes_remedies() && findings.len() < MAX_FILTERS;
    for finding in &of_rows {
        if may_filter
            && finding.stands()
            && let Remedy::FilterRows(filter) = &finding.remedy
            && let Some(log) = if_possible(filter.apply(&plan.data))?
            && let Some(filtered) = if_possible(plan.on(&log))?
        {
            drop(plan);
            findings.push(finding.remedied());
            return filter_rows(filtered, source, findings, devices);
        }
    }
    findings.extend(of_rows);
    choose_family(plan, findings, devices, |candidate, findings| {
        attempt(candidate, candidate.markov, source, findings)
    })
}

/// Takes one policy through the six stages. `plan` is the candidate's Markov plan, or that plan
/// with lags for the agent's memory.
fn attempt(
    candidate: Candidate,
    plan: &Plan,
    source: Source,
    mut findings: Vec<Finding>,
) -> Result<Outcome> {
    let (data, monitor) = (&plan.data, plan.data.executor.monitor());

    // 1. Fit the policy on all the units.
    let fitted = match candidate.fit(plan)? {
        ControlFlow::Continue(fitted) => fitted,
        ControlFlow::Break(outcome) => return Ok(outcome),
    };
    let must_claim = candidate.must_claim(plan, fitted.as_ref());

    // 2. Diagnose its residuals.
    let (context, of_fit) = diagnose_fit(data, fitted.as_ref());

    // 3. Select the model. The first revision that is possible starts a new attempt.
    for finding in revisions(&of_fit, candidate.has_network()) {
        let Remedy::AddLags(lags) = finding.remedy else {
            return Ok(candidate.after_misfit(plan, fitted.as_ref(), finding, context.as_ref()));
        };
        if let Some(log) = lagged_log(candidate.markov, lags)?
            && let Some(lagged) = if_possible(candidate.markov.with_lags(&log))?
        {
            // Lags would absorb a drift and hide it, so its finding is kept.
            let is_drift = |other: &&Finding| other.check == Check::Drift && other.stands();
            findings.extend(of_fit.iter().filter(is_drift).cloned());
            findings.push(finding.remedied());
            drop(context);
            drop(fitted);
            let outcome = attempt(candidate, &lagged, source, findings)?;
            return Ok(outcome.or_lost_if_empty(must_claim));
        }
    }
    findings.extend(of_fit);
    let (fitted, context) = (fitted.as_ref(), context.as_ref());

    // 4. Test each unit, with the test that the findings select for it, and apply the rule.
    let evidence = plan.test.examine(data, fitted, &findings)?;
    let mut decision = decide(&plan.criteria, fitted, evidence.as_ref(), monitor)?;
    findings.extend(evidence.describe().too_few_clusters(&data.hypotheses.units));
    // An interrupted run still reports what it has proven, but skips the checks that read the log.
    let is_running = monitor.check().is_ok();

    // 5. Challenge each claim with the other ways in which its unit could predict the action.
    if let Some(context) = context {
        let standard = candidate.standard();
        let objections = challenge_claims(
            plan,
            context,
            &findings,
            &mut decision,
            standard,
            is_running,
        )?;
        if let Some(outcome) = candidate.after_objections(&objections, context) {
            return Ok(outcome);
        }
        findings.extend(objections);
    }

    // 6. Report.
    let plans = [candidate.markov, plan];
    let has_context = context.is_some();
    let report = report(plans, source, findings, decision, has_context, is_running)?;
    let outcome = candidate.answer(report, context);
    Ok(outcome.or_lost_if_empty(must_claim))
}

/// Returns None if the options or the limits allow no lags.
fn lagged_log(markov: &Plan, lags: Lags) -> Result<Option<Log>> {
    if !markov.settings.takes_remedies() {
        return Ok(None);
    }
    let is_discrete = markov.data.encoding.action_kind == ActionKind::Discrete;
    let executor = &markov.data.executor;
    if_possible(executor.log.lagged(lags, is_discrete, executor.monitor()))
}
