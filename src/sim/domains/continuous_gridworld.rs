//! The continuous gridworld: a square arena with a goal, seen through radial basis functions.

use super::Domain;
use crate::sim::environment::{preview_start, random_omega};
use crate::sim::{Actions, Configurable, Environment, Episode, Knob, Learning, Random};

const EDGE: f64 = 2.5;
const REACH: f64 = 0.75;
const CENTRES: [f64; 5] = [-2.0, -1.0, 0.0, 1.0, 2.0];
/// The agent and the goal each have one radial basis function for each pair of centres.
const BASIS_SIZE: usize = CENTRES.len() * CENTRES.len();
/// These are the indices of the function centred at (0, 0), and of those at (1, 0) and (0, 1).
const ORIGIN: usize = BASIS_SIZE / 2;
const ONE_ALONG: [usize; 2] = [ORIGIN + CENTRES.len(), ORIGIN + 1];
const VARIANCES: [f64; 4] = [0.2, 0.2, 0.4, 0.4];

/// An agent moves to a goal in [−2.5, 2.5]². The features are exp(−distance²) from the agent and
/// from the goal to each whole point, and ω holds the means of their Gaussian starts.
#[derive(Debug, Clone, Copy)]
pub struct ContinuousGridworld;

fn has_arrived([x, y, goal_x, goal_y]: [f64; 4]) -> bool {
    (x - goal_x).powi(2) + (y - goal_y).powi(2) < REACH * REACH
}

impl Configurable for ContinuousGridworld {
    fn features(&self) -> Vec<String> {
        let points = |who: &'static str| {
            CENTRES
                .into_iter()
                .flat_map(move |x| CENTRES.map(|y| format!("{who}({x};{y})")))
        };
        points("agent").chain(points("goal")).collect()
    }

    fn actions(&self) -> Actions {
        Actions::Continuous(2, Some(0.02))
    }

    fn knobs(&self) -> Vec<Knob> {
        ["agent_x", "agent_y", "goal_x", "goal_y"]
            .map(|name| Knob::new(name, -2.0, 2.0))
            .into()
    }

    fn discount(&self) -> f64 {
        0.98
    }

    fn preview(&self, omega: &[f64], random: &mut Random) -> Option<Vec<f64>> {
        preview_start(self, 2 * BASIS_SIZE, omega, random)
    }

    /// This is the density of the start, ignoring that an invalid one is drawn again.
    fn log_density(
        &self,
        omega: &[f64],
        episode: &Episode,
        step: usize,
        gradient: &mut [f64],
    ) -> Option<f64> {
        let features = episode.features_at(0);
        // The basis functions at 1 and at 0 along an axis have the ratio exp(2x − 1).
        let coordinate = |index: usize| {
            let basis = &features[index / 2 * BASIS_SIZE..];
            let ratio = basis[ONE_ALONG[index % 2]] / basis[ORIGIN];
            (1.0 + ratio.ln()) / 2.0
        };
        let of_coordinate = |index: usize| {
            let distance = coordinate(index) - omega[index];
            gradient[index] += distance / VARIANCES[index];
            -0.5 * distance * distance / VARIANCES[index]
        };
        Some((0..4).filter(|_| step == 0).map(of_coordinate).sum())
    }

    fn divergence(&self, from: &[f64], to: &[f64], gradient: &mut [f64]) -> Option<f64> {
        let of_coordinate = |index: usize| {
            gradient[index] += 2.0 * (to[index] - from[index]) / VARIANCES[index];
            (to[index] - from[index]).powi(2) / VARIANCES[index]
        };
        Some((0..4).map(of_coordinate).sum())
    }
}

impl Environment for ContinuousGridworld {
    /// The agent's x and y, then the goal's.
    type State = [f64; 4];

    fn horizon(&self) -> usize {
        50
    }

    fn start(&self, omega: &[f64], random: &mut Random) -> Self::State {
        loop {
            let state: Self::State = std::array::from_fn(|index| {
                omega[index] + VARIANCES[index].sqrt() * random.normal()
            });
            if state.iter().all(|value| value.abs() <= EDGE) && !has_arrived(state) {
                return state;
            }
        }
    }

    #[inline]
    fn observe(&self, state: &Self::State, features: &mut [f64]) {
        // exp(−(x − c)²) = exp(−x²)·exp(2x)ᶜ·exp(−c²), which takes two exponentials for all five
        // centres.
        const TAILS: [f64; 2] = [0.36787944117144233, 0.01831563888873418];
        let along = state.map(|x| {
            let middle = (-x * x).exp();
            let ratio = (2.0 * x).exp();
            [
                TAILS[1] / (ratio * ratio),
                TAILS[0] / ratio,
                1.0,
                TAILS[0] * ratio,
                TAILS[1] * ratio * ratio,
            ]
            .map(|factor| middle * factor)
        });
        for (index, row) in features.as_chunks_mut::<5>().0.iter_mut().enumerate() {
            // The agent's five rows, then the goal's.
            let x_axis = index / 5 * 2;
            let x = along[x_axis][index % 5];
            *row = along[x_axis + 1].map(|y| x * y);
        }
    }

    #[inline]
    fn step(
        &self,
        _: &[f64],
        state: &mut Self::State,
        action: &[f64],
        _: &mut Random,
    ) -> (f64, bool) {
        for (value, change) in state.iter_mut().zip(action) {
            let stride = change.clamp(-1.0, 1.0);
            *value = (*value + stride).clamp(-EDGE, EDGE);
        }
        let reached = has_arrived(*state);
        (f64::from(reached) - 1.0, reached)
    }
}

impl Domain for ContinuousGridworld {
    fn learning(&self) -> Learning {
        Learning {
            constant: None,
            ..Learning::new(100, 100, 0.1)
        }
    }

    fn first_omega(&self, random: &mut Random) -> Vec<f64> {
        random_omega(&self.knobs(), random)
    }
}
