//! The regressors and the actions with their pasts, from which autoregressions of any order are made.

use super::autoregression::{Autoregression, Noise};
use super::basis::{Past, matrix};
use super::cases::Cases;
use super::resets::steps_since_break;
use super::score_test::MAX_OUTPUTS;
use crate::base::linalg::{Matrix, beside};
use crate::base::triangular::cross;
use crate::data::Timing;

/// Every model has these filters. A model of a higher order has further lags too.
const FILTERS: [Past; 3] = [Past::Lag(1), Past::Ewma(5.0), Past::Mean];
pub const ORDERS: [usize; 6] = [1, 2, 3, 5, 8, 16];
/// A further weight must lower −2ℓ by this much.
const PENALTY: f64 = 5.0;
/// An order must leave this share of the steps, and a Gram matrix of at most `MAX_COLUMNS`.
const MIN_SHARE: f64 = 0.75;
const MAX_COLUMNS: usize = 1200;
const ROWS_AT_ONCE: usize = 1024;

/// What the Gram matrices are made of.
pub struct Series {
    /// A constant, the regressors and the actions, and then each of [`FILTERS`] of those.
    filtered: Vec<Matrix>,
    regressors: usize,
    /// The regressors that do not read the last action.
    of_state: Vec<usize>,
    /// The policy's own lags.
    pub lags: Matrix,
    steps_since_break: Vec<usize>,
}

pub fn of_order(order: usize) -> Noise {
    Noise {
        filters: FILTERS.len() + order - 1,
        is_positive: false,
    }
}

impl Series {
    pub fn new(
        cases: &Cases,
        regressors: &[Vec<f64>],
        actions: &Matrix,
        of_state: Vec<usize>,
    ) -> Self {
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
            steps_since_break: steps_since_break(cases),
        }
    }

    /// Returns the steps that have `order` unbroken steps before them.
    fn steps(&self, order: usize) -> Vec<usize> {
        let all = 0..self.steps_since_break.len();
        all.filter(|&step| self.steps_since_break[step] >= order)
            .collect()
    }

    /// The policy's own lags come last.
    pub fn autoregression(&self, order: usize) -> Autoregression {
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
            .chain([self.lags.select_rows(steps)])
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

    pub fn kept(&self, reads_action: bool) -> Vec<usize> {
        match reads_action {
            true => (0..self.regressors).collect(),
            false => self.of_state.clone(),
        }
    }

    /// Returns the orders that the log and the budget allow.
    pub fn orders(&self) -> impl Iterator<Item = usize> {
        ORDERS.into_iter().take_while(|&order| self.allows(order))
    }

    fn allows(&self, order: usize) -> bool {
        (FILTERS.len() + order) * self.filtered[0].ncols() <= MAX_COLUMNS
            && self.steps(order).len() as f64 >= MIN_SHARE * self.steps_since_break.len() as f64
    }

    /// Returns the order with the best penalised likelihood, and whether that model reads the last
    /// action.
    pub fn choose_order(&self) -> (usize, bool) {
        let Some(highest @ 2..) = self.orders().last() else {
            return (1, true);
        };
        let model = self.autoregression(highest);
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
