//! Whether a linear agent whose noise persists explains the log without a claim.
//!
//! Earlier noise has moved the state, so an input that the agent cannot see helps to recover it,
//! however many actions are lagged. The noise is therefore modelled itself, as an autoregression
//! whose order the log chooses. The agent may also read its last action, as one that smooths its
//! commands does.

use super::autoregression::{Autoregression, Fit, Noise};
use super::cases::Cases;
use super::finding::Check;
use super::lagged_series::{ORDERS, Series, of_order};
use super::rivals::Rivals;
use super::score_test::MAX_OUTPUTS;
use crate::base::linalg::Matrix;
use crate::data::Timing;

pub struct PersistentNoise {
    model: Autoregression,
    noise: Noise,
    /// The regressors of the full fit, each with the variables that it reads.
    regressors: Vec<(usize, Vec<usize>)>,
    full: Fit,
    /// This is −2ℓ with earlier actions and states in place of persistent noise.
    alternative: f64,
    /// Those earlier values, as columns of the model.
    pasts: Vec<usize>,
    /// The number of weights that those earlier values add.
    pub further_weights: usize,
    /// Whether the noise may reach further back than the model does.
    pub is_truncated: bool,
}

/// The rise in −2ℓ without a claim.
pub struct Loss {
    /// The likelihood ratio within the model of persistent noise.
    pub ratio: f64,
    pub df: usize,
    /// The rise from the full model with lags to the restricted model of persistent noise.
    pub against_lags: f64,
    /// The likelihood ratio within the model with lags.
    pub within_lags: f64,
}

impl PersistentNoise {
    /// `actions` holds a number for each step and output.
    pub fn new(
        cases: &Cases,
        actions: &Matrix,
        rivals: &Rivals,
        has_curves: bool,
        has_memory: bool,
    ) -> Self {
        let timing = |variable: usize| cases.data.timing(cases.terms[variable]);
        let is_read =
            |&variable: &usize| matches!(timing(variable), Timing::State(0) | Timing::Action(1));
        let regressors = |has_curves: bool| {
            let (mut reads, mut columns) = (vec![Vec::new()], vec![vec![1.0; cases.len()]]);
            for column in &rivals.columns {
                let is_wanted = column
                    .rival
                    .is_none_or(|rival| has_curves && rival == Check::Nonlinearity);
                if is_wanted && column.reads.iter().all(is_read) {
                    reads.push(column.reads.clone());
                    columns.push(column.values.clone());
                }
            }
            let reads_state = |&regressor: &usize| {
                reads[regressor]
                    .iter()
                    .all(|&read| timing(read) == Timing::State(0))
            };
            let of_state = Vec::from_iter((0..reads.len()).filter(reads_state));
            (reads, Series::new(cases, &columns, actions, of_state))
        };
        let (reads, series) = regressors(has_curves);
        let (chosen, reads_action) = match (has_memory, has_curves) {
            (false, _) => (1, true),
            (true, false) => series.choose_order(),
            (true, true) => regressors(false).1.choose_order(),
        };
        let (all, kept) = (series.kept(true), series.kept(reads_action || chosen == 1));
        // A decoy that differences the state is a proxy for a lag, so the next order is taken.
        let higher = series.orders().find(|&order| order > chosen && has_memory);
        let order = higher
            .or(series.orders().take_while(|&order| order <= chosen).last())
            .unwrap_or(1);
        // On a plant with no shocks of its own, negative weights rebuild the state from the past,
        // and hide any feature. So they are allowed only where the log shows a higher order.
        let noise = Noise {
            is_positive: chosen == 1,
            ..of_order(order)
        };
        let model = series.autoregression(order);
        let (first, width) = (model.regressors, model.width());
        let earlier_actions =
            (1..=noise.filters).flat_map(|filter| filter * width + first..(filter + 1) * width);
        let pasts =
            Vec::from_iter(earlier_actions.chain((noise.filters + 1) * width..model.gram.ncols()));
        Self {
            full: model.fit(&kept, noise, None),
            alternative: model.deviance(&[&all[..], &pasts].concat()),
            further_weights: (pasts.len()
                - cases
                    .data
                    .hypotheses
                    .outputs
                    .min(MAX_OUTPUTS)
                    .min(series.lags.ncols()))
                * model.outputs,
            regressors: Vec::from_iter(
                kept.iter()
                    .map(|&regressor| (regressor, reads[regressor].clone())),
            ),
            model,
            pasts,
            noise,
            is_truncated: ORDERS.last() == Some(&chosen),
        }
    }

    pub fn is_first_order(&self) -> bool {
        self.noise.is_positive
    }

    /// Returns what this model loses without the linear terms of some variables, and `with_curves`
    /// without their curves too.
    pub fn without(&self, variables: &[usize], with_curves: bool) -> Loss {
        let reads_any = |reads: &[usize]| reads.iter().any(|variable| variables.contains(variable));
        let those = |wanted: &dyn Fn(&[usize]) -> bool| {
            Vec::from_iter(
                self.regressors
                    .iter()
                    .filter(|(_, reads)| wanted(reads))
                    .map(|&(regressor, _)| regressor),
            )
        };
        let fit = |kept: &[usize]| match kept.len() == self.regressors.len() {
            true => self.full.deviance,
            false => self.model.fit(kept, self.noise, Some(&self.full)).deviance,
        };
        let others = those(&|reads| !reads_any(reads));
        let with_them = those(&|reads| with_curves || reads.len() == 1 || !reads_any(reads));
        let restricted = fit(&others);
        let with_pasts = |kept: &[usize]| self.model.deviance(&[kept, &self.pasts].concat());
        Loss {
            ratio: restricted - fit(&with_them),
            df: (with_them.len() - others.len()) * self.model.outputs,
            against_lags: restricted - self.alternative,
            within_lags: with_pasts(&others) - with_pasts(&with_them),
        }
    }
}
