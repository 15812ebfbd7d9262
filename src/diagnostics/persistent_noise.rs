//! Whether a linear agent whose noise persists explains the log without a claim.
//!
//! On a plant with no shocks of its own, the state and the last action reveal the last state. An input
//! that the agent cannot see then helps to recover the last noise, however many actions are lagged.
//! So the model a = θx + e, with e = Σ γ·(summaries of earlier e) + white noise, is fitted as in
//! Cochrane and Orcutt's method, and its likelihood is profiled over γ. If the policy reads the last
//! action, x holds it too, since an agent may also smooth its commands.

use super::basis::{Past, matrix};
use super::cases::Cases;
use super::finding::Check;
use super::regression::RIDGE;
use super::rivals::Rivals;
use super::score_test::MOST_OUTPUTS;
use crate::base::linalg::{Matrix, beside, damped_inverse_factor};
use crate::base::triangular::cross;
use crate::data::Timing;

const FILTERS: [Past; 3] = [Past::Lag(1), Past::Fading(5.0), Past::Mean];
/// The likelihood has a peak at each pole of the closed loop, so the first γ is searched on a grid.
const GRID: usize = 20;
/// A compass search then halves its step so many times, and makes no more moves than this at each.
const HALVINGS: usize = 5;
const MOST_MOVES: usize = 8;

type Coefficients = [f64; FILTERS.len()];

pub struct PersistentNoise {
    /// Of a constant, the regressors and the actions, then of each filter of those, and then of the
    /// policy's earlier actions.
    gram: Matrix,
    /// The variables that each regressor reads.
    reads: Vec<Vec<usize>>,
    outputs: usize,
    rows: f64,
    /// −2ℓ with all regressors.
    full: f64,
    /// The same for a model with earlier actions in place of persistent noise, and its further weights.
    alternative: f64,
    pub further_weights: usize,
}

impl PersistentNoise {
    pub fn new(cases: &Cases, rivals: &Rivals, has_curves: bool) -> Self {
        let is_read = |&own: &usize| {
            matches!(
                cases.data.timing(cases.terms[own]),
                Timing::State(0) | Timing::Action(1)
            )
        };
        let (mut reads, mut columns) = (vec![Vec::new()], vec![vec![1.0; cases.len()]]);
        for column in &rivals.columns {
            let is_wanted = column
                .rival
                .is_none_or(|own| has_curves && own == Check::Nonlinearity);
            if is_wanted && column.reads.iter().all(is_read) {
                reads.push(column.reads.clone());
                columns.push(column.values.clone());
            }
        }
        let actions = cases.actions();
        let outputs = actions.ncols().min(MOST_OUTPUTS);
        let plain = beside(&[
            &matrix(cases.len(), &columns),
            &actions.columns(0, outputs).into_owned(),
        ]);
        let filtered = FILTERS.map(|past| past.of_each(cases, &plain));
        let is_action =
            |&own: &usize| matches!(cases.data.timing(cases.terms[own]), Timing::Action(_));
        let lagged = cases
            .values
            .select_columns(&Vec::from_iter((0..cases.leading()).filter(is_action)));
        let mut stacked = beside(&Vec::from_iter(
            [&plain].into_iter().chain(&filtered).chain([&lagged]),
        ));
        // An episode's first step has no past to be whitened by.
        cases
            .episodes()
            .for_each(|steps| stacked.fill_row(steps.start, 0.0));
        let rows = (cases.len() - cases.episodes().count()).max(1) as f64;
        let mut noise = Self {
            gram: cross(&stacked, &stacked) / rows,
            reads,
            outputs,
            rows,
            full: 0.0,
            alternative: 0.0,
            further_weights: (FILTERS.len() * outputs + lagged.ncols().saturating_sub(outputs))
                * outputs,
        };
        let (regressors, width) = (noise.reads.len(), plain.ncols());
        let all: Vec<usize> = (0..regressors).collect();
        let pasts = (1..=FILTERS.len())
            .flat_map(|filter| filter * width + regressors..(filter + 1) * width);
        let pasts = pasts.chain((FILTERS.len() + 1) * width..stacked.ncols());
        noise.alternative =
            noise.deviance(&noise.gram, &Vec::from_iter((0..regressors).chain(pasts)));
        noise.full = noise.profile(&all);
        noise
    }

    /// The likelihood ratios of this model without some variables: against itself with them, and
    /// against the model with earlier actions.
    pub fn ratios_without(&self, variables: &[usize]) -> [f64; 2] {
        let is_kept = |&own: &usize| !self.reads[own].iter().any(|read| variables.contains(read));
        let restricted = self.profile(&Vec::from_iter((0..self.reads.len()).filter(is_kept)));
        [restricted - self.full, restricted - self.alternative]
    }

    /// The least −2ℓ over γ.
    fn profile(&self, kept: &[usize]) -> f64 {
        let at = |gamma: Coefficients| (self.deviance(&self.whitened(gamma), kept), gamma);
        let least = |a: &(f64, Coefficients), b: &(f64, Coefficients)| a.0.total_cmp(&b.0);
        let grid = (0..=GRID).map(|own| at([own as f64 / GRID as f64, 0.0, 0.0]));
        let mut best = grid.min_by(least).unwrap_or_else(|| at([0.0; 3]));
        for step in (0..=HALVINGS).map(|own| 0.2 / (1 << own) as f64) {
            for _ in 0..MOST_MOVES {
                let moved = |index: usize| {
                    let mut gamma = best.1;
                    gamma[index / 2] += if index.is_multiple_of(2) { step } else { -step };
                    // Negative weights would rebuild the state from the past, and hide any feature.
                    at(gamma.map(|weight| weight.max(0.0)))
                };
                match (0..2 * FILTERS.len()).map(moved).min_by(least) {
                    Some(better) if better.0 < best.0 => best = better,
                    _ => break,
                }
            }
        }
        best.0
    }

    /// The Gram matrix of each column less Σ γ·(its filters).
    fn whitened(&self, gamma: Coefficients) -> Matrix {
        let width = self.reads.len() + self.outputs;
        let weights = || [1.0].into_iter().chain(gamma.map(|own| -own)).enumerate();
        let mut gram = Matrix::zeros(width, width);
        for (i, left) in weights() {
            for (j, right) in weights() {
                let block = self.gram.view((i * width, j * width), (width, width));
                gram.zip_apply(&block, |sum, own| *sum += left * right * own);
            }
        }
        gram
    }

    /// −2ℓ of the actions on some columns of a Gram matrix, up to a constant.
    fn deviance(&self, gram: &Matrix, kept: &[usize]) -> f64 {
        let across = gram.select_rows(kept);
        let Some(factor) = damped_inverse_factor(&across.select_columns(kept), RIDGE) else {
            return f64::INFINITY;
        };
        let first = self.reads.len();
        let explained = factor * across.columns(first, self.outputs);
        let left =
            |own: usize| gram[(first + own, first + own)] - explained.column(own).norm_squared();
        self.rows
            * (0..self.outputs)
                .map(|own| left(own).max(RIDGE).ln())
                .sum::<f64>()
    }
}
