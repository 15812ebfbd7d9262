//! Some steps in the order taken, as the rows of a regression.
//!
//! A case is a step. For per-action features it is one action on offer at a step, and columns are
//! then centred within each step, as in a conditional logit.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use super::offers::Offers;
use super::regression::{RIDGE, Regression};
use super::sample::in_order_taken;
use crate::base::linalg::{Matrix, damped_inverse_factor, sum};
use crate::data::{Block, Columns, Timing};
use crate::design::{ActionKind, Dataset};
use crate::families::Residuals;

/// Every regression holds this many of the terms with the largest weights.
pub const LEADING: usize = 48;
/// This many terms of the state may interact with the per-action features.
const STATE_TERMS_OF_OFFERS: usize = 16;
/// At most this many discrete actions or continuous dimensions become columns.
const MAX_ACTION_COLUMNS: usize = 32;

pub struct Cases<'a> {
    pub data: &'a Dataset<'a>,
    /// The rows are encoded, and lie one episode after another.
    pub block: Cow<'a, Block>,
    /// This is set if the cases are actions on offer, and not steps.
    pub offers: Option<Offers>,
    /// Each case's row of the block.
    pub step_of: Vec<usize>,
    /// The variables: terms that vary, the leading ones first.
    pub terms: Vec<usize>,
    /// The standardised values, as cases × variables.
    pub values: Matrix,
    linear: OnceLock<Regression>,
    episodes: OnceLock<Vec<Range<usize>>>,
}

/// Orders the rows of an encoded sample by episode. A row that its weight has drawn twice counts
/// once, unless the weight counts independent steps.
pub fn in_time_order<'a>(data: &Dataset, block: &'a Block) -> Cow<'a, Block> {
    let mut order: Vec<usize> = in_order_taken(block)
        .into_iter()
        .map(|(_, row)| row)
        .collect();
    if data
        .executor
        .log
        .weighting
        .is_some_and(|weighting| weighting.scales_noise)
    {
        order.dedup_by_key(|row| block.positions[*row]);
    }
    match order.iter().copied().eq(0..block.rows()) {
        true => Cow::Borrowed(block),
        false => Cow::Owned(block.picked(order)),
    }
}

impl<'a> Cases<'a> {
    /// `ranked` holds the terms that vary, the leading ones first.
    pub fn of_steps(data: &'a Dataset, block: Cow<'a, Block>, ranked: &[usize]) -> Self {
        let design = &data.hypotheses.design;
        let mut terms = ranked.to_vec();
        terms.retain(|&term| design.is_live(term));
        let mut values = Vec::with_capacity(block.rows() * terms.len());
        for &term in &terms {
            let (centre, factor) = (design.centre[term], design.scale[term].recip());
            values.extend(
                block
                    .features
                    .column(term)
                    .map(|value| (value - centre) * factor),
            );
        }
        let values = Matrix::from_vec(block.rows(), terms.len(), values);
        Self {
            data,
            step_of: (0..block.rows()).collect(),
            block,
            offers: None,
            terms,
            values,
            linear: OnceLock::new(),
            episodes: OnceLock::new(),
        }
    }

