//! The cross-fitted full policy, and the subsets that are trained on from it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ablation::{Ablation, Entry};
use super::baseline::Baseline;
use super::folds::{FOLDS, Folds, MIN_EPISODES};
use super::rows::{Rows, Stratum};
use super::start::{Started, start};
use super::summary::summarise;
use super::trainer::Trainer;
use crate::Result;
use crate::compute::{Perceptron, Precision};
use crate::data::Block;
use crate::design::{Dataset, Hypotheses, Subset};
use crate::families::fitted::{
    Comparison, Fit, Fitted, HeldOut, StoppingDecision, StoppingRule, Summary,
};
use crate::families::residuals::{ModelResiduals, Residualiser, Residuals};
use crate::policy::{Body, Model};

/// This many subsets, with their folds, fill the largest device.
const MAX_SUBSETS_AT_ONCE: usize = 128;

pub struct NetworkFit<'a> {
    data: &'a Dataset<'a>,
    trainer: Trainer<'a>,
    baseline: Baseline,
    summary: Summary,
    is_no_better_than_linear: bool,
}

impl<'a> NetworkFit<'a> {
    pub fn new(data: &'a Dataset, shape: Perceptron, seed: u64, hold_out: bool) -> Result<Self> {
        let folds = if hold_out { FOLDS } else { 1 };
        let Started {
            trainer,
            ensemble,
            is_no_better_than_linear,
            ..
        } = start(Rows::new(data, shape, folds)?, seed, &[], hold_out)?;
        let baseline = Baseline::new(&trainer, ensemble)?;
        Ok(Self {
            summary: summarise(&trainer, &baseline)?,
            data,
            trainer,
            baseline,
            is_no_better_than_linear,
        })
    }

    fn model_of(&self, state: &[f32]) -> Model {
        let (body, all) = (
            Body::Network(self.trainer.network(state)),
            self.hypotheses().units.all(),
        );
        Model::new("", self.data, &all, body, self.trainer.rows.continuous())
    }

    fn subsets_at_once(&self) -> usize {
        let Trainer { rows, arena, .. } = &self.trainer;
        // An ensemble is held twice while it trains.
        let values = 2 * (rows.folds.len() * arena.state_size + rows.len() / rows.chunks());
        let affordable = self.data.memory.resident_rows / (values * size_of::<f32>());
        affordable.clamp(1, MAX_SUBSETS_AT_ONCE)
    }
}

impl Fitted for NetworkFit<'_> {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn hypotheses(&self) -> &Hypotheses {
        &self.data.hypotheses
    }

    fn fit(&self, subsets: &[Subset], _: Precision) -> Result<Vec<Fit>> {
        let ratio = |comparison: Comparison| {
            let statistic = 2.0 * comparison.losses.iter().sum::<f64>();
            let rows = self.trainer.rows.len() as f64;
            Fit::ratio(statistic, comparison.df, rows, comparison.converged)
        };
        let comparisons = self.compare(subsets, &|_| StoppingDecision::Open)?;
        Ok(comparisons.into_iter().map(ratio).collect())
    }

    fn weights_per_term(&self) -> usize {
        self.trainer.rows.perceptron.hidden
    }

    fn df(&self, subset: &Subset) -> usize {
        let Hypotheses { design, units, .. } = self.hypotheses();
        let zeroed = units.zeroed(subset).swap_remove(0);
        let is_shared_input =
            |&&term: &&usize| !design.is_live(term) && self.trainer.rows.inputs.reads(term);
        (design.rank_lost(&zeroed) + zeroed.iter().filter(is_shared_input).count())
            * self.weights_per_term()
    }

    fn residualiser(&self) -> Option<Arc<dyn Residualiser>> {
        let Self { data, trainer, .. } = self;
        let of_fold = |state: &Vec<f32>| ModelResiduals::new(data, &self.model_of(state));
        if trainer.is_papers() {
            return None;
        }
        Some(Arc::new(CrossFitted {
            models: self.baseline.finished.states.iter().map(of_fold).collect(),
            folds: trainer.rows.folds.clone(),
            outputs: data.hypotheses.outputs,
        }))
    }

    /// The first fold's network stands for the policy.
    fn model(&self, _: &Dataset) -> Result<Option<Model>> {
        Ok((!self.trainer.is_papers()).then(|| self.model_of(&self.baseline.finished.states[0])))
    }

    fn held_out(&self) -> Option<&dyn HeldOut> {
        self.trainer.rows.is_cross_fitted().then_some(self)
    }
}

impl HeldOut for NetworkFit<'_> {
    fn cluster_rows(&self) -> &[f64] {
        &self.baseline.rows
    }

    fn episodes_needed(&self) -> Option<usize> {
        (!self.trainer.rows.folds.are_episodes).then_some(MIN_EPISODES)
    }

    fn is_no_better_than_linear(&self) -> bool {
        self.is_no_better_than_linear
    }

    fn compare(&self, subsets: &[Subset], stopping_rule: StoppingRule) -> Result<Vec<Comparison>> {
        let ablation = Ablation {
            trainer: &self.trainer,
            baseline: &self.baseline,
            stopping_rule,
        };
        let entry = |subset: &Subset| {
            let dropped = self.trainer.rows.inputs.dropped(self.hypotheses(), subset);
            Entry {
                // A likelihood ratio needs all the rows.
                stratum: match self.trainer.rows.is_cross_fitted() {
                    true => self.trainer.rows.stratum(&dropped),
                    false => Stratum::All,
                },
                df: self.df(subset),
                dropped,
            }
        };
        ablation.run(
            &Vec::from_iter(subsets.iter().map(entry)),
            self.subsets_at_once(),
        )
    }
}

/// Gives each row's residual by the network that never saw it.
#[derive(Serialize, Deserialize)]
struct CrossFitted {
    models: Vec<ModelResiduals>,
    folds: Folds,
    outputs: usize,
}

#[typetag::serde]
impl Residualiser for CrossFitted {
    fn of(&self, block: &Block) -> Residuals {
        let mut rows = vec![Vec::new(); self.models.len()];
        for (row, (&episode, &position)) in block.episodes.iter().zip(&block.positions).enumerate()
        {
            rows[self.folds.fold_of((episode, position))].push(row);
        }
        let mut all = Residuals::zeros(self.outputs, block.rows());
        for (model, rows) in self.models.iter().zip(rows) {
            let found = model.of(&block.picked(rows.iter().copied()));
            for (index, row) in rows.into_iter().enumerate() {
                all.residual.set_column(row, &found.residual.column(index));
                all.variance.set_column(row, &found.variance.column(index));
            }
        }
        all
    }
}
