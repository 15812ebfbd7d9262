//! Runs the robust test: chooses the clusters, gathers each unit's scores and flips them.

use rayon::prelude::*;

use crate::base::error::refuse;
use crate::base::random::stream;
use crate::base::ranges::ranges;
use crate::fit::checks::Dependence;
use crate::fit::{At, Clusters, Linear, Scores, Space, Steps};
use crate::rules::{clusters_needed, flip_test};
use crate::{Correction, Result, Rule};

/// More clusters add little power, and every flip costs in proportion.
const MAX_CLUSTERS: usize = 96;
/// A p-value this small takes 2e8 flips.
const LEAST_LEVEL: f64 = 1e-7;
/// Block lengths, in autocorrelation times: what is aimed for, and the least that is trusted.
const LONG_BLOCK: f64 = 20.0;
const SHORT_BLOCK: f64 = 4.0;

pub struct Robust {
    pub ln_p: Vec<f64>,
    pub clusters: Clusters,
    /// Whether there are enough clusters for a unit to reach the level.
    pub reachable: bool,
    /// For the rules that compare λ with χ².
    pub design_effect: Option<f64>,
}

/// `rows` counts those without gaps.
pub fn test(
    steps: &Steps,
    rows: usize,
    space: &Space,
    fit: &dyn Linear,
    dependence: &Dependence,
) -> Result<Robust> {
    let (settings, monitor, units) = (steps.settings, &steps.backend.monitor, space.units.len());
    let level = settings.significance
        / if settings.correction == Correction::None {
            1.0
        } else {
            units as f64
        };
    if level < LEAST_LEVEL {
        refuse!(
            Limit,
            "the robust test cannot draw enough flips for a level of {level:.0e}; its limit is {LEAST_LEVEL:.0e}. Raise --significance, or use --test lr"
        );
    }
    let clusters = choose_clusters(steps, rows, dependence, clusters_needed(level));
    let widest = (0..units)
        .map(|unit| space.units.terms_of(unit).len())
        .max()
        .unwrap_or(1)
        .max(1);
    let sharing = if steps.bounds.is_empty() && steps.family == crate::model::Family::Gaussian {
        1
    } else {
        space.outputs.pow(2)
    };
    let bytes_per_unit =
        size_of::<f64>() * clusters.len() * space.design.width() * widest * sharing;
    let at_once = ((steps.log.options.budget() / 8).min(256 << 20) / bytes_per_unit).max(1);

    let (mut ln_p, mut design_effect) = (Vec::new(), None);
    monitor.begin("flipping signs, unit", Some(units as u64));
    for some in ranges(units, at_once) {
        let scores = fit.scores(some.clone(), &clusters, At::Restricted)?;
        let flip = |(scores, unit): (&Vec<Scores>, usize)| {
            let outcome = flip_test(
                scores,
                clusters.len(),
                level,
                stream(settings.seed, &[3, unit as u64]),
                monitor,
            );
            monitor.advance(1);
            outcome
        };
        ln_p.extend(
            scores
                .par_iter()
                .zip(some.clone())
                .map(flip)
                .collect::<Result<Vec<f64>>>()?,
        );
        if settings.rule != Rule::Simplified {
            let effects = fit
                .scores(some, &clusters, At::Full)?
                .into_iter()
                .map(|scores| Scores::design_effect(&scores));
            design_effect = Some(effects.fold(design_effect.unwrap_or(1.0), f64::max));
        }
    }
    Ok(Robust {
        ln_p,
        reachable: clusters.len() + 1 >= clusters_needed(level),
        clusters,
        design_effect,
    })
}

/// Episodes if there are enough. Otherwise blocks that are long beside the measured dependence,
/// even if that leaves too few to reach the level: shorter ones would make false claims.
fn choose_clusters(steps: &Steps, rows: usize, dependence: &Dependence, needed: usize) -> Clusters {
    let (log, episodes) = (steps.log, steps.log.episodes().unwrap_or(0));
    let fitting = |length: f64| (rows as f64 / (length * dependence.time)) as usize;
    let blocks = fitting(LONG_BLOCK)
        .max(needed + 8)
        .min(fitting(SHORT_BLOCK))
        .clamp(2, MAX_CLUSTERS)
        .min(log.rows());
    if episodes >= needed.min(blocks) {
        Clusters::of_episodes(log, episodes, MAX_CLUSTERS)
    } else {
        Clusters::of_blocks(log, blocks)
    }
}
