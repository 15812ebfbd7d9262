//! The Bayesian rule: a posterior over subsets.
//!
//! Where there are too many to fit, the heaviest are found by climbing, and the rest are split into
//! spans, heaviest bound first, until what is left out is negligible or the fits run out.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use rayon::prelude::*;

use super::answer::{Answer, Stop, stopped, toggled};
use super::exhaustive::fit_all;
use super::fit_cache::FitCache;
use super::weigher::Weigher;
use crate::Result;
use crate::base::linalg::log_sum_exp;
use crate::design::Subset;

/// Up to this many units, fitting everything costs less than being clever.
const EXACT_UNITS: usize = 12;
/// The share of the mass that a search may leave out and still count as complete.
const NEGLIGIBLE: f64 = 1e-4;
/// Sets are tied if their log weights differ by less than this share of the slack in λ.
const TIE: f64 = 0.1;
/// Spans that are split together: this many, and one in so many of those that are open.
const WAVE: usize = 64;
const WAVE_PARTS: usize = 16;
/// A span whose bound is this far below the heaviest may never need splitting, and waits.
const WAVE_DEPTH: f64 = 10.0;
/// A unit that no test can judge keeps it.
const PRIOR_INCLUSION: f64 = 0.5;

pub struct Masses {
    pub inclusion: Vec<f64>,
    /// Sets and their mass, heaviest first.
    pub sets: Vec<(Subset, f64)>,
    /// How many of them are tied for first.
    tied: usize,
    /// An upper bound on the mass of the subsets that were not fitted.
    pub left_out: f64,
    cut_short: Option<Stop>,
}

impl Masses {
    /// The log then says nothing of these units, and the sets that differ only in them are merged.
    pub(super) fn strike(&mut self, units: &Subset) {
        let weights = self.sets.drain(..).map(|(set, mass)| (set, mass.ln()));
        self.sets = summed_over(units, weights.collect());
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

/// The subsets between two ends, other than `lower` itself, which is always fitted.
struct Span {
    lower: Subset,
    upper: Subset,
    ln_bound: f64,
}

/// Spans that cover every subset that is not fitted, however the search ends.
struct Frontier(BinaryHeap<Span>);

/// The drop-one fits must be in the fit cache.
pub fn weigh(fit_cache: &mut FitCache, exhaustive: bool) -> Result<Masses> {
    let units = fit_cache.units;
    let is_small = units.len() <= EXACT_UNITS && fit_cache.max_fits >= 1 << units.len();
    let everything = Span {
        lower: units.none(),
        upper: units.all(),
        ln_bound: f64::INFINITY,
    };
    let mut frontier = Frontier(BinaryHeap::from([everything]));
    let mut weigher = Weigher::new(fit_cache);
    let fits_all = exhaustive || is_small;
    let outcome = if fits_all {
        fit_all(weigher.fit_cache)
    } else {
        search(&mut weigher, &mut frontier)
    };
    let cut_short = stopped(outcome)?;
    let ln_left = if fits_all && cut_short.is_none() {
        f64::NEG_INFINITY
    } else {
        frontier.ln_bound()
    };
    Ok(normalise(&weigher, ln_left, cut_short))
}

fn normalise(weigher: &Weigher, ln_left: f64, cut_short: Option<Stop>) -> Masses {
    let fit_cache = &*weigher.fit_cache;
    let fits = fit_cache.fits().par_iter();
    let mut sets: Vec<(Subset, f64)> = fits
        .map(|(set, fit)| (set.clone(), weigher.weight_of_fit(set, fit)))
        .collect();
    sets.retain(|(_, weight)| weight.is_finite());
    let untestable = fit_cache.untestable();
    if !untestable.is_clear() {
        sets = summed_over(&untestable, sets);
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

/// Merges the sets that differ only in these units. Weights are logarithms.
fn summed_over(units: &Subset, mut sets: Vec<(Subset, f64)>) -> Vec<(Subset, f64)> {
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

fn search(weigher: &mut Weigher, frontier: &mut Frontier) -> Result<Option<Stop>> {
    let fitted = weigher.fit_cache.fitted;
    let empty = weigher.fit_cache.units.none();
    weigher
        .fit_cache
        .monitor
        .begin("weighing subsets, fit", None);
    if !climb(weigher)? || !weigher.fit_cache.fit([empty])? {
        return Ok(Some(Stop::MaxFits));
    }
    let known = weigher
        .fit_cache
        .fits()
        .keys()
        .map(|set| weigher.weight(set));
    let mut heaviest = known.fold(f64::NEG_INFINITY, f64::max);
    // On the unit that should gain most: the lower end with it, and the upper end without.
    let split = |Span { lower, upper, .. }: &Span| {
        let gains = fitted.expected_gains(lower);
        let unit = upper
            .difference(lower)
            .max_by(|&a, &b| gains[a].total_cmp(&gains[b]));
        [lower, upper].map(|end| toggled(end, unit.unwrap_or(0)))
    };
    while frontier.ln_bound() > heaviest + NEGLIGIBLE.ln() {
        let wave = frontier.take_wave();
        let ends: Vec<[Subset; 2]> = wave.par_iter().map(split).collect();
        let had_room = weigher.fit_cache.fit(ends.iter().flatten().cloned());
        if !matches!(had_room, Ok(true)) {
            frontier.0.extend(wave);
            return had_room.map(|_| Some(Stop::MaxFits));
        }
        for (Span { lower, upper, .. }, [raised, lowered]) in wave.into_iter().zip(ends) {
            heaviest = heaviest.max(weigher.weight(&raised));
            frontier.add(weigher, raised, upper);
            frontier.add(weigher, lower, lowered);
        }
    }
    Ok(None)
}

/// Adds or drops one unit at a time while that helps, which also fits the best set's neighbours.
/// False if the fits ran out.
fn climb(weigher: &mut Weigher) -> Result<bool> {
    let mut best = weigher.first_guess();
    loop {
        let neighbours: Vec<Subset> = (0..best.len()).map(|unit| toggled(&best, unit)).collect();
        if !weigher
            .fit_cache
            .fit([&best].into_iter().chain(&neighbours).cloned())?
        {
            return Ok(false);
        }
        let weighed = neighbours
            .into_iter()
            .map(|set| (weigher.weight(&set), set));
        match weighed.max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((weight, set)) if weight > weigher.weight(&best) => best = set,
            _ => return Ok(true),
        }
    }
}

impl Frontier {
    fn ln_bound(&self) -> f64 {
        log_sum_exp(self.0.iter().map(|span| span.ln_bound))
    }

    fn add(&mut self, weigher: &Weigher, lower: Subset, upper: Subset) {
        if let Some(ln_bound) = weigher.bound(&lower, &upper) {
            self.0.push(Span {
                lower,
                upper,
                ln_bound,
            });
        }
    }

    /// The heaviest span, and those that come close.
    fn take_wave(&mut self) -> Vec<Span> {
        let mut wave: Vec<Span> = self.0.pop().into_iter().collect();
        let least = wave.first().map_or(0.0, |top| top.ln_bound - WAVE_DEPTH);
        while wave.len() < WAVE + self.0.len() / WAVE_PARTS
            && self.0.peek().is_some_and(|next| next.ln_bound >= least)
        {
            wave.extend(self.0.pop());
        }
        wave
    }
}

impl Ord for Span {
    fn cmp(&self, other: &Self) -> Ordering {
        self.ln_bound.total_cmp(&other.ln_bound)
    }
}

impl PartialOrd for Span {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Span {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Span {}
