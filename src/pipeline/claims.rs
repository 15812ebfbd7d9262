//! The challenge stage, which looks for reasons to doubt what the tests have claimed or passed
//! over.

use super::selection_bias::check_selection;
use crate::Result;
use crate::diagnostics::{
    Check, Claim, Context, Finding, Standard, challenge, curved_units, missed_curve, missed_shape,
};
use crate::inference::select::objection_to_use;
use crate::plan::Plan;
use crate::rules::Decision;

/// Returns the new findings. Units in which the policy has missed a curve become unconfirmed.
pub fn challenge_claims(
    plan: &Plan,
    context: &Context,
    findings: &[Finding],
    decision: &mut Decision,
    standard: Standard,
    is_running: bool,
) -> Result<Vec<Finding>> {
    let settings = plan.settings;
    let mut objections = Vec::new();
    if settings.takes_remedies() {
        let (claims, significance) = (decision.claims(), plan.criteria.significance);
        objections = challenge(context, findings, &claims, significance, standard)?;
        if is_running {
            objections.extend(check_selection(plan, &claims)?);
        }
        if !settings.names_policy() && settings.min_effect == 0.0 {
            let mut missed = missed_units(context, findings, &objections, &claims);
            // A curve in a redundant unit is as much a curve in the others that determine it.
            missed.retain(|&unit| decision.tests[unit].fit.df > 0);
            if !missed.is_empty() {
                decision.unconfirmed.extend(missed.iter().copied());
                objections.push(missed_curve(&plan.data, missed, context.is_linear()));
            }
        }
    }
    if is_running {
        objections.extend(check_absence(plan, context, decision)?);
    }
    Ok(objections)
}

/// Returns the unclaimed units in which the actions follow a curve. A linear policy that has failed
/// its check for nonlinearity can miss them, and so can a network that confirms nothing.
fn missed_units(
    context: &Context,
    findings: &[Finding],
    objections: &[Finding],
    claims: &[Claim],
) -> Vec<usize> {
    let mut of_curves = findings
        .iter()
        .filter(|finding| finding.check == Check::Nonlinearity);
    let has_fallen = |claim: &Claim| {
        let unit = claim.units[0];
        objection_to_use(findings, unit).is_some() || objection_to_use(objections, unit).is_some()
    };
    let mut units = if context.is_linear() && of_curves.any(Finding::stands) {
        curved_units(context)
    } else if !context.is_linear() && claims.iter().all(has_fallen) {
        let moved_on = of_curves.filter(|finding| finding.is_remedied);
        moved_on.flat_map(|finding| finding.units.clone()).collect()
    } else {
        Vec::new()
    };
    units.retain(|unit| !claims.iter().any(|claim| claim.units.contains(unit)));
    units
}

/// Looks for any shape that the fit has missed in the forbidden units that it does not claim.
pub fn check_absence(
    plan: &Plan,
    context: &Context,
    decision: &Decision,
) -> Result<Option<Finding>> {
    let mut unclaimed = plan.forbidden.clone();
    unclaimed.retain(|&unit| !decision.tests[unit].used);
    missed_shape(context, &unclaimed, plan.settings.min_effect)
}
