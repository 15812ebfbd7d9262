//! Tests whether the claimed units are sufficient, and if not, finds groups of other units that are
//! needed, by hierarchical testing.
//!
//! Of two nearly equal features neither passes alone, though the pair cannot be dropped.

use std::collections::HashMap;

use statrs::function::factorial::ln_binomial;

use super::answer::subset_of;
use super::dendrogram::Dendrogram;
use super::fit_cache::FitCache;
use super::sample_size::{growth_to_claim, ln_close};
use crate::Result;
use crate::compute::Precision;
use crate::design::Subset;
use crate::families::Fit;

/// Among more units than this, the likeliest few are tried first, since small groups fit quickly.
const MAX_UNSORTED: usize = 32;
const SHORTLIST_GROWTH: usize = 4;
/// The dendrogram's groups get this share of the level, and all other groups the rest.
const TREE_SHARE: f64 = 0.8;

#[derive(Debug, Default)]
pub struct Remainder {
    /// Whether the claimed units explain the log as well as all do. None if no test could tell.
    pub sufficient: Option<bool>,
    /// If they do not, each of these disjoint groups holds at least one used unit.
    pub one_of: Vec<Subset>,
    /// These are `one_of` and any larger groups that cannot be dropped. Any two are nested or
    /// disjoint.
    pub needed: Vec<Needed>,
    /// These groups of the tree came close to their level. Each has the factor by which the log
    /// must grow.
    pub close: Vec<(Subset, f64)>,
    /// The claimed units lose this share of what the empty set loses. It is zero unless
    /// [`FitBudget::weighs`].
    pub share: f64,
}

#[derive(Debug)]
pub struct Needed {
    pub units: Subset,
    /// The policy loses this many nats per step without them.
    pub effect: f64,
}

/// The fits that the search may take.
#[derive(Debug, Clone, Copy)]
pub struct FitBudget {
    pub tree_fits: usize,
    pub narrowing_fits: usize,
    /// Whether to fit the empty set too, for [`Remainder::share`].
    pub weighs: bool,
}

/// The chance that any group is claimed falsely is at most `ln_level`.
pub fn remainder(
    fit_cache: &FitCache,
    effort: FitBudget,
    claimed: &Subset,
    ln_level: f64,
) -> Result<Remainder> {
    let untestable = fit_cache.untestable();
    let mut open = claimed | &untestable;
    open.toggle_range(..);
    let hypotheses = fit_cache.fitted.hypotheses();
    let open: Vec<usize> = open
        .ones()
        .filter(|&unit| !hypotheses.is_constant(unit))
        .collect();
    let mut search = Search {
        fit_cache,
        effort,
        ln_level,
        candidates: open.len(),
        fits_left: effort.narrowing_fits,
        verdicts: HashMap::new(),
        close: Vec::new(),
    };
    let found = search.run(open, untestable.is_clear())?;
    Ok(Remainder {
        close: search.close,
        ..found
    })
}

struct Search<'l, 'a> {
    fit_cache: &'l FitCache<'a>,
    effort: FitBudget,
    ln_level: f64,
    candidates: usize,
    fits_left: usize,
    /// Each group that was dropped has its fit, and whether that was rejected.
    verdicts: HashMap<Vec<usize>, (Fit, bool)>,
    close: Vec<(Subset, f64)>,
}

impl Search<'_, '_> {
    fn run(&mut self, mut open: Vec<usize>, all_are_testable: bool) -> Result<Remainder> {
        if open.len() > 1 {
            self.test_all(&[&open], Self::ln_level_in_tree)?;
        }
        if !self.test(&open)? {
            let converged = self.verdicts.values().all(|(fit, _)| fit.converged);
            return Ok(Remainder {
                sufficient: (converged && all_are_testable).then_some(true),
                ..Remainder::default()
            });
        }
        let mut share = 0.0;
        if self.effort.weighs {
            let lost = self.verdicts[&open].0.effect;
            share = lost
                / self.measure(&[self.fit_cache.units.none()])?[0]
                    .effect
                    .max(lost);
        }
        let smallest = self.descend(&open)?;
        let rejected = self
            .verdicts
            .iter()
            .filter(|(_, (_, is_rejected))| *is_rejected);
        let mut needed = Vec::from_iter(rejected.map(|(group, _)| self.needed(group)));
        let mut one_of = Vec::new();
        // Units may also be proxies for each other across the tree's branches, so the rest is
        // searched last.
        for mut part in smallest.into_iter().chain([open.clone()]) {
            part.retain(|unit| open.contains(unit));
            while let Some(found) = self.needed_part(&part)? {
                let group = self.narrowed(found)?;
                part.retain(|unit| !group.contains(unit));
                open.retain(|unit| !group.contains(unit));
                let found = self.needed(&group);
                let units = &found.units;
                needed.retain(|other| {
                    other.units.is_disjoint(units)
                        || !other.units.is_subset(units) && units.is_subset(&other.units)
                });
                one_of.push(units.clone());
                needed.push(found);
            }
        }
        one_of.sort_by_key(Subset::minimum);
        Ok(Remainder {
            sufficient: Some(false),
            one_of,
            needed,
            share,
            close: Vec::new(),
        })
    }

    fn needed(&self, group: &[usize]) -> Needed {
        let units = subset_of(self.fit_cache.units, group.iter().copied());
        Needed {
            units,
            effect: self.verdicts[group].0.effect,
        }
    }

