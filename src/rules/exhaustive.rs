//! The combinatorial rule by visiting all 2^d subsets.

use super::answer::{Answer, Stop, stopped, toggled};
use super::fit_cache::FitCache;
use super::pruned::pruned;
use crate::compute::Precision;
use crate::design::Subset;
use crate::families::{Fit, MAX_KEPT_UNITS};
use crate::{Error, Result};

const BATCH: usize = 8192;

pub fn exhaustive(
    fit_cache: &mut FitCache,
    keeps_every_fit: bool,
    max_pruned_fits: usize,
) -> Result<Answer> {
    let units = fit_cache.units.len();
    if !keeps_every_fit && fit_cache.max_fits as u64 >= 1 << units {
        let mut sets = Vec::new();
        match sweep(fit_cache, &mut sets) {
            Ok(true) => {
                return Ok(Answer {
                    sets,
                    cut_short: None,
                    visited: Some(1 << units),
                });
            }
            Ok(false) => {}
            Err(Error::Interrupted) => {
                return Ok(Answer {
                    sets,
                    cut_short: Some(Stop::Interrupted),
                    visited: None,
                });
            }
            Err(other) => return Err(other),
        }
    }
    if units > MAX_KEPT_UNITS {
        // The plan counted on a sweep, which the fit has ruled out. Pruning finds the same sets.
        fit_cache.max_fits = max_pruned_fits;
        return pruned(fit_cache);
    }
    let cut_short = stopped(fit_all(fit_cache))?;
    let mut sets: Vec<Subset> = fit_cache.fits().keys().cloned().collect();
    sets.retain(|subset| fit_cache.proves_answer(subset));
    Ok(Answer {
        sets,
        cut_short,
        visited: None,
    })
}

/// Fits the smallest subsets first, so that a search cut short has proven every answer that it
/// reached.
pub fn fit_all(fit_cache: &mut FitCache) -> Result<Option<Stop>> {
    let units = fit_cache.units.len();
    let mut masks: Vec<usize> = (0..1 << units).collect();
    masks.sort_by_key(|mask| mask.count_ones());
    let new = masks.len() - fit_cache.fits().len();
    fit_cache.monitor.begin("fitting subsets", Some(new as u64));
    let subset = |&mask: &usize| Subset::with_capacity_and_blocks(units, [mask]);
    for batch in masks.chunks(BATCH) {
        let subsets: Vec<Subset> = batch.iter().map(subset).collect();
        if !fit_cache.decide(&subsets)? {
            return Ok(Some(Stop::MaxFits));
        }
    }
    Ok(None)
}

/// Returns false if the family cannot sweep these units. The kernel's candidates are all checked
/// exactly.
fn sweep(fit_cache: &mut FitCache, sets: &mut Vec<Subset>) -> Result<bool> {
    let units = fit_cache.units;
    let most_df = fit_cache.fitted.df(&units.none());
    let critical: Vec<f64> = (0..=most_df).map(|df| fit_cache.critical(df)).collect();
    let Some(mut candidates) = fit_cache.fitted.sweep(&critical)? else {
        return Ok(false);
    };
    // Most candidates hold a unit that is plainly needless. Trying the weakest units first finds it
    // in a fit or two, and such fits are not worth recording.
    let strength = |unit: usize| {
        fit_cache
            .get(&units.all_but(unit))
            .map_or(0.0, |fit| fit.statistic)
    };
    let mut weakest_first: Vec<usize> = (0..units.len()).collect();
    weakest_first.sort_by(|&a, &b| strength(a).total_cmp(&strength(b)));
    for unit in weakest_first {
        candidates = without_needless(fit_cache, &candidates, unit, &critical)?;
    }
    for batch in candidates.chunks(BATCH / units.len()) {
        let neighbours = batch
            .iter()
            .flat_map(|set| set.ones().map(|unit| toggled(set, unit)));
        let needed: Vec<Subset> = neighbours.chain(batch.iter().cloned()).collect();
        fit_cache.decide(&needed)?;
        sets.extend(
            batch
                .iter()
                .filter(|set| fit_cache.proves_answer(set))
                .cloned(),
        );
    }
    Ok(true)
}

/// Leaves out the candidates that hold `unit` and surely pass without it.
fn without_needless(
    fit_cache: &FitCache,
    candidates: &[Subset],
    unit: usize,
    critical: &[f64],
) -> Result<Vec<Subset>> {
    let may_be_rejected =
        |fit: &Fit| fit.statistic + fit_cache.slack(fit.statistic) > critical[fit.df];
    let mut survivors = Vec::new();
    for batch in candidates.chunks(BATCH) {
        let (holding, others): (Vec<&Subset>, Vec<&Subset>) =
            batch.iter().partition(|set| set.contains(unit));
        let without: Vec<Subset> = holding.iter().map(|set| toggled(set, unit)).collect();
        let fits = fit_cache.evidence.measure(&without, Precision::Single)?;
        let needing = holding
            .into_iter()
            .zip(fits)
            .filter(|(_, fit)| may_be_rejected(fit));
        survivors.extend(needing.map(|(set, _)| set).chain(others).cloned());
    }
    Ok(survivors)
}
