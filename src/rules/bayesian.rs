//! The Bayesian rule: each subset weighs exp(−λ/2 + df·ln(n)/2), under a prior uniform over sizes.
//!
//! A subset with a member that adds no rank weighs nothing. Where there are too many to fit, the
//! heaviest are found by climbing, and the rest are split into intervals, heaviest bound first,
//! until what is left out is negligible or the fits run out.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use rayon::prelude::*;
use statrs::function::factorial::ln_binomial;

use super::{Ledger, Stop, exhaustive, stopped, toggled};
use crate::Result;
use crate::base::linalg::{Matrix, log_sum_exp};
use crate::fit::Fit;
use crate::model::Subset;

/// Up to this many units, fitting everything costs less than being clever.
const EXACT_UNITS: usize = 12;
/// The share of the mass that a search may leave out and still count as complete.
const NEGLIGIBLE: f64 = 1e-4;
const WAVE: usize = 64;

pub struct Posterior {
    pub inclusion: Vec<f64>,
    /// Sets and their mass, heaviest first.
    pub sets: Vec<(Subset, f64)>,
    /// How many of them are tied for first.
    pub tied: usize,
    /// An upper bound on the mass of the subsets that were not fitted.
    pub left_out: f64,
    pub cut_short: Option<Stop>,
}

struct Weigher<'l, 'a> {
    ledger: &'l mut Ledger<'a>,
    ln_rows: f64,
    design_effect: f64,
    /// Each unit's fit when it alone is dropped.
    alone: Vec<Fit>,
    overlapping: Vec<bool>,
}

/// The subsets between two ends, other than `lower` itself, which is always fitted.
struct Interval {
    lower: Subset,
    upper: Subset,
    ln_bound: f64,
}

/// The drop-one fits must be in the ledger. `weights` are the full fit's, and only order the search.
pub fn posterior(
    ledger: &mut Ledger,
    rows: usize,
    design_effect: f64,
    all: bool,
    weights: &Matrix,
) -> Result<Posterior> {
    let units = &ledger.space.units;
    let alone = (0..units.len())
        .filter_map(|unit| ledger.get(&units.all_but(unit)))
        .collect();
    let mut weigher = Weigher {
        ln_rows: (rows as f64).ln(),
        design_effect,
        alone,
        overlapping: units.overlapping(),
        ledger,
    };
    let mut open = BinaryHeap::from([Interval {
        lower: Subset::with_capacity(units.len()),
        upper: units.all(),
        ln_bound: f64::INFINITY,
    }]);
    let exact = all || (units.len() <= EXACT_UNITS && weigher.ledger.max_fits >= 1 << units.len());
    let cut_short = stopped(if exact {
        exhaustive::fit_all(weigher.ledger)
    } else {
        weigher.search(&mut open, weights)
    })?;

    let mut sets: Vec<(Subset, f64)> = weigher
        .ledger
        .fits()
        .par_iter()
        .map(|(subset, fit)| (subset.clone(), weigher.ln_weight(subset, fit)))
        .collect();
    sets.retain(|(_, ln_weight)| ln_weight.is_finite());
    sets.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    let ln_total = log_sum_exp(sets.iter().map(|(_, ln_weight)| *ln_weight));
    let tie = sets
        .first()
        .and_then(|(best, _)| weigher.ledger.get(best))
        .map_or(0.0, |fit| 0.1 * weigher.ledger.slack(fit.statistic));
    let tied = sets
        .iter()
        .take_while(|(_, ln_weight)| sets[0].1 - ln_weight <= tie)
        .count();
    let mut inclusion = vec![0.0f64; units.len()];
    for (subset, mass) in &mut sets {
        *mass = (*mass - ln_total).exp();
        subset
            .ones()
            .for_each(|unit| inclusion[unit] = (inclusion[unit] + *mass).min(1.0));
    }
    let ln_left = log_sum_exp(open.iter().map(|interval| interval.ln_bound));
    let left_out = if exact && cut_short.is_none() {
        0.0
    } else {
        (1.0 / (1.0 + (ln_total - ln_left).exp())).min(1.0)
    };
    Ok(Posterior {
        inclusion,
        sets,
        tied,
        left_out,
        cut_short,
    })
}

impl Weigher<'_, '_> {
    fn ln_evidence(&self, statistic: f64, df: usize, size: usize) -> f64 {
        -0.5 * statistic / self.design_effect + 0.5 * df as f64 * self.ln_rows
            - ln_binomial(self.alone.len() as u64, size as u64)
    }

    /// Whether a member adds no rank. Units that stand alone always add their own.
    fn is_idle(&self, subset: &Subset, df: usize, unit: usize) -> bool {
        (self.alone[unit].df == 0 || self.overlapping[unit])
            && self.ledger.space.df(&toggled(subset, unit)) == df
    }

    fn ln_weight(&self, subset: &Subset, fit: &Fit) -> f64 {
        let idle = subset.ones().any(|unit| self.is_idle(subset, fit.df, unit));
        if idle {
            f64::NEG_INFINITY
        } else {
            self.ln_evidence(fit.statistic, fit.df, subset.count_ones(..))
        }
    }

