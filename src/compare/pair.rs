//! Compares two agents, with a doubly robust regression.
//!
//! One policy has different slopes in different states. So each agent's rows are weighted toward
//! the states that both meet (overlap weights; Li, Morgan and Zaslavsky, 2018), and a network's
//! prediction is taken out of both. A false difference then needs the weights and the regression
//! both to be wrong.

use std::collections::BTreeMap;

use super::agent::AgentSample;
use super::design::{Column, Design, Variable, matrix};
use super::regression::Regression;
use super::wald::{Contrast, Significance, significance};
use crate::base::linalg::{Matrix, Vector, logistic};
use crate::policy::Body;
use crate::{Monitor, Result};

/// With fewer episodes than this, the clusters are blocks of steps.
const MIN_EPISODES: usize = 4;
const BLOCKS: usize = 20;
const MAX_CLUSTERS: usize = 48;
/// At most this many variables are compared, the strongest first.
const MAX_VARIABLES: usize = 512;
/// This many of the commonest discrete actions are compared, if each was taken `MIN_TAKEN` times.
const MAX_DISCRETE_ACTIONS: usize = 16;
const MIN_TAKEN: usize = 10;
/// The weights must keep this share of what identical distributions of states would.
const MIN_OVERLAP: f64 = 0.05;
/// This ridge is added for each row. It only makes collinear columns solvable.
const RIDGE: f64 = 1e-9;
/// Discrete actions with less information than this for each column have no finite weights, so
/// their labels are smoothed.
const MIN_INFORMATION: f64 = 5.0;
const SMOOTHING: f64 = 0.1;
/// A network's predicted log-odds are clipped at this.
const LARGEST_OFFSET: f64 = 6.0;
/// Networks whose states do not overlap at all may differ by this many residual standard deviations
/// through misfit.
const ALLOWANCE: f64 = 0.1;

pub struct PairTests {
    /// There is one for each unit, and then one for all of them. It is None where nothing could be
    /// tested.
    pub tests: Vec<Option<Significance>>,
    pub are_apart: bool,
}

/// One agent's rows.
struct Side<'a> {
    agent: &'a AgentSample,
    /// The rows that have all their lags, each followed by its earlier rows.
    steps: Vec<Vec<usize>>,
    /// Each row's cluster.
    clusters: Vec<usize>,
    /// The predictions of the first agent's policy and of the second's, row after row.
    predictions: [Vec<f64>; 2],
}

/// What one regression explains: every continuous dimension, or one discrete action against the
/// reference.
#[derive(Clone, Copy)]
enum Response<'a> {
    Continuous,
    Discrete([&'a String; 2]),
}

struct Pair<'a> {
    sides: [Side<'a>; 2],
    /// The features, strongest first, each with whether it predicts either agent's actions.
    features: Vec<(usize, bool)>,
}

/// A row of one side, with its earlier rows.
type Step<'a> = (&'a Side<'a>, &'a [usize]);

pub fn compare_pair(agents: [&AgentSample; 2], monitor: &Monitor) -> Result<PairTests> {
    let pair = Pair::new(agents);
    let (mut contrasts, mut are_apart) = (Vec::new(), false);
    for response in pair.responses() {
        monitor.check()?;
        contrasts.extend(pair.contrast(response, &mut are_apart));
    }
    let test = |reads: &dyn Fn(&usize) -> bool| {
        let of = |is_linear: bool| {
            significance(contrasts.iter().map(|(contrast, columns)| {
                let is_tested = |column: &Column| {
                    (column.is_linear || !is_linear) && column.features.iter().any(reads)
                };
                (
                    contrast,
                    (0..columns.len())
                        .filter(|&at| is_tested(&columns[at]))
                        .collect(),
                )
            }))
        };
        // A difference in slope would be diluted among the curves, so it has a test of its own.
        let mut columns = contrasts.iter().flat_map(|(_, columns)| columns);
        match columns.any(|column| !column.is_linear && column.features.iter().any(reads)) {
            true => of(true)
                .into_iter()
                .chain(of(false))
                .reduce(Significance::or),
            false => of(true),
        }
    };
    let units = &agents[0].units;
    let each = units
        .iter()
        .map(|unit| test(&|feature| unit.features.contains(feature)));
    let all = test(&|feature| units.iter().any(|unit| unit.features.contains(feature)));
    Ok(PairTests {
        tests: each.chain([all]).collect(),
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
        let are_episodes = episodes.len() >= MIN_EPISODES
            && episodes.values().all(|episode| 2 * episode.len() <= rows);
        let mut clusters = vec![0; rows];
        let ranked = episodes
            .values()
            .enumerate()
            .flat_map(|(rank, rows)| rows.iter().map(move |&row| (rank, row)));
        for (step, (episode, row)) in ranked.enumerate() {
            clusters[row] = match are_episodes {
                true => episode * episodes.len().min(MAX_CLUSTERS) / episodes.len(),
                false => step * BLOCKS / rows,
            };
        }
        let windows = episodes
            .values()
            .flat_map(|episode| episode.windows(lags + 1));
        Self {
            steps: windows
                .map(|window| window.iter().rev().copied().collect())
                .collect(),
            predictions: both.map(|predictor| predictor.model.predict(&agent.rows)),
            agent,
            clusters,
        }
    }

    fn taken(&self, row: usize) -> &'a String {
        &self.agent.model.actions[self.agent.choices[row]]
    }

    /// Maps an action to the scale on which a linear policy is linear.
    fn latent(&self, dimension: usize, action: f64) -> f64 {
        self.agent
            .bounds
            .get(dimension)
            .map_or(action, |bounds| bounds.latent(action))
    }
}

