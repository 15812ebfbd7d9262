//! One run from log to report: fit the full policy, check its assumptions, and apply a rule.

mod advice;
mod agents;
mod limits;
mod robust;
mod validate;

use std::f64::consts::{LN_2, LN_10};

use advice::Findings;
pub use agents::identify_agents;

use crate::base::error::refuse;
use crate::base::linalg::Matrix;
use crate::compute::Backend;
use crate::fit::neural::Neural;
use crate::fit::{self, Fitter, Linear, Space, Steps, Survey};
use crate::model::Family;
use crate::options::spelling;
use crate::report::{self, Report, UnitResult, Verdict};
use crate::rules::{self, Answer, DropOne, Ledger, Posterior, Threshold};
use crate::{Correction, Log, Monitor, Policy, Result, Rule, Search, Settings, Test};

const DEFAULT_MAX_FITS: u64 = 100_000;

/// Finds the units that the logged policy uses.
pub fn identify(log: &Log, settings: &Settings, monitor: &Monitor) -> Result<Report> {
    if log.options.by.is_some() {
        refuse!(
            Usage,
            "this log was opened with `by`; call identify_agents for an answer per agent"
        );
    }
    settings.validate()?;
    identify_on(
        log,
        settings,
        &Backend::new(
            settings.backend,
            limits::rough_flops(log, settings),
            monitor,
        )?,
    )
}

/// What a rule made of the fits.
struct Decision {
    tests: Vec<DropOne>,
    answer: Answer,
    posterior: Option<Posterior>,
}

/// The settings must be valid.
pub(crate) fn identify_on(log: &Log, settings: &Settings, backend: &Backend) -> Result<Report> {
    let steps = Steps::new(log, settings, backend.clone())?;
    limits::check_before_reading(&steps)?;
    let survey = Survey::new(&steps)?;
    let space = Space::new(&steps, &survey)?;
    limits::check_rows(&steps, &survey, &space)?;
    limits::check_search(&steps, &survey, &space)?;
    let mut findings = Findings::new(&steps, &survey, &space)?;
    let (network, linear);
    let (fitter, threshold, weights): (&dyn Fitter, _, _) = if settings.policy == Policy::Neural {
        network = Neural::new(&steps, &survey, &space)?;
        findings.rows_used = network.rows_used();
        (
            &network,
            if settings.test == Test::Lr {
                chi_square(settings, survey.rows())
            } else {
                Threshold::Normal
            },
            Matrix::zeros(0, 0),
        )
    } else {
        linear = fit::linear(&steps, &survey, &space)?;
        examine(linear.as_ref(), &mut findings)?;
        (
            linear.as_ref(),
            chi_square(settings, survey.rows()),
            linear.whitened_weights(),
        )
    };
    let mut ledger = Ledger::new(
        fitter,
        &space,
        &backend.monitor,
        threshold,
        settings.policy != Policy::Neural,
    );
    let decision = decide(&mut ledger, &findings, &weights)?;
    Ok(report(&ledger, &findings, decision))
}

fn chi_square(settings: &Settings, rows: usize) -> Threshold {
    Threshold::ChiSquare {
        design_effect: 1.0,
        margin: (2.0 * rows as f64 * settings.min_effect).sqrt(),
    }
}

/// Checks the full fit's assumptions, and runs the robust test if they or the user call for it.
fn examine(fit: &dyn Linear, findings: &mut Findings) -> Result<()> {
    let Findings {
        steps,
        survey,
        space,
        ..
    } = *findings;
    let checks = fit::checks::check(steps, space, fit);
    let wanted = match steps.settings.test {
        Test::Auto => checks.dependence.terms.is_some(),
        test => test == Test::Robust,
    };
    findings.robust = wanted
        .then(|| robust::test(steps, survey.rows(), space, fit, &checks.dependence))
        .transpose()?;
    findings.checks = Some(checks);
    Ok(())
}

fn is_exhaustive(settings: &Settings) -> bool {
    settings.rule != Rule::Simplified
        && (settings.search == Some(Search::Exhaustive) || settings.policy == Policy::Neural)
}

