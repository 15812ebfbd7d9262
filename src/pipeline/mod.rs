//! One run: check the rows, fit, check the fit, test, challenge the claims, and report.
//!
//! A failed check may ask for fewer rows, for lags or for a network. The run then starts again from
//! that step, and keeps the finding for its report.

mod selection_bias;

use std::sync::Arc;

use self::selection_bias::check_selection;
use crate::base::error::if_possible;
use crate::compare::AgentSample;
use crate::compute::Devices;
use crate::design::{ActionKind, Subset};
use crate::diagnostics::{
    Check, Claim, Context, Finding, Remedy, Standard, challenge, curved_units, diagnose_fit,
    diagnose_rows, followed_units, missed_curve, missed_shape,
};
use crate::families::{Fitted, HeldOut, ModelResiduals, Successor, sizes};
use crate::inference::select::{objection_to_use, revisions};
use crate::plan::Plan;
use crate::report::{
    Analysis, Report, Responses, Source, UnitResult, Verdict, gpu_lost, gpu_unavailable,
    matrices_refused,
};
use crate::rules::{Decision, decide};
use crate::{Error, Result};

/// Leaving out some rows can bring others to light, but not without end.
const MOST_FILTERS: usize = 5;
/// Where weights diverge, every subset takes dozens of Newton steps, each at the cube of their number.
const MOST_DIVERGING_WEIGHTS: usize = 1000;

enum Outcome {
    /// After a network on per-action features, also the units that its residuals still follow.
    Answered(Box<Report>, Vec<usize>),
    /// A linear policy cannot be trusted on this log, and a network is ready. The finding's units are
    /// those in which the actions follow a curve. The network may have a log-likelihood to beat.
    NeedsNetwork(Box<Finding>, Option<f64>),
    /// The network predicts held-out rows worse than the linear policy that it was to replace.
    NetworkLost,
}

/// A run that moves on to a network chooses among `devices` again.
pub fn run(plan: Plan, devices: &Devices) -> Result<Report> {
    let source = Source::new(&plan.data);
    check_rows(plan, source, Vec::new(), devices)
}

/// Leaves out the rows that are no evidence. `earlier` holds the findings that have been remedied.
fn check_rows(
    plan: Plan,
    source: Source,
    mut earlier: Vec<Finding>,
    devices: &Devices,
) -> Result<Report> {
    let findings = diagnose_rows(&plan.data);
    let may_filter = plan.settings.takes_remedies() && earlier.len() < MOST_FILTERS;
    for finding in findings.iter().filter(|own| own.stands() && may_filter) {
        if let Remedy::FilterRows(filter) = &finding.remedy
            && let Some(log) = if_possible(filter.apply(&plan.data))?
            && let Some(filtered) = if_possible(plan.on(&log))?
        {
            drop(plan);
            earlier.push(finding.remedied());
            return check_rows(filtered, source, earlier, devices);
        }
    }
    earlier.extend(findings);
    choose_family(plan, source, earlier, devices)
}

/// A network starts without the linear policy's lags, which may only have made up for a curve.
fn choose_family(
    mut plan: Plan,
    source: Source,
    mut earlier: Vec<Finding>,
    devices: &Devices,
) -> Result<Report> {
    let mut gpu_failure = None;
    let mut losses = Vec::new();
    let mut refusal = None;
    let mut of_network: Option<(Box<Report>, Vec<usize>)> = None;
    loop {
        let outcome = attempt(&plan, &plan, source, earlier.clone()).or_else(|cause| {
            let (report, _) = of_network.take().ok_or(cause)?;
            Ok::<_, Error>(Outcome::Answered(report, Vec::new()))
        })?;
        losses.extend(plan.data.executor.backend.losses());
        refusal = refusal.or(plan.data.executor.backend.refused_matrices());
        match outcome {
            Outcome::NeedsNetwork(finding, to_beat) => {
                gpu_failure = plan.move_on(finding.cause.clone(), to_beat, devices)?;
                earlier.push(finding.remedied());
            }
            Outcome::NetworkLost => {
                plan = plan.on(plan.data.executor.log)?;
                plan.successor = Successor::Worse;
                earlier.pop();
            }
            Outcome::Answered(report, followed) if report.complete && !followed.is_empty() => {
                of_network = Some((report, followed));
                plan = plan.on(plan.data.executor.log)?;
                plan.successor = Successor::Weaker;
                earlier.pop();
            }
            Outcome::Answered(report, _) => {
                let better =
                    of_network.filter(|(own, followed)| !confirms_more(&report, own, followed));
                let mut report = better.map_or(report, |own| own.0);
                report.warn_once(gpu_failure.as_ref().map(gpu_unavailable));
                report.warn_once(losses.first().map(gpu_lost));
                report.warn_once(refusal.map(matrices_refused));
                return Ok(*report);
            }
        }
    }
}

