//! Checks for memory: whether the past predicts the action, beyond what the policy reads.
//!
//! Past actions have moved the state. So if the agent remembers them, or its noise persists, an
//! input that it cannot see predicts its action, and every test is biased. The cure is the direct
//! prediction-error method: add lags until the residuals are white.

use std::borrow::Cow;

use super::basis::Past;
use super::cases::Cases;
use super::context::{Context, View};
use super::finding::{Check, Finding, Remedy, all_units};
use super::sample::has_time_order;
use super::score_test::{Candidate, MAX_OUTPUTS, Strongest, strongest, z_score};
use super::thresholds::MIN_EXPLAINED;
use crate::data::{Lags, Timing};
use crate::design::{ActionKind, Dataset};

/// The check looks this much further back than the policy does, and asks for at most `MAX_LAGS`.
const LOOK_BACK: Lags = Lags {
    states: 2,
    actions: 3,
};
const MAX_LAGS: Lags = Lags {
    states: 3,
    actions: 8,
};
/// Each lag costs every episode a step, so short episodes start with one.
const USUAL_ACTION_LAGS: usize = 2;
const LONG_EPISODE: usize = 16;
/// A further lag of a kind that the policy already has must explain this share of the residuals.
const MIN_FOR_DEEPER: f64 = 0.01;
/// A network's misfit is smooth, so the past explains some of its residuals without any memory.
pub const MIN_FOR_A_NETWORK: f64 = 0.006;
/// If a long average of the errors explains this many times more than any lag does, no lag would
/// remove it.
const BEYOND_LAGS: f64 = 5.0;
const MIN_OF_ERRORS: f64 = 0.008;
/// The earlier values of this many leading variables are tried.
const LAGGED_VARIABLES: usize = 16;
/// These summaries reach further back than any lags.
pub const LONG_MEMORY: [Past; 2] = [Past::Ewma(5.0), Past::Mean];
/// A term responds to earlier actions from this z on.
const RESPONDS: f64 = 3.0;
pub const ADVICE: &str = "Log the agent without persistent noise or smoothing, or vary this input by other means than its actions";

pub fn memory(context: &Context) -> Finding {
    let view = &context.views[0];
    let (data, has) = (context.data, context.data.executor.log.lags);
    if !has_time_order(data) || view.cases.episodes().all(|steps| steps.len() < 2) {
        return Finding::passed(Check::Memory);
    }
    let least = |lags: usize| match (context.is_linear(), lags) {
        (false, 0) if has.deepest() == 0 => MIN_FOR_A_NETWORK,
        (false, _) => 2.0 * MIN_FOR_DEEPER,
        (true, 0) => MIN_EXPLAINED,
        (true, _) => MIN_FOR_DEEPER,
    };
    let (actions, states) = rayon::join(|| earlier_actions(view), || earlier_states(view));
    let lag_of = |found: &Option<Strongest<usize>>, lags: usize, most: usize| {
        let found = found.as_ref()?;
        (found.z_squared > found.threshold(least(lags)) && found.label <= most)
            .then_some(found.label)
    };
    let errors = earlier_errors(view);
    // A network that is given the last action absorbs most of any persistent noise, but not all.
    let has_errors = !context.is_linear()
        && has.deepest() == 0
        && errors
            .as_ref()
            .zip(actions.as_ref())
            .is_some_and(|(errors, lag)| {
                errors.z_squared > errors.threshold(MIN_OF_ERRORS)
                    && errors.explained < BEYOND_LAGS * lag.explained
            });
    let needed = (
        lag_of(&actions, has.actions, MAX_LAGS.actions).or(has_errors.then_some(1)),
        lag_of(&states, has.states, MAX_LAGS.states),
    );
    let remedy = match next_lags(context, needed) {
        Some(lags) if !data.executor.log.tests_lags() => Remedy::AddLags(lags),
        _ => Remedy::Retest,
    };
    let all: Vec<Strongest<usize>> = [actions, states, errors].into_iter().flatten().collect();
    let excess = |found: &&Strongest<usize>| found.z_squared / found.threshold(least(0));
    let worst = all.iter().max_by(|a, b| excess(a).total_cmp(&excess(b)));
    let units = match remedy {
        Remedy::Retest if worst.is_some_and(|found| excess(&found) > 1.0) => responsive_units(view),
        _ => all_units(context.data),
    };
    let cause = "the past predicts the action, beyond what the features do";
    Finding {
        statistic: worst.map_or(0.0, |found| found.z_squared),
        threshold: worst.map_or(0.0, |found| found.threshold(least(0))),
        is_suspected: all.iter().any(Strongest::is_suspected),
        remedy,
        ..Finding::failed(Check::Memory, cause.into(), ADVICE, units)
    }
}

