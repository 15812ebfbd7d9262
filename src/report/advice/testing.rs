//! Warnings about the test and the search.

use super::names::group_flags;
use crate::base::chi_square::ChiSquare;
use crate::base::words::{capitalised, count, names};
use crate::diagnostics::Check;
use crate::inference::{Caveat, ClusterUse};
use crate::options::spelling;
use crate::report::analysis::Analysis;
use crate::report::result::{UnitResult, Verdict};
use crate::report::warning::Warning;
use crate::rules::Stop;
use crate::{Rule, Test};

/// The claims may miss this share of all that the features explain without a warning.
const NOTABLE_SHORTFALL: f64 = 0.05;

pub fn caveats(analysis: &Analysis) -> impl Iterator<Item = Warning> {
    let test = &analysis.test;
    let too_few = test
        .too_few_clusters(&analysis.data.hypotheses.units)
        .into_iter()
        .map(|objection| {
            let message = message!(
                "{} at this level. {}.",
                capitalised(&objection.cause),
                objection.advice
            );
            Warning::new("few_rows", message).about("clusters")
        });
    too_few.chain(test.caveats.iter().filter_map(|caveat| {
        let Caveat::InPlaceOf(asked) = caveat else {
            return None;
        };
        let message = message!(
            "[--test {}] does not apply to this policy, so the {} ran in its place. That also allows \
             for dependent steps.",
            spelling(asked),
            test.phrase
        );
        Some(Warning::new("other_test", message))
    }))
}

pub fn few_episodes(analysis: &Analysis, units: &[UnitResult]) -> Option<Warning> {
    let margin = analysis.standing(Check::PanelBias)?.statistic;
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
        count(analysis.data.executor.log.episodes()?, "episode"),
        names(&doubtful)
    );
    (!doubtful.is_empty()).then(|| Warning::new("few_rows", message).about("episodes"))
}

pub fn dependent(analysis: &Analysis) -> Option<Warning> {
    let data = analysis.data;
    // The sample repeats rows in proportion to their weights.
    let has_repeats = data
        .executor
        .log
        .weighting
        .is_some_and(|weighting| weighting.scales_noise);
    let correlation = analysis.standing(Check::SerialCorrelation);
    let evident = correlation.filter(|finding| finding.is_widespread && !has_repeats);
    let cause = evident.map(|finding| format!("{}. ", capitalised(&finding.cause)));
    let asked = analysis.plan.settings.test;
    let message = match analysis.test.clusters {
        _ if cause.is_none() && asked != Test::Robust => return None,
        None if asked != Test::Lr => return None,
        None => message!(
            "{}These p-values are too small, and unused features may be called used. Use [--test auto].",
            cause?
        ),
        Some(ClusterUse {
            block_steps: None, ..
        }) => message!(
            "{}The robust test, which compares whole episodes, allows for the variance that this \
             adds. Read the p-values, and not λ against χ².",
            cause?
        ),
        Some(ClusterUse {
            count,
            block_steps: Some(steps),
            ..
        }) => {
            let blocks = took_blocks(data.executor.log.episodes(), count, steps);
            message!("{}{blocks}", cause.unwrap_or_default())
        }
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

/// Warns that a network's claims leave much unexplained.
pub fn low_power(analysis: &Analysis) -> Option<Warning> {
    let Analysis { plan, decision, .. } = analysis;
    let remainder = &decision.remainder;
    let applies = plan.test.holds_out() && plan.settings.rule == Rule::Simplified;
    if !applies || remainder.share <= NOTABLE_SHORTFALL {
        return None;
    }
    let groups = remainder.one_of.iter().map(|group| group.ones().collect());
    let groups: Vec<Vec<usize>> = groups.collect();
    let message = message!(
        "The units called used miss {:.0}% of what all the features explain. The rest lies in groups whose \
         members stand in for each other, so a longer log may not single them out. Test each group as one unit{}.",
        100.0 * remainder.share,
        group_flags(analysis, &groups)
    );
    Some(Warning::new("low_power", message))
}

pub fn cut_short(Analysis { plan, decision, .. }: &Analysis) -> Option<Warning> {
    let (how, remedy) = match decision.answer.cut_short? {
        Stop::MaxFits => (
            "reached its limit",
            message!("Raise [--max-fits], or test fewer units with [--keep] or [--group]."),
        ),
        Stop::Interrupted => ("was interrupted", "Run it again to finish.".into()),
    };
    let state = match plan.settings.rule {
        Rule::Bayesian => "The probabilities are among the sets that were fitted",
        _ => "Each set shown is proven, but there may be others",
    };
    let fits = count(decision.fit_cache.fits().len(), "fit");
    let message = message!("The search {how} after {fits}. {state}. {remedy}");
    Some(Warning::new("incomplete", message))
}
