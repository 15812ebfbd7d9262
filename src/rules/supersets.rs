//! The combinatorial rule for a policy whose fits are dear, and do not bound each other.
//!
//! If the policy fails without one unit, so does every subset that lacks it. Only the other units
//! are searched.

use super::answer::{Answer, Stop, stopped, toggled};
use super::ledger::Ledger;
use crate::Result;
use crate::design::Subset;

/// Visits every subset that holds the needed units.
pub fn supersets(ledger: &mut Ledger) -> Result<Answer> {
    let needed = needed(ledger);
    let cut_short = stopped(fit_supersets(ledger, &needed))?;
    let mut sets: Vec<Subset> = ledger.fits().keys().cloned().collect();
    sets.retain(|subset| proves_answer(ledger, subset, &needed));
    Ok(Answer {
        sets,
        cut_short,
        visited: None,
    })
}

fn needed(ledger: &mut Ledger) -> Subset {
    let units = ledger.units;
    let mut needed = units.none();
    needed.extend(
        (0..units.len()).filter(|&unit| ledger.rejected(&units.all_but(unit)) == Some(true)),
    );
    needed
}

/// As [`Ledger::proves_answer`], but a needed unit needs no second proof.
fn proves_answer(ledger: &mut Ledger, subset: &Subset, needed: &Subset) -> bool {
    let is_accepted = needed.is_subset(subset) && ledger.rejected(subset) == Some(false);
    let mut others = subset.difference(needed);
    is_accepted && others.all(|unit| ledger.rejected(&toggled(subset, unit)) == Some(true))
}

/// By size. A subset that holds an accepted one cannot be minimal, and is left out.
fn fit_supersets(ledger: &mut Ledger, needed: &Subset) -> Result<Option<Stop>> {
    let mut accepted: Vec<Subset> = Vec::new();
    let mut level = vec![needed.clone()];
    while !level.is_empty() {
        if !ledger.decide(&level)? {
            return Ok(Some(Stop::MaxFits));
        }
        accepted.extend(level.extract_if(.., |subset| ledger.rejected(subset) == Some(false)));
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

/// Finds one set, by dropping the weakest units for as long as the rest explain the log.
pub fn backward(ledger: &mut Ledger) -> Result<Answer> {
    let mut kept = ledger.units.all();
    let needed = needed(ledger);
    let cut_short = stopped(eliminate(ledger, &mut kept, &needed))?;
    let is_proven = proves_answer(ledger, &kept, &needed);
    let may_be_others = kept != needed;
    Ok(Answer {
        sets: is_proven.then_some(kept).into_iter().collect(),
        cut_short: cut_short.or(Some(Stop::Backward { may_be_others })),
        visited: None,
    })
}

fn eliminate(ledger: &mut Ledger, kept: &mut Subset, needed: &Subset) -> Result<Option<Stop>> {
    let units = ledger.units;
    let mut open: Vec<usize> = needed.zeroes().collect();
    let effect = |unit: usize| {
        ledger
            .get(&units.all_but(unit))
            .map_or(0.0, |fit| fit.effect)
    };
    open.sort_by(|&a, &b| effect(a).total_cmp(&effect(b)));
    loop {
        let before = open.len();
        if !drop_some(ledger, kept, &open)? {
            return Ok(Some(Stop::MaxFits));
        }
        open.retain(|&unit| kept.contains(unit));
        // Each unit that is left has then failed to leave this very set.
        if open.len() == before {
            return Ok(None);
        }
    }
}

/// Drops all of `candidates` if it can, and otherwise tries each half. False if fits ran out.
fn drop_some(ledger: &mut Ledger, kept: &mut Subset, candidates: &[usize]) -> Result<bool> {
    let mut smaller = kept.clone();
    for &unit in candidates {
        smaller.remove(unit);
    }
    if !ledger.decide(std::slice::from_ref(&smaller))? {
        return Ok(false);
    }
    if ledger.rejected(&smaller) == Some(false) {
        *kept = smaller;
    } else if candidates.len() > 1 {
        let (weaker, stronger) = candidates.split_at(candidates.len() / 2);
        return Ok(drop_some(ledger, kept, weaker)? && drop_some(ledger, kept, stronger)?);
    }
    Ok(true)
}
