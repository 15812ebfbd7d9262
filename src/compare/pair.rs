//! Compares two agents.
//!
//! One policy has different slopes in different states. So each agent's rows are weighted toward the
//! states that both meet (overlap weights; Li, Morgan and Zaslavsky, 2018), and a network's prediction
//! is taken out of both. A false difference then needs the weights and the regression both to be wrong.

use std::collections::BTreeMap;

use super::agent::AgentSample;
use super::design::{Column, Design, Variable, matrix};
use super::regression::{Regression, logistic};
use super::wald::{Contrast, ln_p};
use crate::base::linalg::{Matrix, Vector};
use crate::policy::Body;
use crate::{Monitor, Result};

/// With fewer episodes, blocks of steps stand in for them.
const LEAST_EPISODES: usize = 4;
const BLOCKS: usize = 20;
const MOST_CLUSTERS: usize = 48;
/// The strongest so many are compared.
const MOST_VARIABLES: usize = 512;
/// The commonest so many discrete actions are compared, if they were taken so often.
const MOST_CHOICES: usize = 16;
const LEAST_TAKEN: usize = 10;
/// The weights must keep this share of what identical distributions of states would.
const LEAST_OVERLAP: f64 = 0.05;
/// For each row. It only makes dependent columns solvable.
const RIDGE: f64 = 1e-9;
/// Choices with less noise than this for each column have no finite weights, and their labels are smoothed.
const LEAST_INFORMATION: f64 = 5.0;
const SMOOTHING: f64 = 0.1;
/// Of a network's predicted log-odds.
const LARGEST_OFFSET: f64 = 6.0;
/// In residual deviations, for networks whose states do not overlap at all.
const ALLOWANCE: f64 = 0.1;

pub struct Outcome {
    /// For each unit, and then for all of them. None where nothing could be tested.
    pub ln_p: Vec<Option<f64>>,
    pub are_apart: bool,
}

/// One agent's rows.
struct Side<'a> {
    agent: &'a AgentSample,
    /// Those that have all their lags, each followed by its earlier rows.
    steps: Vec<Vec<usize>>,
    /// For each row.
    clusters: Vec<usize>,
    /// By the first agent's policy and by the second's, row after row.
    predictions: [Vec<f64>; 2],
}

/// What one regression explains: every continuous dimension, or one choice against the reference.
#[derive(Clone, Copy)]
enum Response<'a> {
    Continuous,
    Choice([&'a String; 2]),
}

struct Pair<'a> {
    sides: [Side<'a>; 2],
    /// The features, strongest first, each with whether it predicts either agent's actions.
    features: Vec<(usize, bool)>,
}

/// A row of one side, with its earlier rows.
type Step<'a> = (&'a Side<'a>, &'a [usize]);

pub fn compare_pair(agents: [&AgentSample; 2], monitor: &Monitor) -> Result<Outcome> {
    let pair = Pair::new(agents);
    let (mut contrasts, mut are_apart) = (Vec::new(), false);
    for response in pair.responses() {
        monitor.check()?;
        contrasts.extend(pair.contrast(response, &mut are_apart));
    }
    let test = |reads: &dyn Fn(&usize) -> bool| {
        let of = |is_linear: bool| {
            ln_p(contrasts.iter().map(|(contrast, columns)| {
                let is_tested =
                    |own: &Column| (own.is_linear || !is_linear) && own.features.iter().any(reads);
                (
                    contrast,
                    (0..columns.len())
                        .filter(|&own| is_tested(&columns[own]))
                        .collect(),
                )
            }))
        };
        // A difference in slope would be diluted among the curves, so it has a test of its own.
        let mut columns = contrasts.iter().flat_map(|own| &own.1);
        match columns.any(|own| !own.is_linear && own.features.iter().any(reads)) {
            true => of(true)
                .into_iter()
                .chain(of(false))
                .reduce(f64::min)
                .map(|own| (own + 2f64.ln()).min(0.0)),
            false => of(true),
        }
    };
    let units = &agents[0].units;
    let each = units
        .iter()
        .map(|unit| test(&|own| unit.features.contains(own)));
    let all = test(&|feature| units.iter().any(|own| own.features.contains(feature)));
    Ok(Outcome {
        ln_p: each.chain([all]).collect(),
        are_apart: are_apart && contrasts.is_empty(),
    })
}

