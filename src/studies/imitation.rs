//! Measures how close each method of cloning comes to a gridworld agent's true policy.

use serde_json::json;

use super::results::{Plot, Study};
use super::runs::{Estimate, Runs};
use crate::base::linalg::{Matrix, log_sum_exp};
use crate::families::{Cloned, Regulariser};
use crate::imitate::{DEFAULT_STRENGTH, FitTo, Imitator};
use crate::options::Method;
use crate::report::Table;
use crate::sim::domains::Domain;
use crate::sim::{Agent, Configurable, Episode, Gridworld, Learner, ProbeSettings, log_of, probe};
use crate::{Error, Result, Settings, Test, identify};

const METHODS: [&str; 8] = [
    "ml",
    "ridge",
    "lasso",
    "shannon",
    "tsallis",
    "identified",
    "identified_configured",
    "true_space",
];
const ACTIONS: usize = 4;
/// A clone is compared with the truth on the states of this many fresh episodes.
const EVALUATION_EPISODES: usize = 500;

/// How far a clone is from the true policy.
struct Distance {
    parameter_error: f64,
    kl: f64,
}

/// Centres weights of actions × (features, constant) over the actions. That leaves the softmax
/// policy as it is, and makes two policies' weights comparable.
fn centred(mut weights: Matrix) -> Matrix {
    weights
        .column_iter_mut()
        .for_each(|mut column| column.add_scalar_mut(-column.mean()));
    weights
}

fn true_weights(agent: &Learner<Gridworld>, features: usize) -> Matrix {
    let mut weights = Matrix::zeros(ACTIONS, features + 1);
    let controller = &agent.controller;
    let columns = controller.visible.iter().copied().chain([features]);
    for (feature, by_action) in columns.zip(controller.weights.chunks(ACTIONS)) {
        weights.column_mut(feature).copy_from_slice(by_action);
    }
    centred(weights)
}

/// An action that was never logged gets the log-odds of being seen half a time, and no other
/// weight.
fn cloned_weights(clone: Option<&Cloned>, features: usize, rows: usize, seen: usize) -> Matrix {
    let mut weights = Matrix::zeros(ACTIONS, features + 1);
    weights.column_mut(features).fill(-(2.0 * rows as f64).ln());
    weights[(seen, features)] = 0.0;
    if let Some(clone) = clone {
        for (row, action) in clone.outputs.iter().enumerate() {
            weights.set_row(action.parse().unwrap_or(0), &clone.weights.row(row));
        }
    }
    centred(weights)
}

/// Returns the mean KL(true ‖ clone) over the states of some episodes.
fn divergence(truth: &Matrix, clone: &Matrix, episodes: &[Episode]) -> f64 {
    let states: Vec<f64> = episodes
        .iter()
        .flat_map(|episode| {
            (0..episode.steps()).flat_map(|step| episode.features_at(step).iter().chain(&[1.0]))
        })
        .copied()
        .collect();
    let states = Matrix::from_vec(truth.ncols(), states.len() / truth.ncols(), states);
    let [truth, clone] = [truth, clone].map(|weights| {
        let mut scores = weights * &states;
        for mut state in scores.column_iter_mut() {
            let log_total = log_sum_exp(state.as_slice().iter().copied());
            state.add_scalar_mut(-log_total);
        }
        scores
    });
    let terms = truth.zip_map(&clone, |truth, clone| truth.exp() * (truth - clone));
    terms.sum() / states.ncols() as f64
}

pub fn imitation(sizes: &[usize], runs: &Runs) -> Result<Study> {
    let names = Gridworld.features();
    let settings = Settings {
        test: Test::Lr,
        ..Settings::default()
    };
    let outcomes = runs.over(sizes, |&episodes, mut random| {
        let visible = Gridworld.visible(&mut random);
        let omega = Gridworld.first_omega(&mut random);
        let monitor = runs.monitor.silent();
        let mut agent = Learner::new(&Gridworld, visible.clone(), Gridworld.learning())?;
        agent.retrain(&omega, random.seed())?;
        let truth = true_weights(&agent, names.len());
        let logged = agent.observe(&omega, episodes, random.seed())?;
        let fresh = agent.observe(&omega, EVALUATION_EPISODES, random.seed())?;
        let log = log_of(&Gridworld, &logged)?;
        // A short log may hold a single action, or too few rows to test anything.
        let if_possible = |error: Error| {
            if matches!(error, Error::Input(_)) {
                Ok(())
            } else {
                Err(error)
            }
        };
        let identified = identify(&log, &settings, &monitor)
            .map(|mut report| report.identified.swap_remove(0))
            .or_else(|error| if_possible(error).map(|()| Vec::new()))?;
        let probing = ProbeSettings {
            episodes,
            test: Test::Lr,
            seed: random.seed(),
            ..ProbeSettings::default()
        };
        let configured = probe(&Gridworld, &mut agent, &omega, &probing, &monitor)?.identified;
        let true_space = visible
            .iter()
            .map(|&feature| names[feature].clone())
            .collect();

        let imitator = Imitator::new(&log, &settings, &monitor)
            .map(Some)
            .or_else(|error| if_possible(error).map(|()| None))?;
        let penalised = [
            Method::Ml,
            Method::Ridge,
            Method::Lasso,
            Method::Shannon,
            Method::Tsallis,
        ]
        .map(|method| (method, None));
        let restricted =
            [identified, configured, true_space].map(|units| (Method::Identified, Some(units)));
        let errors = |(method, units): (Method, Option<Vec<String>>)| {
            let regulariser = Regulariser {
                method,
                strength: DEFAULT_STRENGTH,
            };
            let clone = imitator
                .as_ref()
                .map(|imitator| {
                    imitator.weights(
                        regulariser,
                        &imitator.units(units.as_deref()),
                        FitTo::WholeLog,
                    )
                })
                .transpose()?;
            let seen = logged[0].actions[0] as usize;
            let weights = cloned_weights(clone.as_ref(), names.len(), log.rows(), seen);
            Ok(Distance {
                parameter_error: (&weights - &truth).norm(),
                kl: divergence(&truth, &weights, &fresh),
            })
        };
        penalised
            .into_iter()
            .chain(restricted)
            .map(errors)
            .collect::<Result<Vec<Distance>>>()
    })?;

    let mut table = Table::new([">episodes", "method", ">parameter error", ">KL"]);
    let mut plots = [
        Plot::new("episodes", "parameter error"),
        Plot::new("episodes", "KL divergence"),
    ];
    let mut rows = Vec::new();
    for (&episodes, errors) in sizes.iter().zip(&outcomes) {
        for (index, method) in METHODS.into_iter().enumerate() {
            let error = Estimate::of(errors, |run| run[index].parameter_error);
            let kl = Estimate::of(errors, |run| run[index].kl);
            table.row([
                episodes.to_string(),
                method.into(),
                format!("{error:.2}"),
                format!("{kl:.4}"),
            ]);
            plots[0].add(method, episodes as f64, error);
            plots[1].add(method, episodes as f64, kl);
            rows.push(json!({
                "episodes": episodes,
                "method": method,
                "parameter_error": error.mean,
                "kl": kl.mean,
                "parameter_error_margin": error.margin,
                "kl_margin": kl.margin,
            }));
        }
    }
    Ok(Study {
        text: table.to_string(),
        json: json!({"rows": rows}),
        plots: plots.into(),
    })
}
