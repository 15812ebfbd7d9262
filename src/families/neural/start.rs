//! Trains the full policy through round 0, and makes sure that it is no worse than a linear one.
//!
//! Hidden layers alone predict most agents best. Where they lose to a linear policy on held-out
//! rows, or that finds a rare effect, the network gets a linear path (a skip connection) that
//! starts from it. Any part of the action on which the network still loses is left to that path.

use std::ops::Range;

use super::rows::{Rows, Stratum};
use super::trainer::{Ensemble, Trainer};
use crate::Result;
use crate::compute::{Assessment, Likelihood};

const NAME: &str = "the full policy";
const PAPERS_STARTS: u64 = 8;
/// So many of the rare inputs with the largest weights are tried, and one must reach this z.
const MAX_RARE_INPUTS: usize = 8;
const MIN_RARE_Z: f64 = 3.0;

/// A policy after round 0.
pub struct Started<'a> {
    pub trainer: Trainer<'a>,
    pub ensemble: Ensemble,
    /// Whether hidden layers alone failed to beat a linear policy, on the whole action.
    pub is_no_better_than_linear: bool,
    /// There is one for each fold and each part of the action.
    assessments: Vec<Vec<Assessment>>,
}

/// The policy never reads the `dropped` inputs.
pub fn start<'a>(
    rows: Rows<'a>,
    seed: u64,
    dropped: &[usize],
    may_add_path: bool,
) -> Result<Started<'a>> {
    let plain = Trainer::new(rows, seed);
    if plain.is_papers() {
        return best_of_several(plain);
    }
    let plain = Started::new(plain, dropped, NAME)?;
    if !may_add_path {
        return Ok(plain);
    }
    let linear = Started::new(
        plain.trainer.with_linear_path(0),
        dropped,
        "a linear policy",
    )?;
    if plain.worse_outputs(&linear).is_empty() && !linear.has_rare_effect()? {
        return Ok(plain);
    }
    let with_path = |disconnected: Vec<usize>| {
        let mut trainer = plain
            .trainer
            .with_linear_path(plain.trainer.arena.perceptron.layers);
        let weights = linear.trainer.arena.weights(0).span();
        let of_fold = |state: &Vec<f32>| state[weights.clone()].to_vec();
        trainer.linear = linear.ensemble.states.iter().map(of_fold).collect();
        trainer.disconnected = disconnected;
        Started::new(trainer, dropped, "the full policy with a linear path")
    };
    let joined = with_path(Vec::new())?;
    let joined = match joined.worse_outputs(&linear) {
        worse if worse.is_empty() => joined,
        worse => with_path(worse)?,
    };
    Ok(Started {
        is_no_better_than_linear: !linear
            .loses(&plain, 0..plain.trainer.arena.perceptron.likelihood.parts()),
        ..joined
    })
}

/// A few tanh units often settle in a poor local optimum, so the best of several restarts is kept.
fn best_of_several(mut trainer: Trainer) -> Result<Started> {
    if let Likelihood::Continuous(dimensions) = trainer.arena.perceptron.likelihood {
        trainer.disconnected = (0..dimensions).map(|dimension| 2 * dimension + 1).collect();
    }
    let mut starts =
        Vec::from_iter((0..PAPERS_STARTS).map(|restart| trainer.untrained(1, &[], restart)));
    let sums = trainer.sums(
        &mut starts,
        Some(0),
        NAME,
        &[Stratum::All; PAPERS_STARTS as usize],
    )?;
    let total = |start: &usize| sums[*start].iter().sum::<f64>();
    let best = (0..starts.len()).max_by(|a, b| total(a).total_cmp(&total(b)));
    Ok(Started {
        trainer,
        ensemble: starts.swap_remove(best.unwrap_or(0)),
        is_no_better_than_linear: false,
        assessments: Vec::new(),
    })
}

impl<'a> Started<'a> {
    fn new(trainer: Trainer<'a>, dropped: &[usize], what: &str) -> Result<Self> {
        let mut ensembles = [trainer.untrained(trainer.rows.folds.len(), dropped, 0)];
        trainer.train(&mut ensembles, 0, what, None)?;
        let [ensemble] = ensembles;
        Ok(Self {
            assessments: trainer.assess(&ensemble)?,
            is_no_better_than_linear: false,
            trainer,
            ensemble,
        })
    }

    /// Whether it predicts some parts of the action worse in most folds. One odd episode can spoil one.
    fn loses(&self, other: &Self, parts: Range<usize>) -> bool {
        let total = |fold: &[Assessment]| -> f64 {
            fold[parts.clone()]
                .iter()
                .map(|part| part.log_likelihood)
                .sum()
        };
        let folds = self.assessments.iter().zip(&other.assessments);
        let lost = folds.filter(|(ours, other)| total(ours) < total(other));
        2 * lost.count() > self.assessments.len()
    }

    /// The outputs of each part on which it loses.
    fn worse_outputs(&self, other: &Self) -> Vec<usize> {
        let shape = self.trainer.arena.perceptron;
        let is_worse = |&output: &usize| {
            let part = output * shape.likelihood.parts() / shape.outputs();
            self.loses(other, part..part + 1)
        };
        (0..shape.outputs()).filter(is_worse).collect()
    }

    /// Hidden layers may never learn what happens in a few rows of a million.
    fn has_rare_effect(&self) -> Result<bool> {
        let Self {
            trainer, ensemble, ..
        } = self;
        let mut inputs = Vec::from_iter(trainer.rows.rare_inputs().map(|input| [input]));
        inputs.sort_by(|a, b| {
            trainer
                .saliency(ensemble, b)
                .total_cmp(&trainer.saliency(ensemble, a))
        });
        inputs.truncate(MAX_RARE_INPUTS);
        let pair = |input: &[usize; 1]| [ensemble.clone(), trainer.without(ensemble, input)];
        let mut pairs = Vec::from_iter(inputs.iter().flat_map(pair));
        let strata = Vec::from_iter(
            inputs
                .iter()
                .flat_map(|input| [trainer.rows.stratum(input); 2]),
        );
        let sums = trainer.sums(&mut pairs, None, "rare events", &strata)?;
        Ok(sums.as_chunks().0.iter().any(|[with, without]| {
            let gains = with
                .iter()
                .zip(without)
                .map(|(with, without)| with - without);
            let squares: f64 = gains.clone().map(|gain| gain * gain).sum();
            gains.sum::<f64>() > MIN_RARE_Z * squares.sqrt()
        }))
    }
}