    /// `residuals` are the policy's, on that block.
    pub fn of_offers(
        data: &'a Dataset,
        block: Cow<'a, Block>,
        ranked: &[usize],
        residuals: &Residuals,
    ) -> Self {
        let hypotheses = &data.hypotheses;
        let offers = Offers::new(data, &block, residuals);
        let each_step = offers.decisions.iter().enumerate();
        let step_of: Vec<usize> = each_step
            .flat_map(|(step, choice_set)| choice_set.clone().map(move |_| step))
            .collect();
        let (state, mut terms): (Vec<usize>, Vec<usize>) = ranked
            .iter()
            .partition(|&&term| hypotheses.design.is_live(term));
        let shared = offers.terms(&hypotheses.shared.scale, &block);
        let columns = hypotheses.among_shared(&terms);
        terms.extend(state.iter().take(STATE_TERMS_OF_OFFERS));
        let means: Vec<f64> = shared.column_iter().map(|column| column.mean()).collect();
        let value = |case: usize, variable: usize| match columns.get(variable) {
            Some(&column) => shared[(case, column)] - means[column],
            None => {
                let term = terms[variable];
                let value = block.features.row(step_of[case])[term];
                (value - hypotheses.design.centre[term]) / hypotheses.design.scale[term]
            }
        };
        Self {
            data,
            values: Matrix::from_fn(step_of.len(), terms.len(), value),
            block,
            offers: Some(offers),
            step_of,
            terms,
            linear: OnceLock::new(),
            episodes: OnceLock::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.step_of.len()
    }

    pub fn steps(&self) -> usize {
        self.block.rows()
    }

    pub fn leading(&self) -> usize {
        self.terms.len().min(LEADING)
    }

    /// The leading terms of the present state.
    pub fn present_terms(&self) -> Vec<usize> {
        let leading = self.terms[..self.leading()].iter().copied();
        Vec::from_iter(leading.filter(|&term| self.data.timing(term) == Timing::State(0)))
    }

    pub fn variable(&self, variable: usize) -> &[f64] {
        &self.values.as_slice()[variable * self.len()..][..self.len()]
    }

    /// Returns the columns of some of the variables' terms.
    pub fn values_of(&self, terms: &[usize]) -> Matrix {
        let variable = |term: &usize| self.terms.iter().position(|other| other == term);
        let variables = Vec::from_iter(terms.iter().filter_map(variable));
        self.values.select_columns(&variables)
    }

    pub fn centred_variable(&self, variable: usize) -> Matrix {
        self.centred(self.values.select_columns(&[variable]))
    }

    /// Returns the residuals of one of the `claimed` variables, regressed on all the unclaimed
    /// ones. The cases must be steps. With the inverse correlation P, the slopes are that
    /// variable's column of P[·, claimed]·P[claimed, claimed]⁻¹.
    pub fn beyond_lines(&self, variable: usize, claimed: &[usize]) -> Matrix {
        let whitening = self
            .data
            .hypotheses
            .design
            .whitening
            .select_rows(&self.terms);
        let across = &whitening * whitening.select_rows(claimed).transpose();
        let unit = Matrix::from_fn(claimed.len(), 1, |at, _| f64::from(claimed[at] == variable));
        let weights = damped_inverse_factor(&across.select_rows(claimed), RIDGE)
            .map_or(unit.clone(), |factor| factor.tr_mul(&(&factor * &unit)));
        self.centred(&self.values * (across * weights))
    }

    pub fn name(&self, variable: usize) -> &str {
        self.data.encoding.terms.name(self.terms[variable])
    }

    /// Returns the regression on the leading variables.
    pub fn linear(&self) -> &Regression {
        let leading = || self.values.columns(0, self.leading()).into_owned();
        self.linear.get_or_init(|| self.regression(leading()))
    }

    /// Arranges a policy's residuals on the block, and their variances, as cases × outputs.
    pub fn arranged(&self, residuals: &Residuals) -> [Matrix; 2] {
        if self.offers.is_none() {
            return [&residuals.residual, &residuals.variance].map(Matrix::transpose);
        }
        let Offers {
            residual,
            probability,
            ..
        } = Offers::new(self.data, &self.block, residuals);
        [residual, probability].map(|values| Matrix::from_vec(values.len(), 1, values))
    }

    pub fn centred(&self, columns: Matrix) -> Matrix {
        match &self.offers {
            Some(offers) => offers.centred(columns),
            None => centred(columns),
        }
    }

    pub fn regression(&self, columns: Matrix) -> Regression {
        Regression::new(self.centred(columns))
    }

    /// Returns the range of steps of each episode.
    pub fn episodes(&self) -> impl Iterator<Item = Range<usize>> {
        let find = || {
            let mut end = 0;
            let each = self.block.episodes.chunk_by(|a, b| a == b).map(|episode| {
                end += episode.len();
                end - episode.len()..end
            });
            each.collect()
        };
        self.episodes.get_or_init(find).iter().cloned()
    }

    /// Returns each step's centred [`action_columns`].
    pub fn actions(&self) -> Matrix {
        centred(action_columns(self.data, &self.block.actions))
    }
}

/// Returns the standardised continuous dimensions that vary, or an indicator for each discrete action.
pub fn action_columns(data: &Dataset, actions: &Columns) -> Matrix {
    let rows = actions.rows().len();
    let outputs = data.hypotheses.outputs.min(MAX_ACTION_COLUMNS);
    match data.encoding.action_kind {
        ActionKind::Discrete => {
            let labels = data.survey.choices.labels(actions);
            Matrix::from_fn(rows, outputs, |row, output| {
                f64::from(labels[row] as usize == output + 1)
            })
        }
        ActionKind::Continuous => Matrix::from_fn(rows, outputs, |row, output| {
            let dimension = data.survey.varying[output];
            let column = data.terms() + dimension;
            let moments = &data.survey.moments;
            (actions.row(row)[dimension] - moments.mean[column]) / moments.deviation(column)
        }),
    }
}

/// Subtracts each column's mean.
pub fn centred(mut columns: Matrix) -> Matrix {
    let rows = columns.nrows().max(1);
    for column in columns.as_mut_slice().chunks_exact_mut(rows) {
        let mean = sum(column) / column.len() as f64;
        column.iter_mut().for_each(|value| *value -= mean);
    }
    columns
}
