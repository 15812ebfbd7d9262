//! Keeps every subset's fit, so that none is fitted twice.

use std::collections::{HashMap, HashSet};

use super::answer::{subset_of, toggled};
use crate::compute::Precision;
use crate::design::{Subset, Units};
use crate::families::{Fit, Fitted, tolerance};
use crate::inference::Evidence;
use crate::{Monitor, Result};

/// Under separation λ is a limit that no fit reaches, and is this much less certain.
const SEPARATED_SLACK: f64 = 10.0;
const MAX_IMPLIED: usize = 100_000;

pub struct FitCache<'a> {
    pub fitted: &'a dyn Fitted,
    pub evidence: &'a dyn Evidence,
    pub units: &'a Units,
    pub monitor: &'a Monitor,
    pub(super) max_fits: usize,
    fits: HashMap<Subset, Fit>,
    /// Whether a close decision can be settled by a refit in f64.
    pub(super) exact_refits: bool,
    settled: HashSet<Subset>,
    /// Sets are tested at this level. Its critical values are cached by df.
    ln_level: f64,
    critical: HashMap<usize, f64>,
    /// A cache from [`Self::implied`] makes no fits, and holds the z of those that were made
    /// before.
    known: Option<Vec<(Subset, f64)>>,
}

impl<'a> FitCache<'a> {
    pub(super) fn new(
        fitted: &'a dyn Fitted,
        evidence: &'a dyn Evidence,
        monitor: &'a Monitor,
        ln_level: f64,
        exact_refits: bool,
    ) -> Self {
        let units = &fitted.hypotheses().units;
        Self {
            fitted,
            evidence,
            units,
            monitor,
            max_fits: usize::MAX,
            fits: HashMap::from([(units.all(), Fit::NOTHING_DROPPED)]),
            exact_refits,
            settled: HashSet::new(),
            ln_level,
            critical: HashMap::new(),
            known: None,
        }
    }

    /// Returns a cache that infers its fits from this one's, since held-out fits are costly. A
    /// subset loses at least what any superset does, so its λ is taken to be the largest z² among
    /// its fitted supersets.
    pub(super) fn implied(&self) -> Result<Self> {
        let converged = self.fits.iter().filter(|(_, fit)| fit.converged);
        let mut implied = Self {
            known: Some(
                converged
                    .map(|(set, fit)| (set.clone(), fit.statistic))
                    .collect(),
            ),
            max_fits: MAX_IMPLIED,
            ..Self::new(
                self.fitted,
                self.evidence,
                self.monitor,
                self.ln_level,
                false,
            )
        };
        implied.fit((0..self.units.len()).map(|unit| self.units.all_but(unit)))?;
        Ok(implied)
    }

    /// A held-out likelihood has already paid for a network's weights, so a term counts as one.
    pub(super) fn weights_per_df(&self) -> f64 {
        match self.known {
            Some(_) => self.fitted.weights_per_term() as f64,
            None => 1.0,
        }
    }

    fn measure(&self, subsets: &[Subset]) -> Result<Vec<Fit>> {
        let Some(known) = &self.known else {
            return self.evidence.measure(subsets, Precision::Single);
        };
        self.monitor.check()?;
        let implied = |subset: &Subset| {
            let supersets = known.iter().filter(|(fitted, _)| subset.is_subset(fitted));
            Fit {
                statistic: supersets.fold(0.0, |most, (_, z)| z.max(most)).powi(2),
                df: self.fitted.df(subset),
                ..Fit::NOTHING_DROPPED
            }
        };
        Ok(subsets.iter().map(implied).collect())
    }

    /// The units for which no test holds.
    pub(super) fn untestable(&self) -> Subset {
        subset_of(self.units, self.evidence.describe().untestable())
    }

    pub(super) fn critical(&mut self, df: usize) -> f64 {
        let compute = || self.evidence.set_critical(df, self.ln_level);
        *self.critical.entry(df).or_insert_with(compute)
    }

    pub fn fits(&self) -> &HashMap<Subset, Fit> {
        &self.fits
    }

    pub fn get(&self, subset: &Subset) -> Option<Fit> {
        self.fits.get(subset).copied()
    }

    /// A fit that did not converge is never evidence.
    pub(super) fn converged(&self, subset: &Subset) -> Option<Fit> {
        self.get(subset).filter(|fit| fit.converged)
    }

    /// How far a recorded λ may be from the truth.
    pub(super) fn slack(&self, statistic: f64) -> f64 {
        let is_separated = self.fitted.summary().separation.is_some();
        tolerance(statistic) * if is_separated { SEPARATED_SLACK } else { 1.0 }
    }

    /// Fits the new subsets in one batch. Returns false if `max_fits` left some of them out.
    pub(super) fn fit(&mut self, subsets: impl IntoIterator<Item = Subset>) -> Result<bool> {
        let mut seen = HashSet::new();
        let is_new =
            |subset: &Subset| !self.fits.contains_key(subset) && seen.insert(subset.clone());
        let mut new: Vec<Subset> = subsets.into_iter().filter(is_new).collect();
        let room = self.max_fits.saturating_sub(self.fits.len());
        let has_room = new.len() <= room;
        new.truncate(room);
        if !new.is_empty() {
            let fits = self.measure(&new)?;
            self.monitor.advance(new.len());
            self.fits.extend(new.into_iter().zip(fits));
        }
        Ok(has_room)
    }

    /// Refits in f64 those that lie too close to their critical values to call, so that all
    /// backends make the same decisions.
    pub(super) fn settle<'s>(
        &mut self,
        tests: impl IntoIterator<Item = (&'s Subset, f64)>,
    ) -> Result<()> {
        let is_in_doubt = |&(subset, critical): &(&Subset, f64)| {
            let is_close = |fit: Fit| (fit.statistic - critical).abs() <= self.slack(fit.statistic);
            self.exact_refits
                && !self.settled.contains(subset)
                && self.get(subset).is_some_and(is_close)
        };
        let in_doubt = tests.into_iter().filter(is_in_doubt);
        let mut close: Vec<Subset> = in_doubt.map(|(subset, _)| subset.clone()).collect();
        close.sort();
        close.dedup();
        if !close.is_empty() {
            let fits = self.evidence.measure(&close, Precision::Double)?;
            self.fits.extend(close.iter().cloned().zip(fits));
            self.settled.extend(close);
        }
        Ok(())
    }

    /// Calls [`Self::fit`], and then settles the subsets that are close at the level for sets.
    pub(super) fn decide(&mut self, subsets: &[Subset]) -> Result<bool> {
        let has_room = self.fit(subsets.iter().cloned())?;
        let mut tests = Vec::new();
        for subset in subsets {
            if let Some(fit) = self.get(subset) {
                tests.push((subset, self.critical(fit.df)));
            }
        }
        self.settle(tests)?;
        Ok(has_room)
    }

    /// Returns None if the subset is not fitted.
    pub(super) fn rejected(&mut self, subset: &Subset) -> Option<bool> {
        let fit = self.get(subset)?;
        Some(fit.converged && fit.statistic > self.critical(fit.df))
    }

    /// Whether the fits so far show that the subset is accepted, and rejected without any one
    /// member.
    pub(super) fn proves_answer(&mut self, subset: &Subset) -> bool {
        self.rejected(subset) == Some(false)
            && subset
                .ones()
                .all(|unit| self.rejected(&toggled(subset, unit)) == Some(true))
    }
}
