//! Warnings about the test and the search.

use super::names::along;
use crate::base::words::{count, list};
use crate::inference::{Caveat, ChiSquare, ClusterUse};
use crate::options::spelling;
use crate::report::doubts::too_few;
use crate::report::findings::Findings;
use crate::report::result::{UnitResult, Verdict};
use crate::report::warning::Warning;
use crate::rules::Stop;
use crate::{Rule, Test};

/// A smaller bias in √λ is within its own noise.
const NOTABLE_MARGIN: f64 = 1.0;

pub fn caveats(findings: &Findings) -> impl Iterator<Item = Warning> {
    let test = &findings.test;
    test.caveats.iter().map(|caveat| match caveat {
        Caveat::Untestable { units, clusters } => {
            let cause = too_few(findings, units, *clusters).replacen("the", "The", 1);
            let more = clusters.block_steps.map_or("episodes", |_| "steps");
            let message = format!("{cause} at this level. Log more {more}.");
            Warning::new("few_rows", message).about("clusters")
        }
        Caveat::InPlaceOf(asked) => {
            let message = format!(
                "--test {} does not apply to this policy, so the {} ran in its place. That also \
                 allows for dependent steps.",
                spelling(asked),
                test.phrase
            );
            Warning::new("other_test", message)
        }
    })
}

pub fn few_episodes(findings: &Findings, units: &[UnitResult]) -> Option<Warning> {
    let margin = findings.checks?.panel_margin;
    if margin < NOTABLE_MARGIN {
        return None;
    }
    let raised = ChiSquare {
        margin,
        ..ChiSquare::PLAIN
    };
    let is_doubtful = |unit: &&UnitResult| {
        let critical = || raised.critical(unit.df.unwrap_or(0), unit.level.ln());
        unit.verdict == Verdict::Used && unit.statistic < critical()
    };
    let doubtful: Vec<&String> = units
        .iter()
        .filter(is_doubtful)
        .map(|unit| &unit.name)
        .collect();
    let message = format!(
        "Many features never change within an episode, and there are only {}. If the actions move \
         the other features, that alone could give the evidence for {}. Log more episodes.",
        count(findings.data.executor.log.episodes()?, "episode"),
        list(&doubtful)
    );
    (!doubtful.is_empty()).then(|| Warning::new("few_rows", message).about("episodes"))
}

pub fn dependent(findings: &Findings) -> Option<Warning> {
    let data = findings.data;
    // The sample repeats rows in proportion to their weights.
    let has_repeats = data
        .executor
        .log
        .weighting
        .is_some_and(|own| own.scales_noise);
    let cause = findings
        .checks?
        .dependence
        .terms
        .as_ref()
        .filter(|_| !has_repeats)
        .map(|terms| {
            let along = along(data, terms);
            format!("The policy's errors persist from step to step{along}. ")
        });
    let asked = findings.plan.settings.test;
    let message = match findings.test.clusters {
        _ if cause.is_none() && asked != Test::Robust => return None,
        None if asked != Test::Lr => return None,
        None => {
            cause?
                + "These p-values are too small, and unused features may be called used. \
                          Use --test robust."
        }
        Some(ClusterUse {
            block_steps: None, ..
        }) => {
            cause?
                + "The robust test, which compares whole episodes, allows for that. Read the \
                      p-values, and not λ against χ²."
        }
        Some(ClusterUse {
            count,
            block_steps: Some(steps),
        }) => cause.unwrap_or_default() + &took_blocks(data.executor.log.episodes(), count, steps),
    };
    Some(Warning::new("dependent_steps", message))
}

fn took_blocks(episodes: Option<usize>, blocks: usize, steps: usize) -> String {
    let (why, advice) = match episodes {
        Some(episodes) => (
            format!("only {}", count(episodes, "episode")),
            "More episodes would be safer",
        ),
        None => (
            "no episodes marked".into(),
            "If the log has episodes, mark them in a column called episode",
        ),
    };
    let steps = count(steps, "step");
    format!("With {why}, the robust test took {blocks} blocks of {steps} as independent. {advice}.")
}

pub fn cut_short(Findings { plan, decision, .. }: &Findings) -> Option<Warning> {
    let (how, remedy) = match decision.answer.cut_short? {
        Stop::MaxFits => (
            "reached its limit",
            "Raise --max-fits, or test fewer units with --keep or --group.",
        ),
        Stop::Interrupted => ("was interrupted", "Run it again to finish."),
        Stop::Backward { may_be_others } => return Some(not_exhaustive(may_be_others)),
    };
    let state = match plan.settings.rule {
        Rule::Bayesian => "The probabilities are among the sets that were fitted",
        _ => "Each set shown is proven, but there may be others",
    };
    let fits = count(decision.ledger.fits().len(), "fit");
    let message = format!("The search {how} after {fits}. {state}. {remedy}");
    Some(Warning::new("incomplete", message))
}

fn not_exhaustive(may_be_others: bool) -> Warning {
    let state = if may_be_others {
        "Other sets may explain the log as well, and a member that is not marked used may only \
         stand in for another feature"
    } else {
        "Each member of the set is needed by itself, so any other set would hold them all"
    };
    let message = format!(
        "A network has too many subsets of these units to try, so the search eliminated backwards, \
         and is not exhaustive. {state}. Test fewer units with --keep or --group for a full search."
    );
    Warning::new("incomplete", message).about("backward")
}
