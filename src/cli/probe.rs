//! `psi probe` identifies a simulated agent while reconfiguring its environment.

use super::output::Output;
use super::scenario::{Scenario, check_episodes, with_domain};
use crate::base::words::list;
use crate::sim::domains::Domain;
use crate::sim::{Learner, ProbeSettings, Random};
use crate::{Engine, Monitor, Result};

#[derive(clap::Args)]
pub struct Probe {
    #[command(flatten)]
    scenario: Scenario,
    #[command(flatten)]
    settings: ProbeSettings,
}

impl Probe {
    pub(super) fn run(self, engine: &Engine, monitor: &Monitor) -> Result<Output> {
        check_episodes(self.settings.episodes)?;
        with_domain!(self.scenario.environment, domain => self.run_in(domain, engine, monitor))
    }

    fn run_in(&self, domain: &impl Domain, engine: &Engine, monitor: &Monitor) -> Result<Output> {
        let mut random = Random::new(self.settings.seed);
        let (visible, omega) = self.scenario.resolve(domain, &mut random)?;
        let names = domain.features();
        let truth: Vec<&String> = visible.iter().map(|&feature| &names[feature]).collect();
        let mut agent = Learner::new(domain, visible, domain.learning())?;
        let mut settings = self.settings.clone();
        settings.seed = random.seed();
        let found = engine.probe(domain, &mut agent, &omega, &settings, monitor)?;
        let mut output = Output::new(
            format!("{found}In truth it sees {}.\n", list(&truth)),
            &found,
        );
        output.json["true_features"] = serde_json::json!(truth);
        Ok(Output {
            warnings: found.warnings,
            ..output
        })
    }
}