    fn known_weight(&self, subset: &Subset) -> f64 {
        self.ledger
            .get(subset)
            .map_or(f64::NEG_INFINITY, |fit| self.ln_weight(subset, &fit))
    }

    /// Every subset within has at least the upper end's λ, and each unit that it adds costs it df.
    fn bounded(&self, lower: Subset, upper: Subset) -> Option<Interval> {
        let df = self.ledger.space.df(&lower);
        if lower == upper
            || lower
                .ones()
                .any(|unit| !self.overlapping[unit] && self.is_idle(&lower, df, unit))
        {
            return None;
        }
        let floor = self
            .ledger
            .get(&upper)
            .filter(|fit| fit.converged)
            .map_or(0.0, |fit| fit.statistic - self.ledger.slack(fit.statistic));
        let mut costs: Vec<usize> = upper
            .difference(&lower)
            .map(|unit| {
                if self.overlapping[unit] {
                    0
                } else {
                    self.alone[unit].df.max(1)
                }
            })
            .collect();
        costs.sort_unstable();
        let by_size = costs.iter().zip(1..).scan(df, |left, (&cost, added)| {
            *left = left.checked_sub(cost)?;
            Some(
                ln_binomial(costs.len() as u64, added as u64)
                    + self.ln_evidence(floor, *left, lower.count_ones(..) + added),
            )
        });
        Some(Interval {
            ln_bound: log_sum_exp(by_size),
            lower,
            upper,
        })
    }

    /// Adds or drops one unit at a time while that helps, which also fits the best set's neighbours.
    fn climb(&mut self) -> Result<bool> {
        let units = self.alone.len();
        let mut best = Subset::with_capacity(units);
        best.extend((0..units).filter(|&unit| {
            self.alone[unit].statistic / self.design_effect
                > self.alone[unit].df as f64 * self.ln_rows
        }));
        loop {
            let around: Vec<Subset> = std::iter::once(best.clone())
                .chain((0..units).map(|unit| toggled(&best, unit)))
                .collect();
            if !self.ledger.fit(around.iter().cloned())? {
                return Ok(false);
            }
            let weights: Vec<f64> = around
                .iter()
                .map(|subset| self.known_weight(subset))
                .collect();
            match (1..around.len())
                .filter(|&index| weights[index] > weights[0])
                .max_by(|&a, &b| weights[a].total_cmp(&weights[b]))
            {
                Some(better) => best = around[better].clone(),
                None => return Ok(true),
            }
        }
    }

    /// `open` always covers every subset that is not fitted, however the search ends.
    fn search(
        &mut self,
        open: &mut BinaryHeap<Interval>,
        weights: &Matrix,
    ) -> Result<Option<Stop>> {
        let space = self.ledger.space;
        self.ledger.monitor.begin("weighing subsets, fit", None);
        if !self.climb()?
            || !self
                .ledger
                .fit([Subset::with_capacity(space.units.len())])?
        {
            return Ok(Some(Stop::MaxFits));
        }
        let mut ln_best = self
            .ledger
            .fits()
            .keys()
            .map(|subset| self.known_weight(subset))
            .fold(f64::NEG_INFINITY, f64::max);
        while log_sum_exp(open.iter().map(|interval| interval.ln_bound)) > ln_best + NEGLIGIBLE.ln()
        {
            let top = open.peek().map_or(0.0, |interval| interval.ln_bound);
            let mut wave = Vec::new();
            while wave.len() < WAVE + open.len() / 16
                && open
                    .peek()
                    .is_some_and(|next| next.ln_bound >= top - 10.0 || wave.is_empty())
            {
                wave.extend(open.pop());
            }
            let split = |interval: &Interval| {
                let promise = space.promise(&interval.lower, weights);
                let unit = interval
                    .upper
                    .difference(&interval.lower)
                    .max_by(|&a, &b| promise[a].total_cmp(&promise[b]))
                    .unwrap_or(0);
                [
                    toggled(&interval.lower, unit),
                    toggled(&interval.upper, unit),
                ]
            };
            let ends: Vec<[Subset; 2]> = wave.par_iter().map(split).collect();
            let fitted = self.ledger.fit(ends.iter().flatten().cloned());
            if !matches!(fitted, Ok(true)) {
                open.extend(wave);
                return fitted.map(|_| Some(Stop::MaxFits));
            }
            for (Interval { lower, upper, .. }, [raised, lowered]) in wave.into_iter().zip(ends) {
                ln_best = ln_best.max(self.known_weight(&raised));
                open.extend(
                    self.bounded(raised, upper)
                        .into_iter()
                        .chain(self.bounded(lower, lowered)),
                );
            }
        }
        Ok(None)
    }
}

impl Ord for Interval {
    fn cmp(&self, other: &Self) -> Ordering {
        self.ln_bound.total_cmp(&other.ln_bound)
    }
}

impl PartialOrd for Interval {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Interval {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Interval {}
