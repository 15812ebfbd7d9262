//! The combinatorial rule by branch and bound. It returns exactly the exhaustive search's sets.
//!
//! λ and df never grow when units are added, and the critical value c grows with df. So fits at the
//! ends of an interval L ⊆ I ⊆ U bound the test of every subset within it.
//!
//! Once L passes, what is left is to show that nothing above it is rejected. That branches on whole blocks:
//! keeping a block lowers λ by many units' worth, and lacking any one of its units raises c as much as a known one.

use rayon::prelude::*;

use super::interval::Interval;
use super::{Answer, Ledger, Stop, stopped, toggled};
use crate::Result;
use crate::base::linalg::Matrix;
use crate::model::Subset;

/// Intervals expanded together, so that the device sees full batches.
const WAVE: usize = 32;

enum Outcome {
    Closed,
    Needs(Vec<Subset>),
    /// If L passes, the number of further units to drop before nothing here can be rejected.
    Branch(Option<usize>),
}

struct Search<'l, 'a> {
    ledger: &'l mut Ledger<'a>,
    /// Each unit's λ and df when it alone is dropped; λ less its slack.
    alone: Vec<(f64, usize)>,
    overlapping: Vec<bool>,
    sets: Vec<Subset>,
}

/// The drop-one fits must be in the ledger. `weights` are the full fit's, and only order the search.
pub fn pruned(ledger: &mut Ledger, weights: &Matrix) -> Result<Answer> {
    let units = &ledger.space.units;
    let mut search = Search {
        alone: Vec::new(),
        overlapping: units.overlapping(),
        sets: Vec::new(),
        ledger,
    };
    search.alone = (0..units.len())
        .map(|unit| units.all_but(unit))
        .map(|others| (search.at_least(&others), search.df(&others)))
        .collect();
    search.ledger.monitor.begin("searching, fit", None);
    let cut_short = stopped(search.run(weights))?;
    search.sets.sort();
    search.sets.dedup();
    Ok(Answer {
        sets: search.sets,
        cut_short,
        visited: None,
    })
}

impl Search<'_, '_> {
    fn run(&mut self, weights: &Matrix) -> Result<Option<Stop>> {
        let mut open = vec![Interval::everything(self.ledger.space.units.all())];
        while !open.is_empty() {
            self.ledger.monitor.check()?;
            let (mut needed, mut waiting, mut branching) = (Vec::new(), Vec::new(), Vec::new());
            for mut interval in open.split_off(open.len().saturating_sub(WAVE)) {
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
                let (units, ceiling) = (
                    self.branch_on(&interval, drops, weights),
                    self.at_most(&interval.lower),
                );
                interval.split(&units, ceiling)
            };
            // The branch that takes the units goes on top: it leads to an answer soonest.
            for [lacking, holding] in branching.into_par_iter().map(split).collect::<Vec<_>>() {
                open.push(lacking);
                waiting.push(holding);
            }
            if !self.ledger.decide(&needed)? {
                waiting
                    .iter_mut()
                    .for_each(|interval| drop(self.examine(interval)));
                return Ok(Some(Stop::MaxFits));
            }
            open.extend(waiting);
        }
        Ok(None)
    }

    /// The most promising unit, or one of `drops` blocks of about equal promise.
    fn branch_on(&self, interval: &Interval, drops: Option<usize>, weights: &Matrix) -> Vec<usize> {
        let (promise, mut free) = (
            self.ledger.space.promise(&interval.lower, weights),
            interval.free(),
        );
        free.sort_by(|&a, &b| promise[b].total_cmp(&promise[a]));
        let loose: Vec<usize> = free
            .iter()
            .copied()
            .filter(|&unit| self.sure_df(unit) > 0 && !interval.is_in_block(unit))
            .collect();
        match drops {
            Some(drops) if loose.len() >= drops => {
                loose.chunks_exact(drops).map(|stride| stride[0]).collect()
            }
            _ => vec![free[0]],
        }
    }

    /// The rank that a unit loses from any set, since it loses at least as much from a smaller one.
    fn sure_df(&self, unit: usize) -> usize {
        if self.overlapping[unit] {
            0
        } else {
            self.alone[unit].1
        }
    }

    fn df(&self, subset: &Subset) -> usize {
        self.ledger
            .get(subset)
            .map_or_else(|| self.ledger.space.df(subset), |fit| fit.df)
    }

    /// Bounds on a subset's λ from its own fit, if it has one.
    fn at_least(&self, subset: &Subset) -> f64 {
        self.ledger
            .get(subset)
            .filter(|fit| fit.converged)
            .map_or(0.0, |fit| {
                fit.statistic - 2.0 * self.ledger.slack(fit.statistic)
            })
    }

    fn at_most(&self, subset: &Subset) -> f64 {
        self.ledger.get(subset).map_or(f64::INFINITY, |fit| {
            fit.statistic + 2.0 * self.ledger.slack(fit.statistic)
        })
    }

