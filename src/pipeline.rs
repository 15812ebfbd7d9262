//! One run, from plan to report.

use std::sync::Arc;

use crate::compute::Devices;
use crate::families::{Residualiser, Surprises};
use crate::inference::checks::{
    Checks, Claim, Misfit, change_in_least_squares, concealed, drifting_claim, stand_in,
    wide_stand_in,
};
use crate::plan::Plan;
use crate::report::{Findings, Report, Responses, gpu_lost, gpu_unavailable};
use crate::rules::{Decision, decide};
use crate::{Error, Result};

enum Outcome {
    Answered(Box<Report>),
    /// The family cannot be trusted on this log, and the plan has another.
    Left {
        cause: String,
    },
}

/// A run that moves on to another family chooses among `devices` again.
pub fn run(mut plan: Plan, devices: &Devices) -> Result<Report> {
    let mut gpu_failure = None;
    let mut losses = Vec::new();
    loop {
        let outcome = attempt(&plan)?;
        losses.extend(plan.data.executor.backend.losses());
        match outcome {
            Outcome::Left { cause } => gpu_failure = plan.move_on(cause, devices)?,
            Outcome::Answered(mut report) => {
                report.warn_once(gpu_failure.as_ref().map(gpu_unavailable));
                report.warn_once(losses.first().map(gpu_lost));
                return Ok(*report);
            }
        }
    }
}

fn attempt(plan: &Plan) -> Result<Outcome> {
    let Plan {
        data,
        family,
        test,
        inquiry,
        successor,
        ..
    } = plan;
    let fitted = match family.fit(data, test.holds_out()) {
        Err(Error::Limit(_)) if successor.is_ready() => {
            let cause = "its weights are too many to fit exactly".into();
            return Ok(Outcome::Left { cause });
        }
        outcome => outcome?,
    };
    let checks = fitted.scored().map(|scored| Checks::new(data, scored));
    let mut misfit = checks.as_ref().and_then(|checks| checks.misfit.clone());
    if misfit.is_none() && successor.is_allowed() {
        misfit = wide_stand_in(data, fitted.as_ref(), inquiry.significance)?;
    }
    if let Some(misfit) = misfit.take_if(|_| successor.is_ready()) {
        return Ok(Outcome::Left {
            cause: misfit.cause(),
        });
    }
    let evidence = test.examine(data, fitted.as_ref(), checks.as_ref())?;
    let decision = decide(
        inquiry,
        fitted.as_ref(),
        evidence.as_ref(),
        data.executor.monitor(),
    )?;
    let mut change = match &checks {
        Some(checks) => checks.change.clone(),
        None => change_in_least_squares(data),
    };
    // An interrupted search still reports what it has proven.
    let is_running = data.executor.monitor().check().is_ok();
    if let (Some(scored), Some(checks), true) = (fitted.scored(), &checks, is_running) {
        let time = checks.dependence.time;
        let claims = claims(&decision, time);
        if misfit.is_none() && successor.is_allowed() {
            misfit = stand_in(
                data,
                scored,
                &[&claims[..], &memories(&decision, time)].concat(),
                time,
            )?;
        }
        if misfit.is_none() {
            misfit = concealed_from(plan, &decision, scored.residualiser())?;
        }
        if change.is_none() {
            change = drifting_claim(data, scored, &claims, time)?;
        }
    }
    if let Some(misfit) = misfit.take_if(|_| successor.is_ready()) {
        return Ok(Outcome::Left {
            cause: misfit.cause(),
        });
    }
    let is_checked = fitted.scored().is_some() || plan.forbidden.is_empty();
    let space = decision
        .space(inquiry)
        .filter(|_| is_running && !(plan.settings.skips_policy && is_checked));
    let model = space
        .map(|kept| family.policy(data, Some(fitted.as_ref()), &kept))
        .transpose()?;
    let mut findings = Findings::new(plan, checks.as_ref(), misfit, change, &decision);
    findings.is_unchecked = !is_running || !is_checked && model.is_none();
    if let Some(model) = model.as_ref().filter(|_| !is_checked) {
        findings.concealed =
            concealed_from(plan, &decision, Arc::new(Surprises::new(data, model)))?;
    }
    let mut report = Report::new(&findings);
    report.responses = model.map(|model| Responses::new(&findings, model));
    Ok(Outcome::Answered(Box::new(report)))
}

/// Of the forbidden units that are not claimed.
fn concealed_from(
    plan: &Plan,
    decision: &Decision,
    residuals: Arc<dyn Residualiser>,
) -> Result<Option<Misfit>> {
    let mut unclaimed = plan.forbidden.clone();
    unclaimed.retain(|&unit| !decision.tests[unit].used);
    concealed(&plan.data, residuals, &unclaimed, plan.settings.min_effect)
}

/// Whether the checks that need no test would make a run move on.
pub fn leaves_family(
    Plan {
        data,
        family,
        successor,
        departure,
        ..
    }: &Plan,
) -> Result<bool> {
    if !successor.is_ready() {
        return Ok(departure.is_some());
    }
    let fitted = family.fit(data, false)?;
    Ok(fitted
        .scored()
        .is_some_and(|scored| Checks::new(data, scored).misfit.is_some()))
}

/// Scores persist for `time` steps.
fn claims(decision: &Decision, time: f64) -> Vec<Claim> {
    let tests = decision.tests.iter().enumerate();
    let claims = tests
        .filter(|(_, test)| test.used)
        .map(|(unit, test)| Claim {
            unit,
            // The robust test may claim a unit that this rougher allowance would not.
            statistic: (test.fit.statistic / time).max(test.critical),
            critical: test.critical,
        });
    claims.collect()
}

fn memories(decision: &Decision, time: f64) -> Vec<Claim> {
    let claims = decision.history.iter().map(|own| Claim {
        unit: decision.ledger.units.len() + own.span,
        statistic: (own.fit.statistic / time).max(own.critical),
        critical: own.critical,
    });
    claims.collect()
}
