//! Selection bias: whether a claim survives without a filter on what may be an outcome.
//!
//! Among successes, an unseen cause of success predicts the action, since the two must have made up
//! for each other (collider bias). Among all the rows it does not.

use std::sync::PoisonError;

use crate::base::chi_square::ChiSquare;
use crate::base::error::if_possible;
use crate::base::words::names;
use crate::compute::Precision;
use crate::diagnostics::{Check, Claim, Finding, diagnose_fit, have_random_slopes};
use crate::plan::Plan;
use crate::{Log, Result};

const CHECK: Check = Check::Other("selection_bias");

/// Fails for the claims that appear only under the filter. Returns None if there is no such filter.
pub fn check_selection(plan: &Plan, claims: &[Claim]) -> Result<Option<Finding>> {
    let Some(unfiltered) = plan.data.executor.log.unfiltered()? else {
        return Ok(None);
    };
    // By Bonferroni's inequality, no choice of episodes can bring out so strong a claim.
    let is_strong = |claim: &Claim| {
        let ln_level = claim.ln_level - unfiltered.ln_selections;
        ChiSquare::PLAIN.ln_p(claim.statistic, claim.df) < ln_level
    };
    let weak = Vec::from_iter(claims.iter().filter(|claim| !is_strong(claim)));
    let key = |claim: &Claim| {
        let (family, units) = (plan.family.name(), &plan.data.hypotheses.units.names);
        format!("{family} {units:?} {} {}", claim.kept, claim.ln_level)
    };
    let retests = || {
        unfiltered
            .retests
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    };
    let is_new = |claim: &&Claim| !retests().contains_key(&key(claim));
    let new = Vec::from_iter(weak.iter().copied().filter(is_new));
    if !new.is_empty() {
        let holds = if_possible(hold_in(plan, &unfiltered.log, &new))?;
        let holds = holds.unwrap_or(vec![false; new.len()]);
        retests().extend(new.into_iter().map(key).zip(holds));
    }
    let fallen = weak.into_iter().filter(|claim| !retests()[&key(claim)]);
    let units = Vec::from_iter(fallen.flat_map(|claim| claim.units.clone()));
    if units.is_empty() {
        return Ok(Some(Finding::passed(CHECK)));
    }
    let name = names(
        units
            .iter()
            .map(|&unit| plan.data.hypotheses.units.name(unit)),
    );
    let cause = format!(
        "the evidence on {name} appears only among the rows chosen by {}, which may follow from the action",
        unfiltered.names
    );
    let advice = message!(
        "If that was set before the agent acted, add [--exogenous]. Otherwise test all the rows"
    );
    Ok(Some(Finding::failed(CHECK, cause, advice, units)))
}

/// Whether each claim holds in `whole` too, under the family of `filtered`: by its mean weights, or
/// by weights that vary among the rows.
fn hold_in(filtered: &Plan, whole: &Log, claims: &[&Claim]) -> Result<Vec<bool>> {
    let mut plan = filtered.on(whole)?;
    plan.take_family_of(filtered)?;
    let fitted = plan.family.fit(&plan.data, plan.test.holds_out())?;
    let (context, findings) = diagnose_fit(&plan.data, fitted.as_ref());
    let evidence = plan.test.examine(&plan.data, fitted.as_ref(), &findings)?;
    let subsets = Vec::from_iter(claims.iter().map(|claim| claim.kept.clone()));
    let fits = evidence.measure(&subsets, Precision::Single)?;
    let holds = |(claim, fit): (&&Claim, _)| {
        Ok(evidence.subset_ln_p(&claim.kept, fit, claim.ln_level)? < claim.ln_level)
    };
    let mut holds: Vec<bool> = claims.iter().zip(&fits).map(holds).collect::<Result<_>>()?;
    if let Some(context) = context {
        let open = Vec::from_iter((0..claims.len()).filter(|&at| !holds[at]));
        let varied =
            have_random_slopes(&context, &Vec::from_iter(open.iter().map(|&at| claims[at])));
        for (at, varies) in open.into_iter().zip(varied) {
            holds[at] = varies;
        }
    }
    Ok(holds)
}
