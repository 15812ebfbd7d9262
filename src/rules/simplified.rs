//! The simplified rule: a unit is used when the policy without it is rejected.

use std::collections::HashMap;

use super::{Ledger, Threshold};
use crate::Result;
use crate::fit::Fit;
use crate::model::Subset;
use crate::options::Correction;

#[derive(Debug, Clone, Copy)]
pub struct DropOne {
    pub fit: Fit,
    pub ln_p: f64,
    pub ln_level: f64,
    /// The statistic that would just reach the level.
    pub critical: f64,
    pub used: bool,
}

/// `flipped` holds each unit's ln p from the robust test, if that is in use.
pub fn simplified(
    ledger: &mut Ledger,
    significance: f64,
    correction: Correction,
    flipped: Option<&[f64]>,
) -> Result<Vec<DropOne>> {
    let units = &ledger.space.units;
    let subsets: Vec<Subset> = (0..units.len()).map(|unit| units.all_but(unit)).collect();
    ledger.monitor.begin("dropping each unit", None);
    ledger.fit(subsets.iter().cloned())?;
    let first = judge(ledger, &subsets, significance, correction, flipped);
    ledger.settle(subsets.iter().zip(first.iter().map(|test| test.critical)))?;
    Ok(judge(ledger, &subsets, significance, correction, flipped))
}

fn judge(
    ledger: &Ledger,
    subsets: &[Subset],
    significance: f64,
    correction: Correction,
    flipped: Option<&[f64]>,
) -> Vec<DropOne> {
    let threshold = ledger.threshold;
    let p_value = |unit: usize, fit: &Fit| match (flipped, threshold) {
        (None, _) => threshold.ln_p(fit),
        (Some(_), _) if !fit.converged || fit.df == 0 => 0.0,
        // With a least effect, a unit must pass the flips and the raised threshold.
        (Some(flipped), Threshold::ChiSquare { margin, .. }) if margin > 0.0 => {
            flipped[unit].max(threshold.ln_p(fit))
        }
        (Some(flipped), _) => flipped[unit],
    };
    let fits = subsets
        .iter()
        .filter_map(|subset| ledger.get(subset))
        .enumerate();
    let mut tests: Vec<DropOne> = fits
        .map(|(unit, fit)| DropOne {
            fit,
            ln_p: p_value(unit, &fit),
            ln_level: 0.0,
            critical: 0.0,
            used: false,
        })
        .collect();
    let mut order: Vec<usize> = (0..tests.len()).collect();
    order.sort_by(|&a, &b| tests[a].ln_p.total_cmp(&tests[b].ln_p));
    // Holm's method gives each rejected test's share to those that remain.
    let (mut rejected, mut critical) = (0, HashMap::new());
    for unit in order {
        let shares = match correction {
            Correction::Bonferroni => subsets.len(),
            Correction::Holm => subsets.len() - rejected,
            Correction::None => 1,
        };
        let test = &mut tests[unit];
        test.ln_level = significance.ln() - (shares as f64).ln();
        test.critical = *critical
            .entry((test.fit.df, shares))
            .or_insert_with(|| threshold.critical(test.fit.df, test.ln_level));
        test.used = test.ln_p < test.ln_level;
        rejected += usize::from(test.used);
    }
    tests
}
