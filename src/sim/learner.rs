//! An agent that sees some of the features, and learns by G(PO)MDP.

use rayon::prelude::*;

use super::controller::Controller;
use super::environment::check_omega;
use super::{Actions, Agent, Environment, Episode, Random};
use crate::Result;
use crate::base::adam::Adam;
use crate::base::error::refuse;
use crate::base::random::stream;

/// Scores are padded to a multiple of this, so that their sums are vectorised.
const LANES: usize = 4;
/// Keeps the baseline finite for a weight whose score has always been zero.
const TINY: f64 = 1e-300;

/// A [`Learner`]'s policy and schedule.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Learning {
    /// Adam steps.
    pub steps: usize,
    /// Episodes per step.
    pub episodes: usize,
    /// Adam's rate.
    pub rate: f64,
    /// The starting weight of a constant feature, if the agent has one.
    pub constant: Option<f64>,
    /// Units in a tanh hidden layer, or 0 for a linear policy.
    pub hidden: usize,
}

impl Learning {
    /// Returns the schedule of a linear policy with a constant, which starts from zero.
    pub fn new(steps: usize, episodes: usize, rate: f64) -> Self {
        Self {
            steps,
            episodes,
            rate,
            constant: Some(0.0),
            hidden: 0,
        }
    }
}

/// A policy-gradient agent. Each retraining starts afresh.
pub struct Learner<'a, E> {
    environment: &'a E,
    learning: Learning,
    width: usize,
    pub(crate) controller: Controller,
}

impl<'a, E: Environment> Learner<'a, E> {
    /// The agent sees only the features at the positions in `visible`.
    pub fn new(environment: &'a E, visible: Vec<usize>, learning: Learning) -> Result<Self> {
        let width = environment.features().len();
        let actions = environment.actions();
        if visible.iter().any(|&feature| feature >= width) {
            refuse!(Usage, "the environment has only {width} features");
        }
        if matches!(actions, Actions::Continuous(_, None))
            || actions.outputs() == 0
            || learning.episodes == 0
        {
            refuse!(
                Usage,
                "a learner needs some actions, their noise if they are continuous, \
                 and some episodes to learn from"
            );
        }
        let controller = Controller::new(
            visible,
            actions,
            learning.constant,
            learning.hidden,
            &mut Random::new(0),
        );
        Ok(Self {
            environment,
            learning,
            width,
            controller,
        })
    }

    /// Plays one episode, showing `visit` each step's number, features, action and reward. Returns
    /// whether it ended before the horizon.
    #[inline(always)]
    fn play(
        &self,
        controller: &mut Controller,
        omega: &[f64],
        random: &mut Random,
        mut visit: impl FnMut(&mut Controller, usize, &[f64], &[f64], f64),
    ) -> bool {
        let mut features = vec![0.0; self.width];
        let mut action = vec![0.0; self.environment.actions().width()];
        let mut state = self.environment.start(omega, random);
        for step in 0..self.environment.horizon() {
            self.environment.observe(&state, &mut features);
            controller.act(&features, &mut action, random);
            let (reward, ended) = self.environment.step(omega, &mut state, &action, random);
            visit(controller, step, &features, &action, reward);
            if ended {
                return true;
            }
        }
        false
    }

    /// Estimates the policy gradient Σₜ γᵗ·E[cₜ(rₜ − bₜ)], where cₜ sums the scores up to step t,
    /// and bₜ = E[cₜ²rₜ]/E[cₜ²] is each weight's variance-minimising baseline. An episode that has
    /// ended keeps its c and earns 0; dropping it would bias the baseline.
    #[inline(always)]
    fn gradient(&self, omega: &[f64], episodes: usize, random: &mut Random) -> Vec<f64> {
        let mut controller = self.controller.clone();
        let horizon = self.environment.horizon();
        let count = controller.weights.len().next_multiple_of(LANES);
        // For each step, these hold Σc and Σc² over running episodes, Σce and Σc²e over the same,
        // and Σc and Σc² over those that just ended. e is the reward less the first reward seen,
        // and so is mostly zero.
        let mut running = ScoreSums::zeros((horizon + 1) * count);
        let mut rewarded = running.clone();
        let mut ended = running.clone();
        let mut score = vec![0.0; count];
        let mut first_reward = None;
        for _ in 0..episodes {
            score.fill(0.0);
            let mut length = 0;
            self.play(
                &mut controller,
                omega,
                random,
                #[inline(always)]
                |controller, step, _, action, reward| {
                    controller.add_score(action, &mut score);
                    running.add(step, &score, 1.0);
                    let excess = reward - *first_reward.get_or_insert(reward);
                    if excess != 0.0 {
                        rewarded.add(step, &score, excess);
                    }
                    length = step + 1;
                },
            );
            ended.add(length, &score, 1.0);
        }
        let first_reward = first_reward.unwrap_or(0.0);
        let slope = |weight: usize| {
            let mut slope = 0.0;
            let mut discount = 1.0;
            // Σc and Σc² of all the episodes that are over.
            let mut over = 0.0;
            let mut over_squared = 0.0;
            for at in (0..horizon).map(|step| step * count + weight) {
                over += ended.plain[at];
                over_squared += ended.squared[at];
                let earned = rewarded.plain[at] + first_reward * running.plain[at];
                let earned_squared = rewarded.squared[at] + first_reward * running.squared[at];
                let baseline = earned_squared / (running.squared[at] + over_squared).max(TINY);
                slope += discount * (earned - baseline * (running.plain[at] + over));
                discount *= self.environment.discount();
            }
            slope / episodes as f64
        };
        (0..self.controller.weights.len()).map(slope).collect()
    }
}

