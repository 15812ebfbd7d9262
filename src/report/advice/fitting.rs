//! Warnings about the fits.

use super::names::{along, features, group_flags};
use crate::base::message::Message;
use crate::base::words::{capitalised, count, names};
use crate::design::{ActionKind, Dataset, Hypotheses};
use crate::diagnostics::Check;
use crate::families::{Fallback, takes_network};
use crate::plan::request_for;
use crate::report::analysis::Analysis;
use crate::report::result::{UnitResult, Verdict};
use crate::report::warning::Warning;
use crate::{Correction, Rule};

/// With more units than this, a search for sets may take long.
const QUICKLY_SEARCHED: usize = 16;

fn collinear_terms(data: &Dataset) -> Vec<usize> {
    let Hypotheses { design, shared, .. } = &data.hypotheses;
    let of_states = &design.collinear[..data.encoding.terms.shared().start];
    let flags = of_states.iter().chain(&shared.collinear).enumerate();
    flags
        .filter_map(|(term, is_collinear)| is_collinear.then_some(term))
        .collect()
}

pub fn collinear(analysis: &Analysis, units: &[UnitResult]) -> Option<Warning> {
    let Analysis { plan, markov, .. } = analysis;
    let is_redundant = |&unit: &usize| units[unit].verdict == Verdict::Redundant;
    let redundant: Vec<usize> = (0..units.len()).filter(is_redundant).collect();
    // Lags for the agent's memory are named only if they alone make a unit redundant.
    let is_in_log = redundant.is_empty() || !collinear_terms(&markov.data).is_empty();
    let data = if is_in_log { &markov.data } else { &plan.data };
    let dependent = collinear_terms(data);
    // A basis repeats itself harmlessly, as in the square of an indicator.
    if redundant.is_empty() && (dependent.is_empty() || plan.settings.basis.is_some()) {
        return None;
    }
    let advice = if redundant.is_empty() {
        "Degrees of freedom count only what each unit adds.".into()
    } else if plan.settings.rule == Rule::Simplified {
        let can_search =
            units.len() <= QUICKLY_SEARCHED && plan.settings.correction != Correction::Holm;
        let or_search = if can_search {
            message!(", or try [--rule combinatorial]")
        } else {
            "".into()
        };
        if let [unit] = redundant[..] {
            message!(
                "The log cannot tell whether {} is used, as the others hold all that it does.",
                units[unit].name
            )
        } else {
            message!(
                "Dropping one at a time cannot tell whether the {} marked redundant are used. Test them \
                 together{}{or_search}.",
                redundant.len(),
                group_flags(analysis, std::slice::from_ref(&redundant))
            )
        }
    } else {
        "They can stand in for each other, so several sets may explain the log equally well.".into()
    };
    let message = if dependent.is_empty() {
        message!("The intercepts or the mask already give what some features would. {advice}")
    } else {
        message!(
            "These features are linearly dependent: {}. {advice}",
            features(data, dependent)
        )
    };
    Some(Warning::new("collinear", message))
}

pub fn separation(Analysis { data, summary, .. }: &Analysis) -> Option<Warning> {
    let along = along(data, summary.separation.as_ref()?);
    let message = format!(
        "Some actions are perfectly predictable{along}, as with a greedy agent or a level where an \
         action never occurs. The statistics are their limits, but p-values near the threshold are \
         rough, and the weights' sizes mean nothing. Logging some exploration avoids this."
    );
    Some(Warning::new("separation", message))
}

pub fn poor_fit(analysis: &Analysis) -> Option<Warning> {
    let misfit = analysis.misfit()?;
    let risk = match misfit.check {
        Check::Heteroskedasticity => {
            "A feature that only sets the spread is missed, and one that tracks it may look used"
        }
        _ if analysis.plan.settings.takes_remedies() => {
            "Only the claims that survive a flexible fit of the other features stand, and a feature \
             that acts only through the missing shape is missed"
        }
        _ => {
            "A feature that tracks the missing shape may look used, and one that acts only \
              through it unused"
        }
    };
    let opening = capitalised(&misfit.cause);
    let message = message!("{opening}. {risk}.{}", network_advice(analysis));
    Some(Warning::new("poor_fit", message))
}

/// No basis is advised: one that only comes near the agent lets decoys fill the gap unnoticed.
fn network_advice(Analysis { markov: plan, .. }: &Analysis) -> Message {
    let data = &plan.data;
    let request = request_for(plan.settings, data.executor.log);
    let outputs = data.hypotheses.outputs;
    let is_as_stored =
        (data.encoding.action_kind == ActionKind::Discrete) == data.executor.log.discrete;
    match Fallback::if_asked(&request, &data.encoding, outputs, data.rows()) {
        Fallback::Barred => Message::default(),
        _ if matches!(plan.successor, Fallback::Worse | Fallback::Weaker) => {
            " A network has been tried. Log the missing shape as a feature of its own.".into()
        }
        Fallback::TooWide => " Log the missing shape as a feature of its own.".into(),
        Fallback::TooFewRows(needed) => {
            message!(
                " Try a log of {}, enough for a network.",
                count(needed, "step")
            )
        }
        _ if !is_as_stored => {
            " A network reads whole numbers as discrete and real ones as continuous, so store the \
             action as what it is."
                .into()
        }
        _ if takes_network(&request) && !request.asks_ratio => message!(" Try [--policy neural]."),
        _ => " Try a network, by leaving out the options that need a linear policy.".into(),
    }
}

pub fn not_converged(
    Analysis {
        family,
        summary,
        decision,
        ..
    }: &Analysis,
) -> Option<Warning> {
    let remedy = Message::marked(family.if_unconverged);
    if !summary.converged {
        let message =
            message!("The full policy did not converge, so used units may be missed. {remedy}");
        return Some(Warning::new("not_converged", message).about("the full policy"));
    }
    let fit_cache = &decision.fit_cache;
    let failed = fit_cache
        .fits()
        .values()
        .filter(|fit| !fit.converged)
        .count();
    let tests = fit_cache.units.names.iter().zip(&decision.tests);
    let affected: Vec<&String> = tests
        .filter(|(_, test)| !test.fit.converged)
        .map(|(name, _)| name)
        .collect();
    let among = if affected.is_empty() {
        String::new()
    } else {
        format!(", among them those without {}", names(affected))
    };
    let message = message!(
        "{} did not converge{among}. They count as no evidence, so used units may be missed. \
         {remedy}",
        count(failed, "fit")
    );
    (failed > 0).then(|| Warning::new("not_converged", message))
}
