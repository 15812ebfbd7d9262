//! The trained policy, and the subsets that continue from it.

use std::sync::Arc;

use super::baseline::Baseline;
use super::coach::Coach;
use super::contest::{Contest, Entry};
use super::folds::FOLDS;
use super::rows::Rows;
use super::schedule::ROUNDS;
use super::summary::summarise;
use crate::Result;
use crate::compute::{Perceptron, Precision};
use crate::design::{Dataset, Hypotheses, Subset};
use crate::families::fitted::{Comparison, Fit, Fitted, HeldOut, Referee, Standing, Summary};
use crate::families::residuals::{CrossFitted, Residualiser, Surprises};
use crate::policy::{Body, Model};

/// With their folds, they fill the largest device.
const MOST_SUBSETS_AT_ONCE: usize = 128;

pub struct DeepFit<'a> {
    data: &'a Dataset<'a>,
    coach: Coach,
    baseline: Baseline,
    summary: Summary,
}

impl<'a> DeepFit<'a> {
    pub fn new(data: &'a Dataset, shape: Perceptron, seed: u64, hold_out: bool) -> Result<Self> {
        let folds = if hold_out { FOLDS } else { 1 };
        let coach = Coach::new(Rows::new(data, shape, folds)?, seed);
        let baseline = Baseline::new(&coach, data.executor.monitor())?;
        Ok(Self {
            summary: summarise(data, &coach, &baseline.finished)?,
            data,
            coach,
            baseline,
        })
    }

    fn subsets_at_once(&self) -> usize {
        let Coach { rows, arena, .. } = &self.coach;
        // A team is held twice while it trains.
        let values = 2 * (rows.folds.len() * arena.state_size + rows.len());
        let affordable = self.data.memory.resident_rows / (values * size_of::<f32>());
        affordable.clamp(1, MOST_SUBSETS_AT_ONCE)
    }
}

impl Fitted for DeepFit<'_> {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn hypotheses(&self) -> &Hypotheses {
        &self.data.hypotheses
    }

    fn fit(&self, subsets: &[Subset], _: Precision) -> Result<Vec<Fit>> {
        let ratio = |Comparison {
                         losses,
                         df,
                         converged,
                         ..
                     }| {
            Fit::ratio(
                2.0 * losses.iter().sum::<f64>(),
                df,
                self.coach.rows.len() as f64,
                converged,
            )
        };
        let comparisons = self.compare(subsets, &|_| Standing::Open)?;
        Ok(comparisons.into_iter().map(ratio).collect())
    }

    fn weights_per_term(&self) -> usize {
        self.coach.rows.perceptron.hidden
    }

    fn df(&self, subset: &Subset) -> usize {
        let Hypotheses { design, units, .. } = self.hypotheses();
        let zeroed = units.zeroed(subset).swap_remove(0);
        let is_shared_input =
            |&&term: &&usize| !design.is_live(term) && self.coach.rows.inputs.reads(term);
        (design.rank_lost(&zeroed) + zeroed.iter().filter(is_shared_input).count())
            * self.weights_per_term()
    }

    fn residualiser(&self) -> Option<Arc<dyn Residualiser>> {
        let Self { data, coach, .. } = self;
        let of_fold = |state: &Vec<f32>| {
            let (body, all) = (
                Body::Network(coach.network(state)),
                data.hypotheses.units.all(),
            );
            Surprises::new(
                data,
                &Model::new("", data, &all, body, coach.rows.amounts.clone()),
            )
        };
        Some(Arc::new(CrossFitted {
            folds: self.baseline.finished.states.iter().map(of_fold).collect(),
            starts: coach.rows.starts.clone(),
        }))
    }

    fn held_out(&self) -> Option<&dyn HeldOut> {
        self.coach.rows.is_cross_fitted().then_some(self)
    }
}

impl HeldOut for DeepFit<'_> {
    fn cluster_rows(&self) -> &[f64] {
        &self.baseline.rows
    }

    fn splits_episodes(&self) -> bool {
        !self.coach.rows.folds.are_episodes
    }

    fn compare(&self, subsets: &[Subset], referee: Referee) -> Result<Vec<Comparison>> {
        let monitor = self.data.executor.monitor();
        let with_scout = self.coach.steps_in(1..ROUNDS) + self.coach.schedule.steps[0];
        let most_steps = subsets.len() * with_scout;
        monitor.begin(
            "training networks without some features, step",
            Some(most_steps as u64),
        );
        let contest = Contest {
            coach: &self.coach,
            baseline: &self.baseline,
            referee,
            monitor,
        };
        let entry = |subset: &Subset| Entry {
            dropped: self.coach.rows.inputs.dropped(self.hypotheses(), subset),
            df: self.df(subset),
        };
        let mut all = Vec::new();
        for some in subsets.chunks(self.subsets_at_once()) {
            all.extend(contest.run(&some.iter().map(entry).collect::<Vec<_>>())?);
        }
        Ok(all)
    }
}
