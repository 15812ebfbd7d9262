//! Checks for terms that hardly change within an episode, such as a goal or a site.
//!
//! Any bias that an episode has, however small, looks like their effect. So their evidence is the
//! number of episodes, and not of rows.

use super::context::Context;
use super::excess::live_terms;
use super::finding::{Check, Finding, Inflation, Remedy};
use super::sample::is_monotone;
use crate::design::{ActionKind, Dataset};

/// Among this many episodes, the check of serial correlation sees any bias that they have.
const MANY_EPISODES: usize = 500;
/// A term shows unmarked episodes if it keeps a value for this many steps, and then takes a new
/// one.
const MIN_RUN: usize = 8;
/// Blocks are four autocorrelation times long, so with this share of a run as the time they are a
/// third longer than the run.
const TIME_PER_RUN: f64 = 1.0 / 3.0;
/// A smaller bias in √λ is within its own noise.
const NOTABLE_BIAS: f64 = 1.0;

pub fn clustering(
    Context {
        data, clustering, ..
    }: &Context,
) -> Finding {
    let of_unit = |unit: usize| {
        let terms = live_terms(data, unit);
        let run = terms
            .iter()
            .filter_map(|&term| unmarked_run(data, term))
            .reduce(f64::max);
        let between = terms
            .iter()
            .filter(|&&term| clustering.is_mostly_between(term));
        let is_fixed = clustering.holds_all(data, unit);
        let is_tied = is_fixed || !terms.is_empty() && between.clone().count() == terms.len();
        let bound = |&term: &usize| match clustering.holds_any(&terms) {
            true => f64::INFINITY,
            false => (1.0 - clustering.shares[term]).recip(),
        };
        let bounds = between
            .filter(|_| clustering.episodes < MANY_EPISODES)
            .map(bound);
        Inflation {
            bound: bounds.chain(run.map(|_| f64::INFINITY)).reduce(f64::max),
            time: if is_tied {
                f64::INFINITY
            } else {
                run.map_or(1.0, |steps| TIME_PER_RUN * steps)
            },
            is_fixed,
            ..Inflation::NONE
        }
    };
    let cause = "a feature hardly changes within episodes";
    Finding::calibrating(Check::Clustering, cause, data, of_unit)
}

/// If no episodes are marked, returns the mean length of the runs in which a term keeps a value
/// that is new each time.
fn unmarked_run(data: &Dataset, term: usize) -> Option<f64> {
    let values = || data.sample.features.column(term);
    let most_runs = data.sample.rows() / MIN_RUN;
    if data.executor.log.episodes() > Some(1) || is_monotone(values) {
        return None;
    }
    let changes = values().zip(values().skip(1)).filter(|(a, b)| a != b);
    let mut levels: Vec<f64> = changes.map(|(_, new)| new).take(most_runs).collect();
    let runs = levels.len() + 1;
    if runs > most_runs {
        return None;
    }
    levels.sort_unstable_by(f64::total_cmp);
    levels.dedup();
    (levels.len() > 2 && 2 * levels.len() > runs).then(|| data.sample.rows() as f64 / runs as f64)
}

/// Features that never change within an episode act as its intercept. Where the agent's own noise
/// walks the state about, that biases the fit, as in any short dynamic panel (Nickell 1981). With k
/// of them in N episodes, √λ moves by up to about k/√N, which is the statistic.
pub fn panel_bias(Context { data, sample, .. }: &Context) -> Finding {
    let (Some(episodes), ActionKind::Continuous) =
        (data.executor.log.episodes(), data.encoding.action_kind)
    else {
        return Finding::passed(Check::PanelBias);
    };
    let value = |row: usize, term: usize| data.sample.features.row(row)[term];
    let changes = |&term: &usize| {
        let mut neighbours = sample.order.windows(2);
        neighbours
            .any(|pair| pair[0].0 == pair[1].0 && value(pair[0].1, term) != value(pair[1].1, term))
    };
    let live = (0..data.terms()).filter(|&term| data.hypotheses.design.is_live(term));
    let (moving, fixed): (Vec<usize>, Vec<usize>) = live.partition(changes);
    let intercepts = if moving.is_empty() {
        0
    } else {
        fixed.len().min(episodes - 1)
    };
    let cause = "many features never change within an episode";
    Finding {
        statistic: intercepts as f64 / (episodes as f64).sqrt(),
        threshold: NOTABLE_BIAS,
        remedy: Remedy::Retest,
        ..Finding::failed(
            Check::PanelBias,
            cause.into(),
            "Log more episodes",
            Vec::new(),
        )
    }
}
