//! How close each way of cloning comes to a gridworld agent's true policy.

use serde_json::json;

use super::{Estimate, Plot, Runs, Study};
use crate::base::linalg::{Matrix, log_sum_exp};
use crate::compute::Backend;
use crate::imitate::{Cloned, DEFAULT_STRENGTH, Imitator, Method};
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

/// Weights as actions × (features, constant), centred over the actions, which leaves the policy as it is.
fn centred(mut weights: Matrix) -> Matrix {
    weights
        .column_iter_mut()
        .for_each(|mut column| column.add_scalar_mut(-column.mean()));
    weights
}

fn true_weights(agent: &Learner<Gridworld>, features: usize) -> Matrix {
    let mut weights = Matrix::zeros(ACTIONS, features + 1);
    for (&feature, own) in agent
        .controller
        .visible
        .iter()
        .chain(&[features])
        .zip(agent.controller.weights.chunks(ACTIONS))
    {
        weights.column_mut(feature).copy_from_slice(own);
    }
    centred(weights)
}

/// An action that was never logged gets the log-odds of being seen half a time, and no other weight.
fn cloned_weights(clone: Option<&Cloned>, features: usize, rows: usize, seen: usize) -> Matrix {
    let mut weights = Matrix::zeros(ACTIONS, features + 1);
    weights.column_mut(features).fill(-(2.0 * rows as f64).ln());
    weights[(seen, features)] = 0.0;
    for (clone, row) in clone
        .iter()
        .flat_map(|clone| (0..clone.outputs.len()).map(move |row| (clone, row)))
    {
        weights.set_row(
            clone.outputs[row].parse().unwrap_or(0),
            &clone.weights.row(row),
        );
    }
    centred(weights)
}

/// Mean KL(true ‖ clone) over the states of some episodes.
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
        scores.column_iter_mut().for_each(|mut state| {
            state.add_scalar_mut(-log_sum_exp(state.as_slice().iter().copied()))
        });
        scores
    });
    truth
        .zip_map(&clone, |truth, clone| truth.exp() * (truth - clone))
        .sum()
        / states.ncols() as f64
}

pub fn imitation(sizes: &[usize], runs: &Runs) -> Result<Study> {
    let (names, settings) = (
        Gridworld.features(),
        Settings {
            test: Test::Lr,
            ..Settings::default()
        },
    );
    let outcomes = runs.over(sizes, |&episodes, mut random| {
        let (visible, omega, monitor) = (
            Gridworld.visible(&mut random),
            Gridworld.first_omega(&mut random),
            runs.monitor.silent(),
        );
        let mut agent = Learner::new(&Gridworld, visible.clone(), Gridworld.learning())?;
        agent.retrain(&omega, random.seed())?;
        let (truth, shown, fresh) = (
            true_weights(&agent, names.len()),
            agent.observe(&omega, episodes, random.seed())?,
            agent.observe(&omega, 500, random.seed())?,
        );
        let log = log_of(&Gridworld, &shown)?;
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

        let imitator = Imitator::new(&log, &settings, &Backend::on(None, &monitor))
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
            let clone = imitator
                .as_ref()
                .map(|imitator| imitator.fit(method, DEFAULT_STRENGTH, units.as_deref(), false))
                .transpose()?;
            let weights = cloned_weights(
                clone.as_ref(),
                names.len(),
                log.rows(),
                shown[0].actions[0] as usize,
            );
            Ok([
                (&weights - &truth).norm(),
                divergence(&truth, &weights, &fresh),
            ])
        };
        penalised
            .into_iter()
            .chain(restricted)
            .map(errors)
            .collect::<Result<Vec<[f64; 2]>>>()
    })?;

    let mut table = Table::new([">episodes", "method", ">parameter error", ">KL"]);
    let mut plots = [
        Plot::new("episodes", "parameter error"),
        Plot::new("episodes", "KL divergence"),
    ];
    let mut rows = Vec::new();
    for (&episodes, errors) in sizes.iter().zip(&outcomes) {
        for (index, method) in METHODS.into_iter().enumerate() {
            let [error, kl] = [0, 1].map(|measure| Estimate::of(errors, |run| run[index][measure]));
            table.row([
                episodes.to_string(),
                method.into(),
                format!("{error:.2}"),
                format!("{kl:.4}"),
            ]);
            plots[0].add(method, episodes as f64, error);
            plots[1].add(method, episodes as f64, kl);
            rows.push(json!({
                "episodes": episodes, "method": method, "parameter_error": error.mean, "kl": kl.mean,
                "parameter_error_margin": error.margin, "kl_margin": kl.margin,
            }));
        }
    }
    Ok(Study {
        text: table.to_string(),
        json: json!({"rows": rows}),
        plots: plots.into(),
    })
}
