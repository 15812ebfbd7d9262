//! The report stage, which fits the identified policy, withholds the fallen claims and sizes the
//! effects.

use std::sync::Arc;

use super::claims::check_absence;
use crate::Result;
use crate::compare::AgentSample;
use crate::design::Subset;
use crate::diagnostics::{Context, Finding};
use crate::families::{ModelResiduals, sizes};
use crate::inference::select::objection_to_use;
use crate::plan::Plan;
use crate::report::{Analysis, Report, Responses, Source};
use crate::rules::Decision;

/// `plan` was tested, and `markov` is the same without lags for the agent's memory. `has_context`
/// says whether the fit gave residuals for the earlier stages to check.
pub fn report(
    [markov, plan]: [&Plan; 2],
    source: Source,
    mut findings: Vec<Finding>,
    mut decision: Decision,
    has_context: bool,
    is_running: bool,
) -> Result<Report> {
    let (data, settings, fitted) = (&plan.data, plan.settings, decision.fit_cache.fitted);
    let is_markov = std::ptr::eq(plan, markov);
    // The reported policy reads only the log's own features, even if the tests were given lags.
    let markov_fit = is_markov.then_some(fitted);
    let policy = |kept: &Subset| plan.family.policy(&markov.data, markov_fit, kept);

    let space = decision.space(&plan.criteria);
    // Without residuals from the fit, the forbidden units are checked on those of that policy.
    let is_checked = has_context || plan.forbidden.is_empty();
    let model = match &space {
        Some(kept) if is_running && !(settings.skips_policy && is_checked) => Some(policy(kept)?),
        _ => None,
    };
    if !is_checked && let Some(model) = &model {
        let context = Context::new(data, fitted, Arc::new(ModelResiduals::new(data, model)));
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
    if let Some(full) = &full {
        let effects = Vec::from_iter(decision.tests.iter().map(|test| test.fit.effect.max(0.0)));
        let sizes = sizes(data, full, fitted.summary(), &effects);
        analysis.sizes = Some((full.actions.clone(), sizes));
    }
    let mut report = Report::new(&analysis);

    if settings.compared_rows > 0 && is_running {
        let full = match full {
            Some(full) if is_markov => full,
            _ => policy(&markov.data.hypotheses.units.all())?,
        };
        let is_linear =
            fitted.scored().is_some() && settings.basis.is_none() && !report.has_misfit();
        let rows = settings.compared_rows;
        let sample = AgentSample::new([&markov.data, data], full, is_linear, &decision, rows)?;
        report.sample = Some(Box::new(sample));
    }
    report.responses = model.map(|model| Responses::new(&markov.data, &decision, model));
    report.space = space;
    Ok(report)
}
