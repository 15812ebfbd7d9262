//! Builds a report from the analysis of a fitted policy.

use std::f64::consts::LN_10;

use super::analysis::Analysis;
use super::checks::{Memory, checks, doubts};
use super::command::command;
use super::gate::Gate;
use super::groups::CloseGroup;
use super::log_summary::LogSummary;
use super::result::{
    BackendUsed, History, Posterior, Report, SCHEMA, Tried, UnitResult, Verdict, WeighedSet,
    Weights,
};
use super::warning::Warning;
use super::{advice, groups};
use crate::Test;
use crate::base::chi_square::ChiSquare;
use crate::base::tails::ln_normal_tail;
use crate::base::words::capitalised;
use crate::design::{Subset, Units};
use crate::diagnostics::Check;
use crate::families::{Fallback, Fit};
use crate::inference::select::objection_to_use;
use crate::options::spelling;
use crate::plan::MAX_SAVED_SUBSETS;
use crate::rules::sample_size::{growth_to_claim, steps_after};
use crate::rules::{Decision, Masses, Remainder};

const SETS_REPORTED: usize = 10;

impl Report {
    pub(crate) fn new(analysis: &Analysis) -> Self {
        let Analysis {
            plan,
            data,
            summary,
            source,
            decision,
            ..
        } = *analysis;
        let Decision {
            fit_cache,
            answer,
            masses,
            ..
        } = decision;
        let settings = plan.settings;
        let log = source.log;
        let backend = &data.executor.backend;
        let each_unit = (0..fit_cache.units.len()).map(|unit| unit_result(analysis, unit));
        let units: Vec<UnitResult> = each_unit.collect();
        let doubts = doubts(analysis);
        let highs: Vec<f64> = units.iter().map(|unit| unit.effect_high).collect();
        let panel = analysis
            .findings
            .iter()
            .find(|finding| finding.check == Check::PanelBias);
        let one_of = decision.remainder.one_of.iter();
        Self {
            families: families(analysis),
            gate: Gate::new(analysis, &highs, doubts.iter().any(|doubt| doubt.is_misfit)),
            memory: Memory::new(analysis),
            checks: checks(analysis),
            history: log.tests_lags().then(|| History {
                observations: decision.depth(false),
                actions: decision.depth(true),
            }),
            audit: None,
            space: None,
            responses: None,
            doubtful: !doubts.is_empty(),
            doubts,
            sufficient: decision.remainder.sufficient,
            one_of: one_of
                .map(|group| fit_cache.units.names_of(group))
                .collect(),
            groups: groups::tree(&decision.remainder, fit_cache.units),
            close_groups: close_groups(&decision.remainder, &units, source.rows),
            actions: analysis
                .sizes
                .as_ref()
                .map_or(Vec::new(), |(actions, _)| actions.clone()),
            sample: None,
            schema: SCHEMA,
            rows: source.rows,
            episodes: log.episodes(),
            policy: plan.family.name().into(),
            rule: spelling(&settings.rule),
            test: analysis.test.name.into(),
            backend: BackendUsed {
                kind: backend.kind(),
                device: backend.device_name(),
            },
            log_likelihood: summary.log_likelihood,
            identified: answer
                .sets
                .iter()
                .map(|set| fit_cache.units.names_of(set))
                .collect(),
            complete: is_complete(analysis),
            subsets_fitted: answer.visited.unwrap_or(fit_cache.fits().len() as u64),
            warnings: advice::warnings(analysis, &units),
            units,
            significance: settings.significance,
            design_effect: fit_cache.evidence.design_effect(),
            reference_action: analysis.family.reference_action.clone(),
            posterior: masses
                .as_ref()
                .map(|masses| posterior(masses, fit_cache.units)),
            weights: weights(analysis),
            log: LogSummary::new(log),
            command: command(log, settings),
            panel_margin: panel.map_or(0.0, |panel| panel.statistic),
            inflation: if settings.test == Test::Lr {
                summary.inflation
            } else {
                1.0
            },
            family: analysis.family.clone(),
            method: analysis.test.clone(),
            settings: settings.clone(),
            subsets: if settings.keep_subsets {
                saved_subsets(decision)
            } else {
                Vec::new()
            },
            answer_masks: answer.sets.clone(),
        }
    }