/// A network learns each action's weights apart, and so can miss a weak feature that all of them share.
fn has_left_shared_weights(plan: &Plan) -> bool {
    let may_go_back = plan.departure.iter().any(|own| own.to_beat.is_some());
    // Only the better policy can show a forbidden unit to be absent.
    may_go_back && plan.forbidden.is_empty() && !plan.data.encoding.terms.shared().is_empty()
}

/// Whether it confirms every unit that the `network` does, and more. Each of those must be one that the
/// network's residuals have `followed`, with an effect that its interval allows.
fn confirms_more(linear: &Report, network: &Report, followed: &[usize]) -> bool {
    let is_used = |own: &UnitResult| own.verdict == Verdict::Used;
    let pairs = linear.units.iter().zip(&network.units).enumerate();
    let mut differing = pairs
        .filter(|(_, (a, b))| is_used(a) != is_used(b))
        .peekable();
    differing.peek().is_some()
        && differing.all(|(unit, (linear, network))| {
            is_used(linear) && followed.contains(&unit) && linear.effect <= network.effect_high
        })
}

/// `plan` is `markov`, the plan on the log's own features, or that with lags for the agent's memory.
fn attempt(
    plan: &Plan,
    markov: &Plan,
    source: Source,
    mut findings: Vec<Finding>,
) -> Result<Outcome> {
    let Plan {
        data,
        family,
        test,
        criteria,
        settings,
        ..
    } = plan;
    let has_network = markov.successor.is_ready();
    let needs_network = |finding: &Finding, context: Option<&Context>, to_beat: Option<f64>| {
        let finding = Finding {
            units: context.map(curved_units).unwrap_or_default(),
            ..finding.clone()
        };
        Ok(Outcome::NeedsNetwork(Box::new(finding), to_beat))
    };
    let too_large = |cause: &str| {
        let finding = Finding::failed(Check::Nonlinearity, cause.into(), "", Vec::new());
        needs_network(&finding, None, None)
    };

    let fitted = match family.fit(data, test.holds_out()) {
        Err(Error::Limit(_)) if has_network => {
            return too_large("its weights are too many to fit exactly");
        }
        outcome => outcome?,
    };
    let diverges = fitted.summary().separation.is_some();
    if has_network && diverges && family.describe(data).joint_weights > MOST_DIVERGING_WEIGHTS {
        return too_large("its weights are many, and the log sets no limit to some of them");
    }
    let is_markov = std::ptr::eq(plan, markov);
    let to_beat = plan.departure.as_ref().and_then(|own| own.to_beat);
    if is_markov && to_beat.is_some_and(|own| fitted.summary().log_likelihood < own) {
        return Ok(Outcome::NetworkLost);
    }
    // The held-out test is weaker than a linear policy's, so such a network must have a claim to stay.
    let is_no_better_than_linear = fitted
        .held_out()
        .is_some_and(HeldOut::is_no_better_than_linear);
    let unless_empty = |outcome: Outcome| match outcome {
        Outcome::Answered(report, _)
            if is_markov && to_beat.is_some() && is_no_better_than_linear && is_empty(&report) =>
        {
            Outcome::NetworkLost
        }
        outcome => outcome,
    };
    let context = fitted
        .residualiser()
        .map(|own| Context::new(data, fitted.as_ref(), own));
    let of_fit = context.as_ref().map(diagnose_fit).unwrap_or_default();
    for finding in revisions(&of_fit, has_network)
        .into_iter()
        .map(|at| &of_fit[at])
    {
        let Remedy::AddLags(lags) = finding.remedy else {
            let to_beat = expected_on_new_rows(plan, fitted.as_ref()).filter(|_| is_markov);
            let to_beat = to_beat.unwrap_or(f64::NEG_INFINITY);
            return needs_network(finding, context.as_ref(), Some(to_beat));
        };
        let are_choices = data.encoding.action_kind == ActionKind::Discrete;
        let base = &markov.data.executor;
        if settings.takes_remedies()
            && let Some(log) = if_possible(base.log.lagged(lags, are_choices, base.monitor()))?
            && let Some(lagged) = if_possible(markov.with_lags(&log))?
        {
            // Lags would absorb a drift, and hide it.
            let drift = of_fit
                .iter()
                .filter(|own| own.check == Check::Drift && own.stands());
            findings.extend(drift.cloned().chain([finding.remedied()]));
            drop(context);
            drop(fitted);
            return attempt(&lagged, markov, source, findings).map(unless_empty);
        }
    }
    findings.extend(of_fit);

    let evidence = test.examine(data, fitted.as_ref(), &findings)?;
    let mut decision = decide(
        criteria,
        fitted.as_ref(),
        evidence.as_ref(),
        data.executor.monitor(),
    )?;
    let is_running = data.executor.monitor().check().is_ok();

    let checked = findings.len();
    findings.extend(evidence.describe().too_few_clusters(&data.hypotheses.units));
    if let Some(context) = context.as_ref().filter(|_| settings.takes_remedies()) {
        let claims = decision.claims();
        let fallen = challenge(
            context,
            &findings,
            &claims,
            criteria.significance,
            match markov.successor {
                Successor::Weaker => Standard::Strict,
                _ if settings.names_policy() => Standard::Trusting,
                _ => Standard::Usual,
            },
        )?;
        findings.extend(fallen);
        if is_running {
            findings.extend(check_selection(plan, &claims)?);
        }
        if !settings.names_policy() && settings.min_effect == 0.0 {
            let mut missed = missed_units(context, &findings, checked, &claims);
            // A curve in a redundant unit is as much a curve in the others that determine it.
            missed.retain(|&unit| decision.tests[unit].fit.df > 0);
            decision.unconfirmed.extend(missed.iter().copied());
            findings.extend(
                (!missed.is_empty()).then(|| missed_curve(data, missed, context.is_linear())),
            );
        }
    }
    if let Some(context) = context.as_ref().filter(|_| is_running) {
        findings.extend(check_absence(plan, context, &decision)?);
    }
    let shows_shape = |own: &&Finding| {
        own.is_suspected && matches!(own.check, Check::Nonlinearity | Check::Heteroskedasticity)
    };
    if let Some(finding) = findings[checked..]
        .iter()
        .find(shows_shape)
        .filter(|_| has_network)
    {
        return needs_network(finding, context.as_ref(), None);
    }

    let space = decision.space(criteria);
    // The fitted policy reads the log's own features, whatever the tests were given besides.
    let is_checked = context.is_some() || plan.forbidden.is_empty();
    let is_wanted = is_running && !(settings.skips_policy && is_checked);
    let own_fit = Some(fitted.as_ref()).filter(|_| is_markov);
    let policy = |kept: &Subset| family.policy(&markov.data, own_fit, kept);
    let model = space
        .as_ref()
        .filter(|_| is_wanted)
        .map(policy)
        .transpose()?;
    if let Some(model) = model.as_ref().filter(|_| !is_checked) {
        let context = Context::new(
            data,
            fitted.as_ref(),
            Arc::new(ModelResiduals::new(data, model)),
        );
        findings.extend(check_absence(plan, &context, &decision)?);
    }

    if settings.takes_remedies() {
        decision.withhold(|unit| objection_to_use(&findings, unit).is_some());
    }
    let mut analysis = Analysis::new(plan, markov, source, &findings, &decision);
    analysis.is_unchecked = !is_running || !is_checked && model.is_none();
    let full = if is_running {
        fitted.model(data)?
    } else {
        None
    };
    let effects = Vec::from_iter(decision.tests.iter().map(|own| own.fit.effect.max(0.0)));
    analysis.sizes = full.as_ref().map(|own| {
        (
            own.actions.clone(),
            sizes(data, own, fitted.summary(), &effects),
        )
    });
    let mut report = Report::new(&analysis);
    if settings.compared_rows > 0 && is_running {
        let all = markov.data.hypotheses.units.all();
        let full = full
            .filter(|_| is_markov)
            .map_or_else(|| policy(&all), Ok)?;
        let is_linear =
            fitted.scored().is_some() && settings.basis.is_none() && !report.has_misfit();
        let sample = AgentSample::new(
            [&markov.data, data],
            full,
            is_linear,
            &decision,
            settings.compared_rows,
        )?;
        report.sample = Some(Box::new(sample));
    }
    report.responses = model.map(|model| Responses::new(&markov.data, &decision, model));
    report.space = space;
    let context = context.filter(|_| has_left_shared_weights(markov));
    let followed = context.map(|own| followed_units(&own, criteria.significance));
    Ok(unless_empty(Outcome::Answered(
        Box::new(report),
        followed.unwrap_or_default(),
    )))
}

