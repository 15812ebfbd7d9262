//! Retests the claims on features that are fixed within episodes, beyond each step's history.
//!
//! A wind or a mass moves the state, so it tells where the agent has been, and can stand in for any
//! kind of memory. But if the agent cannot see it, the action is independent of it given the history.
//! What the history tells of such a feature depends on the plant alone, so the test needs no model of
//! the agent's memory.

use super::basis::Past;
use super::cases::{Cases, centred, in_time_order};
use super::context::{Context, View};
use super::contribution::Contribution;
use super::history::History;
use super::regression::Regression;
use super::retest::Claim;
use super::score_test::{Candidate, MAX_OUTPUTS, strongest, z_score};
use crate::base::linalg::{Matrix, beside};
use crate::design::{ActionKind, sample_at};
use crate::{Error, Result};

/// The summaries only approximate the history, so z must pass this multiple of its critical value.
const MARGIN: f64 = 1.2;
/// This multiple holds for a feature that moves the action only together with the state, as a mass
/// that sets a gain does. The history tells of such a feature in ways that no line follows.
const MARGIN_OF_CURVE: f64 = 2.0;
/// A stratum needs this many cases for each column of its regression.
const CASES_PER_COLUMN: usize = 20;
/// The weights of this many leading variables may differ between episodes.
const VARYING_WEIGHTS: usize = 4;
/// An episode's own slope is shrunk as if this many steps had shown none.
const SLOPE_RIDGE: f64 = 8.0;

/// Returns those of the `open` claims that fall. It reads at most about `most_steps`.
pub fn fallen_to_history(
    context: &Context,
    claims: &[Claim],
    mut open: Vec<usize>,
    has_memory: bool,
    most_steps: usize,
) -> Result<Vec<usize>> {
    let (data, log) = (context.data, context.data.executor.log);
    let mut steps = data.sample.rows().min(most_steps);
    while !open.is_empty() {
        // The history soon reveals a feature that is used, so the evidence lies in the first steps.
        let rows = log.openings(steps);
        let is_last = steps == most_steps || rows.rows() == log.kept().rows();
        let block = match sample_at(&data.executor.on_host(), &rows) {
            Ok(block) if block.rows() > 0 => data.encoding.encode(block)?,
            // An interrupted search still reports what it has proven.
            Ok(_) | Err(Error::Interrupted) => data.sample.clone(),
            Err(error) => return Err(error),
        };
        let view = context.policy.of_steps(data, in_time_order(data, &block));
        let history = History::new(&view.cases, |term| !context.clustering.holds_any(&[term]))?;
        // A fixed feature cannot absorb a whole memory, so some sign of one would remain.
        if is_last && !has_memory && !predicts_residuals(&view, &history) {
            return Ok(Vec::new());
        }
        let strata = Strata::new(&view.cases, history);
        open.retain(|&index| !stands(context, &view, &strata, &claims[index]));
        if is_last {
            break;
        }
        steps = most_steps;
    }
    Ok(open)
}

/// The part of the feature that the history does not predict must move both the action and the
/// policy's residuals. A curve in the history may bias either test, but seldom the two alike.
fn stands(context: &Context, view: &View, strata: &Strata, claim: &Claim) -> bool {
    let cases = &view.cases;
    let Some(contribution) = Contribution::new(context, cases, &claim.kept) else {
        return true;
    };
    let mut claimed = contribution.variables.clone();
    claimed.retain(|&variable| variable < cases.leading());
    let left = |columns: &Matrix| strata.left(columns, &claimed);
    let without = |part: &Matrix| contribution.residuals_without(context, cases, part);
    let unpredicted = left(&contribution.isolated);
    let (actions, restricted) = (cases.actions(), without(&unpredicted));
    let weights = match context.data.encoding.action_kind {
        ActionKind::Discrete => contribution.canonical_weights(view, &restricted),
        ActionKind::Continuous => Matrix::identity(actions.ncols(), actions.ncols()),
    };
    let variates = |outputs: &Matrix| left(&(outputs.columns(0, weights.nrows()) * &weights));
    // A central difference is odd in that part, so it has no mean for the history to predict.
    let moved = variates(&(without(&(2.0 * &unpredicted)) - &view.residual));
    let actions = variates(&actions);
    let line = &unpredicted * unpredicted.tr_mul(&actions);
    let passes = |direction: &Matrix, residual: &Matrix, margin: f64| {
        let weighted = strata.weighted(residual);
        let z = z_score(cases, direction.as_slice(), weighted.as_slice(), 0.0);
        z > margin * claim.critical_z(claim.ln_level)
    };
    passes(&moved, &variates(&restricted), MARGIN)
        && (passes(&line, &actions, MARGIN) || passes(&moved, &actions, MARGIN_OF_CURVE))
}