impl<'a> Pair<'a> {
    fn new(agents: [&'a AgentSample; 2]) -> Self {
        // A feature that is in no unit is kept for its effect on the actions.
        let mut strengths = vec![None; agents[0].model.features.len()];
        for unit in agents.iter().flat_map(|agent| &agent.units) {
            for &feature in &unit.features {
                let (predicts, effect) = strengths[feature].unwrap_or((false, 0.0));
                strengths[feature] = Some((predicts || unit.predicts, unit.effect.max(effect)));
            }
        }
        let mut ranked = Vec::from_iter(
            strengths
                .into_iter()
                .map(|strength| strength.unwrap_or((true, 0.0)))
                .enumerate(),
        );
        ranked.sort_by(|(_, a), (_, b)| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
        let lags = agents[0].lags.deepest().max(agents[1].lags.deepest());
        Self {
            sides: agents.map(|agent| Side::new(agent, agents, lags)),
            features: ranked
                .into_iter()
                .map(|(feature, (predicts, _))| (feature, predicts))
                .collect(),
        }
    }

    /// Between two discrete actions, a softmax is a logistic regression (Begg and Gray, 1984).
    fn responses(&self) -> Vec<Response<'a>> {
        if self.sides[0].agent.choices.is_empty() {
            return vec![Response::Continuous];
        }
        let mut counts: BTreeMap<&String, [usize; 2]> = BTreeMap::new();
        for (at, side) in self.sides.iter().enumerate() {
            side.steps
                .iter()
                .for_each(|step| counts.entry(side.taken(step[0])).or_default()[at] += 1);
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|(_, taken)| {
            std::cmp::Reverse((taken[0].min(taken[1]), taken[0] + taken[1]))
        });
        let others = counts
            .iter()
            .take(MAX_DISCRETE_ACTIONS)
            .skip(1)
            .filter(|(_, taken)| taken[0] + taken[1] >= MIN_TAKEN && !counts[0].1.contains(&0));
        others
            .map(|&(action, _)| Response::Discrete([action, counts[0].0]))
            .collect()
    }

    fn steps(&self, response: Response) -> [Vec<Step<'_>>; 2] {
        self.sides.each_ref().map(|side| {
            let counts = |row: usize| match response {
                Response::Continuous => true,
                Response::Discrete(action_pair) => {
                    let is_offered = |name| {
                        place(side.agent, name)
                            .is_none_or(|action| side.agent.rows.offers(row, action))
                    };
                    action_pair.contains(&side.taken(row))
                        && action_pair.into_iter().all(is_offered)
                }
            };
            side.steps
                .iter()
                .filter(|step| counts(step[0]))
                .map(|step| (side, &step[..]))
                .collect()
        })
    }

    /// Returns the variables as they were `before` steps earlier.
    fn variables(&self, steps: &[Step], response: Response, before: usize) -> Vec<Variable> {
        let model = &self.sides[0].agent.model;
        let mut variables = Vec::new();
        for &(feature, predicts) in self
            .features
            .iter()
            .filter(|&&(_, predicts)| before == 0 || predicts)
        {
            let levels = model.features[feature].levels.as_ref().map(Vec::len);
            for level in levels
                .map_or(0..1, |count| 1..count)
                .take(MAX_VARIABLES - variables.len())
            {
                let read = |value: f64| levels.map_or(value, |_| f64::from(value == level as f64));
                let value = |(side, rows): &Step| match (
                    feature.checked_sub(model.terms.states()),
                    response,
                ) {
                    (Some(shared), Response::Discrete(action_pair)) => {
                        let values = side.agent.rows.per_action.row(rows[before]);
                        let of = |name| {
                            place(side.agent, name).map_or(0.0, |action| {
                                read(values[action * model.per_action_features() + shared])
                            })
                        };
                        of(action_pair[0]) - of(action_pair[1])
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

    /// Returns the actions `before` steps earlier, as steps × outputs. Each of two discrete actions
    /// gets an indicator.
    fn actions(&self, steps: &[Step], response: Response, before: usize) -> Matrix {
        let outputs = match response {
            Response::Continuous => self.sides[0].agent.rows.actions.width,
            Response::Discrete(_) => 2,
        };
        Matrix::from_fn(steps.len(), outputs, |at, output| {
            let (side, row) = (steps[at].0, steps[at].1[before]);
            match response {
                Response::Continuous => {
                    side.latent(output, side.agent.rows.actions.row(row)[output])
                }
                Response::Discrete(action_pair) => {
                    f64::from(side.taken(row) == action_pair[output])
                }
            }
        })
    }

    /// Returns one agent's predicted means or log-odds, as steps × outputs.
    fn predicted(&self, steps: &[Step], response: Response, by: usize) -> Matrix {
        let agent = self.sides[by].agent;
        let width = agent.model.actions.len();
        let at = |step: usize, action: usize| {
            steps[step].0.predictions[by][steps[step].1[0] * width + action]
        };
        let Response::Discrete(action_pair) = response else {
            return Matrix::from_fn(steps.len(), width, |step, output| {
                steps[step].0.latent(output, at(step, output))
            });
        };
        let places = action_pair.map(|action| place(agent, action));
        Matrix::from_fn(steps.len(), 1, |step, _| {
            let [compared, reference] = places.map(|place| {
                place
                    .map_or(0.0, |action| at(step, action))
                    .max(f64::MIN_POSITIVE)
            });
            compared.ln() - reference.ln()
        })
    }

    /// Returns the earlier states and actions, if either agent has memory.
    fn controls(&self, steps: &[Step], response: Response) -> Vec<Column> {
        let mut all = Vec::new();
        for before in 1..steps[0].1.len() {
            all.extend(
                self.variables(steps, response, before)
                    .into_iter()
                    .map(|variable| variable.values),
            );
            all.extend(
                self.actions(steps, response, before)
                    .column_iter()
                    .map(|column| column.into_owned()),
            );
        }
        all.into_iter()
            .filter_map(|values| Column::new(values, Vec::new(), true))
            .collect()
    }

    /// Regresses both agents on the same columns, and returns those too. Returns None if the rows
    /// are too few, or if the agents' states do not overlap.
    fn contrast(
        &self,
        response: Response,
        are_apart: &mut bool,
    ) -> Option<(Contrast, Vec<Column>)> {
        let each = self.steps(response);
        let (steps, first) = (each.concat(), each[0].len());
        if each.iter().any(|of_side| of_side.len() < BLOCKS) {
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
        if overlap < MIN_OVERLAP {
            *are_apart = true;
            return None;
        }

        let has_network = self
            .sides
            .iter()
            .any(|side| matches!(side.agent.model.body, Body::Network(_)));
        let mut columns = design.linear;
        if !self.sides.iter().all(|side| side.agent.is_linear) {
            columns.extend(design.curves);
        }
        columns.extend(self.controls(&steps, response));
        let [by_first, by_second] = [0, 1].map(|by| self.predicted(&steps, response, by));
        let is_logistic = matches!(response, Response::Discrete(_));
        let mut targets = self
            .actions(&steps, response, 0)
            .columns(0, by_first.ncols())
            .into_owned();
        let mut largest = f64::INFINITY;
        if is_logistic {
            let information = |scores: &[f64]| {
                scores
                    .iter()
                    .map(|&score| logistic(score) * logistic(-score))
                    .sum::<f64>()
            };
            let least = information(&by_first.as_slice()[..first])
                .min(information(&by_second.as_slice()[first..]));
            let smoothing = if least * overlap < MIN_INFORMATION * (columns.len() + 1) as f64 {
                SMOOTHING
            } else {
                0.0
            };
            targets.apply(|target| *target += smoothing * (0.5 - *target));
            largest = LARGEST_OFFSET.min((2.0 / smoothing).ln());
        }
        // Each network counts where its own agent's states lie.
        let mut offsets = Matrix::from_fn(steps.len(), targets.ncols(), |row, output| {
            let [one, other] = [&by_first, &by_second]
                .map(|predicted| predicted[(row, output)].clamp(-largest, largest));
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
                targets.apply(|target| *target = (*target - mean) * scale);
                offsets.apply(|offset| {
                    *offset = if has_network {
                        (*offset - mean) * scale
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
            let cluster_of = &self.sides[side].clusters;
            let mut clusters = vec![Vec::new(); cluster_of.iter().max()? + 1];
            each[side]
                .iter()
                .enumerate()
                .for_each(|(at, step)| clusters[cluster_of[step.1[0]]].push(at));
            (rows > 2 * whole.ncols()).then(|| regression.jackknife(&clusters))?
        };
        let (one, other) = rayon::join(|| estimate(0), || estimate(1));
        // The contrast needs only each column's features, so its values are freed.
        columns
            .iter_mut()
            .for_each(|column| column.values = Vector::zeros(0));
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
    agent.model.actions.iter().position(|name| name == action)
}

/// Returns the probability that each row is the second agent's, given its state. The `first` rows
/// are the first agent's.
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
