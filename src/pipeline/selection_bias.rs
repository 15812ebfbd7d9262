//! Selection bias: whether a claim survives without a filter on what may be an outcome.
//!
//! Among successes, an unseen cause of success predicts the action, since the two must have made up
//! for each other (collider bias). Among all the rows it does not.

use crate::Result;
use crate::base::error::if_possible;
use crate::base::words::names;
use crate::compute::Precision;
use crate::diagnostics::{Check, Claim, Finding, diagnose_fit};
use crate::plan::Plan;

const CHECK: Check = Check::Other("selection_bias");

/// Fails for the claims that appear only under the filter. Returns None if there is no such filter.
pub fn check_selection(plan: &Plan, claims: &[Claim]) -> Result<Option<Finding>> {
    let Some((filter, log)) = plan.data.executor.log.unfiltered()? else {
        return Ok(None);
    };
    let tested = plan.on(&log).and_then(|mut whole| {
        whole.take_family_of(plan)?;
        hold_in(&whole, claims)
    });
    let holds = if_possible(tested)?.unwrap_or(vec![false; claims.len()]);
    let fallen = claims.iter().zip(holds).filter(|(_, holds)| !holds);
    let units = Vec::from_iter(fallen.flat_map(|(claim, _)| claim.units.clone()));
    if units.is_empty() {
        return Ok(Some(Finding::passed(CHECK)));
    }
    let name = names(
        units
            .iter()
            .map(|&unit| plan.data.hypotheses.units.name(unit)),
    );
    let cause = format!(
        "the evidence on {name} appears only among the rows chosen by {filter}, which may follow from the action"
    );
    let advice = message!(
        "If the agent knew that before it acted, name it in [--features]. Otherwise test all the rows"
    );
    Ok(Some(Finding::failed(CHECK, cause, advice, units)))
}

/// Whether each claim passes its level on the rows of `plan` too.
fn hold_in(plan: &Plan, claims: &[Claim]) -> Result<Vec<bool>> {
    if claims.is_empty() {
        return Ok(Vec::new());
    }
    let fitted = plan.family.fit(&plan.data, plan.test.holds_out())?;
    let (_, findings) = diagnose_fit(&plan.data, fitted.as_ref());
    let evidence = plan.test.examine(&plan.data, fitted.as_ref(), &findings)?;
    let subsets = Vec::from_iter(claims.iter().map(|claim| claim.kept.clone()));
    let fits = evidence.measure(&subsets, Precision::Single)?;
    let holds = |(claim, fit): (&Claim, _)| {
        Ok(evidence.subset_ln_p(&claim.kept, fit, claim.ln_level)? < claim.ln_level)
    };
    claims.iter().zip(&fits).map(holds).collect()
}
