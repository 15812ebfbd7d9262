//! The unnormalised posterior of a subset, by the BIC approximation: exp(−λ/2 + df·ln(n)/2), under
//! a prior that is uniform over sizes.
//!
//! A subset with a member that adds no rank weighs nothing. All weights are logarithms.

use statrs::function::factorial::ln_binomial;

use super::answer::{subset_of, toggled};
use super::fit_cache::FitCache;
use crate::base::linalg::log_sum_exp;
use crate::design::Subset;
use crate::families::Fit;

pub struct LogPosterior<'l, 'a> {
    pub fit_cache: &'l mut FitCache<'a>,
    cost_per_df: f64,
    design_effect: f64,
    /// Each unit's fit when it alone is dropped.
    alone: Vec<Fit>,
    overlapping: Vec<bool>,
}

impl<'l, 'a> LogPosterior<'l, 'a> {
    /// The drop-one fits must be in the fit cache.
    pub fn new(fit_cache: &'l mut FitCache<'a>) -> Self {
        let units = fit_cache.units;
        Self {
            cost_per_df: (fit_cache.fitted.summary().rows_used as f64).ln()
                / fit_cache.weights_per_df(),
            design_effect: fit_cache.evidence.design_effect().unwrap_or(1.0),
            alone: (0..units.len())
                .filter_map(|unit| fit_cache.get(&units.all_but(unit)))
                .collect(),
            overlapping: units.overlapping(),
            fit_cache,
        }
    }

    /// The weight is −∞ if the subset is not fitted.
    pub fn weight(&self, subset: &Subset) -> f64 {
        let fit = self.fit_cache.get(subset);
        fit.map_or(f64::NEG_INFINITY, |fit| self.weight_of_fit(subset, &fit))
    }

    pub fn weight_of_fit(&self, subset: &Subset, fit: &Fit) -> f64 {
        if subset
            .ones()
            .any(|unit| self.is_redundant(subset, fit.df, unit))
        {
            return f64::NEG_INFINITY;
        }
        let statistic = if fit.converged {
            fit.statistic
        } else {
            self.proven_statistic(subset)
        };
        self.ln_weight(statistic, fit.df, subset.count_ones(..))
    }

    /// A fit that did not converge overstates λ, which would count as evidence for the units that
    /// it lacks. Only what the converged fits of supersets prove may count.
    fn proven_statistic(&self, subset: &Subset) -> f64 {
        let lacking_one = subset.zeroes().map(|unit| self.alone[unit]);
        let one_larger = subset
            .zeroes()
            .filter_map(|unit| self.fit_cache.get(&toggled(subset, unit)));
        let converged = lacking_one.chain(one_larger).filter(|fit| fit.converged);
        converged.map(|fit| fit.statistic).fold(0.0, f64::max)
    }

    fn ln_weight(&self, statistic: f64, df: usize, size: usize) -> f64 {
        let evidence = -0.5 * statistic / self.design_effect + 0.5 * df as f64 * self.cost_per_df;
        evidence - ln_binomial(self.alone.len() as u64, size as u64)
    }

    /// Whether a member adds no rank. One that overlaps no other, and loses rank when dropped
    /// alone, always adds some.
    fn is_redundant(&self, subset: &Subset, df: usize, unit: usize) -> bool {
        let may_be_redundant = self.alone[unit].df == 0 || self.overlapping[unit];
        may_be_redundant && self.fit_cache.fitted.df(&toggled(subset, unit)) == df
    }

    /// Keeps the units whose drop-one λ exceeds their BIC penalty.
    pub fn first_guess(&self) -> Subset {
        let pays = |&unit: &usize| {
            let Fit {
                statistic,
                df,
                converged,
                ..
            } = self.alone[unit];
            converged && statistic / self.design_effect > df as f64 * self.cost_per_df
        };
        subset_of(self.fit_cache.units, (0..self.alone.len()).filter(pays))
    }

    /// Bounds the total weight of the subsets above `lower` and within `upper`, or returns None if
    /// they weigh nothing. Each has at least the upper end's λ, and each unit that it adds costs it
    /// df.
    pub fn bound(&self, lower: &Subset, upper: &Subset) -> Option<f64> {
        let mut df = self.fit_cache.fitted.df(lower);
        let stays_redundant =
            |unit: usize| !self.overlapping[unit] && self.is_redundant(lower, df, unit);
        if lower == upper || lower.ones().any(stays_redundant) {
            return None;
        }
        let at_upper = self.fit_cache.converged(upper);
        let floor = at_upper.map_or(0.0, |fit| {
            fit.statistic - self.fit_cache.slack(fit.statistic)
        });
        let least_cost = |unit: usize| {
            if self.overlapping[unit] {
                0
            } else {
                self.alone[unit].df.max(1)
            }
        };
        let mut costs: Vec<usize> = upper.difference(lower).map(least_cost).collect();
        costs.sort_unstable();
        let mut by_size = Vec::new();
        for (&cost, added) in costs.iter().zip(1..) {
            let Some(left) = df.checked_sub(cost) else {
                break;
            };
            df = left;
            let ways = ln_binomial(costs.len() as u64, added as u64);
            by_size.push(ways + self.ln_weight(floor, df, lower.count_ones(..) + added));
        }
        Some(log_sum_exp(by_size.into_iter()))
    }
}
