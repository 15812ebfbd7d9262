//! The combinatorial rule by branch and bound. It returns exactly the exhaustive search's sets.
//!
//! λ and df never grow when units are added, and the critical value c grows with df. So fits at the
//! ends of an interval L ⊆ I ⊆ U bound the test of every subset within it.
//!
//! Once L passes, what is left is to show that nothing above it is rejected. That branches on whole
//! blocks: keeping a block lowers λ by many units' worth, and lacking any one of its units raises c
//! as much as a known one.

use rayon::prelude::*;

use super::answer::{Answer, Stop, stopped, toggled};
use super::fit_cache::FitCache;
use super::interval::Interval;
use crate::Result;
use crate::design::Subset;

/// This many intervals are expanded together, so that the device sees full batches.
const BATCH: usize = 32;

enum Outcome {
    Closed,
    Needs(Vec<Subset>),
    /// If L passes, this holds how many more units must be dropped before nothing here can be
    /// rejected.
    Branch(Option<usize>),
}

/// What is known of a unit from dropping it alone.
struct DropOneBound {
    /// A lower bound on λ.
    statistic: f64,
    df: usize,
    /// Whether it shares a weight with another unit.
    overlapping: bool,
}

struct Pruning<'l, 'a> {
    fit_cache: &'l mut FitCache<'a>,
    alone: Vec<DropOneBound>,
    sets: Vec<Subset>,
}

/// The drop-one fits must be in the fit cache.
pub fn pruned(fit_cache: &mut FitCache) -> Result<Answer> {
    let units = fit_cache.units;
    fit_cache.monitor.begin("searching, fit", None);
    let mut search = Pruning {
        fit_cache,
        alone: Vec::new(),
        sets: Vec::new(),
    };
    for (unit, overlapping) in units.overlapping().into_iter().enumerate() {
        let others = units.all_but(unit);
        search.alone.push(DropOneBound {
            statistic: search.at_least(&others),
            df: search.df(&others),
            overlapping,
        });
    }
    let cut_short = stopped(search.run())?;
    search.sets.sort();
    search.sets.dedup();
    Ok(Answer {
        sets: search.sets,
        cut_short,
        visited: None,
    })
}

impl Pruning<'_, '_> {
    fn run(&mut self) -> Result<Option<Stop>> {
        let mut open = vec![Interval::everything(self.fit_cache.units.all())];
        while !open.is_empty() {
            self.fit_cache.monitor.check()?;
            let mut needed = Vec::new();
            let mut waiting = Vec::new();
            let mut branching = Vec::new();
            for mut interval in open.split_off(open.len().saturating_sub(BATCH)) {
                match self.examine(&mut interval) {
                    Outcome::Closed => {}
                    Outcome::Branch(drops) => branching.push((interval, drops)),
                    Outcome::Needs(subsets) => {
                        needed.extend(subsets);
                        waiting.push(interval);
                    }
                }
            }
            let split = |(interval, drops): (Interval, Option<usize>)| {
                let units = self.branch_on(&interval, drops);
                let ceiling = self.at_most(&interval.lower);
                interval.split(&units, ceiling)
            };
            // The branch that takes the units goes on top: it leads to an answer soonest.
            for [lacking, holding] in branching.into_par_iter().map(split).collect::<Vec<_>>() {
                open.push(lacking);
                waiting.push(holding);
            }
            if !self.fit_cache.decide(&needed)? {
                // The last fits may still prove a set.
                for interval in &mut waiting {
                    self.examine(interval);
                }
                return Ok(Some(Stop::MaxFits));
            }
            open.extend(waiting);
        }
        Ok(None)
    }

