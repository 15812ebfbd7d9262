//! Whether a claim survives without a filter on what may be an outcome.
//!
//! Among successes, an unseen cause of success predicts the action, since the two must have made up
//! for each other (collider bias). Among all the rows it does not.

use crate::Result;
use crate::base::error::if_possible;
use crate::base::words::names;
use crate::compute::Precision;
use crate::diagnostics::{Check, Claim, Context, Finding, diagnose_fit};
use crate::plan::Plan;

const ADVICE: &str =
    "If the agent knew that before it acted, name it in --features. Otherwise test all the rows";

/// It fails for the claims that only the filter brings out. None if there is no such filter.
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
        return Ok(Some(Finding::passed(Check::SelectionBias)));
    }
    let name = names(
        units
            .iter()
            .map(|&unit| plan.data.hypotheses.units.name(unit)),
    );
    let cause = format!(
        "the evidence on {name} appears only among the rows chosen by {filter}, which may follow from the action"
    );
    Ok(Some(Finding::failed(
        Check::SelectionBias,
        cause,
        ADVICE,
        units,
    )))
}

/// Whether each claim passes its level there too.
fn hold_in(
    Plan {
        data, family, test, ..
    }: &Plan,
    claims: &[Claim],
) -> Result<Vec<bool>> {
    if claims.is_empty() {
        return Ok(Vec::new());
    }
    let fitted = family.fit(data, test.holds_out())?;
    let context = fitted
        .residualiser()
        .map(|own| Context::new(data, fitted.as_ref(), own));
    let findings = context.as_ref().map(diagnose_fit).unwrap_or_default();
    let evidence = test.examine(data, fitted.as_ref(), &findings)?;
    let subsets = Vec::from_iter(claims.iter().map(|own| own.kept.clone()));
    let fits = evidence.measure(&subsets, Precision::Single)?;
    let holds = |(claim, fit): (&Claim, _)| {
        Ok(evidence.subset_ln_p(&claim.kept, fit, claim.ln_level)? < claim.ln_level)
    };
    claims.iter().zip(&fits).map(holds).collect()
}
