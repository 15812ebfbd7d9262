//! The trained policy, and the subsets that continue from it.

use std::f64::consts::TAU;
use std::ops::Range;

use super::member::Member;
use super::round::SIGMA_FLOOR;
use super::rows::NetworkRows;
use super::trainer::Trainer;
use crate::Result;
use crate::base::linalg::Matrix;
use crate::compute::{Network, Precision};
use crate::design::{Dataset, Design, Hypotheses, Subset};
use crate::families::fitted::{Fit, Fitted, Summary};
use crate::families::neural::gathered::in_log_units;

const RESTARTS: usize = 16;
/// The best restarts, from each of which every subset continues.
const LINEAGES: usize = 2;
/// With the full policy, they fill whole vectors.
const SUBSETS_PER_BATCH: usize = 255;
const MAX_ROUNDS: usize = 8;
const FRESH_RATE: f32 = 0.03;
/// Gentler, so that a child stays near its parent.
const CONTINUED_RATE: f32 = 0.01;
/// Nats per step. A round of training that gains less has converged.
const SETTLED: f64 = 2e-3;
/// So has a subset whose round closes less than this share of its gap to the full policy.
const SETTLED_SHARE: f64 = 0.1;

pub struct ShallowFit<'a> {
    data: &'a Dataset<'a>,
    rows: NetworkRows,
    seed: u64,
    parents: Vec<Vec<f32>>,
    summary: Summary,
}

/// Each member's fitness. A policy is one member of each lineage, and policy 0 is the full one.
struct Standings(Vec<f64>);

impl Standings {
    fn members(policy: usize) -> Range<usize> {
        policy * LINEAGES..(policy + 1) * LINEAGES
    }

    fn best_member(&self, policy: usize) -> usize {
        let fitter = |&a: &usize, &b: &usize| self.0[a].total_cmp(&self.0[b]);
        Self::members(policy).max_by(fitter).unwrap_or(0)
    }

    /// How far a policy is behind the full one.
    fn gap(&self, policy: usize) -> f64 {
        self.0[self.best_member(0)] - self.0[self.best_member(policy)]
    }

    fn has_settled(&self, before: &Self, policy: usize) -> bool {
        let gap = self.gap(policy);
        before.gap(policy) - gap < SETTLED.max(SETTLED_SHARE * gap) || gap < 0.0
    }
}

impl<'a> ShallowFit<'a> {
    pub fn new(data: &'a Dataset, network: Network, seed: u64) -> Result<Self> {
        let rows = NetworkRows::new(data, network, seed)?;
        let fresh: Vec<Member> = (0..RESTARTS)
            .map(|restart| Member::random(network, seed, restart))
            .collect();
        let mut trainer = Trainer::new(&rows, &fresh, seed);
        data.executor
            .monitor()
            .begin("training the full policy, step", None);
        let best = |fitness: &[f64]| fitness.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let mut fitness = Vec::new();
        for _ in 0..MAX_ROUNDS {
            let before = best(&fitness);
            fitness = trainer.round(FRESH_RATE)?;
            if best(&fitness) - before < SETTLED {
                break;
            }
        }
        let mut order: Vec<usize> = (0..RESTARTS).collect();
        order.sort_by(|&a, &b| fitness[b].total_cmp(&fitness[a]));
        let parents: Vec<Vec<f32>> = order[..LINEAGES]
            .iter()
            .map(|&member| trainer.weights_of(member))
            .collect();
        let total = fitness[order[0]] * rows.rows as f64;
        let summary = summarise(data, &rows, &parents[0], total);
        Ok(Self {
            data,
            rows,
            seed,
            parents,
            summary,
        })
    }

    /// Trains the subsets beside the full policy, for as long as any of them needs.
    fn batch(&self, subsets: &[Subset]) -> Result<Vec<Fit>> {
        let Hypotheses { design, units, .. } = &self.data.hypotheses;
        let mut members = Vec::new();
        for subset in [&units.all()].into_iter().chain(subsets) {
            let zeroed = units.zeroed(subset).swap_remove(0);
            for parent in &self.parents {
                members.push(Member::child(
                    self.rows.network,
                    parent,
                    &zeroed,
                    &design.correlation,
                ));
            }
        }
        let mut trainer = Trainer::new(&self.rows, &members, self.seed);
        let policies = 1..=subsets.len();
        let mut before = Standings(trainer.round(CONTINUED_RATE)?);
        let mut after = Standings(trainer.round(CONTINUED_RATE)?);
        for _ in 2..MAX_ROUNDS {
            if policies
                .clone()
                .all(|policy| after.has_settled(&before, policy))
            {
                break;
            }
            before = after;
            after = Standings(trainer.round(CONTINUED_RATE)?);
        }

        let rows = self.rows.rows;
        let fit = |(policy, subset): (usize, &Subset)| {
            let df = self.df(subset);
            let converged = df == 0 || after.has_settled(&before, policy);
            Fit::ratio(
                2.0 * rows as f64 * after.gap(policy),
                df,
                rows as f64,
                converged,
            )
        };
        Ok(policies.zip(subsets).map(fit).collect())
    }
}

/// `total` is the kernels' log-likelihood of all the resident rows, under the weights `best`.
fn summarise(data: &Dataset, rows: &NetworkRows, best: &[f32], total: f64) -> Summary {
    let deviation = |dimension: &usize| data.survey.moments.deviation(data.terms() + dimension);
    let deviations = || data.survey.varying.iter().map(deviation);
    let left_out_per_row: f64 = deviations().map(|own| -0.5 * TAU.ln() - own.ln()).sum();
    let log_sigmas = &best[rows.network.log_sigmas()..];
    let sigma = |(&log_sigma, deviation): (&f32, f64)| f64::from(log_sigma).exp() * deviation;
    let is_floored = |&output: &usize| log_sigmas[output] <= SIGMA_FLOOR.ln();
    Summary {
        log_likelihood: (total / rows.rows as f64 + left_out_per_row) * data.steps(),
        weights: first_layer(&data.hypotheses.design, rows.network, best),
        sigma: log_sigmas.iter().zip(deviations()).map(sigma).collect(),
        separation: None,
        deterministic: (0..log_sigmas.len()).filter(is_floored).collect(),
        converged: total.is_finite(),
        rows_used: rows.steps,
        inflation: 1.0,
    }
}

/// hidden × inputs, on the features as logged.
fn first_layer(design: &Design, network: Network, weights: &[f32]) -> Matrix {
    let own = &weights[..network.first_layer()];
    let layer = Matrix::from_iterator(
        network.hidden,
        network.inputs,
        own.iter().map(|&weight| weight.into()),
    );
    in_log_units(design, layer)
}

impl Fitted for ShallowFit<'_> {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn hypotheses(&self) -> &Hypotheses {
        &self.data.hypotheses
    }

    fn fit(&self, subsets: &[Subset], _: Precision) -> Result<Vec<Fit>> {
        let mut all = Vec::new();
        for batch in subsets.chunks(SUBSETS_PER_BATCH) {
            all.extend(self.batch(batch)?);
        }
        Ok(all)
    }

    fn weights_per_term(&self) -> usize {
        self.rows.network.hidden
    }
}
