//! What the units that pass alone leave unexplained, and which others must make up for it.
//!
//! Of two nearly equal features neither passes alone, though the pair cannot be dropped.

use std::collections::HashMap;

use statrs::function::factorial::ln_binomial;

use super::ledger::Ledger;
use crate::Result;
use crate::compute::Precision;
use crate::design::Subset;
use crate::families::Fit;

/// Among more units than this, the likeliest few are tried first, since small groups fit quickly.
const MOST_UNSORTED: usize = 32;
const SHORTLIST_GROWTH: usize = 4;

#[derive(Debug, Default)]
pub struct Remainder {
    /// Whether the claimed units explain the log as well as all do. None if no test could tell.
    pub sufficient: Option<bool>,
    /// If they do not, groups of other units that cannot be dropped whole. No two overlap.
    pub one_of: Vec<Subset>,
    /// What they lose then, as a share of what no units lose. Zero unless it was weighed.
    pub share: f64,
}

/// The claims are tested as a set at `ln_level`. Up to `max_fits` more fits narrow the groups.
pub fn remainder(
    ledger: &Ledger,
    claimed: &Subset,
    ln_level: f64,
    max_fits: usize,
    weighs: bool,
) -> Result<Remainder> {
    let untestable = ledger.untestable();
    let mut open = claimed | &untestable;
    open.toggle_range(..);
    let hypotheses = ledger.fitted.hypotheses();
    let open: Vec<usize> = open
        .ones()
        .filter(|&unit| !hypotheses.is_constant(unit))
        .collect();
    let mut search = Search {
        ledger,
        weighs,
        ln_level,
        candidates: open.len(),
        fits_left: max_fits,
        verdicts: HashMap::new(),
    };
    search.run(open, untestable.is_clear())
}

struct Search<'l, 'a> {
    ledger: &'l Ledger<'a>,
    weighs: bool,
    ln_level: f64,
    candidates: usize,
    fits_left: usize,
    /// For each group that was dropped: the fit, and whether that was rejected.
    verdicts: HashMap<Vec<usize>, (Fit, bool)>,
}

impl Search<'_, '_> {
    fn run(&mut self, mut open: Vec<usize>, all_are_testable: bool) -> Result<Remainder> {
        if !self.test(&open)? {
            let converged = self.verdicts.values().all(|(fit, _)| fit.converged);
            return Ok(Remainder {
                sufficient: (converged && all_are_testable).then_some(true),
                ..Remainder::default()
            });
        }
        let mut share = 0.0;
        if self.weighs {
            let lost = self.verdicts[&open].0.effect;
            share = lost / self.measure(&self.ledger.units.none())?.effect.max(lost);
        }
        let mut one_of = Vec::new();
        while let Some(needed) = self.needed_part(&open)? {
            let group = self.narrowed(needed)?;
            open.retain(|unit| !group.contains(unit));
            let mut members = self.ledger.units.none();
            members.extend(group);
            one_of.push(members);
        }
        one_of.sort_by_key(Subset::minimum);
        Ok(Remainder {
            sufficient: Some(false),
            one_of,
            share,
        })
    }

    /// The whole group is tested even when no fits are left, so that nothing needed goes unnamed.
    fn needed_part(&mut self, group: &[usize]) -> Result<Option<Vec<usize>>> {
        if let Some(few) = self.shortlist(group)? {
            return Ok(Some(few));
        }
        Ok(self.test(group)?.then(|| group.to_vec()))
    }

    /// The first few of a large group that are needed, by what each would add to the rest.
    fn shortlist(&mut self, group: &[usize]) -> Result<Option<Vec<usize>>> {
        let fitted = self.ledger.fitted;
        if group.len() <= MOST_UNSORTED || fitted.scored().is_none() {
            return Ok(None);
        }
        let mut others = self.ledger.units.all();
        group.iter().for_each(|&unit| others.remove(unit));
        let gains = fitted.expected_gains(&others);
        let mut ranked = group.to_vec();
        ranked.sort_by(|&a, &b| gains[b].total_cmp(&gains[a]));
        // A pair that is needed settles a group with one fit, which is therefore not counted.
        if self.test(&ranked[..2])? {
            return Ok(Some(ranked[..2].to_vec()));
        }
        let mut size = 2 * SHORTLIST_GROWTH;
        while size < group.len() {
            if self.is_needed(&ranked[..size])? {
                return Ok(Some(ranked[..size].to_vec()));
            }
            size *= SHORTLIST_GROWTH;
        }
        Ok(None)
    }

    /// Takes ever smaller runs of units out of a needed group, for as long as it stays needed.
    fn narrowed(&mut self, mut group: Vec<usize>) -> Result<Vec<usize>> {
        let mut run = group.len();
        while run > 1 {
            run = run.min(group.len()).div_ceil(2);
            let mut start = 0;
            while start < group.len() {
                let mut rest = group.clone();
                rest.drain(start..group.len().min(start + run));
                if self.is_needed(&rest)? {
                    group = rest;
                } else {
                    start += run;
                }
            }
        }
        Ok(group)
    }

    /// False also if it would take a fit, and none is left.
    fn is_needed(&mut self, group: &[usize]) -> Result<bool> {
        if group.len() > 1 && !self.verdicts.contains_key(group) {
            let Some(left) = self.fits_left.checked_sub(1) else {
                return Ok(false);
            };
            self.fits_left = left;
        }
        self.test(group)
    }

    /// Whether the policy without the group is rejected. The search could have come to any group of
    /// its size, so they share the level.
    fn test(&mut self, group: &[usize]) -> Result<bool> {
        if let Some(&(_, is_rejected)) = self.verdicts.get(group) {
            return Ok(is_rejected);
        }
        // A single unit has already failed its own test.
        if group.len() < 2 {
            return Ok(false);
        }
        let mut kept = self.ledger.units.all();
        group.iter().for_each(|&unit| kept.remove(unit));
        let fit = self.measure(&kept)?;
        let ln_level = self.ln_level - ln_binomial(self.candidates as u64, group.len() as u64);
        let is_evidence = fit.converged && fit.df > 0;
        let evidence = self.ledger.evidence;
        let is_rejected = is_evidence && evidence.subset_ln_p(&kept, &fit, ln_level)? < ln_level;
        self.verdicts.insert(group.to_vec(), (fit, is_rejected));
        Ok(is_rejected)
    }

    /// These fits are not the rule's, and stay out of its ledger.
    fn measure(&self, subset: &Subset) -> Result<Fit> {
        if let Some(fit) = self.ledger.get(subset) {
            return Ok(fit);
        }
        let monitor = self.ledger.monitor;
        monitor.begin("testing the unclaimed units together", None);
        let subsets = std::slice::from_ref(subset);
        Ok(self.ledger.evidence.measure(subsets, Precision::Single)?[0])
    }
}
