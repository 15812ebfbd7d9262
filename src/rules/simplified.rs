//! The simplified rule: a unit is used when the policy without it is rejected, under Bonferroni's
//! or Holm's correction.

use std::collections::HashMap;

use super::fit_cache::FitCache;
use crate::design::Subset;
use crate::families::Fit;
use crate::{Correction, Result};

#[derive(Debug, Clone, Copy)]
pub struct DropOne {
    pub fit: Fit,
    pub ln_p: f64,
    pub ln_level: f64,
    /// The statistic that would just reach the level.
    pub critical: f64,
    pub used: bool,
}

pub fn simplified(
    fit_cache: &mut FitCache,
    significance: f64,
    correction: Correction,
) -> Result<Vec<DropOne>> {
    let units = fit_cache.units;
    let subsets: Vec<Subset> = (0..units.len()).map(|unit| units.all_but(unit)).collect();
    fit_cache.monitor.begin("dropping each unit", None);
    fit_cache.fit(subsets.iter().cloned())?;
    let first = judge(fit_cache, &subsets, significance, correction);
    fit_cache.settle(subsets.iter().zip(first.iter().map(|test| test.critical)))?;
    Ok(judge(fit_cache, &subsets, significance, correction))
}

fn judge(
    fit_cache: &FitCache,
    subsets: &[Subset],
    significance: f64,
    correction: Correction,
) -> Vec<DropOne> {
    let evidence = fit_cache.evidence;
    let unjudged = |(unit, fit): (usize, Fit)| {
        let is_evidence = fit.converged && fit.df > 0;
        let ln_p = if is_evidence {
            evidence.unit_ln_p(unit, &fit)
        } else {
            0.0
        };
        DropOne {
            fit,
            ln_p,
            ln_level: 0.0,
            critical: 0.0,
            used: false,
        }
    };
    let fits = subsets.iter().filter_map(|subset| fit_cache.get(subset));
    let mut tests: Vec<DropOne> = fits.enumerate().map(unjudged).collect();
    let mut strongest_first: Vec<&mut DropOne> = tests.iter_mut().collect();
    strongest_first.sort_by(|a, b| a.ln_p.total_cmp(&b.ln_p));
    let mut rejected = 0;
    let mut critical = HashMap::new();
    for test in strongest_first {
        let shares = match correction {
            Correction::Bonferroni => subsets.len(),
            // Each rejected test gives its share to those that remain.
            Correction::Holm => subsets.len() - rejected,
            Correction::None => 1,
        };
        test.ln_level = significance.ln() - (shares as f64).ln();
        let compute = || evidence.unit_critical(test.fit.df, test.ln_level);
        test.critical = *critical
            .entry((test.fit.df, shares))
            .or_insert_with(compute);
        test.used = test.ln_p < test.ln_level;
        rejected += usize::from(test.used);
    }
    tests
}
