//! The paper's strategy: move ω so that the agent would gain from using one feature.
//!
//! It maximises ½‖∇Ĵ(ω)‖² − ζ√(d₂/n), where ∇Ĵ is the G(PO)MDP gradient along the feature's weights
//! at θ = 0, importance-weighted from the episodes in hand, d₂ is [`Configurable::divergence`], and
//! ζ = ‖∇Ĵ(ω₀)‖∞·√(4/0.95)/8 over all features.

use crate::Result;
use crate::base::adam::Adam;
use crate::base::error::refuse;
use crate::base::linalg::{Matrix, Vector};
use crate::sim::controller::output_slopes;
use crate::sim::environment::clamp_omega;
use crate::sim::{Actions, Configurable, Episode};

const STEPS: usize = 150;
const RATE: f64 = 0.01;
/// Weights beyond this factor carry no information, and would overflow.
const MAX_LOG_WEIGHT: f64 = 30.0;
/// The constants in ζ.
const PENALTY_RADICAND: f64 = 4.0 / 0.95;
const PENALTY_DIVISOR: f64 = 8.0;

pub fn next_omega(
    environment: &dyn Configurable,
    from: &[f64],
    episodes: &[Episode],
    feature: usize,
) -> Result<Vec<f64>> {
    let objective = Objective::new(environment, from, episodes, feature)?;
    let knobs = environment.knobs();
    let mut omega = from.to_vec();
    let mut adam = Adam::new(from.len(), RATE);
    for _ in 0..STEPS {
        let (_, slope) = objective.at(&omega);
        if !slope.iter().all(|slope| slope.is_finite()) {
            break;
        }
        adam.ascend(&mut omega, slope.as_slice());
        clamp_omega(&knobs, &mut omega);
    }
    Ok(omega)
}

/// What the agent would gain from the feature under ω, less the penalty for moving there.
struct Objective<'a> {
    environment: &'a dyn Configurable,
    from: &'a [f64],
    episodes: &'a [Episode],
    /// For each episode, the draws of the environment that depend on ω.
    draws: Vec<Vec<Draw>>,
    penalty: f64,
}

struct Draw {
    step: usize,
    log_density: f64,
    /// The terms of ∇Ĵ that this draw is the last to weigh.
    terms: Vector,
}

/// γᵗ·rₜ·Σ_{k ≤ t} ∇ ln π(aₖ|sₖ) at θ = 0, for each step, along one feature's weights.
fn terms(environment: &dyn Configurable, episode: &Episode, feature: usize) -> Vec<Vector> {
    let actions = environment.actions();
    let at_zero = if let Actions::Discrete(choices) = actions {
        1.0 / choices as f64
    } else {
        0.0
    };
    let mut score = Vector::zeros(actions.outputs());
    let term = |step: usize| {
        let mut slopes = Vector::repeat(actions.outputs(), at_zero);
        output_slopes(actions, episode.action_at(step), slopes.as_mut_slice());
        score += slopes * episode.features_at(step)[feature];
        &score * (environment.discount().powi(step as i32) * episode.rewards[step])
    };
    (0..episode.steps()).map(term).collect()
}

/// The draws in one episode that depend on ω, and always the start.
fn draws(
    environment: &dyn Configurable,
    from: &[f64],
    episode: &Episode,
    feature: usize,
) -> Result<Vec<Draw>> {
    let mut draws = Vec::new();
    if episode.steps() == 0 {
        return Ok(draws);
    }
    let outputs = environment.actions().outputs();
    let terms = terms(environment, episode, feature);
    for step in 0..=episode.steps() {
        let mut slope = vec![0.0; from.len()];
        let Some(log_density) = environment.log_density(from, episode, step, &mut slope) else {
            refuse!(
                Usage,
                "the gradient strategy needs the environment's log-density in omega; \
                 use the coverage strategy"
            );
        };
        let depends_on_omega = log_density != 0.0 || slope.iter().any(|&slope| slope != 0.0);
        if step == 0 || depends_on_omega {
            draws.push(Draw {
                step,
                log_density,
                terms: Vector::zeros(outputs),
            });
        }
        // A step's reward is drawn together with the state after it.
        if let (Some(last), Some(earlier)) = (draws.last_mut(), step.checked_sub(1)) {
            last.terms += &terms[earlier];
        }
    }
    Ok(draws)
}

/// Returns ζ.
fn penalty(environment: &dyn Configurable, episodes: &[Episode]) -> f64 {
    let outputs = environment.actions().outputs();
    let along = |feature: usize| {
        episodes
            .iter()
            .flat_map(|episode| terms(environment, episode, feature))
            .fold(Vector::zeros(outputs), |sum, term| sum + term)
    };
    let largest_sum = (0..environment.features().len())
        .map(|feature| along(feature).amax())
        .fold(0.0, f64::max);
    let largest = largest_sum / episodes.len().max(1) as f64;
    largest * PENALTY_RADICAND.sqrt() / PENALTY_DIVISOR
}