    /// Adds a warning, unless there is one with its code.
    pub(crate) fn warn_once(&mut self, warning: Option<Warning>) {
        let is_new = |new: &Warning| self.warnings.iter().all(|old| old.code != new.code);
        let new = warning.filter(is_new);
        self.warnings.extend(new);
    }
}

/// Lists any family that the run moved on from, and then the one that it kept.
fn families(analysis: &Analysis) -> Vec<Tried> {
    let plan = analysis.markov;
    let left = plan.departure.iter().map(|departure| Tried {
        family: departure.family,
        kept: false,
        reason: departure.cause.clone(),
    });
    let reason = match (
        &plan.successor,
        analysis.misfit().map(|misfit| &misfit.cause),
    ) {
        _ if plan.departure.is_some() => "it can express what the linear family cannot".into(),
        (Fallback::TooFewRows(needed), Some(cause)) => {
            format!("{cause}, but a network needs {needed} rows")
        }
        (Fallback::TooWide, Some(cause)) => {
            format!("{cause}, but a network cannot read so many actions' features")
        }
        (Fallback::Worse, Some(cause)) => {
            format!("{cause}, but a network did no better")
        }
        (Fallback::Weaker, Some(cause)) => format!("{cause}, but a network confirmed less"),
        (_, Some(cause)) => format!("{cause}, but the options call for this family"),
        (Fallback::Barred, None) => "the options call for it".into(),
        (_, None) => "no check found a misfit".into(),
    };
    let kept = Tried {
        family: plan.family.name(),
        kept: true,
        reason,
    };
    left.chain([kept]).collect()
}

fn is_complete(
    Analysis {
        summary, decision, ..
    }: &Analysis,
) -> bool {
    let all_converged =
        summary.converged && decision.fit_cache.fits().values().all(|fit| fit.converged);
    all_converged && decision.answer.cut_short.is_none()
}

fn unit_result(analysis: &Analysis, unit: usize) -> UnitResult {
    let hypotheses = &analysis.data.hypotheses;
    let test = &analysis.decision.tests[unit];
    let masses = analysis.decision.masses.as_ref();
    let [low, high] = analysis
        .decision
        .fit_cache
        .evidence
        .interval(unit, &test.fit, test.ln_level);
    let (fit, least) = (&test.fit, analysis.plan.settings.min_effect);
    let effect = fit.effect.max(0.0);
    let df = if analysis.test.has_df { fit.df } else { 1 };
    // Where a test and its interval disagree, the interval is moved to agree with the test.
    let low = match (test.used, fit.converged) {
        (true, _) if low == 0.0 && least == 0.0 => {
            let [statistic, critical] =
                [test.ln_p, test.ln_level].map(|ln_p| ChiSquare::PLAIN.critical(df, ln_p));
            effect * (1.0 - (critical / statistic).sqrt()).powi(2)
        }
        (true, _) => low,
        (false, true) => low.min(least),
        (false, false) => 0.0,
    };
    // The rules count a loss within the misfit allowance as zero, but its z is reported as it is.
    let is_within_allowance = fit.error > 0.0 && fit.statistic <= 0.0;
    let statistic = if is_within_allowance {
        (fit.effect - fit.allowance - least) / fit.error
    } else {
        fit.statistic
    };
    let ln_p = if is_within_allowance {
        ln_normal_tail(statistic)
    } else {
        test.ln_p
    };
    let size = analysis.sizes.as_ref().map(|(_, sizes)| &sizes[unit]);
    let is_unconfirmed = analysis.decision.unconfirmed.contains(unit);
    let objection = objection_to_use(analysis.findings, unit).filter(|_| is_unconfirmed);
    let keeps_ratio = analysis.test.has_df && !analysis.test.flipped.contains(&unit);
    UnitResult {
        reason: objection
            .map(|finding| format!("{}. {}.", capitalised(&finding.cause), finding.advice)),
        test: if keeps_ratio {
            "lr"
        } else {
            analysis.test.name
        }
        .into(),
        name: hypotheses.units.names[unit].clone(),
        statistic,
        df: analysis.test.has_df.then_some(test.fit.df),
        p_value: ln_p.exp(),
        log10_p: ln_p / LN_10,
        effect,
        effect_low: low,
        change: size.map(|size| size.change),
        change_by_action: size.map_or(Vec::new(), |size| size.by_action.clone()),
        share: size.map(|size| size.share).filter(|_| analysis.has_claims),
        within_misfit: !test.used
            && !is_unconfirmed
            && fit.allowance > 0.0
            && fit.effect - least > test.critical * fit.error,
        steps_needed: growth_to_claim(test.ln_p, test.ln_level, df)
            .filter(|_| !is_unconfirmed)
            .map(|growth| steps_after(growth, analysis.source.rows)),
        effect_high: high,
        verdict: match test.fit.df {
            _ if is_unconfirmed => Verdict::Unconfirmed,
            0 if hypotheses.is_constant(unit) => Verdict::Constant,
            0 => Verdict::Redundant,
            _ if test.used => Verdict::Used,
            _ => Verdict::NoEvidence,
        },
        level: test.ln_level.exp(),
        inclusion: masses.map(|masses| masses.inclusion[unit]),
        swapped: None,
    }
}

