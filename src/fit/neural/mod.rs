//! Policies with one tanh hidden layer.
//!
//! χ² is not calibrated for networks, so by default a subset is compared with the full policy on
//! held-out clusters. Two networks also differ by the luck of their training, which no amount of
//! held-out data averages away. Every subset therefore starts from the same trained networks as the
//! full policy, trains on the same batches, and has what luck remains added to its standard error.

mod data;
mod train;

use data::Data;
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};
use train::{Member, SIGMA_FLOOR, Trainer};

use super::{Fit, Fitter, Precision, Space, Steps, Summary, Survey};
use crate::Result;
use crate::base::error::refuse;
use crate::base::linalg::{Matrix, damped_inverse_factor};
use crate::compute::Network;
use crate::model::{Family, Subset, check_parameters};
use crate::options::Test;

const RESTARTS: usize = 16;
/// The best restarts, from each of which every subset continues.
const LINEAGES: usize = 2;
const SUBSETS_PER_BATCH: usize = 255;
const MAX_ROUNDS: usize = 8;
/// Nats per step. A round of training that gains less has converged.
const SETTLED: f64 = 2e-3;

pub struct Neural<'a> {
    steps: &'a Steps<'a>,
    space: &'a Space,
    network: Network,
    data: Data,
    parents: Vec<Vec<f32>>,
    summary: Summary,
}

impl<'a> Neural<'a> {
    pub fn new(steps: &'a Steps, survey: &Survey, space: &'a Space) -> Result<Self> {
        let outputs = space.outputs + usize::from(steps.family == Family::Boltzmann);
        let network = Network {
            readout: if steps.family == Family::Gaussian {
                crate::compute::Readout::Normal
            } else {
                crate::compute::Readout::Softmax
            },
            inputs: steps.terms.len() + 1,
            hidden: steps.settings.hidden.unwrap_or(16),
            outputs,
        };
        check_parameters(
            network.parameters() as f64,
            &format!(
                "{} hidden units on {} inputs",
                network.hidden,
                steps.terms.len()
            ),
        )?;
        if survey.rows() < 100 {
            refuse!(
                Input,
                "too few rows: --policy neural needs at least 100, and the log has {}",
                survey.rows()
            );
        }
        let data = Data::new(
            steps,
            survey,
            space,
            network,
            steps.settings.test != Test::Lr,
        )?;

        let fresh = (0..RESTARTS)
            .map(|restart| Member::random(network, steps.settings.seed, restart))
            .collect();
        let mut trainer = Trainer::new(steps, &data, network, fresh);
        steps
            .backend
            .monitor
            .begin("training the full policy, step", None);
        let mut best = f64::NEG_INFINITY;
        for _ in 0..MAX_ROUNDS {
            let reached = trainer
                .round(0.03)?
                .into_iter()
                .fold(f64::NEG_INFINITY, f64::max);
            if reached - std::mem::replace(&mut best, reached) < SETTLED {
                break;
            }
        }
        let mut order: Vec<usize> = (0..RESTARTS).collect();
        order.sort_by(|&a, &b| trainer.fitness[b].total_cmp(&trainer.fitness[a]));
        let parents: Vec<Vec<f32>> = order[..LINEAGES]
            .iter()
            .map(|&member| trainer.weights_of(member))
            .collect();
        let held_out: f64 = trainer
            .held_out()?
            .iter()
            .map(|cluster| cluster[order[0]])
            .sum();
        let total = held_out + trainer.fitness[order[0]] * data.training_rows as f64;

        let log_sigmas = &parents[0][network.log_sigmas()..];
        let first_layer =
            |hidden: usize, input: usize| f64::from(parents[0][input * network.hidden + hidden]);
        let summary = Summary {
            log_likelihood: (total / data.rows as f64 + data.constant_per_row)
                * survey.rows() as f64,
            weights: data.in_log_units(
                space,
                Matrix::from_fn(network.hidden, network.inputs, first_layer),
            ),
            sigma: log_sigmas
                .iter()
                .zip(&data.deviations)
                .map(|(&log, deviation)| f64::from(log).exp() * deviation)
                .collect(),
            separation: None,
            deterministic: (0..log_sigmas.len())
                .filter(|&output| log_sigmas[output] <= SIGMA_FLOOR.ln())
                .collect(),
            converged: total.is_finite(),
        };
        Ok(Self {
            steps,
            space,
            network,
            data,
            parents,
            summary,
        })
    }

    /// The rows that were trained or tested on.
    pub fn rows_used(&self) -> usize {
        self.data.rows
    }

