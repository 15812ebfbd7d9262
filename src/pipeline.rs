//! One run, from plan to report.

use crate::Result;
use crate::inference::checks::Checks;
use crate::plan::Plan;
use crate::report::{Findings, Report};
use crate::rules::decide;

pub fn run(plan: &Plan) -> Result<Report> {
    let Plan {
        data,
        family,
        test,
        inquiry,
        ..
    } = plan;
    let fitted = family.fit(data, test.holds_out())?;
    let checks = fitted.scored().map(|scored| Checks::new(data, scored));
    let evidence = test.examine(data, fitted.as_ref(), checks.as_ref())?;
    let decision = decide(
        inquiry,
        fitted.as_ref(),
        evidence.as_ref(),
        data.executor.monitor(),
    )?;
    Ok(Report::new(&Findings::new(
        plan,
        checks.as_ref(),
        &decision,
    )))
}
