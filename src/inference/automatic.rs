//! Gives each unit a test that holds for it: the likelihood ratio where the checks allow, and sign
//! flips where they do not.
//!
//! Searches for sets are still judged on λ, divided by the largest design effect of any unit.
//!
//! Rows that are in no time order cannot be flipped. Then [`select::inflation`] divides a
//! distrusted λ by its bound. Where the clusters are too few to reach the level, a distrusted unit
//! is reported as untestable.

use std::collections::HashMap;

use super::evidence::{Caveat, Evidence, Procedure, Request, TestDescription};
use super::intervals::Scatter;
use super::reference::Reference;
use super::robust::Robust;
use super::select;
use crate::base::chi_square::ChiSquare;
use crate::base::error::refuse;
use crate::compute::Precision;
use crate::design::{Dataset, Subset};
use crate::diagnostics::{Finding, Inflation};
use crate::families::{Fit, Fitted, Scored};
use crate::{Result, Test};

/// If its likelihood ratio gives a larger p-value than this, neither test would claim a unit.
const UNREMARKABLE_P: f64 = 0.1;

pub struct Automatic(pub Request);

impl Procedure for Automatic {
    fn examine<'a>(
        &self,
        data: &'a Dataset,
        fitted: &'a dyn Fitted,
        findings: &[Finding],
    ) -> Result<Box<dyn Evidence + 'a>> {
        let Some(scored) = fitted.scored() else {
            refuse!(Usage, "this policy has no scores to flip; use [--test lr]");
        };
        let mut evidence = Calibrated::new(self.0, data, fitted, scored, findings)?;
        if data.executor.log.has_order() {
            evidence.flip_units()?;
            evidence.measure_unbounded_inflations()?;
        }
        Ok(Box::new(evidence))
    }
}

/// A row with weight w has w times the score, and so w times the variance that λ allows for.
fn scales_noise(data: &Dataset) -> bool {
    data.executor
        .log
        .weighting
        .is_some_and(|weighting| weighting.scales_noise)
}

struct Calibrated<'a> {
    request: Request,
    data: &'a Dataset<'a>,
    fitted: &'a dyn Fitted,
    scored: &'a dyn Scored,
    reference: Reference<'a>,
    /// There is one for each unit, followed by one for each span of lags.
    inflations: Vec<Inflation>,
    /// Whether no unit's likelihood ratio is trusted, whatever its own diagnostics say.
    all_are_suspect: bool,
    /// For each unit, the subset without it. `fits` holds the fits of those subsets.
    without: Vec<Subset>,
    fits: HashMap<Subset, Fit>,
    /// Each unit's ln p, if it took the robust test.
    flipped: Vec<Option<f64>>,
    /// How each unit's scores scatter between clusters, if that was measured.
    scatters: Vec<Option<Scatter>>,
    design_effect: f64,
    description: TestDescription,
}

impl<'a> Calibrated<'a> {
    fn new(
        request: Request,
        data: &'a Dataset,
        fitted: &'a dyn Fitted,
        scored: &'a dyn Scored,
        findings: &[Finding],
    ) -> Result<Self> {
        let units = &data.hypotheses.units;
        let without: Vec<Subset> = (0..units.len()).map(|unit| units.all_but(unit)).collect();
        data.executor.monitor().begin("dropping each unit", None);
        let fits = fitted.fit(&without, Precision::Single)?;
        let has_order = data.executor.log.has_order();
        let inflation = |unit: usize| select::inflation(findings, unit, has_order);
        Ok(Self {
            request,
            data,
            fitted,
            scored,
            reference: Reference::new(
                data,
                scored,
                select::noise_spectrum(findings),
                request.min_effect,
            ),
            inflations: (0..units.len_with_spans()).map(inflation).collect(),
            all_are_suspect: select::distrusts_all(findings) && has_order || scales_noise(data),
            fits: without.iter().cloned().zip(fits).collect(),
            without,
            flipped: vec![None; units.len()],
            scatters: vec![None; units.len()],
            design_effect: 1.0,
            description: TestDescription::LIKELIHOOD_RATIO,
        })
    }

    fn fit_without(&self, unit: usize) -> Fit {
        self.fits[&self.without[unit]]
    }

    /// Whether the inflation of the unit's λ could decide its verdict, or that of a set.
    fn is_at_risk(&self, unit: usize) -> bool {
        let Fit { statistic, df, .. } = self.fit_without(unit);
        let Some(bound) = self.inflations[unit].bound else {
            return false;
        };
        let law = self.reference.for_unit(df);
        let is_remarkable = law.ln_p(statistic, df) < UNREMARKABLE_P.ln();
        let is_safe = law.ln_p(statistic / bound, df) < self.request.unit_level.ln();
        (is_remarkable || self.request.judges_sets) && !is_safe
    }