    /// Descends to the smallest groups of the tree that are needed, given that the `open` units
    /// are. Each depth is one batch of fits.
    fn descend(&mut self, open: &[usize]) -> Result<Vec<Vec<usize>>> {
        let hypotheses = self.fit_cache.fitted.hypotheses();
        let tree = Dendrogram::new(&hypotheses.units, &hypotheses.design.correlation, open);
        let (mut needed, mut smallest) = (vec![tree.root()], Vec::new());
        let mut fits_left = self.effort.tree_fits;
        while !needed.is_empty() {
            let mut below = Vec::from_iter(needed.iter().map(|&node| tree.below(node)));
            for children in &mut below {
                children.truncate(fits_left);
                fits_left -= children.len();
            }
            let groups = Vec::from_iter(below.iter().flatten().map(|&node| tree.units(node)));
            self.test_all(&groups, Self::ln_level_in_tree)?;
            for (&node, children) in needed.iter().zip(&mut below) {
                children.retain(|&child| self.verdicts[tree.units(child)].1);
                if children.is_empty() {
                    smallest.push(tree.units(node).to_vec());
                }
            }
            needed = below.concat();
        }
        Ok(smallest)
    }

    /// The whole group is tested even when no fits are left, so that nothing needed goes unnamed.
    fn needed_part(&mut self, group: &[usize]) -> Result<Option<Vec<usize>>> {
        if let Some(few) = self.shortlist(group)? {
            return Ok(Some(few));
        }
        Ok(self.test(group)?.then(|| group.to_vec()))
    }

    /// Ranks a large group by what each unit would add to the rest, and looks for a short prefix
    /// that is needed.
    fn shortlist(&mut self, group: &[usize]) -> Result<Option<Vec<usize>>> {
        let fitted = self.fit_cache.fitted;
        if group.len() <= MAX_UNSORTED || fitted.scored().is_none() {
            return Ok(None);
        }
        let mut others = self.fit_cache.units.all();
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

    /// A group counts as not needed if testing it would take a fit and none is left.
    fn is_needed(&mut self, group: &[usize]) -> Result<bool> {
        if group.len() > 1 && !self.verdicts.contains_key(group) {
            let Some(left) = self.fits_left.checked_sub(1) else {
                return Ok(false);
            };
            self.fits_left = left;
        }
        self.test(group)
    }

    /// The largest groups of the tree that hold no used unit do not overlap, so their levels add up.
    fn ln_level_in_tree(&self, size: usize) -> f64 {
        self.ln_level + (TREE_SHARE * size as f64 / self.candidates as f64).ln()
    }

    /// The search could have come to any group of this size k. Over all sizes, 1/(k(k − 1)) adds up to 1.
    fn ln_level_outside(&self, size: usize) -> f64 {
        let of_size = (1.0 - TREE_SHARE) / (size * (size - 1)) as f64;
        self.ln_level + of_size.ln() - ln_binomial(self.candidates as u64, size as u64)
    }

    /// Whether the policy without the group is rejected.
    fn test(&mut self, group: &[usize]) -> Result<bool> {
        if let Some(&(_, is_rejected)) = self.verdicts.get(group) {
            return Ok(is_rejected);
        }
        // A single unit has already failed its own test.
        if group.len() < 2 {
            return Ok(false);
        }
        self.test_all(&[group], Self::ln_level_outside)?;
        Ok(self.verdicts[group].1)
    }

    /// `ln_level` gives the level of a group of some size.
    fn test_all(&mut self, groups: &[&[usize]], ln_level: fn(&Self, usize) -> f64) -> Result<()> {
        let without = |group: &&[usize]| {
            let mut kept = self.fit_cache.units.all();
            group.iter().for_each(|&unit| kept.remove(unit));
            kept
        };
        let subsets = Vec::from_iter(groups.iter().map(without));
        for ((group, kept), fit) in groups.iter().zip(&subsets).zip(self.measure(&subsets)?) {
            let (evidence, ln_level) = (self.fit_cache.evidence, ln_level(self, group.len()));
            let is_evidence = fit.converged && fit.df > 0;
            let is_rejected = is_evidence && evidence.subset_ln_p(kept, &fit, ln_level)? < ln_level;
            if is_evidence
                && !is_rejected
                && group.len() > 1
                && ln_level == self.ln_level_in_tree(group.len())
            {
                let ln_p = evidence.subset_ln_p(kept, &fit, ln_close(ln_level))?;
                let df = if evidence.describe().has_df {
                    fit.df
                } else {
                    1
                };
                let dropped = &self.fit_cache.units.all() ^ kept;
                self.close
                    .extend(growth_to_claim(ln_p, ln_level, df).map(|growth| (dropped, growth)));
            }
            self.verdicts.insert(group.to_vec(), (fit, is_rejected));
        }
        Ok(())
    }

    /// These fits are not the rule's, and stay out of its fit cache.
    fn measure(&self, subsets: &[Subset]) -> Result<Vec<Fit>> {
        let fit_cache = self.fit_cache;
        let new = Vec::from_iter(
            subsets
                .iter()
                .filter(|subset| fit_cache.get(subset).is_none())
                .cloned(),
        );
        let mut fits = Vec::new().into_iter();
        if !new.is_empty() {
            fit_cache
                .monitor
                .begin("testing the unclaimed units together", None);
            fits = fit_cache
                .evidence
                .measure(&new, Precision::Single)?
                .into_iter();
        }
        Ok(subsets
            .iter()
            .filter_map(|subset| fit_cache.get(subset).or_else(|| fits.next()))
            .collect())
    }
}
