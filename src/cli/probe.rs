//! `psi probe`

use super::Output;
use super::scenario::{Scenario, check_episodes, with_domain};
use crate::base::words::list;
use crate::sim::domains::Domain;
use crate::sim::{Learner, ProbeSettings, Random, probe};
use crate::{Monitor, Result};

#[derive(clap::Args)]
pub struct Probe {
    #[command(flatten)]
    scenario: Scenario,
    #[command(flatten)]
    settings: ProbeSettings,
}

impl Probe {
    pub(super) fn run(self, monitor: &Monitor) -> Result<Output> {
        check_episodes(self.settings.episodes)?;
        with_domain!(self.scenario.environment, domain => self.run_in(domain, monitor))
    }

    fn run_in(&self, domain: &impl Domain, monitor: &Monitor) -> Result<Output> {
        let mut random = Random::new(self.settings.seed);
        let (visible, omega) = self.scenario.resolve(domain, &mut random)?;
        let names = domain.features();
        let truth: Vec<&String> = visible.iter().map(|&feature| &names[feature]).collect();
        let mut agent = Learner::new(domain, visible, domain.learning())?;
        let found = probe(
            domain,
            &mut agent,
            &omega,
            &ProbeSettings {
                seed: random.seed(),
                ..self.settings.clone()
            },
            monitor,
        )?;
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
