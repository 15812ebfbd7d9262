//! The combinatorial rule by branch and bound. It returns exactly the exhaustive search's sets.
//!
//! λ and df never grow when units are added, and the critical value c grows with df. So fits at the
//! ends of an interval L ⊆ I ⊆ U bound the test of every subset within it.

use rayon::prelude::*;

use super::{Answer, Ledger, Stop, stopped, toggled};
use crate::Result;
use crate::linalg::Matrix;
use crate::model::Subset;

/// Intervals expanded together, so that the device sees full batches.
const WAVE: usize = 32;

struct Interval {
    lower: Subset,
    upper: Subset,
    /// The least λ of any subset within, from a fit of `upper` or a superset.
    floor: f64,
}

enum Outcome {
    Closed,
    Needs(Vec<Subset>),
    Branch,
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
    let mut search = Search { alone: Vec::new(), overlapping: units.overlapping(), sets: Vec::new(), ledger };
    search.alone = (0..units.len())
        .map(|unit| units.all_but(unit))
        .map(|others| (search.at_least(&others), search.df(&others)))
        .collect();
    search.ledger.monitor.begin("searching, fit", None);
    let cut_short = stopped(search.run(weights))?;
    search.sets.sort();
    search.sets.dedup();
    Ok(Answer { sets: search.sets, cut_short, visited: None })
}

impl Search<'_, '_> {
    fn run(&mut self, weights: &Matrix) -> Result<Option<Stop>> {
        let space = self.ledger.space;
        let mut open =
            vec![Interval { lower: Subset::with_capacity(space.units.len()), upper: space.units.all(), floor: 0.0 }];
        while !open.is_empty() {
            self.ledger.monitor.check()?;
            let (mut needed, mut waiting, mut branching) = (Vec::new(), Vec::new(), Vec::new());
            for mut interval in open.split_off(open.len().saturating_sub(WAVE)) {
                match self.examine(&mut interval) {
                    Outcome::Closed => {}
                    Outcome::Branch => branching.push(interval),
                    Outcome::Needs(subsets) => {
                        needed.extend(subsets);
                        waiting.push(interval);
                    }
                }
            }
            let choose = |interval: &Interval| {
                let promise = space.promise(&interval.lower, weights);
                interval.upper.difference(&interval.lower).max_by(|&a, &b| promise[a].total_cmp(&promise[b]))
            };
            let chosen: Vec<Option<usize>> = branching.par_iter().map(choose).collect();
            // The branch that takes the unit goes on top: it leads to an answer soonest.
            for (Interval { lower, upper, floor }, unit) in branching.into_iter().zip(chosen) {
                let Some(unit) = unit else { continue };
                open.push(Interval { lower: lower.clone(), upper: toggled(&upper, unit), floor });
                waiting.push(Interval { lower: toggled(&lower, unit), upper, floor });
            }
            if !self.ledger.decide(&needed)? {
                waiting.iter_mut().for_each(|interval| drop(self.examine(interval)));
                return Ok(Some(Stop::MaxFits));
            }
            open.extend(waiting);
        }
        Ok(None)
    }

    fn df(&self, subset: &Subset) -> usize {
        self.ledger.get(subset).map_or_else(|| self.ledger.space.df(subset), |fit| fit.df)
    }

    /// Bounds on a subset's λ from its own fit, if it has one.
    fn at_least(&self, subset: &Subset) -> f64 {
        self.ledger
            .get(subset)
            .filter(|fit| fit.converged)
            .map_or(0.0, |fit| fit.statistic - 2.0 * self.ledger.slack(fit.statistic))
    }

    fn at_most(&self, subset: &Subset) -> f64 {
        self.ledger.get(subset).map_or(f64::INFINITY, |fit| fit.statistic + 2.0 * self.ledger.slack(fit.statistic))
    }

    /// The least critical value that I − `unit` can face, for I within `upper`. A subset that loses
    /// no rank is never rejected, so the least that matters is that of one degree of freedom.
    fn least_critical(&mut self, upper: &Subset, upper_df: usize, unit: usize) -> f64 {
        let df = match self.overlapping[unit] {
            true => self.df(&toggled(upper, unit)),
            // A unit loses at least as much rank from a smaller set.
            false => upper_df + self.alone[unit].1,
        };
        self.ledger.critical(df.max(1))
    }

    fn examine(&mut self, interval: &mut Interval) -> Outcome {
        let Interval { lower, upper, floor } = interval;
        // Units without which everything here is rejected belong to every answer here.
        let (lower_df, widest) = loop {
            let df = self.df(lower);
            let critical = self.ledger.critical(df);
            let forced: Vec<usize> = upper.difference(lower).filter(|&unit| self.alone[unit].0 > critical).collect();
            if forced.is_empty() {
                break (df, critical);
            }
            lower.extend(forced);
        };
        *floor = upper.zeroes().map(|unit| self.alone[unit].0).fold(floor.max(self.at_least(upper)), f64::max);
        if *floor > widest {
            return Outcome::Closed;
        }
        let upper_df = self.df(upper);

        // A member is never necessary here if it adds no rank, or if even L without it always passes.
        let mut doubtful = Vec::new();
        for unit in lower.ones() {
            let without = toggled(lower, unit);
            let df = if self.alone[unit].1 > 0 && self.alone[unit].0 > 0.0 && !self.overlapping[unit] {
                None
            } else {
                Some(self.df(&without))
            };
            if (df == Some(lower_df) && !self.overlapping[unit])
                || self.at_most(&without) <= self.least_critical(upper, upper_df, unit)
            {
                return Outcome::Closed;
            }
            let most_df = lower_df + self.ledger.space.units.terms_of(unit).len() * self.ledger.space.outputs;
            if self.alone[unit].0 <= self.ledger.critical(df.unwrap_or(most_df)) {
                doubtful.push(without);
            }
        }
        let mut needed: Vec<Subset> =
            [&*upper, &*lower].into_iter().filter(|end| self.ledger.get(end).is_none()).cloned().collect();
        if !needed.is_empty() {
            return Outcome::Needs(needed);
        }

        // Members are tested one by one only once L passes, since only then can it be an answer.
        if self.ledger.rejected(lower) == Some(false) {
            needed.extend(doubtful.iter().filter(|without| self.ledger.get(without).is_none()).cloned());
            if doubtful.iter().all(|without| self.ledger.rejected(without) == Some(true)) {
                self.sets.push(lower.clone());
            } else if !needed.is_empty() {
                return Outcome::Needs(needed);
            }
        }

        // A free unit is never necessary if L, and so everything above L, passes without it.
        let ceiling = self.at_most(lower);
        let free: Vec<usize> = upper.difference(lower).collect();
        let needless: Vec<usize> =
            free.iter().copied().filter(|&unit| ceiling <= self.least_critical(upper, upper_df, unit)).collect();
        needless.iter().for_each(|&unit| upper.remove(unit));
        match needless.len() {
            count if count == free.len() => Outcome::Closed,
            0 => Outcome::Branch,
            _ => self.examine(interval),
        }
    }
}