/// The closest come first. A group that holds a close or unconfirmed unit says nothing new.
fn close_groups(remainder: &Remainder, units: &[UnitResult], steps: usize) -> Vec<CloseGroup> {
    let is_noted = |unit: usize| {
        units[unit].steps_needed.is_some() || units[unit].verdict == Verdict::Unconfirmed
    };
    let is_new = |group: &Subset| {
        !group.ones().any(is_noted)
            && remainder
                .one_of
                .iter()
                .all(|needed| !needed.is_subset(group))
    };
    let new = remainder.close.iter().filter(|(group, _)| is_new(group));
    let mut close = Vec::from_iter(new.map(|(group, growth)| CloseGroup {
        units: group.ones().map(|unit| units[unit].name.clone()).collect(),
        steps_needed: steps_after(*growth, steps),
    }));
    close.sort_by_key(|group| group.steps_needed);
    close
}

fn posterior(masses: &Masses, units: &Units) -> Posterior {
    let named = |(set, mass): &(Subset, f64)| WeighedSet {
        units: units.names_of(set),
        mass: *mass,
    };
    Posterior {
        sets: masses.sets.iter().take(SETS_REPORTED).map(named).collect(),
        mass_left_out: masses.left_out,
    }
}

fn weights(
    Analysis {
        data,
        family,
        summary,
        ..
    }: &Analysis,
) -> Weights {
    let linear_path = (0..summary.weights.nrows() - family.outputs.len())
        .map(|output| format!("linear {output}"));
    let slopes = summary.weights.columns(0, data.terms());
    Weights {
        outputs: family.outputs.iter().cloned().chain(linear_path).collect(),
        terms: data.encoding.terms.names(),
        values: slopes
            .row_iter()
            .map(|row| row.iter().copied().collect())
            .collect(),
        intercepts: summary
            .weights
            .column(data.terms())
            .iter()
            .copied()
            .collect(),
        term_scales: (0..data.terms())
            .map(|term| data.hypotheses.scale(term))
            .collect(),
        sigma: summary.sigma.clone(),
    }
}

/// Keeps every fitted subset or, if there are too many, only the answers and the drop-one tests.
fn saved_subsets(
    Decision {
        fit_cache, answer, ..
    }: &Decision,
) -> Vec<(Subset, Fit)> {
    let saves_all = fit_cache.fits().len() <= MAX_SAVED_SUBSETS && answer.visited.is_none();
    let is_wanted =
        |set: &Subset| saves_all || set.count_zeroes(..) <= 1 || answer.sets.contains(set);
    let wanted = fit_cache.fits().iter().filter(|(set, _)| is_wanted(set));
    let mut saved: Vec<(Subset, Fit)> = wanted.map(|(set, fit)| (set.clone(), *fit)).collect();
    saved.sort_by(|a, b| a.0.cmp(&b.0));
    saved
}