fn is_empty(report: &Report) -> bool {
    report.complete && report.one_of.is_empty() && report.identified.iter().all(Vec::is_empty)
}

/// A linear policy's log-likelihood on new rows, if a network's is on the same scale. Akaike's estimate
/// is a nat less for each weight, and twice that leaves room for dependent steps.
fn expected_on_new_rows(Plan { data, .. }: &Plan, fitted: &dyn Fitted) -> Option<f64> {
    let summary = fitted.summary();
    let is_comparable = data.encoding.action_kind == ActionKind::Discrete
        && summary.separation.is_none()
        && data.executor.log.weighting.is_none();
    is_comparable.then(|| summary.log_likelihood - 2.0 * data.hypotheses.weights() as f64)
}

/// The unclaimed units in which the actions follow a curve. A linear policy that has failed its check,
/// among the first `checked` findings, can miss them. So can a network that confirms nothing.
fn missed_units(
    context: &Context,
    findings: &[Finding],
    checked: usize,
    claims: &[Claim],
) -> Vec<usize> {
    let of_curves = || {
        findings[..checked]
            .iter()
            .filter(|own| own.check == Check::Nonlinearity)
    };
    let has_fallen = |claim: &Claim| objection_to_use(findings, claim.units[0]).is_some();
    let mut units = if context.is_linear() && of_curves().any(Finding::stands) {
        curved_units(context)
    } else if !context.is_linear() && claims.iter().all(has_fallen) {
        let moved_on = of_curves().filter(|own| own.is_remedied);
        moved_on.flat_map(|own| own.units.clone()).collect()
    } else {
        Vec::new()
    };
    units.retain(|unit| !claims.iter().any(|own| own.units.contains(unit)));
    units
}

/// Looks for any shape that the fit has missed in the forbidden units that it does not claim.
fn check_absence(plan: &Plan, context: &Context, decision: &Decision) -> Result<Option<Finding>> {
    let mut unclaimed = plan.forbidden.clone();
    unclaimed.retain(|&unit| !decision.tests[unit].used);
    missed_shape(context, &unclaimed, plan.settings.min_effect)
}

/// Whether the checks that need no test would make a run move on to a network.
pub fn leaves_family(
    Plan {
        data,
        family,
        successor,
        departure,
        ..
    }: &Plan,
) -> Result<bool> {
    if !successor.is_ready() {
        return Ok(departure.is_some());
    }
    let fitted = family.fit(data, false)?;
    let context = fitted
        .residualiser()
        .map(|own| Context::new(data, fitted.as_ref(), own));
    let findings = context.as_ref().map(diagnose_fit).unwrap_or_default();
    Ok(findings
        .iter()
        .any(|own| own.stands() && own.remedy == Remedy::Network))
}
