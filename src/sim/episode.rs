//! A logged episode.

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
