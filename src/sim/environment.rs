//! The traits that an environment and an agent implement, and the episodes that they produce.

use rand::RngExt;

use crate::Result;
use crate::base::error::refuse;
use crate::base::random::{normal, stream};
use crate::base::words::{count, list};

/// A reproducible source of randomness.
#[derive(Debug, Clone)]
pub struct Random(pub(crate) crate::base::random::Random);

impl Random {
    /// The same seed gives the same numbers on every machine.
    pub fn new(seed: u64) -> Self {
        Self(stream(seed, &[]))
    }

    /// Uniform from `low` to `high`.
    pub fn uniform(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.0.random::<f64>()
    }

    /// Standard normal.
    pub fn normal(&mut self) -> f64 {
        normal(&mut self.0)
    }

    /// A seed for another stream.
    pub fn seed(&mut self) -> u64 {
        self.0.random()
    }
}

/// One component of ω, and its range.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Knob {
    /// The name that messages use.
    pub name: String,
    /// The least value.
    pub low: f64,
    /// The greatest value.
    pub high: f64,
}

impl Knob {
    /// A knob that may be set from `low` to `high`.
    pub fn new(name: impl Into<String>, low: f64, high: f64) -> Self {
        Self {
            name: name.into(),
            low,
            high,
        }
    }
}

/// What the agent does at each step.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Actions {
    /// One of this many discrete actions, logged as its number.
    Discrete(usize),
    /// This many real numbers, and the standard deviation of the policy's noise if it is known.
    Continuous(usize, Option<f64>),
}

impl Actions {
    /// Numbers logged per step.
    pub(crate) fn width(self) -> usize {
        if let Self::Continuous(dimensions, _) = self {
            dimensions
        } else {
            1
        }
    }

    /// Scores that a policy computes per step.
    pub(crate) fn outputs(self) -> usize {
        let (Self::Discrete(outputs) | Self::Continuous(outputs, _)) = self;
        outputs
    }
}

/// What an observer sees of one episode.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Episode {
    /// Every feature before each action, step after step.
    pub features: Vec<f64>,
    /// Each action, step after step.
    pub actions: Vec<f64>,
    /// One per step.
    pub rewards: Vec<f64>,
    /// Whether it ended by itself, and not at the horizon.
    pub terminated: bool,
}

impl Episode {
    /// Adds a step.
    pub fn push(&mut self, features: &[f64], action: &[f64], reward: f64) {
        self.features.extend(features);
        self.actions.extend(action);
        self.rewards.push(reward);
    }

    /// The number of steps.
    pub fn steps(&self) -> usize {
        self.rewards.len()
    }

    /// The features before a step's action.
    pub fn features_at(&self, step: usize) -> &[f64] {
        let width = self.features.len() / self.steps();
        &self.features[step * width..][..width]
    }

    /// A step's action.
    pub fn action_at(&self, step: usize) -> &[f64] {
        let width = self.actions.len() / self.steps();
        &self.actions[step * width..][..width]
    }

    /// The discounted sum of the rewards.
    pub fn discounted_return(&self, discount: f64) -> f64 {
        self.rewards
            .iter()
            .rev()
            .fold(0.0, |later, reward| reward + discount * later)
    }
}

/// What the identifying side knows of an environment.
pub trait Configurable: Sync {
    /// The names of the logged features.
    fn features(&self) -> Vec<String>;

    /// The kind of action.
    fn actions(&self) -> Actions;

    /// The components of ω.
    fn knobs(&self) -> Vec<Knob>;

    /// The discount γ.
    fn discount(&self) -> f64 {
        1.0
    }

    /// The features of a start state drawn under ω. With this, the `coverage` strategy aims at the
    /// undecided features; without it, it spreads its rounds over the range of ω.
    fn preview(&self, _omega: &[f64], _random: &mut Random) -> Option<Vec<f64>> {
        None
    }

    /// The log-density under ω of what the environment did just before `step`: at 0 it drew the
    /// start, and at the episode's length it answered the last action. Terms free of ω may be left
    /// out. Adds the derivative in ω to `gradient`. The `gradient` strategy needs this.
    fn log_density(
        &self,
        _omega: &[f64],
        _episode: &Episode,
        _step: usize,
        _gradient: &mut [f64],
    ) -> Option<f64> {
        None
    }

    /// ln d₂, by which the `gradient` strategy penalises a move, adding its derivative in `to` to
    /// `gradient`. Usually d₂ = Σ p(τ|from)²/p(τ|to) over episodes τ; without this, that is
    /// estimated from those in hand.
    fn divergence(&self, _from: &[f64], _to: &[f64], _gradient: &mut [f64]) -> Option<f64> {
        None
    }
}

/// An environment that can be simulated here.
pub trait Environment: Configurable {
    /// Everything that the next step depends on.
    type State;

    /// The most steps in an episode.
    fn horizon(&self) -> usize;

    /// Draws a start state.
    fn start(&self, omega: &[f64], random: &mut Random) -> Self::State;

    /// Writes every feature of the state.
    fn observe(&self, state: &Self::State, features: &mut [f64]);

    /// Advances the state, and returns the reward and whether the episode has ended.
    fn step(
        &self,
        omega: &[f64],
        state: &mut Self::State,
        action: &[f64],
        random: &mut Random,
    ) -> (f64, bool);
}

/// An agent that can be made to learn again, and watched.
pub trait Agent {
    /// Learns in the environment configured by ω.
    fn retrain(&mut self, omega: &[f64], seed: u64) -> Result<()>;

    /// Acts for some episodes under ω, without learning.
    fn observe(&mut self, omega: &[f64], episodes: usize, seed: u64) -> Result<Vec<Episode>>;
}

pub fn check_omega(knobs: &[Knob], omega: &[f64]) -> Result<()> {
    if omega.len() != knobs.len() {
        refuse!(
            Usage,
            "omega needs {} ({}), and got {}",
            count(knobs.len(), "value"),
            list(knobs.iter().map(|knob| &knob.name)),
            omega.len()
        );
    }
    for (Knob { name, low, high }, value) in knobs.iter().zip(omega) {
        if !(low..=high).contains(&value) || !(high - low).is_finite() {
            refuse!(
                Usage,
                "omega is out of range: {name} is {value}, \
             and must lie in a finite range from {low} to {high}"
            );
        }
    }
    Ok(())
}

pub fn random_omega(knobs: &[Knob], random: &mut Random) -> Vec<f64> {
    knobs
        .iter()
        .map(|knob| random.uniform(knob.low, knob.high))
        .collect()
}

pub fn clamp_omega(knobs: &[Knob], omega: &mut [f64]) {
    for (value, knob) in omega.iter_mut().zip(knobs) {
        *value = value.clamp(knob.low, knob.high);
    }
}

/// [`Configurable::preview`] for an environment that can be simulated.
pub fn preview_start<E: Environment>(
    environment: &E,
    width: usize,
    omega: &[f64],
    random: &mut Random,
) -> Option<Vec<f64>> {
    let mut features = vec![0.0; width];
    environment.observe(&environment.start(omega, random), &mut features);
    Some(features)
}
