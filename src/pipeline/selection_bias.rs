//! Selection bias: whether a claim survives without a filter on what may be an outcome.
//!
//! Among successes, an unseen cause of success predicts the action, since the two must have made up
//! for each other (collider bias). Among all the rows it does not.

use std::sync::PoisonError;

use crate::base::chi_square::ChiSquare;
use crate::base::error::if_possible;
use crate::base::words::{list, names};
use crate::compute::Precision;
use crate::diagnostics::{Check, Claim, Finding, Standard, challenge, diagnose_fit, random_slopes};
use crate::plan::Plan;
use crate::{Log, Result};

const CHECK: Check = Check::Other("selection_bias");

/// Fails for the claims that appear only among rows that an outcome may have chosen. Returns None if
/// none can have.
pub fn check_selection(plan: &Plan, claims: &[Claim]) -> Result<Option<Finding>> {
    let log = plan.data.executor.log;
    let possible_outcomes = log.possible_outcomes();
    if possible_outcomes.is_empty() {
        return Ok(None);
    }
    // By Bonferroni's inequality, no choice of episodes can bring out so strong a claim.
    let is_strong = |claim: &Claim| {
        let ln_level = claim.ln_level - log.ln_selections();
        !log.is_filtered() && ChiSquare::PLAIN.ln_p(claim.statistic, claim.df) < ln_level
    };
    let mut weak = Vec::from_iter(claims.iter().filter(|claim| !is_strong(claim)));
    let mut units: Vec<usize> = Vec::new();
    for undoing in log.undoings() {
        let (retests, rows) = log.shared_retests(&undoing);
        let retests = || retests.lock().unwrap_or_else(PoisonError::into_inner);
        let key = |claim: &Claim| {
            let (family, names) = (plan.family.name(), &plan.data.hypotheses.units.names);
            format!(
                "{rows} {family} {names:?} {} {}",
                claim.kept, claim.ln_level
            )
        };
        let is_new = |claim: &&Claim| !retests().contains_key(&key(claim));
        let new = Vec::from_iter(weak.iter().copied().filter(is_new));
        if !new.is_empty() {
            let whole = log.undone(&undoing, plan.data.executor.monitor())?;
            let holds = if_possible(hold_in(plan, &whole, &new))?;
            let holds = holds.unwrap_or(vec![false; new.len()]);
            retests().extend(new.into_iter().map(key).zip(holds));
        }
        let fallen = weak.extract_if(.., |claim| !retests()[&key(claim)]);
        units.extend(fallen.flat_map(|claim| &claim.units));
    }
    units.sort_unstable();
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
        list(possible_outcomes)
    );
    let advice = message!(
        "If that was set before the agent acted, add [--exogenous]. Otherwise test all the rows"
    );
    Ok(Some(Finding::failed(CHECK, cause, advice, units)))
}

/// Whether each claim holds in `whole` too, under the family of `filtered`.
fn hold_in(filtered: &Plan, whole: &Log, claims: &[&Claim]) -> Result<Vec<bool>> {
    let mut plan = filtered.on(whole)?;
    plan.take_family_of(filtered)?;
    if let Some(holds) = retest(&plan, claims)? {
        return Ok(holds);
    }
    plan.take_network()?;
    Ok(retest(&plan, claims)?.unwrap_or(vec![false; claims.len()]))
}

/// A claim holds by mean weights that survive their rivals, or by weights that vary among the rows.
/// Returns None if the actions follow a curve, so that a run on these rows would take a network.
fn retest(plan: &Plan, claims: &[&Claim]) -> Result<Option<Vec<bool>>> {
    let fitted = plan.family.fit(&plan.data, plan.test.holds_out())?;
    let (context, findings) = diagnose_fit(&plan.data, fitted.as_ref());
    let is_misfit = |finding: &Finding| finding.check == Check::Nonlinearity && finding.stands();
    if plan.successor.is_ready() && findings.iter().any(is_misfit) {
        return Ok(None);
    }
    let evidence = plan.test.examine(&plan.data, fitted.as_ref(), &findings)?;
    let subsets = Vec::from_iter(claims.iter().map(|claim| claim.kept.clone()));
    let fits = evidence.measure(&subsets, Precision::Single)?;
    let mut passed = Vec::new();
    for (claim, fit) in claims.iter().zip(&fits) {
        let ln_p = evidence.subset_ln_p(&claim.kept, fit, claim.ln_level)?;
        passed.extend((ln_p < claim.ln_level).then(|| Claim {
            statistic: ChiSquare::PLAIN.critical(claim.df, ln_p),
            ..Claim::clone(claim)
        }));
    }
    if let Some(context) = &context {
        let significance = plan.criteria.significance;
        let standard = match plan.settings.names_policy() {
            true => Standard::Trusting,
            false => Standard::Usual,
        };
        for objection in challenge(context, &findings, &passed, significance, standard)? {
            passed.retain(|claim| {
                !claim
                    .units
                    .iter()
                    .all(|unit| objection.units.contains(unit))
            });
        }
    }
    let varies = context.as_ref().map(random_slopes);
    let holds = |claim: &&Claim| {
        passed.iter().any(|other| other.kept == claim.kept)
            || varies.as_ref().is_some_and(|varies| varies(claim))
    };
    Ok(Some(claims.iter().map(holds).collect()))
}