impl<'a> Objective<'a> {
    fn new(
        environment: &'a dyn Configurable,
        from: &'a [f64],
        episodes: &'a [Episode],
        feature: usize,
    ) -> Result<Self> {
        let draws = episodes
            .iter()
            .map(|episode| draws(environment, from, episode, feature))
            .collect::<Result<_>>()?;
        Ok(Self {
            environment,
            from,
            episodes,
            draws,
            penalty: penalty(environment, episodes),
        })
    }

    /// Returns the objective at ω, and its gradient.
    fn at(&self, omega: &[f64]) -> (f64, Vector) {
        let count = self.episodes.len().max(1) as f64;
        let knobs = omega.len();
        let outputs = self.environment.actions().outputs();
        let mut estimate = Vector::zeros(outputs);
        let mut jacobian = Matrix::zeros(knobs, outputs);
        let mut inverse_weights = 0.0;
        let mut inverse_slope = Vector::zeros(knobs);
        let mut slope = Vector::zeros(knobs);
        for (episode, draws) in self.episodes.iter().zip(&self.draws) {
            let mut log_weight = 0.0;
            slope.fill(0.0);
            for draw in draws {
                let log_density =
                    self.environment
                        .log_density(omega, episode, draw.step, slope.as_mut_slice());
                log_weight += log_density.unwrap_or(0.0) - draw.log_density;
                let weight = log_weight.min(MAX_LOG_WEIGHT).exp() / count;
                estimate.axpy(weight, &draw.terms, 1.0);
                jacobian.ger(weight, &slope, &draw.terms, 1.0);
            }
            let inverse = (-log_weight).min(MAX_LOG_WEIGHT).exp() / count;
            inverse_weights += inverse;
            inverse_slope.axpy(-inverse, &slope, 1.0);
        }
        slope.fill(0.0);
        let log_divergence = self
            .environment
            .divergence(self.from, omega, slope.as_mut_slice())
            .unwrap_or_else(|| {
                slope = &inverse_slope / inverse_weights;
                f64::ln(inverse_weights)
            });
        let cost = self.penalty * (log_divergence.exp() / count).sqrt();
        let value = 0.5 * estimate.norm_squared() - cost;
        let derivative = jacobian * estimate - slope * (0.5 * cost);
        (value, derivative)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::domains::Domain;
    use crate::sim::{Agent, ContinuousGridworld, Gridworld, Learner, Minigolf, Random};

    fn check<D: Domain>(domain: &D, distance: f64) {
        let mut random = Random::new(5);
        let from = domain.first_omega(&mut random);
        let mut agent = Learner::new(
            domain,
            vec![0, 1],
            crate::sim::Learning {
                steps: 5,
                ..domain.learning()
            },
        )
        .unwrap();
        agent.retrain(&from, 1).unwrap();
        let episodes = agent.observe(&from, 20, 2).unwrap();
        let objective = Objective::new(domain, &from, &episodes, 1).unwrap();
        let omega: Vec<f64> = from
            .iter()
            .map(|value| value + distance * random.normal())
            .collect();
        let slope = objective.at(&omega).1;
        assert!(slope.norm() > 0.0);
        crate::base::testing::assert_gradient(&omega, slope.as_slice(), |omega| {
            objective.at(omega).0
        });
    }

    #[test]
    fn starts_that_no_episode_had_become_more_likely() {
        let from: Vec<f64> = (0..20)
            .map(|knob| if knob % 5 == knob / 5 { 5.0 } else { 1.0 })
            .collect();
        let mut agent = Learner::new(&Gridworld, Vec::new(), Gridworld.learning()).unwrap();
        let episodes = agent
            .observe(&[&[7.0], &[-3.0; 5][..]].concat().repeat(4)[..20], 10, 0)
            .unwrap();
        let omega = next_omega(&Gridworld, &from, &episodes, 8).unwrap();
        // The penalty is least where μ ∝ μ₀^⅔, so a gap of 4 between logits moves toward 8/3.
        assert!(
            (8.0 / 3.0..3.5).contains(&(omega[12] - omega[10])),
            "{omega:?}"
        );
        let mut slope = [0.0; 20];
        Gridworld.divergence(
            &from,
            &from
                .iter()
                .map(|logit| logit * 2.0 / 3.0)
                .collect::<Vec<_>>(),
            &mut slope,
        );
        assert!(slope.iter().all(|slope| slope.abs() < 1e-12));
    }

    #[test]
    fn the_objective_matches_finite_differences_whether_omega_shapes_starts_or_transitions() {
        check(&Gridworld, 0.3);
        check(&ContinuousGridworld, 0.1);
        check(&Minigolf, 0.02);
    }
}
