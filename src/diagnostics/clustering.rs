//! Terms that hardly change within an episode, such as a goal or a site.
//!
//! Any bias that an episode has, however small, looks like their effect. So their evidence is the
//! number of episodes, and not of rows.

use super::context::Context;
use super::finding::{Check, Finding, Inflation, Remedy};
use super::sample::{in_order_taken, is_monotone};
use super::serial_correlation::live_terms;
use crate::design::{ActionKind, Dataset};

/// A term is fixed if this share of its variance lies between the episodes.
const FIXED: f64 = 0.95;
/// Up to this many episodes, a term leans on them if half of its variance does. Among more, a bias
/// is likelier to be seen, and the odds must be higher in proportion.
const FEW_EPISODES: usize = 10;
/// Among this many episodes, the check of serial correlation sees any bias that they have.
const MANY_EPISODES: usize = 500;
/// A term shows unmarked episodes if it keeps a value for this many steps, and then takes a new one.
const LEAST_RUN: usize = 8;
/// Blocks are four autocorrelation times long, so this share of a run makes them a third longer than it.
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
        let leaning = terms.iter().filter(|&&term| clustering.leans(term));
        let is_fixed = clustering.holds_all(data, unit);
        let is_tied = is_fixed || !terms.is_empty() && leaning.clone().count() == terms.len();
        let bound = |&term: &usize| match clustering.holds_any(&terms) {
            true => f64::INFINITY,
            false => (1.0 - clustering.shares[term]).recip(),
        };
        let bounds = leaning
            .filter(|_| clustering.episodes < MANY_EPISODES)
            .map(bound);
        Inflation {
            bound: bounds.chain(run.map(|_| f64::INFINITY)).reduce(f64::max),
            time: if is_tied {
                f64::INFINITY
            } else {
                run.map_or(1.0, |own| TIME_PER_RUN * own)
            },
            is_fixed,
            ..Inflation::NONE
        }
    };
    let units = &data.hypotheses.units;
    let each = (0..units.len_with_spans()).map(of_unit).collect();
    let cause = "a feature hardly changes within episodes";
    Finding::calibrating(Check::Clustering, cause, each, units.len())
}

/// The mean length of the runs in which a term keeps a value of its own, if no episodes are marked.
fn unmarked_run(data: &Dataset, term: usize) -> Option<f64> {
    let values = || data.sample.features.column(term);
    let most_runs = data.sample.rows() / LEAST_RUN;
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
/// walks the state about, that biases the fit, as in any short dynamic panel (Nickell 1981). With k of
/// them in N episodes, √λ moves by up to about k/√N, which is the statistic.
pub fn panel_bias(Context { data, sample, .. }: &Context) -> Finding {
    let (Some(episodes), ActionKind::Amounts) =
        (data.executor.log.episodes(), data.encoding.action_kind)
    else {
        return Finding::passed(Check::PanelBias);
    };
    let value = |row: usize, term: usize| data.sample.features.row(row)[term];
    let changes = |&term: &usize| {
        let mut neighbours = sample.order.windows(2);
        neighbours.any(|own| own[0].0 == own[1].0 && value(own[0].1, term) != value(own[1].1, term))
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

pub struct Clustering {
    /// Of each term's variance, the share that lies between the episodes.
    pub shares: Vec<f64>,
    /// For each feature, whether a term that reads it alone is fixed.
    features: Vec<bool>,
    /// In the sample.
    pub episodes: usize,
}

impl Clustering {
    pub fn new(data: &Dataset) -> Self {
        let order = in_order_taken(&data.sample);
        let episodes: Vec<&[(usize, usize)]> = order.chunk_by(|a, b| a.0 == b.0).collect();
        // Where most episodes are single steps, rows and episodes are the same thing.
        let shares = if episodes.len() > 1 && order.len() >= 2 * episodes.len() {
            shares_between(data, &episodes)
        } else {
            vec![0.0; data.terms()]
        };
        let mut features = vec![false; data.executor.log.features.len()];
        for term in (0..shares.len()).filter(|&term| shares[term] > FIXED) {
            let read: Vec<usize> = data.encoding.terms.reads(term).collect();
            features[read[0]] |= read.iter().all(|&feature| feature == read[0]);
        }
        Self {
            shares,
            features,
            episodes: episodes.len(),
        }
    }

    /// Whether only the share of its evidence from within the episodes is beyond doubt.
    pub fn leans(&self, term: usize) -> bool {
        let odds = self.episodes.max(FEW_EPISODES) as f64 / FEW_EPISODES as f64;
        self.shares[term] > FIXED.min(odds / (1.0 + odds))
    }

    pub fn holds_any(&self, terms: &[usize]) -> bool {
        terms.iter().any(|&term| self.shares[term] > FIXED)
    }

    /// Whether all that the unit adds comes from features that are fixed.
    pub fn holds_all(&self, data: &Dataset, unit: usize) -> bool {
        let terms = data.hypotheses.units.terms_of(unit);
        let is_idle_or_fixed = |&term: &usize| {
            let mut read = data.encoding.terms.reads(term);
            !data.hypotheses.design.is_live(term) || read.any(|feature| self.features[feature])
        };
        self.holds_any(terms) && terms.iter().all(is_idle_or_fixed)
    }
}

/// One less the mean square within episodes over that of the whole sample.
fn shares_between(data: &Dataset, episodes: &[&[(usize, usize)]]) -> Vec<f64> {
    let features = &data.sample.features;
    // About the first row, a term with no spread in the sample has sums of exactly zero.
    let origin = &features.row(0)[..data.terms()];
    let [mut sums, mut squares, mut between, mut own] = [0; 4].map(|_| vec![0.0; origin.len()]);
    for steps in episodes {
        own.fill(0.0);
        for &(_, row) in *steps {
            let values = features.row(row).iter().zip(origin);
            for ((sum, square), (value, origin)) in own.iter_mut().zip(&mut squares).zip(values) {
                *sum += value - origin;
                *square += (value - origin).powi(2);
            }
        }
        for (term, sum) in own.iter().enumerate() {
            sums[term] += sum;
            between[term] += sum * sum / steps.len() as f64;
        }
    }
    let rows = data.sample.rows() as f64;
    let share = |term: usize| {
        let within = (squares[term] - between[term]) / (rows - episodes.len() as f64);
        let total = (squares[term] - sums[term].powi(2) / rows) / (rows - 1.0);
        if total > 0.0 {
            (1.0 - within / total).clamp(0.0, 1.0)
        } else {
            0.0
        }
    };
    (0..origin.len()).map(share).collect()
}
