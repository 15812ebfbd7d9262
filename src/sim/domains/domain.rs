//! What the studies need to know of an environment.

use crate::sim::{Environment, Learning, Random};

/// An environment with the agents that the studies put in it.
pub trait Domain: Environment {
    fn learning(&self) -> Learning;

    /// Returns the first configuration, ω₀.
    fn first_omega(&self, random: &mut Random) -> Vec<f64>;

    /// The features that an agent sees. By default, each with probability one half.
    fn visible(&self, random: &mut Random) -> Vec<usize> {
        (0..self.features().len())
            .filter(|_| random.uniform(0.0, 1.0) < 0.5)
            .collect()
    }
}