    /// Chooses the unit that should gain most, or one of `drops` blocks that should gain about
    /// equally.
    fn branch_on(&self, interval: &Interval, drops: Option<usize>) -> Vec<usize> {
        let gains = self.fit_cache.fitted.expected_gains(&interval.lower);
        let mut free = interval.free();
        free.sort_by(|&a, &b| gains[b].total_cmp(&gains[a]));
        let can_join_block = |&unit: &usize| self.sure_df(unit) > 0 && !interval.is_in_block(unit);
        let eligible: Vec<usize> = free.iter().copied().filter(can_join_block).collect();
        match drops {
            Some(drops) if eligible.len() >= drops => eligible
                .chunks_exact(drops)
                .map(|stride| stride[0])
                .collect(),
            _ => vec![free[0]],
        }
    }

    /// Returns the rank that a unit loses from any set, since it loses at least as much from a
    /// smaller one.
    fn sure_df(&self, unit: usize) -> usize {
        let alone = &self.alone[unit];
        if alone.overlapping { 0 } else { alone.df }
    }

    fn df(&self, subset: &Subset) -> usize {
        self.fit_cache
            .get(subset)
            .map_or_else(|| self.fit_cache.fitted.df(subset), |fit| fit.df)
    }

    /// This and [`Self::at_most`] bound a subset's λ by its fit, if it has one. The slack counts
    /// twice: once for that fit, and once for the fit that the bound replaces.
    fn at_least(&self, subset: &Subset) -> f64 {
        let fit = self.fit_cache.converged(subset);
        fit.map_or(0.0, |fit| {
            fit.statistic - 2.0 * self.fit_cache.slack(fit.statistic)
        })
    }

    fn at_most(&self, subset: &Subset) -> f64 {
        let fit = self.fit_cache.get(subset);
        fit.map_or(f64::INFINITY, |fit| {
            fit.statistic + 2.0 * self.fit_cache.slack(fit.statistic)
        })
    }

    /// The least critical value that I − `unit` can face, for I within `upper` and with at least
    /// `least_df`. A subset that loses no rank is never rejected, so the least that matters is that
    /// of one degree of freedom.
    fn least_critical(&mut self, upper: &Subset, least_df: usize, unit: usize) -> f64 {
        let df = if self.alone[unit].overlapping {
            least_df.max(self.df(&toggled(upper, unit)))
        } else {
            least_df + self.sure_df(unit)
        };
        self.fit_cache.critical(df.max(1))
    }

    /// Whether the family's own bounds show that `upper` passes without any choice of `free` units.
    fn nothing_is_rejected(&mut self, upper: &Subset, free: &[usize]) -> bool {
        let Some(ceilings) = self.fit_cache.fitted.ceilings(upper, free) else {
            return false;
        };
        let df = self.df(upper);
        let df_per_drop = free
            .iter()
            .map(|&unit| self.sure_df(unit))
            .min()
            .unwrap_or(0);
        ceilings.into_iter().zip(1..).all(|(ceiling, drops)| {
            let critical = self.fit_cache.critical((df + drops * df_per_drop).max(1));
            ceiling + 2.0 * self.fit_cache.slack(ceiling) <= critical
        })
    }

    fn examine(&mut self, interval: &mut Interval) -> Outcome {
        let lower_df = self.add_forced_units(interval);
        let greatest_critical = self.fit_cache.critical(lower_df);
        if !interval.propagate() {
            return Outcome::Closed;
        }
        let lacking = interval
            .upper
            .zeroes()
            .map(|unit| self.alone[unit].statistic);
        interval.floor = lacking.fold(interval.floor.max(self.at_least(&interval.upper)), f64::max);
        if interval.floor > greatest_critical {
            return Outcome::Closed;
        }
        let least_df = self.least_df(interval);
        let Some(doubtful) = self.doubtful_members(interval, lower_df, least_df) else {
            return Outcome::Closed;
        };

        // If the witness passes, so do L and L without one of its members: L is no answer, and U is
        // of no use.
        let witnessed = lower_df > 0 && interval.witness <= greatest_critical;
        let ends = [&interval.lower]
            .into_iter()
            .chain((!witnessed).then_some(&interval.upper));
        let needed = self.unfitted(ends);
        if !needed.is_empty() {
            return Outcome::Needs(needed);
        }

        // Members are tested one by one only once L passes, since only then can it be an answer.
        let passes = self.fit_cache.rejected(&interval.lower) == Some(false);
        if passes && !witnessed {
            let needed = self.unfitted(&doubtful);
            if !needed.is_empty() {
                return Outcome::Needs(needed);
            }
            if doubtful
                .iter()
                .all(|without| self.fit_cache.rejected(without) == Some(true))
            {
                self.sets.push(interval.lower.clone());
            }
        }
        self.examine_free_units(interval, least_df, passes)
    }