    /// Prepares sign flips over clusters that are long enough for all the given units.
    fn robust(&self, units: impl Iterator<Item = usize>) -> Robust<'a> {
        let time = units
            .map(|unit| self.inflations[unit].time)
            .fold(1.0, f64::max);
        Robust::new(self.data, self.scored, self.request, time)
    }

    /// A term that is fixed within episodes fits one of them exactly, so each beyond the first
    /// costs a cluster.
    fn can_flip(&self, robust: &Robust, unit: usize) -> bool {
        let terms = self.fit_without(unit).df / self.data.hypotheses.outputs;
        let is_fixed = self.inflations[unit].is_fixed;
        robust.is_able(if is_fixed { terms.saturating_sub(1) } else { 0 })
    }

    /// Selects the units that take sign flips, and tests them. Those that are tied to episodes are
    /// tested apart from the others if the others' clusters are blocks of steps.
    fn flip_units(&mut self) -> Result<()> {
        let is_asked = self.request.test == Test::Robust || scales_noise(self.data);
        let is_chosen = |&unit: &usize| {
            let is_fixed = self.inflations[unit].is_fixed;
            let is_suspect = is_asked || self.all_are_suspect || self.is_at_risk(unit);
            let is_untestable =
                || is_fixed && !self.can_flip(&self.robust([unit].into_iter()), unit);
            self.fit_without(unit).df > 0 && (is_suspect || is_untestable())
        };
        let chosen = (0..self.without.len()).filter(is_chosen);
        let (mut tied, mut others): (Vec<usize>, Vec<usize>) =
            chosen.partition(|&unit| self.inflations[unit].is_tied_to_episodes());
        let robust = self.robust(others.iter().copied());
        if robust.cluster_use().block_steps.is_none() {
            others.append(&mut tied);
        } else if !robust.is_able(0) && !is_asked {
            // The clusters are too few for sign flips to reach the level. So a unit keeps its
            // likelihood ratio unless its own diagnostics cast doubt on it.
            others.retain(|&unit| self.inflations[unit].is_suspect());
        }
        self.flip(tied)?;
        self.flip(others)?;
        if is_asked {
            self.description.name = "robust";
        }
        Ok(())
    }

    /// An inflation that cannot change a verdict still widens an interval, so it is measured if it
    /// has no known bound.
    fn measure_unbounded_inflations(&mut self) -> Result<()> {
        let is_unbounded = |&unit: &usize| {
            let has_no_bound = self.inflations[unit].bound.is_some_and(f64::is_infinite);
            has_no_bound && self.scatters[unit].is_none() && self.fit_without(unit).df > 0
        };
        let units: Vec<usize> = (0..self.without.len()).filter(is_unbounded).collect();
        if units.is_empty() {
            return Ok(());
        }
        let tested = self
            .robust(units.iter().copied())
            .test(&self.subsets(&units), self.request.unit_level)?;
        for (unit, (_, scatter)) in units.into_iter().zip(tested) {
            self.scatters[unit] = Some(scatter);
        }
        Ok(())
    }

    fn flip(&mut self, units: Vec<usize>) -> Result<()> {
        if units.is_empty() {
            return Ok(());
        }
        let robust = self.robust(units.iter().copied());
        let tested = robust.test(&self.subsets(&units), self.request.unit_level)?;
        let is_untestable = |&unit: &usize| !self.can_flip(&robust, unit);
        let untestable: Vec<usize> = units.iter().copied().filter(is_untestable).collect();
        // The rules strike these units from their answers, and their inflation affects no other
        // unit.
        let is_set_aside = |unit: &usize| {
            untestable.contains(unit) && self.inflations[*unit].is_tied_to_episodes()
        };
        let judged: Vec<usize> = units
            .iter()
            .copied()
            .filter(|unit| !is_set_aside(unit))
            .collect();
        if self.request.judges_sets {
            self.design_effect = self
                .design_effect
                .max(robust.design_effect(&self.subsets(&judged))?);
        }
        for (&unit, (ln_p, scatter)) in units.iter().zip(tested) {
            self.scatters[unit] = Some(scatter);
            self.flipped[unit] = Some(ln_p);
            if untestable.contains(&unit) && judged.contains(&unit) {
                self.raise_design_effect(unit, ln_p);
            }
        }
        let clusters = robust.cluster_use();
        let description = &mut self.description;
        description.name = "robust";
        description.phrase = "robust sign flips";
        description.clusters = Some(clusters);
        description.flipped.extend(&units);
        if !untestable.is_empty() {
            description.caveats.push(Caveat::Untestable {
                units: untestable,
                clusters,
            });
        }
        Ok(())
    }

    fn scatter(&self, unit: usize, df: usize) -> Scatter {
        self.scatters[unit].unwrap_or_else(|| {
            let law = self.reference.for_unit(df);
            let Inflation {
                bound, discount, ..
            } = self.inflations[unit];
            let mean = law.design_effect * discount;
            let widest = law.spectrum.iter().copied().fold(1.0, f64::max);
            Scatter {
                mean,
                scale: mean * widest * bound.unwrap_or(1.0).max(1.0),
            }
        })
    }

    fn subsets(&self, units: &[usize]) -> Vec<Subset> {
        units
            .iter()
            .map(|&unit| self.without[unit].clone())
            .collect()
    }

    /// With so few clusters the design effect cannot be measured. It is raised until this unit's λ
    /// is no more significant than its sign flips, so that no set is rejected on its account.
    fn raise_design_effect(&mut self, unit: usize, ln_p: f64) {
        let Fit { statistic, df, .. } = self.fit_without(unit);
        let quantile = ChiSquare::PLAIN.critical(df, ln_p.min(UNREMARKABLE_P.ln()));
        self.design_effect = self.design_effect.max(statistic / quantile);
    }

    /// Under `--min-effect`, a claim must pass both the sign flips and the raised threshold of λ.
    fn with_min_effect(&self, flipped: f64, by_ratio: f64) -> f64 {
        if self.request.min_effect > 0.0 {
            flipped.max(by_ratio)
        } else {
            flipped
        }
    }
}

