//! The gridworld: a 5 × 5 grid with a goal.

use super::Domain;
use crate::base::linalg::softmax;
use crate::base::random::choose;
use crate::sim::environment::preview_start;
use crate::sim::{Actions, Configurable, Environment, Episode, Knob, Learning, Random};

const COORDINATES: [&str; 4] = ["agent_row", "agent_column", "goal_row", "goal_column"];
const SIDE: usize = 5;
/// Under ω₀, the logit of one value of each coordinate, and that of the others.
const FAVOURED_LOGIT: f64 = 5.0;
const OTHER_LOGIT: f64 = 1.0;

/// An agent walks to a goal on a 5 × 5 grid. The features are indicators of the values 0 to 3 of
/// the agent's and the goal's row and column, and ω holds five softmax logits for the start of
/// each.
#[derive(Debug, Clone, Copy)]
pub struct Gridworld;

fn probabilities(omega: &[f64], coordinate: usize) -> [f64; SIDE] {
    let mut probabilities = std::array::from_fn(|value| omega[coordinate * SIDE + value]);
    softmax(&mut probabilities);
    probabilities
}

fn names(values: usize) -> impl Iterator<Item = String> {
    COORDINATES
        .into_iter()
        .flat_map(move |coordinate| (0..values).map(move |value| format!("{coordinate}={value}")))
}

impl Configurable for Gridworld {
    fn features(&self) -> Vec<String> {
        names(SIDE - 1).collect()
    }

    fn actions(&self) -> Actions {
        Actions::Discrete(4)
    }

    fn knobs(&self) -> Vec<Knob> {
        names(SIDE).map(|name| Knob::new(name, -3.0, 7.0)).collect()
    }

    fn discount(&self) -> f64 {
        0.98
    }

    fn preview(&self, omega: &[f64], random: &mut Random) -> Option<Vec<f64>> {
        preview_start(self, COORDINATES.len() * (SIDE - 1), omega, random)
    }

    fn log_density(
        &self,
        omega: &[f64],
        episode: &Episode,
        step: usize,
        gradient: &mut [f64],
    ) -> Option<f64> {
        if step > 0 {
            return Some(0.0);
        }
        let start = episode.features_at(0);
        let mut density = 1.0;
        for (coordinate, indicators) in start.chunks(SIDE - 1).enumerate() {
            let value = indicators
                .iter()
                .position(|&set| set == 1.0)
                .unwrap_or(SIDE - 1);
            let probabilities = probabilities(omega, coordinate);
            density *= probabilities[value];
            for (other, probability) in probabilities.iter().enumerate() {
                gradient[coordinate * SIDE + other] += f64::from(other == value) - probability;
            }
        }
        Some(density.ln())
    }

    /// The divergence is (S/4)² with S = Σₛ (μ₀(s)/μ(s))², so that the penalty's slope is Σₛ
    /// (μ₀/μ)²·∇ ln μ, as the authors ran it. The Rényi divergence has ∇μ there, which lets rare
    /// starts vanish; this evens them out.
    fn divergence(&self, from: &[f64], to: &[f64], gradient: &mut [f64]) -> Option<f64> {
        let of_coordinate = |coordinate: usize| {
            let old = probabilities(from, coordinate);
            let new = probabilities(to, coordinate);
            let terms: [f64; SIDE] = std::array::from_fn(|value| (old[value] / new[value]).powi(2));
            let total: f64 = terms.iter().sum();
            for value in 0..SIDE {
                gradient[coordinate * SIDE + value] += 4.0 * (new[value] - terms[value] / total);
            }
            total.ln()
        };
        let log_sum: f64 = (0..COORDINATES.len()).map(of_coordinate).sum();
        Some(2.0 * (log_sum - 4f64.ln()))
    }
}

impl Environment for Gridworld {
    /// The agent's row and column, then the goal's.
    type State = [usize; 4];

    fn horizon(&self) -> usize {
        50
    }

    fn start(&self, omega: &[f64], random: &mut Random) -> Self::State {
        std::array::from_fn(|coordinate| choose(&probabilities(omega, coordinate), &mut random.0))
    }

    #[inline]
    fn observe(&self, state: &Self::State, features: &mut [f64]) {
        let (coordinates, _) = features.as_chunks_mut::<{ SIDE - 1 }>();
        for (indicators, &value) in coordinates.iter_mut().zip(state) {
            *indicators = std::array::from_fn(|index| f64::from(index == value));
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
        let axis = action[0] as usize / 2 % 2;
        let forward = action[0] as usize % 2;
        state[axis] = (state[axis] + 2 * forward).saturating_sub(1).min(SIDE - 1);
        let reached = state[..2] == state[2..];
        (f64::from(reached) - 1.0, reached)
    }
}

impl Domain for Gridworld {
    fn learning(&self) -> Learning {
        Learning::new(200, 250, 0.1)
    }

    fn first_omega(&self, random: &mut Random) -> Vec<f64> {
        let favoured = COORDINATES.map(|_| random.uniform(0.0, SIDE as f64) as usize);
        let mut omega = vec![OTHER_LOGIT; COORDINATES.len() * SIDE];
        for (coordinate, value) in favoured.into_iter().enumerate() {
            omega[coordinate * SIDE + value] = FAVOURED_LOGIT;
        }
        omega
    }
}