    /// Units without which everything here is rejected belong to every answer here. Returns L's df.
    fn add_forced_units(&mut self, interval: &mut Interval) -> usize {
        loop {
            let df = self.df(&interval.lower);
            let critical = self.fit_cache.critical(df);
            let mut forced = interval.free();
            forced.retain(|&unit| self.alone[unit].statistic > critical);
            if forced.is_empty() {
                return df;
            }
            interval.lower.extend(forced);
        }
    }

    /// No subset within the interval has fewer df.
    fn least_df(&self, interval: &Interval) -> usize {
        let cheapest = |block: &Subset| block.ones().map(|unit| self.sure_df(unit)).min();
        self.df(&interval.upper) + interval.blocks.iter().filter_map(cheapest).sum::<usize>()
    }

    /// Returns L without each member that is not yet known to be necessary. It is None if some
    /// member is never necessary here, because it adds no rank or even L without it always passes.
    fn doubtful_members(
        &mut self,
        interval: &Interval,
        lower_df: usize,
        least_df: usize,
    ) -> Option<Vec<Subset>> {
        let mut doubtful = Vec::new();
        for unit in interval.lower.ones() {
            let DropOneBound {
                statistic,
                overlapping,
                ..
            } = self.alone[unit];
            let without = toggled(&interval.lower, unit);
            let surely_adds_rank = self.sure_df(unit) > 0 && statistic > 0.0;
            let df_or_more = if surely_adds_rank {
                lower_df + self.fit_cache.fitted.most_df(unit)
            } else {
                self.df(&without)
            };
            let adds_no_rank = df_or_more == lower_df && !overlapping;
            if adds_no_rank
                || self.at_most(&without) <= self.least_critical(&interval.upper, least_df, unit)
            {
                return None;
            }
            if statistic <= self.fit_cache.critical(df_or_more) {
                doubtful.push(without);
            }
        }
        Some(doubtful)
    }

    fn unfitted<'s>(&self, subsets: impl IntoIterator<Item = &'s Subset>) -> Vec<Subset> {
        let is_unfitted = |subset: &&Subset| self.fit_cache.get(subset).is_none();
        subsets.into_iter().filter(is_unfitted).cloned().collect()
    }

    /// A free unit is never necessary if L, and so everything above L, passes without it.
    fn examine_free_units(
        &mut self,
        interval: &mut Interval,
        least_df: usize,
        lower_passes: bool,
    ) -> Outcome {
        let ceiling = self.at_most(&interval.lower);
        let free = interval.free();
        let mut needless = free.clone();
        needless.retain(|&unit| ceiling <= self.least_critical(&interval.upper, least_df, unit));
        if needless.len() == free.len() {
            return Outcome::Closed;
        }
        if !needless.is_empty() {
            for unit in needless {
                interval.upper.remove(unit);
            }
            return self.examine(interval);
        }
        if !lower_passes {
            return Outcome::Branch(None);
        }
        if interval.blocks.is_empty() && self.nothing_is_rejected(&interval.upper, &free) {
            return Outcome::Closed;
        }
        let sure_dfs = free.iter().map(|&unit| self.sure_df(unit));
        let Some(df_per_drop) = sure_dfs.filter(|&df| df > 0).min() else {
            return Outcome::Branch(None);
        };
        let is_enough = |&drops: &usize| {
            ceiling
                <= self
                    .fit_cache
                    .critical(least_df + (drops + 1) * df_per_drop)
        };
        Outcome::Branch((1..=free.len()).find(is_enough))
    }
}