/// Weighted sums of scores and of their squares, as `[step][weight]`.
#[derive(Clone)]
struct ScoreSums {
    plain: Vec<f64>,
    squared: Vec<f64>,
}

impl ScoreSums {
    fn zeros(length: usize) -> Self {
        Self {
            plain: vec![0.0; length],
            squared: vec![0.0; length],
        }
    }

    #[inline(always)]
    fn add(&mut self, step: usize, score: &[f64], weight: f64) {
        let at = step * score.len()..(step + 1) * score.len();
        let (plain, _) = self.plain[at.clone()].as_chunks_mut::<LANES>();
        let (squared, _) = self.squared[at].as_chunks_mut::<LANES>();
        let (score, _) = score.as_chunks::<LANES>();
        for ((plain, squared), score) in plain.iter_mut().zip(squared).zip(score) {
            let weighted = score.map(|score| weight * score);
            *plain = std::array::from_fn(|i| plain[i] + weighted[i]);
            *squared = std::array::from_fn(|i| squared[i] + weighted[i] * score[i]);
        }
    }
}

impl<E: Environment> Agent for Learner<'_, E> {
    fn retrain(&mut self, omega: &[f64], seed: u64) -> Result<()> {
        check_omega(&self.environment.knobs(), omega)?;
        let learning = self.learning;
        let mut random = Random::new(seed);
        self.controller = Controller::new(
            self.controller.visible.clone(),
            self.environment.actions(),
            learning.constant,
            learning.hidden,
            &mut random,
        );
        let mut adam = Adam::new(self.controller.weights.len(), learning.rate);
        for _ in 0..learning.steps {
            let gradient = crate::base::simd::run(
                #[inline(always)]
                || self.gradient(omega, learning.episodes, &mut random),
            );
            adam.ascend(&mut self.controller.weights, &gradient);
        }
        Ok(())
    }

    fn observe(&mut self, omega: &[f64], episodes: usize, seed: u64) -> Result<Vec<Episode>> {
        check_omega(&self.environment.knobs(), omega)?;
        let play = |controller: &mut Controller, index: usize| {
            let mut episode = Episode::default();
            let mut random = Random(stream(seed, &[index as u64]));
            let terminated = self.play(
                controller,
                omega,
                &mut random,
                |_, _, features, action, reward| episode.push(features, action, reward),
            );
            Episode {
                terminated,
                ..episode
            }
        };
        Ok((0..episodes)
            .into_par_iter()
            .map_with(self.controller.clone(), play)
            .collect())
    }
}

/// A learner that never repeats a training, for studies whose cases begin alike.
pub struct CachedLearner<'a, E> {
    learner: Learner<'a, E>,
    trainings: Vec<Training>,
}

struct Training {
    seed: u64,
    omega: Vec<f64>,
    outcome: Controller,
}

impl<'a, E> CachedLearner<'a, E> {
    pub fn new(learner: Learner<'a, E>) -> Self {
        Self {
            learner,
            trainings: Vec::new(),
        }
    }
}

impl<E: Environment> Agent for CachedLearner<'_, E> {
    fn retrain(&mut self, omega: &[f64], seed: u64) -> Result<()> {
        let is_same = |training: &&Training| training.seed == seed && training.omega == omega;
        if let Some(training) = self.trainings.iter().find(is_same) {
            self.learner.controller = training.outcome.clone();
            return Ok(());
        }
        self.learner.retrain(omega, seed)?;
        self.trainings.push(Training {
            seed,
            omega: omega.to_vec(),
            outcome: self.learner.controller.clone(),
        });
        Ok(())
    }

    fn observe(&mut self, omega: &[f64], episodes: usize, seed: u64) -> Result<Vec<Episode>> {
        self.learner.observe(omega, episodes, seed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::{Configurable, Gridworld};

    /// The exact return of a blind agent from uniform starts, by dynamic programming.
    fn exact_return(probabilities: &[f64]) -> f64 {
        let mut values = vec![0.0; 625];
        let index = |state: [usize; 4]| state.iter().fold(0, |index, value| 5 * index + value);
        for _ in 0..Gridworld.horizon() {
            let value = |at: usize| {
                let of_action = |(action, p): (usize, &f64)| {
                    let mut state = [at / 125, at / 25 % 5, at / 5 % 5, at % 5];
                    let (reward, ended) =
                        Gridworld.step(&[], &mut state, &[action as f64], &mut Random::new(0));
                    let later = if ended { 0.0 } else { values[index(state)] };
                    p * (reward + Gridworld.discount() * later)
                };
                probabilities.iter().enumerate().map(of_action).sum()
            };
            values = (0..625).map(value).collect();
        }
        values.iter().sum::<f64>() / 625.0
    }

    #[test]
    fn the_policy_gradient_matches_finite_differences_of_the_exact_return() {
        let mut learner = Learner::new(&Gridworld, Vec::new(), Learning::new(0, 1, 0.1)).unwrap();
        let weights = vec![1.0, 0.0, -0.5, 0.3];
        learner.controller.weights = weights.clone();
        let estimate = learner.gradient(&[1.0; 20], 200_000, &mut Random::new(3));
        for (index, estimate) in estimate.iter().enumerate() {
            let mut at = |change: f64| {
                learner.controller.weights = weights.clone();
                learner.controller.weights[index] += change;
                exact_return(learner.controller.predict(&[]))
            };
            let exact = (at(1e-4) - at(-1e-4)) / 2e-4;
            assert!(
                (estimate - exact).abs() < 0.15,
                "{estimate} against {exact}"
            );
        }
        assert!(estimate[0].abs() > 1.0);
    }
}