impl<'a> Side<'a> {
    fn new(agent: &'a AgentSample, both: [&AgentSample; 2], lags: usize) -> Self {
        let mut episodes: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (row, &episode) in agent.rows.episodes.iter().enumerate() {
            episodes.entry(episode).or_default().push(row);
        }
        let rows = agent.rows.rows();
        let are_episodes =
            episodes.len() >= LEAST_EPISODES && episodes.values().all(|own| 2 * own.len() <= rows);
        let mut clusters = vec![0; rows];
        let ranked = episodes
            .values()
            .enumerate()
            .flat_map(|(rank, rows)| rows.iter().map(move |&row| (rank, row)));
        for (step, (episode, row)) in ranked.enumerate() {
            clusters[row] = match are_episodes {
                true => episode * episodes.len().min(MOST_CLUSTERS) / episodes.len(),
                false => step * BLOCKS / rows,
            };
        }
        let windows = episodes.values().flat_map(|own| own.windows(lags + 1));
        Self {
            steps: windows
                .map(|own| own.iter().rev().copied().collect())
                .collect(),
            predictions: both.map(|own| own.model.predict(&agent.rows)),
            agent,
            clusters,
        }
    }

    fn taken(&self, row: usize) -> &'a String {
        &self.agent.model.actions[self.agent.choices[row]]
    }

    /// On the scale where a linear policy is linear.
    fn latent(&self, dimension: usize, action: f64) -> f64 {
        self.agent
            .bounds
            .get(dimension)
            .map_or(action, |own| own.latent(action))
    }
}