fn decide(ledger: &mut Ledger, findings: &Findings, weights: &Matrix) -> Result<Decision> {
    let (settings, units) = (findings.steps.settings, findings.space.units.len());
    let flipped = findings.robust.as_ref().map(|robust| &robust.ln_p[..]);
    let tests = rules::simplified(ledger, settings.significance, settings.correction, flipped)?;

    let design_effect = findings
        .robust
        .as_ref()
        .and_then(|robust| robust.design_effect)
        .unwrap_or(1.0);
    if let Threshold::ChiSquare {
        design_effect: divisor,
        ..
    } = &mut ledger.threshold
    {
        *divisor = design_effect;
    }
    ledger.set_level(
        settings.significance.ln()
            - if settings.correction == Correction::None {
                0.0
            } else {
                units as f64 * LN_2
            },
    );
    let exhaustive = is_exhaustive(settings);
    ledger.max_fits = settings.max_fits.unwrap_or(if exhaustive {
        u64::MAX
    } else {
        DEFAULT_MAX_FITS
    }) as usize;
    let mut posterior = None;
    let mut answer = match settings.rule {
        Rule::Simplified => {
            let mut used = findings.space.units.all();
            tests
                .iter()
                .enumerate()
                .for_each(|(unit, test)| used.set(unit, test.used));
            Answer {
                sets: vec![used],
                ..Answer::default()
            }
        }
        Rule::Combinatorial if exhaustive => rules::exhaustive(
            ledger,
            settings.keep_subsets && 1 << units <= report::MAX_SAVED_SUBSETS,
        )?,
        Rule::Combinatorial => rules::pruned(ledger, weights)?,
        Rule::Bayesian => {
            let found = posterior.insert(rules::posterior(
                ledger,
                findings.survey.rows(),
                design_effect,
                exhaustive,
                weights,
            )?);
            Answer {
                sets: found.sets[..found.tied]
                    .iter()
                    .map(|(set, _)| set.clone())
                    .collect(),
                cut_short: found.cut_short,
                visited: None,
            }
        }
    };
    answer
        .sets
        .sort_by_cached_key(|set| (set.count_ones(..), set.ones().collect::<Vec<_>>()));
    Ok(Decision {
        tests,
        answer,
        posterior,
    })
}

fn report(
    ledger: &Ledger,
    findings: &Findings,
    Decision {
        tests,
        answer,
        posterior,
    }: Decision,
) -> Report {
    let Findings {
        steps,
        survey,
        space,
        ..
    } = *findings;
    let (settings, summary, neural) = (
        steps.settings,
        ledger.fitter.summary(),
        steps.settings.policy == Policy::Neural,
    );
    let held_out = neural && settings.test != Test::Lr;
    let result = |(unit, test): (usize, &DropOne)| UnitResult {
        name: space.units.names[unit].clone(),
        statistic: test.fit.statistic,
        df: (!held_out).then_some(test.fit.df),
        p_value: test.ln_p.exp(),
        log10_p: test.ln_p / LN_10,
        effect: test.fit.effect,
        verdict: match test.fit.df {
            0 if space.is_constant(unit) => Verdict::Constant,
            0 => Verdict::Redundant,
            _ if test.used => Verdict::Used,
            _ => Verdict::NoEvidence,
        },
        level: test.ln_level.exp(),
        inclusion: posterior
            .as_ref()
            .map(|posterior| posterior.inclusion[unit]),
    };
    let units: Vec<UnitResult> = tests.iter().enumerate().map(result).collect();
    let outputs = match neural {
        true => (0..summary.weights.nrows())
            .map(|unit| format!("hidden {unit}"))
            .collect(),
        false => survey
            .outputs(steps)
            .into_iter()
            .filter_map(|(name, row)| row.map(|_| name))
            .collect(),
    };
    Report {
        schema: report::SCHEMA,
        rows: survey.rows(),
        episodes: steps.log.episodes(),
        policy: if neural {
            "neural"
        } else if steps.family == Family::Boltzmann {
            "boltzmann"
        } else {
            "gaussian"
        }
        .into(),
        rule: spelling(&settings.rule),
        test: if held_out {
            "held_out"
        } else if findings.robust.is_some() {
            "robust"
        } else {
            "lr"
        }
        .into(),
        backend: report::BackendUsed {
            kind: if steps.backend.is_gpu() { "gpu" } else { "cpu" },
            device: steps.backend.device_name(),
        },
        log_likelihood: summary.log_likelihood,
        identified: answer
            .sets
            .iter()
            .map(|set| space.units.names_of(set))
            .collect(),
        complete: answer.cut_short.is_none()
            && summary.converged
            && ledger.fits().values().all(|fit| fit.converged),
        subsets_fitted: answer.visited.unwrap_or(ledger.fits().len() as u64),
        warnings: findings.warnings(ledger, &units, &answer),
        units,
        significance: settings.significance,
        design_effect: findings
            .robust
            .as_ref()
            .and_then(|robust| robust.design_effect),
        reference_action: survey
            .choices
            .as_ref()
            .filter(|_| !neural)
            .map(|choices| choices.names[0].clone()),
        posterior: posterior.map(|posterior| report::BestSets::new(&posterior, &space.units)),
        weights: report::Weights::new(steps, space, summary, outputs),
        log: report::LogSummary::new(steps.log),
        command: report::command(steps.log, settings),
        panel_margin: findings
            .checks
            .as_ref()
            .map_or(0.0, |checks| checks.panel_margin),
        settings: settings.clone(),
        subsets: if settings.keep_subsets {
            report::saved_subsets(ledger, &answer)
        } else {
            Vec::new()
        },
        answer_masks: answer.sets,
    }
}
