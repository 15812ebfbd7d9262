//! Whether a linear agent whose noise persists explains the log without a claim.
//!
//! Earlier noise has moved the state, so an input that the agent cannot see helps to recover it,
//! however many actions are lagged. The noise is therefore modelled itself, as an autoregression
//! whose order the log chooses. The agent may also read its last action, as one that smooths its
//! commands does.

use std::cell::OnceCell;

use super::autoregression::{Autoregression, Fit, Noise};
use super::basis::{Past, matrix};
use super::cases::Cases;
use super::finding::Check;
use super::resets::steps_since_break;
use super::rivals::Rivals;
use super::score_test::MAX_OUTPUTS;
use crate::base::linalg::{Matrix, beside};
use crate::base::triangular::cross;
use crate::data::Timing;

/// Every model has these filters. A model of a higher order has further lags too.
const FILTERS: [Past; 3] = [Past::Lag(1), Past::Ewma(5.0), Past::Mean];
const ORDERS: [usize; 6] = [1, 2, 3, 5, 8, 16];
/// A further weight must lower −2ℓ by this much.
const PENALTY: f64 = 5.0;
/// An order must leave this share of the steps, and a Gram matrix of at most `MAX_COLUMNS`.
const MIN_SHARE: f64 = 0.75;
const MAX_COLUMNS: usize = 1200;
/// A delay of this many steps is tried even in short episodes, if it leaves `DELAY_SHARE` of them.
const SHORT_DELAY: usize = 4;
const DELAY_SHARE: f64 = 0.2;
const ROWS_AT_ONCE: usize = 1024;

