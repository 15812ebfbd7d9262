//! The combinatorial rule for a policy whose fits are costly, and do not bound each other.
//!
//! If the policy fails without one unit, so does every subset that lacks it. Only the other units
//! are searched.

use super::answer::{Answer, Stop, minimal, stopped, subset_of, toggled};
use super::fit_cache::FitCache;
use crate::Result;
use crate::design::Subset;

/// Visits every subset that holds the needed units.
pub fn supersets(fit_cache: &mut FitCache) -> Result<Answer> {
    let needed = needed(fit_cache);
    let cut_short = stopped(fit_supersets(fit_cache, &needed))?;
    let mut sets: Vec<Subset> = fit_cache.fits().keys().cloned().collect();
    sets.retain(|subset| proves_answer(fit_cache, subset, &needed));
    Ok(Answer {
        sets,
        cut_short,
        visited: None,
    })
}

fn needed(fit_cache: &mut FitCache) -> Subset {
    let units = fit_cache.units;
    let is_needed = |&unit: &usize| fit_cache.rejected(&units.all_but(unit)) == Some(true);
    subset_of(units, (0..units.len()).filter(is_needed))
}

/// This is [`FitCache::proves_answer`], except that a needed unit needs no second proof.
fn proves_answer(fit_cache: &mut FitCache, subset: &Subset, needed: &Subset) -> bool {
    let is_accepted = needed.is_subset(subset) && fit_cache.rejected(subset) == Some(false);
    let mut others = subset.difference(needed);
    is_accepted && others.all(|unit| fit_cache.rejected(&toggled(subset, unit)) == Some(true))
}

/// Fits the supersets in order of size. One that holds an accepted subset cannot be minimal, and is
/// left out.
fn fit_supersets(fit_cache: &mut FitCache, needed: &Subset) -> Result<Option<Stop>> {
    let mut accepted: Vec<Subset> = Vec::new();
    let mut level = vec![needed.clone()];
    while !level.is_empty() {
        if !fit_cache.decide(&level)? {
            return Ok(Some(Stop::MaxFits));
        }
        accepted.extend(level.extract_if(.., |subset| fit_cache.rejected(subset) == Some(false)));
        let larger = |subset: &Subset| {
            subset
                .zeroes()
                .map(|unit| toggled(subset, unit))
                .collect::<Vec<_>>()
        };
        level = level.iter().flat_map(larger).collect();
        level.sort();
        level.dedup();
        level.retain(|subset| !accepted.iter().any(|smaller| smaller.is_subset(subset)));
    }
    Ok(None)
}

/// Finds each set by backward elimination, as in Gunopulos and others' dualise and advance (2003).
/// Any further set lacks a member of each known one, so it is sought in the complement of a minimal
/// hitting set of those.
pub fn backward(fit_cache: &mut FitCache) -> Result<Answer> {
    let mut sets = Vec::new();
    let cut_short = stopped(advance(fit_cache, &mut sets))?;
    Ok(Answer {
        sets,
        cut_short,
        visited: None,
    })
}

fn advance(fit_cache: &mut FitCache, sets: &mut Vec<Subset>) -> Result<Option<Stop>> {
    let (all, needed) = (fit_cache.units.all(), needed(fit_cache));
    let mut hitting = vec![fit_cache.units.none()];
    loop {
        let starts = Vec::from_iter(hitting.iter().map(|dropped| &all ^ dropped));
        if !fit_cache.decide(&starts)? {
            return Ok(Some(Stop::MaxFits));
        }
        let Some(mut kept) = starts
            .into_iter()
            .find(|start| fit_cache.rejected(start) == Some(false))
        else {
            return Ok(None);
        };
        if let Some(stop) = eliminate(fit_cache, &mut kept, &needed)? {
            return Ok(Some(stop));
        }
        hitting = extend_hitting_sets(&hitting, &(&kept ^ &needed));
        sets.push(kept);
    }
}

/// The minimal sets that meet `set`, and that hold one of `hitting` (Berge's step).
fn extend_hitting_sets(hitting: &[Subset], set: &Subset) -> Vec<Subset> {
    let extended = |known: &Subset| match known.is_disjoint(set) {
        true => Vec::from_iter(set.ones().map(|unit| toggled(known, unit))),
        false => vec![known.clone()],
    };
    minimal(hitting.iter().flat_map(extended).collect())
}

/// Drops the weakest units for as long as the rest explain the log.
fn eliminate(fit_cache: &mut FitCache, kept: &mut Subset, needed: &Subset) -> Result<Option<Stop>> {
    let units = fit_cache.units;
    let mut open: Vec<usize> = kept.difference(needed).collect();
    let effect = |unit: usize| {
        fit_cache
            .get(&units.all_but(unit))
            .map_or(0.0, |fit| fit.effect)
    };
    open.sort_by(|&a, &b| effect(a).total_cmp(&effect(b)));
    loop {
        let before = open.len();
        if !drop_some(fit_cache, kept, &open)? {
            return Ok(Some(Stop::MaxFits));
        }
        open.retain(|&unit| kept.contains(unit));
        // Each unit that is left has then failed to leave this very set.
        if open.len() == before {
            return Ok(None);
        }
    }
}

/// Drops all of `candidates` if it can, and otherwise tries each half. Returns false if the fits
/// ran out.
fn drop_some(fit_cache: &mut FitCache, kept: &mut Subset, candidates: &[usize]) -> Result<bool> {
    let mut smaller = kept.clone();
    for &unit in candidates {
        smaller.remove(unit);
    }
    if !fit_cache.decide(std::slice::from_ref(&smaller))? {
        return Ok(false);
    }
    if fit_cache.rejected(&smaller) == Some(false) {
        *kept = smaller;
    } else if candidates.len() > 1 {
        let (weaker, stronger) = candidates.split_at(candidates.len() / 2);
        return Ok(drop_some(fit_cache, kept, weaker)? && drop_some(fit_cache, kept, stronger)?);
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::compute::tests::config;

    proptest! {
        #![proptest_config(config(64))]

        #[test]
        fn the_hitting_sets_are_those_of_a_full_search(sets in prop::collection::vec(0..64usize, 1..6)) {
            let subset = |bits: usize| Subset::with_capacity_and_blocks(6, [bits]);
            let found = sets.iter().fold(vec![subset(0)], |all, &bits| extend_hitting_sets(&all, &subset(bits)));
            let hits = |bits: usize| sets.iter().all(|set| set & bits != 0);
            let is_minimal = |&bits: &usize| {
                hits(bits) && subset(bits).ones().all(|unit| !hits(bits ^ (1 << unit)))
            };
            assert_eq!(found, Vec::from_iter((0..64).filter(is_minimal).map(subset)));
        }
    }
}