/// Earlier actions are tried first. Where the plant has no shocks of its own, earlier states would
/// reconstruct any feature that is dropped, and so hide its use.
fn next_lags(context: &Context, (actions, states): (Option<usize>, Option<usize>)) -> Option<Lags> {
    let data = context.data;
    let has = data.executor.log.lags;
    let is_long = data.records() >= LONG_EPISODE * data.executor.log.episodes().unwrap_or(1);
    let usual = if is_long && context.is_linear() {
        USUAL_ACTION_LAGS
    } else {
        1
    };
    // Only a linear policy is retested against persistent noise, so a network needs the last state.
    let needs_state = !context.is_linear() && data.encoding.action_kind == ActionKind::Continuous;
    match (actions, states) {
        (None, None) => None,
        _ if needs_state && has.deepest() == 0 => Some(Lags {
            states: 1,
            actions: 1,
        }),
        (Some(actions), _) => Some(Lags {
            actions: actions.max(usual),
            states: has.states.max(needs_state.into()),
        }),
        (None, Some(states)) => Some(Lags {
            actions: has.actions.max(1),
            states,
        }),
    }
}

/// Finds the earlier action that the residuals follow best. Its label is the lag.
fn earlier_actions(
    View {
        cases,
        residual,
        variance,
    }: &View,
) -> Option<Strongest<usize>> {
    let (actions, has) = (cases.actions(), cases.data.executor.log.lags.actions);
    let columns = || actions.as_slice().chunks(cases.len());
    let candidates = (has + 1..=has + LOOK_BACK.actions).flat_map(|lag| {
        columns().map(move |column| Candidate {
            label: lag,
            values: Past::Lag(lag).of(cases, column),
            like: None,
        })
    });
    strongest(
        cases,
        Some(cases.linear()),
        [residual, variance],
        candidates,
    )
}

fn earlier_states(
    View {
        cases,
        residual,
        variance,
    }: &View,
) -> Option<Strongest<usize>> {
    let has = cases.data.executor.log.lags;
    let is_present =
        |&variable: &usize| cases.data.timing(cases.terms[variable]) == Timing::State(0);
    let variables = (0..cases.leading())
        .filter(is_present)
        .take(LAGGED_VARIABLES);
    let further = if has.deepest() == 0 {
        1
    } else {
        LOOK_BACK.states
    };
    let candidates = variables.flat_map(|variable| {
        let now = cases.variable(variable);
        (has.states + 1..=has.states + further).map(move |lag| {
            let mut values = Past::Lag(lag).of(cases, now);
            // Zeros at the start of each episode would outweigh a smooth state's small changes.
            for steps in cases.episodes() {
                steps.take(lag).for_each(|step| values[step] = now[step]);
            }
            Candidate {
                label: lag,
                values,
                like: Some(now),
            }
        })
    });
    strongest(
        cases,
        Some(cases.linear()),
        [residual, variance],
        candidates,
    )
}

/// Tests each output's residual against a summary of its own past, pooled over the outputs.
fn earlier_errors(
    View {
        cases,
        residual,
        variance,
    }: &View,
) -> Option<Strongest<usize>> {
    let test = |past: Past| {
        let direction = cases
            .linear()
            .residuals(&cases.centred(past.of_each(cases, residual)), &[]);
        let expected = direction.component_mul(&direction).dot(variance);
        let z = z_score(cases, direction.as_slice(), residual.as_slice(), expected);
        let sizes = direction.norm_squared() * residual.norm_squared().max(variance.sum());
        Strongest {
            label: 0,
            z_squared: z * z,
            explained: direction.dot(residual).powi(2) / sizes.max(f64::MIN_POSITIVE),
            tries: LONG_MEMORY.len(),
        }
    };
    LONG_MEMORY
        .map(test)
        .into_iter()
        .max_by(|a, b| a.z_squared.total_cmp(&b.z_squared))
}

/// Returns the units that earlier residuals predict. Memory cannot bias a unit that the actions do
/// not move.
fn responsive_units(
    View {
        cases, residual, ..
    }: &View,
) -> Vec<usize> {
    let pasts = LONG_MEMORY.map(|past| cases.centred(past.of_each(cases, residual)));
    let summaries = || {
        pasts
            .iter()
            .flat_map(|past| past.as_slice().chunks(cases.len()).take(MAX_OUTPUTS))
    };
    let responds = |&variable: &usize| {
        summaries().any(|past| z_score(cases, past, cases.variable(variable), 0.0).abs() > RESPONDS)
    };
    let mut terms: Vec<usize> = (0..cases.terms.len())
        .filter(responds)
        .map(|variable| cases.terms[variable])
        .collect();
    terms.extend(cases.data.encoding.terms.shared());
    let units = &cases.data.hypotheses.units;
    let holds_one = |&unit: &usize| units.terms_of(unit).iter().any(|term| terms.contains(term));
    (0..units.len()).filter(holds_one).collect()
}

/// Returns the share of the action's variance that its earlier values explain by themselves.
pub fn explained_by_memory(data: &Dataset) -> f64 {
    let is_action = |&term: &usize| matches!(data.timing(term), Timing::Action(_));
    let terms: Vec<usize> = (0..data.terms()).filter(is_action).collect();
    let cases = Cases::of_steps(data, Cow::Borrowed(&data.sample), &terms);
    let actions = cases.actions();
    let left = cases
        .regression(cases.values.clone())
        .residuals(&actions, &[]);
    (1.0 - left.norm_squared() / actions.norm_squared().max(f64::MIN_POSITIVE)).max(0.0)
}
