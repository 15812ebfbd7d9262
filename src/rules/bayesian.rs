//! The Bayesian rule: a posterior over subsets, and each unit's inclusion probability.
//!
//! Where there are too many subsets to fit, hill climbing finds the mode. Best-first branch and
//! bound then covers the rest, until the mass that is left out is negligible or the fits run out.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use rayon::prelude::*;

use super::answer::{Answer, Stop, stopped, toggled};
use super::exhaustive::fit_all;
use super::fit_cache::FitCache;
use super::posterior::LogPosterior;
use crate::Result;
use crate::base::linalg::log_sum_exp;
use crate::design::Subset;

/// Up to this many units, fitting every subset costs less than a search.
const EXACT_UNITS: usize = 12;
/// A search is complete once it leaves out less than this share of the mass.
const NEGLIGIBLE: f64 = 1e-4;
/// Sets are tied if their log weights differ by less than this share of the slack in λ.
const TIE: f64 = 0.1;
/// A batch splits this many nodes, plus one in `BATCH_PARTS` of those that are open.
const BATCH: usize = 64;
const BATCH_PARTS: usize = 16;
/// A node whose log bound is this far below the greatest may never need splitting, so it waits.
const BATCH_DEPTH: f64 = 10.0;
/// A unit that no test can judge keeps its prior inclusion probability.
const PRIOR_INCLUSION: f64 = 0.5;

pub struct Masses {
    pub inclusion: Vec<f64>,
    /// The most probable set comes first.
    pub sets: Vec<(Subset, f64)>,
    /// This many sets are tied for first.
    tied: usize,
    /// An upper bound on the mass of the subsets that were not fitted.
    pub left_out: f64,
    cut_short: Option<Stop>,
}

impl Masses {
    /// Marginalises over some units, which go back to their prior inclusion probability.
    pub(super) fn remove_units(&mut self, units: &Subset) {
        let weights = self.sets.drain(..).map(|(set, mass)| (set, mass.ln()));
        self.sets = marginalised(units, weights.collect());
        self.sets
            .iter_mut()
            .for_each(|(_, weight)| *weight = weight.exp());
        self.sets.sort_by(|a, b| b.1.total_cmp(&a.1));
        units
            .ones()
            .for_each(|unit| self.inclusion[unit] = PRIOR_INCLUSION);
    }

    pub(super) fn answer(&self) -> Answer {
        let best = self.sets[..self.tied].iter().map(|(set, _)| set.clone());
        Answer {
            sets: best.collect(),
            cut_short: self.cut_short,
            visited: None,
        }
    }
}

/// A node holds the subsets I with `lower` ⊂ I ⊆ `upper`. `lower` itself is always fitted.
struct Node {
    lower: Subset,
    upper: Subset,
    ln_bound: f64,
}

/// The open nodes cover every subset that is not fitted, however the search ends.
struct Frontier(BinaryHeap<Node>);

/// The drop-one fits must be in the fit cache.
pub fn weigh(fit_cache: &mut FitCache, exhaustive: bool) -> Result<Masses> {
    let units = fit_cache.units;
    let is_small = units.len() <= EXACT_UNITS && fit_cache.max_fits >= 1 << units.len();
    let everything = Node {
        lower: units.none(),
        upper: units.all(),
        ln_bound: f64::INFINITY,
    };
    let mut frontier = Frontier(BinaryHeap::from([everything]));
    let mut posterior = LogPosterior::new(fit_cache);
    let fits_all = exhaustive || is_small;
    let outcome = if fits_all {
        fit_all(posterior.fit_cache)
    } else {
        search(&mut posterior, &mut frontier)
    };
    let cut_short = stopped(outcome)?;
    let ln_left = if fits_all && cut_short.is_none() {
        f64::NEG_INFINITY
    } else {
        frontier.ln_bound()
    };
    Ok(normalise(&posterior, ln_left, cut_short))
}

fn normalise(posterior: &LogPosterior, ln_left: f64, cut_short: Option<Stop>) -> Masses {
    let fit_cache = &*posterior.fit_cache;
    let fits = fit_cache.fits().par_iter();
    let mut sets: Vec<(Subset, f64)> = fits
        .map(|(set, fit)| (set.clone(), posterior.weight_of_fit(set, fit)))
        .collect();
    sets.retain(|(_, weight)| weight.is_finite());
    let untestable = fit_cache.untestable();
    if !untestable.is_clear() {
        sets = marginalised(&untestable, sets);
    }
    sets.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    let ln_total = log_sum_exp(sets.iter().map(|(_, weight)| *weight));
    let best = sets.first().and_then(|(set, _)| fit_cache.converged(set));
    let tie = TIE * fit_cache.slack(best.map_or(0.0, |fit| fit.statistic));
    let tied = sets
        .iter()
        .take_while(|(_, weight)| sets[0].1 - weight <= tie)
        .count();
    let mut inclusion = vec![0.0f64; fit_cache.units.len()];
    for (set, mass) in &mut sets {
        *mass = (*mass - ln_total).exp();
        for unit in set.ones() {
            inclusion[unit] = (inclusion[unit] + *mass).min(1.0);
        }
    }
    untestable
        .ones()
        .for_each(|unit| inclusion[unit] = PRIOR_INCLUSION);
    let left_out = (1.0 / (1.0 + (ln_total - ln_left).exp())).min(1.0);
    Masses {
        inclusion,
        sets,
        tied,
        left_out,
        cut_short,
    }
}