impl<'a> Pair<'a> {
    fn new(agents: [&'a AgentSample; 2]) -> Self {
        // A feature that is in no unit is kept for its effect on the actions.
        let mut strengths = vec![None; agents[0].model.features.len()];
        for unit in agents.iter().flat_map(|own| &own.units) {
            for &feature in &unit.features {
                let (predicts, effect) = strengths[feature].unwrap_or((false, 0.0));
                strengths[feature] = Some((predicts || unit.predicts, unit.effect.max(effect)));
            }
        }
        let mut ranked = Vec::from_iter(
            strengths
                .into_iter()
                .map(|own| own.unwrap_or((true, 0.0)))
                .enumerate(),
        );
        ranked.sort_by(|(_, a), (_, b)| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
        let lags = agents[0].lags.deepest().max(agents[1].lags.deepest());
        Self {
            sides: agents.map(|own| Side::new(own, agents, lags)),
            features: ranked
                .into_iter()
                .map(|(feature, own)| (feature, own.0))
                .collect(),
        }
    }

    /// Among two choices, a softmax is a logistic regression (Begg and Gray, 1984).
    fn responses(&self) -> Vec<Response<'a>> {
        if self.sides[0].agent.choices.is_empty() {
            return vec![Response::Continuous];
        }
        let mut counts: BTreeMap<&String, [usize; 2]> = BTreeMap::new();
        for (at, side) in self.sides.iter().enumerate() {
            side.steps
                .iter()
                .for_each(|own| counts.entry(side.taken(own[0])).or_default()[at] += 1);
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|(_, own)| std::cmp::Reverse((own[0].min(own[1]), own[0] + own[1])));
        let others = counts
            .iter()
            .take(MOST_CHOICES)
            .skip(1)
            .filter(|(_, own)| own[0] + own[1] >= LEAST_TAKEN && !counts[0].1.contains(&0));
        others
            .map(|own| Response::Choice([own.0, counts[0].0]))
            .collect()
    }

    fn steps(&self, response: Response) -> [Vec<Step<'_>>; 2] {
        self.sides.each_ref().map(|side| {
            let counts = |row: usize| match response {
                Response::Continuous => true,
                Response::Choice(choices) => {
                    let is_offered = |name| {
                        place(side.agent, name).is_none_or(|own| side.agent.rows.offers(row, own))
                    };
                    choices.contains(&side.taken(row)) && choices.into_iter().all(is_offered)
                }
            };
            side.steps
                .iter()
                .filter(|own| counts(own[0]))
                .map(|own| (side, &own[..]))
                .collect()
        })
    }

    /// As they were so many steps `before`.
    fn variables(&self, steps: &[Step], response: Response, before: usize) -> Vec<Variable> {
        let model = &self.sides[0].agent.model;
        let mut variables = Vec::new();
        for &(feature, predicts) in self.features.iter().filter(|own| before == 0 || own.1) {
            let levels = model.features[feature].levels.as_ref().map(Vec::len);
            for level in levels
                .map_or(0..1, |count| 1..count)
                .take(MOST_VARIABLES - variables.len())
            {
                let read = |value: f64| levels.map_or(value, |_| f64::from(value == level as f64));
                let value = |(side, rows): &Step| match (
                    feature.checked_sub(model.terms.states()),
                    response,
                ) {
                    (Some(shared), Response::Choice(choices)) => {
                        let values = side.agent.rows.per_action.row(rows[before]);
                        let of = |name| {
                            place(side.agent, name).map_or(0.0, |own| {
                                read(values[own * model.per_action_features() + shared])
                            })
                        };
                        of(choices[0]) - of(choices[1])
                    }
                    _ => read(side.agent.rows.features.row(rows[before])[feature]),
                };
                variables.push(Variable {
                    feature,
                    predicts,
                    values: Vector::from_iterator(steps.len(), steps.iter().map(value)),
                });
            }
        }
        variables
    }

    /// Steps × outputs, as they were so many steps `before`. Choices give a column for each of the two.
    fn actions(&self, steps: &[Step], response: Response, before: usize) -> Matrix {
        let outputs = match response {
            Response::Continuous => self.sides[0].agent.rows.actions.width,
            Response::Choice(_) => 2,
        };
        Matrix::from_fn(steps.len(), outputs, |at, output| {
            let (side, row) = (steps[at].0, steps[at].1[before]);
            match response {
                Response::Continuous => {
                    side.latent(output, side.agent.rows.actions.row(row)[output])
                }
                Response::Choice(choices) => f64::from(side.taken(row) == choices[output]),
            }
        })
    }

    /// Steps × outputs, by one agent's policy: means, or log-odds.
    fn predicted(&self, steps: &[Step], response: Response, by: usize) -> Matrix {
        let agent = self.sides[by].agent;
        let width = agent.model.actions.len();
        let at = |step: usize, action: usize| {
            steps[step].0.predictions[by][steps[step].1[0] * width + action]
        };
        let Response::Choice(choices) = response else {
            return Matrix::from_fn(steps.len(), width, |step, output| {
                steps[step].0.latent(output, at(step, output))
            });
        };
        let places = choices.map(|own| place(agent, own));
        Matrix::from_fn(steps.len(), 1, |step, _| {
            let [own, reference] =
                places.map(|own| own.map_or(0.0, |own| at(step, own)).max(f64::MIN_POSITIVE));
            own.ln() - reference.ln()
        })
    }

    /// Earlier states and actions, if either agent has memory.
    fn controls(&self, steps: &[Step], response: Response) -> Vec<Column> {
        let mut all = Vec::new();
        for before in 1..steps[0].1.len() {
            all.extend(
                self.variables(steps, response, before)
                    .into_iter()
                    .map(|own| own.values),
            );
            all.extend(
                self.actions(steps, response, before)
                    .column_iter()
                    .map(|own| own.into_owned()),
            );
        }
        all.into_iter()
            .filter_map(|own| Column::new(own, Vec::new(), true))
            .collect()
    }

    /// With its columns. None if the rows are too few, or if the agents' states are apart.
    fn contrast(
        &self,
        response: Response,
        are_apart: &mut bool,
    ) -> Option<(Contrast, Vec<Column>)> {
        let each = self.steps(response);
        let (steps, first) = (each.concat(), each[0].len());
        if each.iter().any(|own| own.len() < BLOCKS) {
            return None;
        }
        let design = Design::new(self.variables(&steps, response, 0), first);
        let of_second = propensities(&design, first, steps.len())?;
        let weights = Vector::from_fn(steps.len(), |row, _| {
            if row < first {
                of_second[row]
            } else {
                1.0 - of_second[row]
            }
        });
        let overlap = 0.5 * weights.sum() * steps.len() as f64 / (first * each[1].len()) as f64;
        if overlap < LEAST_OVERLAP {
            *are_apart = true;
            return None;
        }

        let has_network = self
            .sides
            .iter()
            .any(|own| matches!(own.agent.model.body, Body::Network(_)));
        let mut columns = design.linear;
        if !self.sides.iter().all(|own| own.agent.is_linear) {
            columns.extend(design.curves);
        }
        columns.extend(self.controls(&steps, response));
        let [by_first, by_second] = [0, 1].map(|by| self.predicted(&steps, response, by));
        let is_logistic = matches!(response, Response::Choice(_));
        let mut targets = self
            .actions(&steps, response, 0)
            .columns(0, by_first.ncols())
            .into_owned();
        let mut largest = f64::INFINITY;
        if is_logistic {
            let information = |scores: &[f64]| {
                scores
                    .iter()
                    .map(|&own| logistic(own) * logistic(-own))
                    .sum::<f64>()
            };
            let least = information(&by_first.as_slice()[..first])
                .min(information(&by_second.as_slice()[first..]));
            let smoothing = if least * overlap < LEAST_INFORMATION * (columns.len() + 1) as f64 {
                SMOOTHING
            } else {
                0.0
            };
            targets.apply(|own| *own += smoothing * (0.5 - *own));
            largest = LARGEST_OFFSET.min((2.0 / smoothing).ln());
        }
        // Each network counts where its own agent's states lie.
        let mut offsets = Matrix::from_fn(steps.len(), targets.ncols(), |row, output| {
            let [one, other] =
                [&by_first, &by_second].map(|own| own[(row, output)].clamp(-largest, largest));
            if has_network {
                one + of_second[row] * (other - one)
            } else {
                0.0
            }
        });
        if !is_logistic {
            for (mut targets, mut offsets) in
                targets.column_iter_mut().zip(offsets.column_iter_mut())
            {
                let (mean, deviation) = (targets.mean(), targets.variance().sqrt());
                let scale = if deviation.is_normal() {
                    deviation.recip()
                } else {
                    0.0
                };
                targets.apply(|own| *own = (*own - mean) * scale);
                offsets.apply(|own| {
                    *own = if has_network {
                        (*own - mean) * scale
                    } else {
                        0.0
                    }
                });
            }
        }

        let (whole, ridge) = (
            matrix(&Vec::from_iter(&columns), steps.len()),
            RIDGE * steps.len() as f64,
        );
        let estimate = |side: usize| {
            let (start, rows) = (side * first, each[side].len());
            let regression = Regression {
                design: whole.rows(start, rows).into_owned(),
                targets: targets.rows(start, rows).into_owned(),
                offsets: offsets.rows(start, rows).into_owned(),
                weights: weights.rows(start, rows).into_owned(),
                is_logistic,
                ridge,
            };
            let own = &self.sides[side].clusters;
            let mut clusters = vec![Vec::new(); own.iter().max()? + 1];
            each[side]
                .iter()
                .enumerate()
                .for_each(|(at, step)| clusters[own[step.1[0]]].push(at));
            (rows > 2 * whole.ncols()).then(|| regression.jackknife(&clusters))?
        };
        let (one, other) = rayon::join(|| estimate(0), || estimate(1));
        columns
            .iter_mut()
            .for_each(|own| own.values = Vector::zeros(0));
        let allowance = ALLOWANCE * (1.0 - overlap).max(0.0).sqrt() * f64::from(has_network);
        Some((
            Contrast {
                estimates: [one?, other?],
                ridge,
                allowance,
            },
            columns,
        ))
    }
}

fn place(agent: &AgentSample, action: &String) -> Option<usize> {
    agent.model.actions.iter().position(|own| own == action)
}

/// The chance that each row is the second agent's, given its state. The `first` rows are the first agent's.
fn propensities(design: &Design, first: usize, rows: usize) -> Option<Vector> {
    let regression = Regression {
        design: matrix(
            &Vec::from_iter(design.predictive.iter().chain(&design.curves)),
            rows,
        ),
        targets: Matrix::from_fn(rows, 1, |row, _| f64::from(row >= first)),
        offsets: Matrix::zeros(rows, 1),
        weights: Vector::repeat(rows, 1.0),
        is_logistic: true,
        ridge: 0.1,
    };
    Some(
        (&regression.design * regression.fit()?)
            .column(0)
            .map(logistic),
    )
}