impl Evidence for Calibrated<'_> {
    fn measure(&self, subsets: &[Subset], precision: Precision) -> Result<Vec<Fit>> {
        let known = subsets.iter().map(|subset| self.fits.get(subset).copied());
        match known.collect() {
            Some(fits) if precision == Precision::Single => Ok(fits),
            _ => self.fitted.fit(subsets, precision),
        }
    }

    fn unit_ln_p(&self, unit: usize, fit: &Fit) -> f64 {
        let law = self.reference.for_unit(fit.df);
        match self.flipped[unit] {
            Some(ln_p) => self.with_min_effect(ln_p, law.ln_p(fit.statistic, fit.df)),
            None => law.ln_p(fit.statistic / self.inflations[unit].discount, fit.df),
        }
    }

    fn interval(&self, unit: usize, fit: &Fit, ln_level: f64) -> [f64; 2] {
        self.scatter(unit, fit.df)
            .interval(fit.statistic, fit.df, ln_level)
            .map(|end| end / (2.0 * self.data.steps()))
    }

    fn variance_inflation(&self, unit: usize, df: usize) -> f64 {
        self.scatter(unit, df).mean
    }

    fn subset_ln_p(&self, subset: &Subset, fit: &Fit, ln_level: f64) -> Result<f64> {
        let by_ratio = self.reference.for_set(fit.df).ln_p(fit.statistic, fit.df);
        let is_flawed = |unit: usize| {
            let is_asked = self.request.test == Test::Robust;
            let takes_flips = self
                .flipped
                .get(unit)
                .map_or(self.all_are_suspect || is_asked, Option::is_some);
            takes_flips || self.inflations[unit].is_flawed()
        };
        if by_ratio >= ln_level {
            return Ok(by_ratio);
        }
        let discounted = |by: fn(&Inflation) -> f64| {
            let discount = subset
                .zeroes()
                .map(|unit| by(&self.inflations[unit]))
                .fold(1.0, f64::max);
            self.reference
                .for_set(fit.df)
                .ln_p(fit.statistic / discount, fit.df)
        };
        if !subset.zeroes().any(is_flawed) {
            return Ok(discounted(|inflation| inflation.discount));
        }
        let robust = self.robust(subset.zeroes());
        if !robust.is_able(0) && self.description.untestable().next().is_none() {
            return Ok(discounted(|inflation| {
                inflation.bound.unwrap_or(inflation.discount)
            }));
        }
        let flipped = robust.test(std::slice::from_ref(subset), ln_level.exp())?[0].0;
        Ok(self.with_min_effect(flipped, by_ratio))
    }

    fn unit_critical(&self, df: usize, ln_level: f64) -> f64 {
        self.reference.for_unit(df).critical(df, ln_level)
    }

    fn set_critical(&self, df: usize, ln_level: f64) -> f64 {
        let law = self.reference.for_all_sets(self.design_effect);
        law.critical(df, ln_level)
    }

    fn design_effect(&self) -> Option<f64> {
        let is_measured = self.request.judges_sets && self.description.clusters.is_some();
        is_measured.then_some(self.design_effect)
    }

    fn describe(&self) -> TestDescription {
        self.description.clone()
    }
}
