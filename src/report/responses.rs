//! How the fitted policy responds to each feature that it uses.
//!
//! A curve is a partial dependence: the mean prediction over some logged rows, with that one feature
//! set to each of a range of values.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::data::{Block, Timing};
use crate::design::Dataset;
use crate::policy::{FittedPolicy, Model};
use crate::rules::Decision;

/// Few rows and points keep a hundred curves of a network under a second.
const ROWS: usize = 48;
const POINTS: usize = 15;
/// This share of the values at each end is too rare to draw.
const TAIL: f64 = 0.01;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Responses {
    #[serde(with = "Policy")]
    pub policy: FittedPolicy,
    rows: Block,
    /// The strongest come first.
    pub sweeps: Vec<Sweep>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "FittedPolicy")]
struct Policy(Arc<Model>);

/// One feature, and the values that it is set to.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sweep {
    pub name: String,
    /// The feature and its lags move together.
    features: Vec<usize>,
    /// For a per-action feature, only this action's value moves.
    pub action: Option<usize>,
    pub values: Vec<f64>,
    pub levels: Option<Vec<String>>,
}

impl Responses {
    pub fn new(data: &Dataset, decision: &Decision, model: Model) -> Self {
        let features = &data.executor.log.features;
        let units = &data.hypotheses.units;
        let mut effects = vec![f64::NEG_INFINITY; features.len()];
        for (unit, test) in decision.tests.iter().enumerate() {
            for feature in units
                .terms_of(unit)
                .iter()
                .flat_map(|&term| data.encoding.terms.reads(term))
            {
                effects[feature] = effects[feature].max(test.fit.effect);
            }
        }
        // The lags of a feature come straight after it.
        let is_base_feature = |&feature: &usize| {
            matches!(
                features[feature].timing,
                Timing::State(0) | Timing::Action(1) | Timing::PerAction
            )
        };
        let is_shown =
            |&feature: &usize| model.features[feature].is_read && effects[feature].is_finite();
        let mut shown: Vec<usize> = (0..features.len())
            .filter(is_base_feature)
            .filter(is_shown)
            .collect();
        shown.sort_by(|&a, &b| effects[b].total_cmp(&effects[a]));
        let with_lags = |first: usize| {
            [first]
                .into_iter()
                .chain((first + 1..features.len()).take_while(|next| !is_base_feature(next)))
                .collect()
        };
        let sweeps = shown
            .into_iter()
            .map(|feature| Sweep::new(data, with_lags(feature)));
        let examples = &data.examples;
        Self {
            sweeps: sweeps.filter(|sweep| sweep.values.len() > 1).collect(),
            rows: examples.picked((0..examples.rows()).step_by(examples.rows() / ROWS + 1)),
            policy: FittedPolicy(Arc::new(model)),
        }
    }

    /// Gives each action's mean prediction at each of the sweep's values.
    pub fn curves(&self, sweep: &Sweep) -> Vec<Vec<f64>> {
        let model = &self.policy.0;
        let is_offered = |&row: &usize| {
            sweep
                .action
                .is_none_or(|action| self.rows.offers(row, action))
        };
        let rows: Vec<usize> = (0..self.rows.rows()).filter(is_offered).collect();
        let mut block = self.rows.picked(rows.repeat(sweep.values.len()));
        let values = sweep
            .values
            .iter()
            .flat_map(|&value| rows.iter().map(move |_| value));
        for (row, value) in values.enumerate() {
            for &feature in &sweep.features {
                let (table, column) = match sweep.action {
                    Some(action) => (
                        &mut block.per_action,
                        action * model.per_action_features() + feature - model.terms.states(),
                    ),
                    None => (&mut block.features, feature),
                };
                table.values[row * table.width + column] = value;
            }
        }
        let actions = model.actions.len();
        let predicted = model.predict(&block);
        let mean = |at: &[f64], action: usize| {
            at[action..].iter().step_by(actions).sum::<f64>() / rows.len() as f64
        };
        let points = || predicted.chunks_exact((rows.len() * actions).max(1));
        (0..actions)
            .map(|action| points().map(|at| mean(at, action)).collect())
            .collect()
    }
}

impl Sweep {
    fn new(data: &Dataset, features: Vec<usize>) -> Self {
        let all = &data.executor.log.features;
        let feature = &all[features[0]];
        let examples = &data.examples;
        let discrete = &data.survey.choices;
        let commonest = discrete
            .counts
            .iter()
            .zip(&discrete.columns)
            .max_by(|a, b| a.0.total_cmp(b.0));
        let action = commonest
            .map(|(_, &action)| action)
            .filter(|_| feature.timing == Timing::PerAction);
        let mut seen: Vec<f64> = match action {
            Some(action) => {
                let states = data.encoding.terms.states();
                let column = examples
                    .per_action
                    .column(action * (all.len() - states) + features[0] - states);
                column
                    .enumerate()
                    .filter(|&(row, _)| examples.offers(row, action))
                    .map(|(_, value)| value)
                    .collect()
            }
            None => examples.features.column(features[0]).collect(),
        };
        if seen.iter().all(|&value| value == seen[0])
            && action.is_none()
            && data.encoding.terms.are_features(all.len())
        {
            // The examples may miss a rare flag.
            seen = [&data.survey.moments.least, &data.survey.moments.most]
                .map(|ends| ends[features[0]])
                .into();
        }
        let values = match &feature.levels {
            Some(levels) => (0..levels.len().min(POINTS))
                .map(|level| level as f64)
                .collect(),
            None => grid(seen),
        };
        Self {
            name: feature.name.clone(),
            features,
            action,
            values,
            levels: feature.levels.clone(),
        }
    }
}

/// Gives the distinct values if they are few, and otherwise even steps between the tails.
fn grid(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    if values.len() <= POINTS {
        return values;
    }
    let tail = (TAIL * values.len() as f64) as usize;
    let [low, high] = [values[tail], values[values.len() - 1 - tail]];
    (0..POINTS)
        .map(|point| low + (high - low) * point as f64 / (POINTS - 1) as f64)
        .collect()
}
