//! The robust test: chooses the clusters, gathers each unit's scores and flips them.
//!
//! Whole sets are still judged on λ, divided by the largest design effect that any unit shows.

use rayon::prelude::*;

use super::checks::{Checks, Dependence};
use super::evidence::{Caveat, ClusterUse, Evidence, Procedure, Request, TestDescription};
use super::flips::{clusters_needed, flip_test};
use super::threshold::ChiSquare;
use crate::Result;
use crate::base::error::refuse;
use crate::base::random::stream;
use crate::base::ranges::ranges;
use crate::compute::Precision;
use crate::design::{Clusters, Dataset, Subset};
use crate::families::{At, Fit, Fitted, Scored, Scores};

/// More clusters add little power, and every flip costs in proportion.
const MAX_CLUSTERS: usize = 96;
/// Clusters beyond those that can just reach the level, so that a weaker effect can too.
const SPARE_CLUSTERS: usize = 8;
/// A p-value this small takes 2e8 flips.
const LEAST_LEVEL: f64 = 1e-7;
/// Where no unit can be claimed anyway, p-values are resolved only this far.
const ROUGH_LEVEL: f64 = 1e-4;
/// The block length that is aimed for, in autocorrelation times.
const LONG_BLOCK: f64 = 20.0;

pub struct Robust(pub Request);

impl Robust {
    pub fn checked(request: Request) -> Result<Self> {
        let level = request.unit_level;
        if level < LEAST_LEVEL {
            refuse!(
                Limit,
                "the robust test cannot draw enough flips for a level of {level:.0e}; its limit is \
                 {LEAST_LEVEL:.0e}. Raise --significance, or use --test lr"
            );
        }
        Ok(Self(request))
    }

    /// Each unit's ln p, and the design effect if sets will be judged.
    fn flip(
        &self,
        data: &Dataset,
        scored: &dyn Scored,
        clusters: &Clusters,
        level: f64,
    ) -> Result<(Vec<f64>, Option<f64>)> {
        let monitor = data.executor.monitor();
        let units = &data.hypotheses.units;
        let widest = (0..units.len())
            .map(|unit| units.terms_of(unit).len())
            .fold(1, usize::max);
        let bytes_per_unit = size_of::<f64>() * clusters.len() * scored.score_size() * widest;
        let at_once = (data.memory.scores / bytes_per_unit).max(1);
        let flip = |(scores, unit): (&Vec<Scores>, usize)| {
            let random = stream(self.0.seed, &[3, unit as u64]);
            let ln_p = flip_test(scores, clusters.len(), level, random, monitor);
            monitor.advance(1);
            ln_p
        };
        let mut ln_p = Vec::new();
        let mut design_effect = self.0.judges_sets.then_some(1.0);
        monitor.begin("flipping signs, unit", Some(units.len() as u64));
        for some in ranges(units.len(), at_once) {
            let scores = scored.scores(some.clone(), clusters, At::Restricted)?;
            let flipped = scores.par_iter().zip(some.clone()).map(flip);
            ln_p.extend(flipped.collect::<Result<Vec<f64>>>()?);
            if let Some(largest) = &mut design_effect {
                for scores in scored.scores(some, clusters, At::Full)? {
                    *largest = Scores::design_effect(&scores).max(*largest);
                }
            }
        }
        Ok((ln_p, design_effect))
    }
}

impl Procedure for Robust {
    fn examine<'a>(
        &self,
        data: &Dataset,
        fitted: &'a dyn Fitted,
        checks: Option<&Checks>,
    ) -> Result<Box<dyn Evidence + 'a>> {
        let (Some(scored), Some(checks)) = (fitted.scored(), checks) else {
            refuse!(Usage, "this policy has no scores to flip; use --test lr");
        };
        let asked = self.0.unit_level;
        let in_reach = asked >= LEAST_LEVEL;
        let level = if in_reach { asked } else { ROUGH_LEVEL };
        let needed = clusters_needed(level);
        let clusters = choose_clusters(data, &checks.dependence, needed);
        let (ln_p, design_effect) = self.flip(data, scored, &clusters, level)?;
        let caveat = if in_reach {
            (clusters.len() + 1 < needed).then_some(Caveat::FewClusters(clusters.len()))
        } else {
            Some(Caveat::LevelOutOfReach {
                level: asked,
                least: LEAST_LEVEL,
            })
        };
        Ok(Box::new(Flips {
            fitted,
            ln_p,
            threshold: ChiSquare::above_effect(self.0.min_effect, data.rows()),
            design_effect,
            clusters: ClusterUse {
                count: clusters.len(),
                block_steps: (!clusters.are_episodes).then(|| clusters.steps_in(0)),
            },
            caveat,
        }))
    }
}

/// Episodes if there are enough. Otherwise blocks that are long beside the measured dependence,
/// even if that leaves too few to reach the level: shorter ones would make false claims.
fn choose_clusters(data: &Dataset, dependence: &Dependence, needed: usize) -> Clusters {
    let log = data.executor.log;
    let long_blocks = (data.rows() as f64 / (LONG_BLOCK * dependence.time)) as usize;
    let wanted = long_blocks.max(needed + SPARE_CLUSTERS);
    let trusted = wanted.min(dependence.trusted_blocks(data.rows()));
    let blocks = trusted.clamp(2, MAX_CLUSTERS).min(log.rows());
    if log.episodes().unwrap_or(0) >= needed.min(blocks) {
        Clusters::of_episodes(log, MAX_CLUSTERS)
    } else {
        Clusters::of_blocks(log, blocks)
    }
}

struct Flips<'a> {
    fitted: &'a dyn Fitted,
    ln_p: Vec<f64>,
    threshold: ChiSquare,
    design_effect: Option<f64>,
    clusters: ClusterUse,
    caveat: Option<Caveat>,
}

impl Evidence for Flips<'_> {
    fn measure(&self, subsets: &[Subset], precision: Precision) -> Result<Vec<Fit>> {
        self.fitted.fit(subsets, precision)
    }

    /// With a least effect, a unit must pass both the flips and the raised threshold.
    fn unit_ln_p(&self, unit: usize, fit: &Fit) -> f64 {
        if self.threshold.margin > 0.0 {
            self.ln_p[unit].max(self.threshold.ln_p(fit.statistic, fit.df))
        } else {
            self.ln_p[unit]
        }
    }

    fn unit_critical(&self, df: usize, ln_level: f64) -> f64 {
        self.threshold.critical(df, ln_level)
    }

    fn set_critical(&self, df: usize, ln_level: f64) -> f64 {
        let design_effect = self.design_effect.unwrap_or(1.0);
        ChiSquare {
            design_effect,
            ..self.threshold
        }
        .critical(df, ln_level)
    }

    fn design_effect(&self) -> Option<f64> {
        self.design_effect
    }

    fn describe(&self) -> TestDescription {
        TestDescription {
            name: "robust",
            phrase: "robust sign flips",
            symbol: "λ",
            has_df: true,
            clusters: Some(self.clusters),
            caveat: self.caveat,
        }
    }
}
