//! Every subset fitted so far, so that none is fitted twice.

use std::collections::{HashMap, HashSet};

use super::{Threshold, toggled};
use crate::fit::{Fit, Fitter, Precision, Space, tolerance};
use crate::model::Subset;
use crate::{Monitor, Result};

pub struct Ledger<'a> {
    pub fitter: &'a dyn Fitter,
    pub space: &'a Space,
    pub monitor: &'a Monitor,
    pub threshold: Threshold,
    /// No search fits more subsets than this.
    pub max_fits: usize,
    fits: HashMap<Subset, Fit>,
    /// Whether a close decision can be settled in f64, and the subsets that have been.
    refits: bool,
    settled: HashSet<Subset>,
    /// The combinatorial rule's level, and its critical values by df.
    ln_level: f64,
    critical: HashMap<usize, f64>,
}

impl<'a> Ledger<'a> {
    pub fn new(
        fitter: &'a dyn Fitter,
        space: &'a Space,
        monitor: &'a Monitor,
        threshold: Threshold,
        refits: bool,
    ) -> Self {
        let fits = HashMap::from([(space.units.all(), Fit::NOTHING_DROPPED)]);
        Self {
            fitter,
            space,
            monitor,
            threshold,
            max_fits: usize::MAX,
            fits,
            refits,
            settled: HashSet::new(),
            ln_level: 0.0,
            critical: HashMap::new(),
        }
    }

    pub fn set_level(&mut self, ln_level: f64) {
        (self.ln_level, self.critical) = (ln_level, HashMap::new());
    }

    pub fn critical(&mut self, df: usize) -> f64 {
        *self
            .critical
            .entry(df)
            .or_insert_with(|| self.threshold.critical(df, self.ln_level))
    }

    pub fn fits(&self) -> &HashMap<Subset, Fit> {
        &self.fits
    }

    pub fn get(&self, subset: &Subset) -> Option<Fit> {
        self.fits.get(subset).copied()
    }

    /// How far a recorded λ may be from the truth.
    pub fn slack(&self, statistic: f64) -> f64 {
        tolerance(statistic)
            * if self.fitter.summary().separation.is_some() {
                10.0
            } else {
                1.0
            }
    }

    /// Fits those that are new, in one batch. False if `max_fits` left some of them out.
    pub fn fit(&mut self, subsets: impl IntoIterator<Item = Subset>) -> Result<bool> {
        let mut seen = HashSet::new();
        let mut new: Vec<Subset> = subsets
            .into_iter()
            .filter(|subset| !self.fits.contains_key(subset) && seen.insert(subset.clone()))
            .collect();
        let room = self.max_fits.saturating_sub(self.fits.len());
        let whole = new.len() <= room;
        new.truncate(room);
        if !new.is_empty() {
            let fits = self.fitter.fit(&new, Precision::Single)?;
            self.monitor.advance(new.len());
            self.fits.extend(new.into_iter().zip(fits));
        }
        Ok(whole)
    }

    /// Refits in f64 those that lie too close to their critical values to call, so that all
    /// backends make the same decisions.
    pub fn settle<'s>(&mut self, tests: impl IntoIterator<Item = (&'s Subset, f64)>) -> Result<()> {
        let close = |(subset, critical): &(&Subset, f64)| {
            self.refits
                && !self.settled.contains(*subset)
                && self.get(subset).is_some_and(|fit| {
                    (fit.statistic - critical).abs() <= self.slack(fit.statistic)
                })
        };
        let mut close: Vec<Subset> = tests
            .into_iter()
            .filter(close)
            .map(|(subset, _)| subset.clone())
            .collect();
        close.sort();
        close.dedup();
        if !close.is_empty() {
            let fits = self.fitter.fit(&close, Precision::Double)?;
            self.fits.extend(close.iter().cloned().zip(fits));
            self.settled.extend(close);
        }
        Ok(())
    }

    /// Fits subsets for the combinatorial rule, and settles the close ones at its level.
    pub fn decide(&mut self, subsets: &[Subset]) -> Result<bool> {
        let whole = self.fit(subsets.iter().cloned())?;
        let tests: Vec<(&Subset, f64)> = subsets
            .iter()
            .filter_map(|subset| Some((subset, self.critical(self.get(subset)?.df))))
            .collect();
        self.settle(tests)?;
        Ok(whole)
    }

    /// None if the subset is not fitted. A fit that did not converge is never evidence.
    pub fn rejected(&mut self, subset: &Subset) -> Option<bool> {
        let fit = self.get(subset)?;
        Some(fit.converged && fit.statistic > self.critical(fit.df))
    }

    /// Whether the fits so far show that the subset is accepted, and rejected without any one member.
    pub fn proves_answer(&mut self, subset: &Subset) -> bool {
        self.rejected(subset) == Some(false)
            && subset
                .ones()
                .all(|unit| self.rejected(&toggled(subset, unit)) == Some(true))
    }
}