/// Whether the history predicts the policy's residuals, or shows episodes with weights of their own.
fn predicts_residuals(view: &View, history: &History) -> bool {
    let View {
        cases,
        residual,
        variance,
    } = view;
    let outputs = residual.as_slice().chunks(cases.len()).take(MAX_OUTPUTS);
    let of_episodes = outputs.flat_map(|output| {
        let slopes = (0..cases.leading().min(VARYING_WEIGHTS))
            .map(|variable| by_episode_slope(cases, variable, output));
        slopes.chain([Past::Mean.of(cases, output)])
    });
    let summaries = history.columns.as_slice().chunks(cases.len());
    let candidates = summaries
        .map(<[f64]>::to_vec)
        .chain(of_episodes)
        .map(|values| Candidate {
            label: (),
            values,
            like: None,
        });
    let beyond = Some(cases.linear());
    strongest(cases, beyond, [residual, variance], candidates)
        .is_some_and(|found| found.is_suspected())
}

/// Returns what a variable would add, if its weight varied by episode. That weight is a ridge
/// regression of the `residual` on the episode's earlier steps.
fn by_episode_slope(cases: &Cases, variable: usize, residual: &[f64]) -> Vec<f64> {
    let values = cases.variable(variable);
    let mut added = vec![0.0; values.len()];
    for steps in cases.episodes() {
        let (mut products, mut squares) = (0.0, SLOPE_RIDGE);
        for step in steps {
            added[step] = values[step] * products / squares;
            products += values[step] * residual[step];
            squares += values[step] * values[step];
        }
    }
    added
}

/// Regressions on the leading variables and the history. Its weights change as it grows, so each
/// stratum of the elapsed steps has its own, and reaches twice as far as the one before.
struct Strata(Vec<(Vec<usize>, Regression)>);

impl Strata {
    fn new(cases: &Cases, History { columns, elapsed }: History) -> Self {
        let least = CASES_PER_COLUMN * (cases.leading() + columns.ncols());
        let mut order = Vec::from_iter(0..cases.len());
        order.sort_by_key(|&case| elapsed[case]);
        let (mut rest, mut strata) = (&order[..], Vec::new());
        while let Some(&first) = rest.first() {
            let enough = elapsed[rest[least.min(rest.len()) - 1]];
            let end = (2 * elapsed[first]).max(enough + 1);
            let count = rest.partition_point(|&case| elapsed[case] < end);
            let count = if rest.len() - count < least {
                rest.len()
            } else {
                count
            };
            let members = rest.split_off(..count).unwrap_or_default();
            let leading = cases.values.columns(0, cases.leading());
            let clock = Matrix::from_fn(count, 1, |row, _| elapsed[members[row]] as f64);
            let all = beside(&[
                &leading.select_rows(members),
                &columns.select_rows(members),
                &clock,
            ]);
            strata.push((members.to_vec(), Regression::new(centred(all))));
        }
        Self(strata)
    }

    /// Returns the residuals of some columns on all but the `claimed` variables.
    fn left(&self, columns: &Matrix, claimed: &[usize]) -> Matrix {
        self.each(columns, |part, regression| {
            regression.residuals(&centred(part), claimed)
        })
    }

    /// Divides each stratum's residuals by their variance.
    fn weighted(&self, residual: &Matrix) -> Matrix {
        self.each(residual, |mut part, _| {
            for mut column in part.column_iter_mut() {
                column /= column.variance().max(f64::EPSILON);
            }
            part
        })
    }

    fn each(&self, columns: &Matrix, change: impl Fn(Matrix, &Regression) -> Matrix) -> Matrix {
        let mut all = columns.clone();
        for (members, regression) in &self.0 {
            let part = change(columns.select_rows(members), regression);
            for (&case, row) in members.iter().zip(part.row_iter()) {
                all.set_row(case, &row);
            }
        }
        all
    }
}
