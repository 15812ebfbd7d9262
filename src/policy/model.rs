//! What a fitted policy consists of. A policy file holds it as JSON, so the names that serde gives
//! its fields are part of a format.

use serde::{Deserialize, Serialize};

use super::continuous::{ContinuousAction, Forecast, Noise};
use super::network::Network;
use crate::base::linalg::{Matrix, dot, softmax};
use crate::compute::{lapse_odds, logistic_scale};
use crate::data::{Block, Feature};
use crate::design::{ActionKind, Choices, Dataset, Encoding, Subset, Terms};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Model {
    pub family: String,
    /// The per-action features come last.
    pub features: Vec<Column>,
    pub terms: Terms,
    /// These name every discrete action, or every dimension of a continuous one.
    pub actions: Vec<String>,
    /// Each action that the body scores has its index into `actions` here.
    pub places: Vec<usize>,
    /// What is predicted for each action that the body does not score.
    pub constants: Vec<f64>,
    /// There is one for each of the `places`, or none if the actions are discrete.
    #[serde(rename = "amounts")]
    pub continuous: Vec<ContinuousAction>,
    /// Whether it was fitted to a log with a mask.
    pub masked: bool,
    pub body: Body,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub levels: Option<Vec<String>>,
    pub is_read: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    Linear(Linear),
    Network(Network),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Linear {
    /// Each place has a row, with a weight for each term and then the intercept.
    pub weights: Vec<Vec<f64>>,
    /// These are the conditional logit's weights, one for each term of the per-action features.
    pub shared: Vec<f64>,
    /// Each place has one if the actions are continuous.
    pub sigma: Vec<f64>,
}

impl Model {
    /// The body scores the dimensions that vary, or the discrete actions in the order of their
    /// labels.
    pub fn new(
        family: &str,
        data: &Dataset,
        kept: &Subset,
        body: Body,
        continuous: Vec<ContinuousAction>,
    ) -> Self {
        let log = data.executor.log;
        let terms = data.encoding.terms.clone();
        let column = |feature: &Feature| Column {
            name: feature.name.clone(),
            levels: feature.levels.clone(),
            is_read: false,
        };
        let mut features: Vec<Column> = log.features.iter().map(column).collect();
        let zeroed = data.hypotheses.units.zeroed(kept);
        let is_free = |term: &usize| zeroed.iter().any(|list| list.binary_search(term).is_err());
        for feature in (0..terms.len())
            .filter(is_free)
            .flat_map(|term| terms.reads(term))
        {
            features[feature].is_read = true;
        }
        let survey = &data.survey;
        let (actions, places, constants) = match data.encoding.action_kind {
            ActionKind::Discrete => {
                let names = discrete_action_names(data);
                let never = vec![0.0; names.len()];
                (names, survey.choices.columns.clone(), never)
            }
            ActionKind::Continuous => {
                let logged = |(dimension, &mean): (usize, &f64)| {
                    data.encoding
                        .bounds
                        .get(dimension)
                        .map_or(mean, |bounds| bounds.logged(mean))
                };
                let constants = survey.moments.mean[terms.len()..]
                    .iter()
                    .enumerate()
                    .map(logged);
                (
                    data.encoding.action_names.clone(),
                    survey.varying.clone(),
                    constants.collect(),
                )
            }
        };
        Self {
            family: family.into(),
            features,
            terms,
            actions,
            places,
            constants,
            continuous,
            masked: data.is_masked(),
            body,
        }
    }

    pub fn is_discrete(&self) -> bool {
        self.continuous.is_empty()
    }

    pub fn per_action_features(&self) -> usize {
        self.features.len() - self.terms.states()
    }

    /// Whether a model that came from a file has consistent shapes, and so can predict.
    pub(super) fn is_sound(&self) -> bool {
        let [terms, places, actions] = [self.terms.len(), self.places.len(), self.actions.len()];
        let shared = self.terms.shared().len();
        let is_continuous = !self.is_discrete();
        let has_body = match &self.body {
            Body::Linear(linear) => {
                let is_whole = linear.weights.len() == places
                    && linear.weights.iter().all(|row| row.len() == terms + 1);
                is_whole
                    && linear.shared.len() == shared
                    && linear.sigma.len() == self.continuous.len()
            }
            Body::Network(network) => network.is_sound(
                terms,
                actions * shared,
                if is_continuous {
                    2 * places
                } else {
                    places + 1
                },
            ),
        };
        has_body
            && self.terms.are_sound(self.features.len())
            && places > 0
            && self.places.iter().all(|&place| place < actions)
            && self.constants.len() == actions
            && (!is_continuous || self.continuous.len() == places && shared == 0)
    }

    /// Returns rows × the body's outputs, for a block that is not yet encoded.
    fn outputs(&self, block: &Block) -> Matrix {
        let encoded = Block {
            positions: block.positions.clone(),
            offered: block.offered.clone(),
            per_action: self
                .terms
                .expand_shared(block.per_action.clone(), self.features.len()),
            features: self.terms.expand(block.features.clone()),
            ..Block::default()
        };
        self.outputs_of_encoded(&encoded)
    }

    fn outputs_of_encoded(&self, encoded: &Block) -> Matrix {
        match &self.body {
            Body::Network(network) => network.outputs(encoded),
            Body::Linear(Linear {
                weights, shared, ..
            }) => Matrix::from_fn(encoded.rows(), weights.len(), |row, output| {
                let (slopes, intercept) = weights[output].split_at(self.terms.len());
                let per_action = &encoded.per_action.row(row)[self.places[output] * shared.len()..];
                intercept[0]
                    + dot(slopes, encoded.features.row(row))
                    + dot(shared, &per_action[..shared.len()])
            }),
        }
    }

    fn forecast(&self, outputs: &Matrix, row: usize, output: usize) -> Forecast {
        match &self.body {
            Body::Linear(linear) => Forecast {
                score: outputs[(row, output)],
                spread: linear.sigma[output],
                noise: Noise::Normal,
            },
            Body::Network(_) => Forecast {
                score: outputs[(row, 2 * output)],
                spread: logistic_scale(outputs[(row, 2 * output + 1)]),
                noise: Noise::Logistic,
            },
        }
    }

    fn write_probabilities(&self, outputs: &Matrix, block: &Block, row: usize, out: &mut [f64]) {
        let is_offered = |&output: &usize| block.offers(row, self.places[output]);
        let offered: Vec<usize> = (0..self.places.len()).filter(is_offered).collect();
        if offered.is_empty() {
            // The log never took any of these, and so cannot tell them apart.
            let flags = block.offered.row(row);
            let total: f64 = flags.iter().sum();
            out.iter_mut()
                .zip(flags)
                .for_each(|(out, flag)| *out = flag / total);
            return;
        }
        let mut shares: Vec<f64> = offered
            .iter()
            .map(|&output| outputs[(row, output)])
            .collect();
        softmax(&mut shares);
        let odds = match self.body {
            Body::Linear(_) => 0.0,
            Body::Network(_) => lapse_odds(outputs[(row, self.places.len())]),
        };
        for (&output, share) in offered.iter().zip(shares) {
            out[self.places[output]] = (share + odds / offered.len() as f64) / (1.0 + odds);
        }
    }

    /// Returns each action's probability or mean, row after row.
    pub fn predict(&self, block: &Block) -> Vec<f64> {
        let outputs = self.outputs(block);
        let mut predicted = self.constants.repeat(block.rows());
        for (row, out) in predicted.chunks_exact_mut(self.actions.len()).enumerate() {
            if self.is_discrete() {
                self.write_probabilities(&outputs, block, row, out);
            }
            for (output, dimension) in self.continuous.iter().enumerate() {
                out[self.places[output]] = dimension.mean(self.forecast(&outputs, row, output));
            }
        }
        predicted
    }

    /// Returns each output's residual and its variance, as `scored` outputs × rows. `block` is an
    /// encoded block of the log that the model was fitted to.
    pub fn residuals(
        &self,
        encoding: &Encoding,
        choices: &Choices,
        scored: usize,
        block: &Block,
    ) -> [Matrix; 2] {
        let outputs = self.outputs_of_encoded(block);
        let mut found = [(); 2].map(|()| Matrix::zeros(scored, block.rows()));
        let mut probabilities = vec![0.0; self.actions.len()];
        for (row, action) in block.actions.rows().enumerate() {
            let mut write = |output: usize, values: [f64; 2]| {
                (found[0][(output, row)], found[1][(output, row)]) = values.into()
            };
            for (output, (dimension, &place)) in
                self.continuous.iter().zip(&self.places).enumerate()
            {
                let logged = encoding
                    .bounds
                    .get(place)
                    .map_or(action[place], |bounds| bounds.logged(action[place]));
                write(
                    output,
                    dimension.residual(self.forecast(&outputs, row, output), logged),
                );
            }
            if self.is_discrete() {
                probabilities.fill(0.0);
                self.write_probabilities(&outputs, block, row, &mut probabilities);
                let label = choices.label(action) as usize;
                for (output, p) in self.places[1..]
                    .iter()
                    .map(|&place| probabilities[place])
                    .enumerate()
                {
                    write(output, [f64::from(label == output + 1) - p, p * (1.0 - p)]);
                }
            }
        }
        found
    }

    /// Returns the log density of each row's continuous action.
    pub(super) fn ln_densities(&self, block: &Block) -> Vec<f64> {
        let outputs = self.outputs(block);
        let of_row = |(row, action): (usize, &[f64])| {
            let each = self.continuous.iter().zip(&self.places).enumerate();
            each.map(|(output, (dimension, &place))| {
                dimension.ln_density(self.forecast(&outputs, row, output), action[place])
            })
            .sum()
        };
        block.actions.rows().enumerate().map(of_row).collect()
    }
}

/// Names all the actions of a choice set, or else those that occur, lowest first.
fn discrete_action_names(data: &Dataset) -> Vec<String> {
    let log = data.executor.log;
    if let Some(choice_set) = &log.choice_set {
        return choice_set
            .actions
            .iter()
            .map(|&action| log.actions[0].show(action))
            .collect();
    }
    let choices = &data.survey.choices;
    let mut placed: Vec<_> = choices.columns.iter().zip(&choices.names).collect();
    placed.sort();
    placed.into_iter().map(|(_, name)| name.clone()).collect()
}
