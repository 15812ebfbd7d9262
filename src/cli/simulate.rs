//! `psi simulate` trains an agent that sees some of the features, and logs it.

use std::path::PathBuf;

use super::output::Output;
use super::scenario::{Scenario, check_episodes, with_domain};
use crate::base::words::{count, list};
use crate::data::{Destination, Written};
use crate::sim::domains::Domain;
use crate::sim::{Agent, Episode, Learner, Random, write_log};
use crate::{Monitor, Result};

#[derive(clap::Args)]
pub struct Simulate {
    #[command(flatten)]
    scenario: Scenario,
    /// Episodes to log
    #[arg(long, default_value_t = 100)]
    episodes: usize,
    /// The same seed gives the same log
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The log to write
    #[arg(long, value_name = "F.h5")]
    out: PathBuf,
}

impl Simulate {
    pub(super) fn run(self, monitor: &Monitor) -> Result<Output> {
        check_episodes(self.episodes)?;
        with_domain!(self.scenario.environment, domain => self.run_in(domain, monitor))
    }

    fn run_in(&self, domain: &impl Domain, monitor: &Monitor) -> Result<Output> {
        let destination = Destination::new::<PathBuf>(&self.out, Written::Log, &[])?;
        let mut random = Random::new(self.seed);
        let (visible, omega) = self.scenario.resolve(domain, &mut random)?;
        let mut agent = Learner::new(domain, visible.clone(), domain.learning())?;
        monitor.begin("training and logging the agent", None);
        agent.retrain(&omega, random.seed())?;
        let episodes = agent.observe(&omega, self.episodes, random.seed())?;
        monitor.check()?;
        destination.write(|draft| write_log(draft, domain, &episodes, &omega, &visible))?;

        let rows = episodes.iter().map(Episode::steps).sum();
        let discounted = |episode: &Episode| episode.discounted_return(domain.discount());
        let earned = episodes.iter().map(discounted).sum::<f64>() / self.episodes as f64;
        let names = domain.features();
        let sees = list(visible.iter().map(|&feature| &names[feature]));
        let text = format!(
            "Wrote {} in {} to {}.\nThe agent earns {earned:.2}, and sees {sees}.\n",
            count(rows, "step"),
            count(self.episodes, "episode"),
            self.out.display()
        );
        let json = serde_json::json!({
            "rows": rows,
            "episodes": self.episodes,
            "omega": omega,
            "true_features": visible,
            "mean_return": earned,
        });
        Ok(Output::new(text, json))
    }
}
