//! Findings → the result.

use std::f64::consts::LN_10;

use super::command::command;
use super::doubts::doubts;
use super::findings::Findings;
use super::gate::Gate;
use super::log_summary::LogSummary;
use super::result::{
    BackendUsed, History, Posterior, Report, SCHEMA, UnitResult, Verdict, WeighedSet, Weights,
};
use super::warning::Warning;
use super::{advice, lineage};
use crate::Test;
use crate::design::{Subset, Units};
use crate::families::Fit;
use crate::options::spelling;
use crate::plan::MAX_SAVED_SUBSETS;
use crate::rules::{Decision, Masses};

const SETS_REPORTED: usize = 10;

impl Report {
    pub(crate) fn new(findings: &Findings) -> Self {
        let Findings {
            plan,
            data,
            summary,
            checks,
            decision,
            ..
        } = *findings;
        let Decision {
            ledger,
            answer,
            masses,
            ..
        } = decision;
        let settings = plan.settings;
        let log = data.executor.log;
        let backend = &data.executor.backend;
        let each_unit = (0..ledger.units.len()).map(|unit| unit_result(findings, unit));
        let units: Vec<UnitResult> = each_unit.collect();
        let doubts = doubts(findings);
        let highs: Vec<f64> = units.iter().map(|unit| unit.effect_high).collect();
        let one_of = decision.remainder.one_of.iter();
        Self {
            families: lineage::families(findings),
            gate: Gate::new(findings, &highs, doubts.iter().any(|own| own.taints_claims)),
            history: (log.lags() > 0).then(|| History {
                observations: decision.depth(false),
                actions: decision.depth(true),
            }),
            space: decision.space(&plan.inquiry),
            responses: None,
            doubtful: !doubts.is_empty(),
            doubts,
            sufficient: decision.remainder.sufficient,
            one_of: one_of.map(|group| ledger.units.names_of(group)).collect(),
            schema: SCHEMA,
            rows: data.rows(),
            episodes: log.episodes(),
            policy: plan.family.name().into(),
            rule: spelling(&settings.rule),
            test: findings.test.name.into(),
            backend: BackendUsed {
                kind: backend.kind(),
                device: backend.device_name(),
            },
            log_likelihood: summary.log_likelihood,
            identified: answer
                .sets
                .iter()
                .map(|set| ledger.units.names_of(set))
                .collect(),
            complete: is_complete(findings),
            subsets_fitted: answer.visited.unwrap_or(ledger.fits().len() as u64),
            warnings: advice::warnings(findings, &units),
            units,
            significance: settings.significance,
            design_effect: ledger.evidence.design_effect(),
            reference_action: findings.family.reference_action.clone(),
            posterior: masses
                .as_ref()
                .map(|masses| posterior(masses, ledger.units)),
            weights: weights(findings),
            log: LogSummary::new(log),
            command: command(log, settings),
            panel_margin: checks.map_or(0.0, |checks| checks.panel_margin),
            inflation: if settings.test == Test::Lr {
                summary.inflation
            } else {
                1.0
            },
            family: findings.family.clone(),
            method: findings.test.clone(),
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

fn is_complete(
    Findings {
        summary, decision, ..
    }: &Findings,
) -> bool {
    let all_converged =
        summary.converged && decision.ledger.fits().values().all(|fit| fit.converged);
    all_converged && decision.answer.cut_short.is_none()
}

fn unit_result(findings: &Findings, unit: usize) -> UnitResult {
    let hypotheses = &findings.data.hypotheses;
    let test = &findings.decision.tests[unit];
    let masses = findings.decision.masses.as_ref();
    let [low, high] = findings
        .decision
        .ledger
        .evidence
        .interval(unit, &test.fit, test.ln_level);
    // Where a test is stricter than its interval, the test counts.
    let most_low = match (test.used, test.fit.converged) {
        (true, _) => f64::INFINITY,
        (false, true) => findings.plan.settings.min_effect,
        (false, false) => 0.0,
    };
    UnitResult {
        name: hypotheses.units.names[unit].clone(),
        statistic: test.fit.statistic,
        df: findings.test.has_df.then_some(test.fit.df),
        p_value: test.ln_p.exp(),
        log10_p: test.ln_p / LN_10,
        effect: test.fit.effect,
        effect_low: low.min(most_low),
        effect_high: high,
        verdict: match test.fit.df {
            0 if hypotheses.is_constant(unit) => Verdict::Constant,
            0 => Verdict::Redundant,
            _ if test.used => Verdict::Used,
            _ => Verdict::NoEvidence,
        },
        level: test.ln_level.exp(),
        inclusion: masses.map(|masses| masses.inclusion[unit]),
    }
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
    Findings {
        data,
        family,
        summary,
        ..
    }: &Findings,
) -> Weights {
    let slopes = summary.weights.columns(0, data.terms());
    Weights {
        outputs: family.outputs.clone(),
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

/// Every fitted subset, or beyond the limit the answers and the drop-one tests.
fn saved_subsets(Decision { ledger, answer, .. }: &Decision) -> Vec<(Subset, Fit)> {
    let saves_all = ledger.fits().len() <= MAX_SAVED_SUBSETS && answer.visited.is_none();
    let is_wanted =
        |set: &Subset| saves_all || set.count_zeroes(..) <= 1 || answer.sets.contains(set);
    let wanted = ledger.fits().iter().filter(|(set, _)| is_wanted(set));
    let mut saved: Vec<(Subset, Fit)> = wanted.map(|(set, fit)| (set.clone(), *fit)).collect();
    saved.sort_by(|a, b| a.0.cmp(&b.0));
    saved
}
