//! Tests how far back the agent looks, by finding the deepest span of lags that cannot be dropped.

use super::fit_cache::FitCache;
use crate::compute::Precision;
use crate::{Correction, Result};

#[derive(Debug, Clone, Copy)]
pub struct NeededSpan {
    /// This is an index into `Units::spans`.
    pub span: usize,
    pub ln_level: f64,
}

/// Finds at most one span of states and one of actions. Each kind is tested given all of the other.
pub fn history(
    fit_cache: &FitCache,
    significance: f64,
    correction: Correction,
) -> Result<Vec<NeededSpan>> {
    let FitCache {
        units, evidence, ..
    } = fit_cache;
    let mut needed: Vec<NeededSpan> = Vec::new();
    if units.spans.is_empty() {
        return Ok(needed);
    }
    let shares = if correction == Correction::None {
        1
    } else {
        units.spans.len()
    };
    let ln_level = (significance / shares as f64).ln();
    let subsets: Vec<_> = (0..units.spans.len())
        .map(|span| units.without_spans(&units.all(), [span]))
        .collect();
    fit_cache.monitor.begin("dropping earlier steps", None);
    for (span, mut fit) in evidence
        .measure(&subsets, Precision::Single)?
        .into_iter()
        .enumerate()
    {
        let is_of_its_kind =
            |found: &NeededSpan| units.spans[found.span].of_actions == units.spans[span].of_actions;
        if needed.iter().any(is_of_its_kind) {
            continue;
        }
        let critical = evidence.unit_critical(fit.df, ln_level);
        if fit_cache.exact_refits
            && (fit.statistic - critical).abs() <= fit_cache.slack(fit.statistic)
        {
            fit = evidence.measure(&subsets[span..=span], Precision::Double)?[0];
        }
        if fit.converged
            && fit.df > 0
            && evidence.subset_ln_p(&subsets[span], &fit, ln_level)? < ln_level
        {
            needed.push(NeededSpan { span, ln_level });
        }
    }
    Ok(needed)
}