    /// The least critical value that I − `unit` can face, for I within `upper` and with at least `least_df`.
    /// A subset that loses no rank is never rejected, so the least that matters is that of one degree of freedom.
    fn least_critical(&mut self, upper: &Subset, least_df: usize, unit: usize) -> f64 {
        let df = match self.overlapping[unit] {
            true => least_df.max(self.df(&toggled(upper, unit))),
            false => least_df + self.sure_df(unit),
        };
        self.ledger.critical(df.max(1))
    }

    /// Whether the family's own bounds show that `upper` passes without any choice of the `free` units.
    fn nothing_is_rejected(&mut self, upper: &Subset, free: &[usize]) -> bool {
        let (df, each) = (
            self.df(upper),
            free.iter()
                .map(|&unit| self.sure_df(unit))
                .min()
                .unwrap_or(0),
        );
        self.ledger
            .fitter
            .ceilings(upper, free)
            .is_some_and(|ceilings| {
                let passes = |(ceiling, drops): (f64, usize)| {
                    ceiling + 2.0 * self.ledger.slack(ceiling)
                        <= self.ledger.critical((df + drops * each).max(1))
                };
                ceilings.into_iter().zip(1..).all(passes)
            })
    }

    fn examine(&mut self, interval: &mut Interval) -> Outcome {
        // Units without which everything here is rejected belong to every answer here.
        let (lower_df, widest) = loop {
            let df = self.df(&interval.lower);
            let critical = self.ledger.critical(df);
            let forced: Vec<usize> = interval
                .free()
                .into_iter()
                .filter(|&unit| self.alone[unit].0 > critical)
                .collect();
            if forced.is_empty() {
                break (df, critical);
            }
            interval.lower.extend(forced);
        };
        if !interval.tidy() {
            return Outcome::Closed;
        }
        let Interval {
            lower,
            upper,
            broken,
            floor,
            witness,
        } = interval;
        *floor = upper
            .zeroes()
            .map(|unit| self.alone[unit].0)
            .fold(floor.max(self.at_least(upper)), f64::max);
        if *floor > widest {
            return Outcome::Closed;
        }
        let by_block = broken
            .iter()
            .filter_map(|block| block.ones().map(|unit| self.sure_df(unit)).min());
        let least_df = self.df(upper) + by_block.sum::<usize>();
        // If the witness passes, so do L and L without one of its members: L is no answer, and U no use.
        let witnessed = lower_df > 0 && *witness <= widest;

        // A member is never necessary here if it adds no rank, or if even L without it always passes.
        let mut doubtful = Vec::new();
        for unit in lower.ones() {
            let without = toggled(lower, unit);
            let df =
                if self.alone[unit].1 > 0 && self.alone[unit].0 > 0.0 && !self.overlapping[unit] {
                    None
                } else {
                    Some(self.df(&without))
                };
            if (df == Some(lower_df) && !self.overlapping[unit])
                || self.at_most(&without) <= self.least_critical(upper, least_df, unit)
            {
                return Outcome::Closed;
            }
            let most_df =
                lower_df + self.ledger.space.units.terms_of(unit).len() * self.ledger.space.outputs;
            if self.alone[unit].0 <= self.ledger.critical(df.unwrap_or(most_df)) {
                doubtful.push(without);
            }
        }
        let ends = [&*lower].into_iter().chain((!witnessed).then_some(&*upper));
        let mut needed: Vec<Subset> = ends
            .filter(|end| self.ledger.get(end).is_none())
            .cloned()
            .collect();
        if !needed.is_empty() {
            return Outcome::Needs(needed);
        }

        // Members are tested one by one only once L passes, since only then can it be an answer.
        let passes = self.ledger.rejected(lower) == Some(false);
        if passes && !witnessed {
            needed.extend(
                doubtful
                    .iter()
                    .filter(|without| self.ledger.get(without).is_none())
                    .cloned(),
            );
            if doubtful
                .iter()
                .all(|without| self.ledger.rejected(without) == Some(true))
            {
                self.sets.push(lower.clone());
            } else if !needed.is_empty() {
                return Outcome::Needs(needed);
            }
        }

        // A free unit is never necessary if L, and so everything above L, passes without it.
        let ceiling = self.at_most(lower);
        let free: Vec<usize> = upper.difference(lower).collect();
        let needless: Vec<usize> = free
            .iter()
            .copied()
            .filter(|&unit| ceiling <= self.least_critical(upper, least_df, unit))
            .collect();
        needless.iter().for_each(|&unit| upper.remove(unit));
        match needless.len() {
            count if count == free.len() => Outcome::Closed,
            0 if passes && broken.is_empty() && self.nothing_is_rejected(upper, &free) => {
                Outcome::Closed
            }
            0 => {
                let each = free
                    .iter()
                    .map(|&unit| self.sure_df(unit))
                    .filter(|&df| df > 0)
                    .min()
                    .filter(|_| passes);
                let mut enough = |each: usize, drops: usize| {
                    ceiling <= self.ledger.critical(least_df + (drops + 1) * each)
                };
                Outcome::Branch(
                    each.and_then(|each| (1..=free.len()).find(|&drops| enough(each, drops))),
                )
            }
            _ => self.examine(interval),
        }
    }
}