/// Merges the sets that differ only in these units. The weights are logarithms.
fn marginalised(units: &Subset, mut sets: Vec<(Subset, f64)>) -> Vec<(Subset, f64)> {
    sets.iter_mut()
        .for_each(|(set, _)| set.difference_with(units));
    sets.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let merged = |alike: &[(Subset, f64)]| {
        (
            alike[0].0.clone(),
            log_sum_exp(alike.iter().map(|(_, weight)| *weight)),
        )
    };
    sets.chunk_by(|a, b| a.0 == b.0).map(merged).collect()
}

fn search(posterior: &mut LogPosterior, frontier: &mut Frontier) -> Result<Option<Stop>> {
    let fitted = posterior.fit_cache.fitted;
    let empty = posterior.fit_cache.units.none();
    posterior
        .fit_cache
        .monitor
        .begin("weighing subsets, fit", None);
    if !hill_climb(posterior)? || !posterior.fit_cache.fit([empty])? {
        return Ok(Some(Stop::MaxFits));
    }
    let known = posterior
        .fit_cache
        .fits()
        .keys()
        .map(|set| posterior.weight(set));
    let mut ln_mode = known.fold(f64::NEG_INFINITY, f64::max);
    // A node splits on the unit that should gain most: the lower end takes it, and the upper end
    // loses it.
    let split = |Node { lower, upper, .. }: &Node| {
        let gains = fitted.expected_gains(lower);
        let unit = upper
            .difference(lower)
            .max_by(|&a, &b| gains[a].total_cmp(&gains[b]));
        [lower, upper].map(|end| toggled(end, unit.unwrap_or(0)))
    };
    while frontier.ln_bound() > ln_mode + NEGLIGIBLE.ln() {
        let batch = frontier.take_batch();
        let ends: Vec<[Subset; 2]> = batch.par_iter().map(split).collect();
        let had_room = posterior.fit_cache.fit(ends.iter().flatten().cloned());
        if !matches!(had_room, Ok(true)) {
            frontier.0.extend(batch);
            return had_room.map(|_| Some(Stop::MaxFits));
        }
        for (Node { lower, upper, .. }, [raised, lowered]) in batch.into_iter().zip(ends) {
            ln_mode = ln_mode.max(posterior.weight(&raised));
            frontier.add(posterior, raised, upper);
            frontier.add(posterior, lower, lowered);
        }
    }
    Ok(None)
}

/// Adds or drops one unit at a time while that helps, which also fits the best set's neighbours.
/// Returns false if the fits ran out.
fn hill_climb(posterior: &mut LogPosterior) -> Result<bool> {
    let mut best = posterior.first_guess();
    loop {
        let neighbours: Vec<Subset> = (0..best.len()).map(|unit| toggled(&best, unit)).collect();
        if !posterior
            .fit_cache
            .fit([&best].into_iter().chain(&neighbours).cloned())?
        {
            return Ok(false);
        }
        let weighed = neighbours
            .into_iter()
            .map(|set| (posterior.weight(&set), set));
        match weighed.max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((weight, set)) if weight > posterior.weight(&best) => best = set,
            _ => return Ok(true),
        }
    }
}

impl Frontier {
    fn ln_bound(&self) -> f64 {
        log_sum_exp(self.0.iter().map(|node| node.ln_bound))
    }

    fn add(&mut self, posterior: &LogPosterior, lower: Subset, upper: Subset) {
        if let Some(ln_bound) = posterior.bound(&lower, &upper) {
            self.0.push(Node {
                lower,
                upper,
                ln_bound,
            });
        }
    }

    /// Takes the node with the greatest bound, and those that come close to it.
    fn take_batch(&mut self) -> Vec<Node> {
        let mut batch: Vec<Node> = self.0.pop().into_iter().collect();
        let least = batch.first().map_or(0.0, |top| top.ln_bound - BATCH_DEPTH);
        while batch.len() < BATCH + self.0.len() / BATCH_PARTS
            && self.0.peek().is_some_and(|next| next.ln_bound >= least)
        {
            batch.extend(self.0.pop());
        }
        batch
    }
}

impl Ord for Node {
    fn cmp(&self, other: &Self) -> Ordering {
        self.ln_bound.total_cmp(&other.ln_bound)
    }
}

impl PartialOrd for Node {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Node {}