    /// A parent without some inputs. Their weights pass to the inputs that best predict them.
    fn child(&self, parent: &[f32], zeroed: &[usize]) -> Member {
        let (correlation, hidden) = (&self.space.design.correlation, self.network.hidden);
        let kept: Vec<usize> = (0..correlation.nrows())
            .filter(|term| !zeroed.contains(term))
            .collect();
        let across = correlation.select_rows(&kept);
        let mut weights = parent.to_vec();
        if let Some(inverse) = damped_inverse_factor(&across.select_columns(&kept), 1e-4) {
            let lost = Matrix::from_fn(zeroed.len(), hidden, |row, unit| {
                parent[zeroed[row] * hidden + unit].into()
            });
            let passed = inverse.transpose() * (&inverse * (across.select_columns(zeroed) * lost));
            for (row, unit) in
                (0..kept.len()).flat_map(|row| (0..hidden).map(move |unit| (row, unit)))
            {
                weights[kept[row] * hidden + unit] += passed[(row, unit)] as f32;
            }
        }
        Member::without(self.network, weights, zeroed)
    }

    /// Trains the subsets beside the full policy, for as long as any of them needs.
    fn batch(&self, subsets: &[Subset]) -> Result<Vec<Fit>> {
        let zeroed: Vec<Vec<usize>> = std::iter::once(Vec::new())
            .chain(
                subsets
                    .iter()
                    .map(|subset| self.space.units.zeroed(subset).0.swap_remove(0)),
            )
            .collect();
        let members = zeroed
            .iter()
            .flat_map(|zeroed| self.parents.iter().map(|parent| self.child(parent, zeroed)))
            .collect();
        let mut trainer = Trainer::new(self.steps, &self.data, self.network, members);
        let lineages = |index: usize| index * LINEAGES..(index + 1) * LINEAGES;
        let best_of = |fitness: &[f64], index: usize| {
            lineages(index)
                .max_by(|&a, &b| fitness[a].total_cmp(&fitness[b]))
                .unwrap_or(0)
        };
        let best = |fitness: &[f64], index: usize| fitness[best_of(fitness, index)];

        // How much each subset closed on the full policy in the last round, and whether that is little.
        let mut closing = vec![(f64::INFINITY, false); zeroed.len()];
        let mut before = trainer.round(0.01)?;
        for _ in 1..MAX_ROUNDS {
            let after = trainer.round(0.01)?;
            for (index, closing) in closing.iter_mut().enumerate() {
                let gap = best(&after, 0) - best(&after, index);
                let closed = best(&before, 0) - best(&before, index) - gap;
                *closing = (closed, closed < SETTLED.max(0.1 * gap) || gap < 0.0);
            }
            before = after;
            if closing.iter().all(|&(_, settled)| settled) {
                break;
            }
        }

        let (fitness, held_out) = (&trainer.fitness, trainer.held_out()?);
        let fit = |(index, subset): (usize, &Subset)| {
            let (index, (closed, converged)) = (index + 1, closing[index + 1]);
            let df = self.space.df(subset) / self.space.outputs * self.network.hidden;
            let (full, own) = (best_of(fitness, 0), best_of(fitness, index));
            if df == 0 {
                Fit::NOTHING_DROPPED
            } else if held_out.is_empty() {
                Fit::ratio(
                    2.0 * self.data.rows as f64 * (fitness[full] - fitness[own]),
                    df,
                    self.data.rows,
                    converged,
                )
            } else {
                let gaps: Vec<f64> = lineages(0)
                    .zip(lineages(index))
                    .map(|(full, own)| fitness[full] - fitness[own])
                    .collect();
                let luck = (gaps[0] - gaps[1]).abs().hypot(closed) / 2f64.sqrt();
                let differences: Vec<f64> = held_out
                    .iter()
                    .map(|cluster| cluster[full] - cluster[own])
                    .collect();
                let (effect, statistic) = self.compare(&differences, luck);
                Fit {
                    statistic,
                    effect,
                    df,
                    converged,
                }
            }
        };
        Ok(subsets.iter().enumerate().map(fit).collect())
    }

    /// The mean difference per held-out step, and its z against the least effect of interest.
    fn compare(&self, differences: &[f64], luck: f64) -> (f64, f64) {
        let sizes = || {
            self.data
                .held_out
                .iter()
                .map(|cluster| cluster.len() as f64)
        };
        let (clusters, rows) = (differences.len() as f64, sizes().sum::<f64>());
        let mean = differences.iter().sum::<f64>() / rows;
        let scatter: f64 = differences
            .iter()
            .zip(sizes())
            .map(|(difference, size)| (difference - mean * size).powi(2))
            .sum();
        let t = (mean - self.steps.settings.min_effect)
            / (scatter * clusters / (clusters - 1.0) / (rows * rows) + luck * luck)
                .sqrt()
                .max(1e-9);
        // The variance comes from a few clusters, so t is moved to the z with the same tail.
        let tail =
            StudentsT::new(0.0, 1.0, clusters - 1.0).map_or(0.5, |student| student.sf(t.abs()));
        (
            mean,
            -Normal::standard().inverse_cdf(tail.clamp(1e-300, 0.5)) * t.signum(),
        )
    }
}

impl Fitter for Neural<'_> {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn fit(&self, subsets: &[Subset], _: Precision) -> Result<Vec<Fit>> {
        Ok(subsets
            .chunks(SUBSETS_PER_BATCH)
            .map(|batch| self.batch(batch))
            .collect::<Result<Vec<_>>>()?
            .concat())
    }
}
