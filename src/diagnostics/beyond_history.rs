//! Retests a claim on a fixed feature or a disturbance, beyond each step's history.
//!
//! A wind or a mass moves the state, so it tells where the agent has been, and can stand in for any
//! kind of memory. But if the agent cannot see it, the action is independent of it given the history.
//! What the history tells of such a feature depends on the plant alone, so the test needs no model of
//! the agent's memory.

use std::cell::LazyCell;
use std::f64::consts::LN_2;

use super::basis::Past;
use super::cases::{Cases, in_time_order};
use super::context::{Context, View};
use super::contribution::Contribution;
use super::disturbances::Autoregression;
use super::history::History;
use super::immediate::{FirstSteps, Share};
use super::memory::MIN_FOR_A_NETWORK;
use super::posterior::posterior_means;
use super::retest::Claim;
use super::score_test::{Candidate, MAX_OUTPUTS, strongest, z_score};
use super::strata::Strata;
use super::transitions::{Transitions, follows_rewards};
use crate::base::chi_square::ChiSquare;
use crate::base::linalg::Matrix;
use crate::design::{ActionKind, sample_at};
use crate::{Error, Result};

/// The summaries only approximate the history, so z must pass this multiple of its critical value.
const MARGIN: f64 = 1.2;
/// No line follows a network or many discrete actions well, so a partial correlation of this size
/// is taken to be bias, unless the effect is immediate too.
const ROUGH_BIAS: f64 = 0.035;
/// A claim needs no test if the residuals keep less than this share of their variance with it.
const DECISIVE_SHARE: f64 = 0.25;
/// The weights of this many leading variables may differ between episodes.
const VARYING_WEIGHTS: usize = 4;
/// An episode's own slope is shrunk as if this many steps had shown none.
const SLOPE_RIDGE: f64 = 8.0;

/// What an agent could learn of a claim's feature without seeing it.
struct Learning {
    /// The posterior means of its constant terms.
    means: Matrix,
    /// Whether the transitions or the rewards may reveal it.
    is_possible: bool,
    immediate: Option<Share>,
}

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
        let cases = &view.cases;
        let is_constant = |&term: &usize| context.clustering.is_constant(term);
        let (constant, varying): (Vec<_>, Vec<_>) =
            cases.present_terms().into_iter().partition(is_constant);
        let (history, transitions) = (History::new(cases, &varying)?, Transitions::new(cases)?);
        let terms = |&index: &usize| data.hypotheses.units.zeroed(&claims[index].kept).concat();
        let claimed = Vec::from_iter(open.iter().map(terms));
        let means = posterior_means(cases, &transitions, [&varying, &constant], &claimed)?;
        // Such a feature cannot absorb a whole memory, so some sign of one would remain.
        let summaries = || means.iter().chain([&history.columns]);
        if is_last && !has_memory && !predicts_residuals(context, &view, summaries()) {
            return Ok(Vec::new());
        }
        let (strata, first_steps) = (Strata::new(cases, history), FirstSteps::new(cases)?);
        let autoregression = LazyCell::new(|| Autoregression::new(cases));
        let follows_rewards = follows_rewards(cases)?;
        let mut fallen = Vec::new();
        for ((index, means), claimed) in open.into_iter().zip(means).zip(claimed) {
            let is_constant = means.ncols() > 0;
            let is_disturbance = !is_constant && autoregression.is_exogenous(&claimed);
            let learning = Learning {
                means,
                is_possible: (is_constant || is_disturbance)
                    && (follows_rewards || claimed.iter().any(|&term| transitions.reveal(term))),
                immediate: match is_disturbance {
                    true => Share::of_innovations(cases, &strata, &claimed)?,
                    false => first_steps.share(&claimed),
                },
            };
            if !stands(context, &view, &strata, &claims[index], &learning) {
                fallen.push(index);
            }
        }
        open = fallen;
        if is_last {
            break;
        }
        steps = most_steps;
    }
    Ok(open)
}

/// The part of the feature that the history does not predict must move both the action and the
/// policy's residuals. A curve in the history may bias either test, but seldom the two alike. Only a
/// line in that part is tested, since its products with the state would follow such curves.
fn stands(
    context: &Context,
    view: &View,
    strata: &Strata,
    claim: &Claim,
    learning: &Learning,
) -> bool {
    let cases = &view.cases;
    let Some(contribution) = Contribution::new(context, cases, &claim.kept) else {
        return true;
    };
    let claimed = Vec::from_iter(
        contribution
            .variables
            .iter()
            .map(|&variable| cases.terms[variable]),
    );
    let left = |columns: &Matrix| strata.left(columns, &claimed, &learning.means);
    let without = |part: &Matrix| contribution.residuals_without(context, cases, part);
    let unpredicted = left(&contribution.isolated);
    let (actions, restricted) = (cases.actions(), without(&unpredicted));
    let weights = match context.data.encoding.action_kind {
        ActionKind::Discrete => contribution.canonical_weights(view, &restricted),
        ActionKind::Continuous => Matrix::identity(actions.ncols(), actions.ncols()),
    };
    let variates = |outputs: &Matrix| left(&(outputs.columns(0, weights.nrows()) * &weights));
    let [actions, restricted, full] = [&actions, &restricted, &view.residual].map(variates);
    let is_rough = !context.is_linear() || weights.ncols() < weights.nrows();
    let critical = MARGIN * claim.critical_z(claim.ln_level);
    let is_immediate = |z: f64| {
        learning
            .immediate
            .as_ref()
            .is_some_and(|share| share.is_beyond(z))
    };
    // An agent may learn by a curve that the summaries miss, but only after a step.
    let one_sided = ChiSquare::PLAIN.critical(1, claim.ln_level + LN_2).sqrt();
    let may_be_learned = learning.is_possible && !is_immediate(one_sided);
    let bias =
        f64::from(is_rough && !is_immediate(critical)) * ROUGH_BIAS * (cases.len() as f64).sqrt();
    let line = &unpredicted * unpredicted.tr_mul(&actions);
    let follows_line = |columns: &Matrix| {
        let weighted = strata.weighted(columns);
        let z = z_score(cases, line.as_slice(), weighted.as_slice(), 0.0);
        z - bias > critical
    };
    full.norm_squared() < DECISIVE_SHARE * restricted.norm_squared()
        || !may_be_learned && follows_line(&actions) && follows_line(&restricted)
}

/// Whether the history predicts the policy's residuals, or shows episodes with weights of their own.
fn predicts_residuals<'a>(
    context: &Context,
    view: &View,
    summaries: impl Iterator<Item = &'a Matrix>,
) -> bool {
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
    let candidates = summaries
        .flat_map(|columns| columns.as_slice().chunks(cases.len()))
        .map(<[f64]>::to_vec)
        .chain(of_episodes)
        .map(|values| Candidate {
            label: (),
            values,
            like: None,
        });
    let beyond = Some(cases.linear());
    strongest(cases, beyond, [residual, variance], candidates).is_some_and(|found| {
        match context.is_linear() {
            true => found.is_suspected(),
            false => found.z_squared > found.threshold(MIN_FOR_A_NETWORK),
        }
    })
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