pub struct PersistentNoise {
    series: Series,
    model: Autoregression,
    /// The model of the highest order that the log allows.
    longest: OnceCell<(usize, Autoregression)>,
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

/// What the Gram matrices are made of.
struct Series {
    /// A constant, the regressors and the actions, and then each of [`FILTERS`] of those.
    filtered: Vec<Matrix>,
    regressors: usize,
    /// The regressors that do not read the last action.
    of_state: Vec<usize>,
    /// The policy's own lags, and the variables that they are.
    lags: Matrix,
    lagged: Vec<usize>,
    steps_since_break: Vec<usize>,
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
        let model = series.autoregression(order, 0);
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
            series,
            model,
            longest: OnceCell::new(),
            pasts,
            noise,
            is_truncated: ORDERS.last() == Some(&chosen),
        }
    }

    pub fn is_first_order(&self) -> bool {
        self.noise.is_positive
    }

    /// Returns the likelihood ratio of some variables and its degrees of freedom, in a regression
    /// on as many lags of the actions and the other regressors as the episodes allow.
    pub fn beyond_lags(&self, variables: &[usize]) -> (f64, usize) {
        let (order, model) = self.longest.get_or_init(|| {
            let usual = self.series.orders().last().unwrap_or(1);
            let short =
                (1..=SHORT_DELAY).take_while(|&order| self.series.allows(order, DELAY_SHARE));
            let order = short.fold(usual, usize::max);
            (order, self.series.autoregression(order, order))
        });
        let (claimed, others): (Vec<_>, Vec<_>) = self
            .regressors
            .iter()
            .partition(|(_, reads)| reads.iter().any(|read| variables.contains(read)));
        let others = Vec::from_iter(others.iter().map(|(regressor, _)| *regressor));
        let mut columns = others.clone();
        for filter in 1..FILTERS.len() + order {
            let lagged = others
                .iter()
                .copied()
                .chain(model.regressors..model.width());
            columns.extend(lagged.map(|column| filter * model.width() + column));
        }
        let oldest = self
            .series
            .lagged
            .iter()
            .zip((FILTERS.len() + order) * model.width()..);
        let oldest = oldest.filter(|(variable, _)| !variables.contains(variable));
        columns.extend(oldest.map(|(_, column)| column));
        let restricted = model.deviance(&columns);
        columns.extend(claimed.iter().map(|(regressor, _)| *regressor));
        (
            restricted - model.deviance(&columns),
            claimed.len() * model.outputs,
        )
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

fn of_order(order: usize) -> Noise {
    Noise {
        filters: FILTERS.len() + order - 1,
        is_positive: false,
    }
}

impl Series {
    fn new(cases: &Cases, regressors: &[Vec<f64>], actions: &Matrix, of_state: Vec<usize>) -> Self {
        let actions = actions.columns(0, actions.ncols().min(MAX_OUTPUTS));
        let plain = beside(&[&matrix(cases.len(), regressors), &actions.into_owned()]);
        let pasts = FILTERS.map(|past| past.of_each(cases, &plain));
        let is_lag =
            |&variable: &usize| cases.data.timing(cases.terms[variable]) != Timing::State(0);
        let lagged = Vec::from_iter((0..cases.leading()).filter(is_lag));
        Self {
            filtered: [plain].into_iter().chain(pasts).collect(),
            regressors: regressors.len(),
            of_state,
            lags: cases.values.select_columns(&lagged),
            lagged,
            steps_since_break: steps_since_break(cases),
        }
    }

    /// Returns the steps that have `order` unbroken steps before them.
    fn steps(&self, order: usize) -> Vec<usize> {
        let all = 0..self.steps_since_break.len();
        all.filter(|&step| self.steps_since_break[step] >= order)
            .collect()
    }

    /// The policy's own lags come last, as they were `before` steps earlier.
    fn autoregression(&self, order: usize, before: usize) -> Autoregression {
        let plain = &self.filtered[0];
        let columns = (FILTERS.len() + order) * plain.ncols() + self.lags.ncols();
        let mut gram = Matrix::zeros(columns, columns);
        let steps = self.steps(order);
        for steps in steps.chunks(ROWS_AT_ONCE) {
            let earlier = |lag: usize| Vec::from_iter(steps.iter().map(|step| step - lag));
            let parts: Vec<Matrix> = (self
                .filtered
                .iter()
                .map(|filtered| filtered.select_rows(steps)))
            .chain((2..=order).map(|lag| plain.select_rows(&earlier(lag))))
            .chain([self.lags.select_rows(&earlier(before))])
            .collect();
            let stacked = beside(&Vec::from_iter(&parts));
            gram += cross(&stacked, &stacked);
        }
        let rows = steps.len().max(1) as f64;
        Autoregression {
            gram: gram / rows,
            regressors: self.regressors,
            outputs: plain.ncols() - self.regressors,
            rows,
        }
    }

    fn kept(&self, reads_action: bool) -> Vec<usize> {
        match reads_action {
            true => (0..self.regressors).collect(),
            false => self.of_state.clone(),
        }
    }

    /// Returns the orders that the log and the budget allow.
    fn orders(&self) -> impl Iterator<Item = usize> {
        ORDERS
            .into_iter()
            .take_while(|&order| self.allows(order, MIN_SHARE))
    }

    fn allows(&self, order: usize, share: f64) -> bool {
        (FILTERS.len() + order) * self.filtered[0].ncols() <= MAX_COLUMNS
            && self.steps(order).len() as f64 >= share * self.steps_since_break.len() as f64
    }

    /// Returns the order with the best penalised likelihood, and whether that model reads the last
    /// action.
    fn choose_order(&self) -> (usize, bool) {
        let Some(highest @ 2..) = self.orders().last() else {
            return (1, true);
        };
        let model = self.autoregression(highest, 0);
        let cost = |(order, reads_action): (usize, bool)| {
            let kept = self.kept(reads_action);
            // With no shocks the last action does what one more lag does, and the lag is preferred.
            let weights = order + kept.len() * model.outputs + usize::from(reads_action);
            model.fit(&kept, of_order(order), None).deviance + PENALTY * weights as f64
        };
        let candidates = self
            .orders()
            .flat_map(|order| [(order, false), (order, true)]);
        let best = candidates
            .map(|candidate| (cost(candidate), candidate))
            .min_by(|a, b| a.0.total_cmp(&b.0));
        best.map_or((1, true), |(_, candidate)| candidate)
    }
}
