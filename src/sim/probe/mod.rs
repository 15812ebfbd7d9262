//! Runs the paper's loop: configure the environment, retrain the agent, and test again.

mod coverage;
mod gradient;
mod outcome;
mod prober;
mod settings;

pub use outcome::{Probe, Round};
pub use settings::{ProbeSettings, Strategy};

use self::prober::Prober;
use super::environment::{Agent, Configurable};
use crate::{Engine, Monitor, Result};

/// Finds the features that `agent` can see, starting from the configuration `omega`.
///
/// Each ω depends only on earlier rounds, so the rounds' statistics add up to a χ². Each feature
/// gets an equal share of the significance, and spreads it over all the looks that it might get.
pub fn probe(
    environment: &dyn Configurable,
    agent: &mut dyn Agent,
    omega: &[f64],
    settings: &ProbeSettings,
    monitor: &Monitor,
) -> Result<Probe> {
    Engine::default().probe(environment, agent, omega, settings, monitor)
}

impl Engine {
    /// As [`probe`]. The tests run on this engine, and the agent is called on the caller's thread.
    pub fn probe(
        &self,
        environment: &dyn Configurable,
        agent: &mut dyn Agent,
        omega: &[f64],
        settings: &ProbeSettings,
        monitor: &Monitor,
    ) -> Result<Probe> {
        Prober::new(self, environment, agent, settings, monitor).run(omega)
    }
}
