//! Warnings about the fits.

use super::names::{along, features};
use crate::Rule;
use crate::base::words::{count, list};
use crate::families::{Successor, takes_network};
use crate::inference::checks::Misfit;
use crate::plan::family_request;
use crate::report::findings::Findings;
use crate::report::result::{UnitResult, Verdict};
use crate::report::warning::Warning;

pub fn collinear(Findings { plan, data, .. }: &Findings, units: &[UnitResult]) -> Option<Warning> {
    let redundant = units
        .iter()
        .filter(|unit| unit.verdict == Verdict::Redundant);
    let redundant: Vec<&String> = redundant.map(|unit| &unit.name).collect();
    let is_entangled = &data.hypotheses.design.entangled;
    let entangled: Vec<usize> = (0..data.terms())
        .filter(|&term| is_entangled[term])
        .collect();
    // A basis repeats itself harmlessly, as in the square of an indicator.
    if redundant.is_empty() && (entangled.is_empty() || plan.settings.basis.is_some()) {
        return None;
    }
    let advice = if redundant.is_empty() {
        "Degrees of freedom count only what each unit adds.".into()
    } else if plan.settings.rule == Rule::Simplified {
        format!(
            "Dropping one at a time cannot tell whether {} are used: try --rule combinatorial, or \
             test them together with --group.",
            list(redundant)
        )
    } else {
        "They can stand in for each other, so several sets may explain the log equally well.".into()
    };
    let names = features(data, entangled);
    let message = format!("These features are linearly dependent: {names}. {advice}");
    Some(Warning::new("collinear", message))
}

pub fn separation(Findings { data, summary, .. }: &Findings) -> Option<Warning> {
    let along = along(data, summary.separation.as_ref()?);
    let message = format!(
        "Some actions are perfectly predictable{along}, as with a greedy agent or a level where an \
         action never occurs. The statistics are their limits, but p-values near the threshold are \
         rough, and the weights' sizes mean nothing. Logging some exploration avoids this."
    );
    Some(Warning::new("separation", message))
}

pub fn poor_fit(Findings { plan, misfit, .. }: &Findings) -> Option<Warning> {
    let misfit = misfit.as_ref()?;
    let risk = match misfit {
        Misfit::Spread(_) => {
            "A feature that only sets the spread is missed, and one that tracks it may look used"
        }
        _ => {
            "A feature that tracks the missing shape may look used, and one that acts only \
              through it unused"
        }
    };
    let linear_remedy = match (misfit, plan.settings.basis) {
        (Misfit::Spread(_), _) => "",
        (_, Some(_)) => "a larger --basis, or ",
        (_, None) => "--basis poly:2, or ",
    };
    let network = match plan.successor {
        Successor::TooFewRows(needed) => {
            format!("a log of {}, enough for a network", count(needed, "step"))
        }
        _ if takes_network(&family_request(plan.settings)) => "--policy neural".into(),
        _ => "a network, by leaving out the options that need a linear policy".into(),
    };
    let cause = misfit.cause();
    let opening = match misfit {
        Misfit::StandIn(_) => cause,
        _ => cause.replacen("the", "The", 1),
    };
    let message = format!("{opening}. {risk}. Try {linear_remedy}{network}.");
    Some(Warning::new("poor_fit", message))
}

pub fn not_converged(
    Findings {
        family,
        summary,
        decision,
        ..
    }: &Findings,
) -> Option<Warning> {
    let remedy = family.if_unconverged;
    if !summary.converged {
        let message =
            format!("The full policy did not converge, so used units may be missed. {remedy}");
        return Some(Warning::new("not_converged", message).about("the full policy"));
    }
    let ledger = &decision.ledger;
    let failed = ledger.fits().values().filter(|fit| !fit.converged).count();
    let tests = ledger.units.names.iter().zip(&decision.tests);
    let affected: Vec<&String> = tests
        .filter(|(_, test)| !test.fit.converged)
        .map(|(name, _)| name)
        .collect();
    let among = if affected.is_empty() {
        String::new()
    } else {
        format!(", among them those without {}", list(affected))
    };
    let message = format!(
        "{} did not converge{among}. They count as no evidence, so used units may be missed. \
         {remedy}",
        count(failed, "fit")
    );
    (failed > 0).then(|| Warning::new("not_converged", message))
}
