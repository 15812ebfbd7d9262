//! One run, from plan to report.

use crate::Result;
use crate::compute::Devices;
use crate::inference::checks::{Checks, Claim, Misfit, stand_in, wide_stand_in};
use crate::plan::Plan;
use crate::report::{Findings, Report, gpu_unavailable};
use crate::rules::{Decision, decide};

enum Outcome {
    Answered(Box<Report>),
    /// The family cannot be trusted on this log, and the plan has another.
    Left(Misfit),
}

/// A run that moves on to another family chooses among `devices` again.
pub fn run(mut plan: Plan, devices: &Devices) -> Result<Report> {
    let mut gpu_failure = None;
    loop {
        match attempt(&plan)? {
            Outcome::Left(misfit) => gpu_failure = plan.move_on(misfit.cause(), devices)?,
            Outcome::Answered(mut report) => {
                report.warn_once(gpu_failure.as_ref().map(gpu_unavailable));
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
    let fitted = family.fit(data, test.holds_out())?;
    let checks = fitted.scored().map(|scored| Checks::new(data, scored));
    let mut misfit = checks.as_ref().and_then(|checks| checks.misfit.clone());
    if misfit.is_none() && successor.is_allowed() {
        misfit = wide_stand_in(data, fitted.as_ref(), inquiry.significance)?;
    }
    if let Some(misfit) = misfit.take_if(|_| successor.is_ready()) {
        return Ok(Outcome::Left(misfit));
    }
    let evidence = test.examine(data, fitted.as_ref(), checks.as_ref())?;
    let decision = decide(
        inquiry,
        fitted.as_ref(),
        evidence.as_ref(),
        data.executor.monitor(),
    )?;
    if let (None, Some(checks), true) = (&misfit, &checks, successor.is_allowed()) {
        misfit = check_claims(plan, checks, &decision)?;
    }
    if let Some(misfit) = misfit.take_if(|_| successor.is_ready()) {
        return Ok(Outcome::Left(misfit));
    }
    let findings = Findings::new(plan, checks.as_ref(), misfit, &decision);
    Ok(Outcome::Answered(Box::new(Report::new(&findings))))
}

fn check_claims(plan: &Plan, checks: &Checks, decision: &Decision) -> Result<Option<Misfit>> {
    // An interrupted search still reports what it has proven.
    let is_running = plan.data.executor.monitor().check().is_ok();
    let Some(scored) = decision.ledger.fitted.scored().filter(|_| is_running) else {
        return Ok(None);
    };
    let time = checks.dependence.time;
    let used = decision
        .tests
        .iter()
        .enumerate()
        .filter(|(_, test)| test.used);
    let claims = used.map(|(unit, test)| Claim {
        unit,
        statistic: test.fit.statistic / time,
        critical: test.critical,
    });
    stand_in(&plan.data, scored, &claims.collect::<Vec<_>>(), time)
}
