//! The combinatorial rule by visiting all 2^d subsets.

use super::{Answer, Ledger, Stop, stopped, toggled};
use crate::Result;
use crate::base::error::refuse;
use crate::fit::Precision;
use crate::model::Subset;

/// The most units whose subsets can all be kept in the ledger.
pub const MAX_KEPT_UNITS: usize = 22;
/// The most for a family that can sweep through subsets without keeping them.
pub const MAX_SWEPT_UNITS: usize = 32;
const BATCH: usize = 8192;

/// With `keep`, every subset goes into the ledger.
pub fn exhaustive(ledger: &mut Ledger, keep: bool) -> Result<Answer> {
    let units = ledger.space.units.len();
    let mut answer = Answer::default();
    let mut swept = false;
    if !keep && ledger.max_fits as u64 >= 1 << units {
        answer.cut_short = stopped(sweep(ledger, &mut answer.sets).map(|done| {
            swept = done;
            None
        }))?;
    }
    if swept {
        answer.visited = Some(1 << units);
    } else if answer.cut_short.is_none() {
        answer.cut_short = stopped(fit_all(ledger))?;
        let fitted: Vec<Subset> = ledger.fits().keys().cloned().collect();
        answer.sets = fitted
            .into_iter()
            .filter(|subset| ledger.proves_answer(subset))
            .collect();
    }
    Ok(answer)
}

/// Smallest subsets first, so that a search cut short has proven every answer among those it reached.
pub fn fit_all(ledger: &mut Ledger) -> Result<Option<Stop>> {
    let units = ledger.space.units.len();
    if units > MAX_KEPT_UNITS {
        refuse!(
            Limit,
            "these units are grouped, tied or per action, so an exhaustive search is limited to {MAX_KEPT_UNITS} of them, not {units}. --search pruned gives the same answer"
        );
    }
    let mut masks: Vec<usize> = (0..1 << units).collect();
    masks.sort_by_key(|mask| mask.count_ones());
    ledger.monitor.begin(
        "fitting subsets",
        Some((masks.len() - ledger.fits().len()) as u64),
    );
    for batch in masks.chunks(BATCH) {
        if !ledger.decide(
            &batch
                .iter()
                .map(|&mask| Subset::with_capacity_and_blocks(units, [mask]))
                .collect::<Vec<_>>(),
        )? {
            return Ok(Some(Stop::MaxFits));
        }
    }
    Ok(None)
}

/// False if the family cannot sweep these units. The kernel's candidates are all checked exactly.
fn sweep(ledger: &mut Ledger, sets: &mut Vec<Subset>) -> Result<bool> {
    let units = ledger.space.units.len();
    let critical: Vec<f64> = (0..=ledger.space.df(&Subset::with_capacity(units)))
        .map(|df| ledger.critical(df))
        .collect();
    let Some(mut candidates) = ledger.fitter.sweep(&critical)? else {
        return Ok(false);
    };
    // Most candidates hold a unit that is plainly needless. Trying the weakest units first finds it
    // in a fit or two, and such fits are not worth recording.
    let mut order: Vec<usize> = (0..units).collect();
    let strength = |unit: usize| {
        ledger
            .get(&ledger.space.units.all_but(unit))
            .map_or(0.0, |fit| fit.statistic)
    };
    order.sort_by(|&a, &b| strength(a).total_cmp(&strength(b)));
    for unit in order {
        let mut survivors = Vec::new();
        for batch in candidates.chunks(BATCH) {
            let (holding, others): (Vec<&Subset>, Vec<&Subset>) =
                batch.iter().partition(|candidate| candidate.contains(unit));
            let fits = ledger.fitter.fit(
                &holding
                    .iter()
                    .map(|candidate| toggled(candidate, unit))
                    .collect::<Vec<_>>(),
                Precision::Single,
            )?;
            let needed = holding
                .into_iter()
                .zip(fits)
                .filter(|(_, fit)| fit.statistic + ledger.slack(fit.statistic) > critical[fit.df]);
            survivors.extend(
                needed
                    .map(|(candidate, _)| candidate)
                    .chain(others)
                    .cloned(),
            );
        }
        candidates = survivors;
    }
    for batch in candidates.chunks(BATCH / units) {
        let neighbours = batch
            .iter()
            .flat_map(|candidate| candidate.ones().map(|unit| toggled(candidate, unit)));
        ledger.decide(&neighbours.chain(batch.iter().cloned()).collect::<Vec<_>>())?;
        sets.extend(
            batch
                .iter()
                .filter(|candidate| ledger.proves_answer(candidate))
                .cloned(),
        );
    }
    Ok(true)
}
