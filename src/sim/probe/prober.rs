//! Runs a probe's rounds.

use super::evidence::Accumulated;
use super::outcome::{Probe, Round};
use super::settings::{ProbeSettings, Strategy};
use crate::base::error::refuse;
use crate::base::words::list;
use crate::design::ActionKind;
use crate::families::linear_policy;
use crate::sim::environment::{check_omega, random_omega};
use crate::sim::strategies::{coverage, gradient};
use crate::sim::{Actions, Agent, Configurable, Episode, Random, log_of};
use crate::{Engine, Error, Monitor, Report, Result, Settings, Warning};

/// Retrainings that the `gradient` strategy spends on one feature.
const ATTEMPTS: usize = 3;

pub struct Prober<'a> {
    engine: &'a Engine,
    environment: &'a dyn Configurable,
    agent: &'a mut dyn Agent,
    settings: &'a ProbeSettings,
    monitor: &'a Monitor,
    names: Vec<String>,
    random: Random,
    evidence: Vec<Accumulated>,
    rounds: Vec<Round>,
    /// Each with its round.
    warnings: Vec<(usize, Warning)>,
}

impl<'a> Prober<'a> {
    pub fn new(
        engine: &'a Engine,
        environment: &'a dyn Configurable,
        agent: &'a mut dyn Agent,
        settings: &'a ProbeSettings,
        monitor: &'a Monitor,
    ) -> Self {
        let names = environment.features();
        Self {
            engine,
            environment,
            agent,
            settings,
            monitor,
            random: Random::new(settings.seed),
            evidence: vec![Accumulated::default(); names.len()],
            names,
            rounds: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub fn run(mut self, omega: &[f64]) -> Result<Probe> {
        check_omega(&self.environment.knobs(), omega)?;
        if self.settings.episodes == 0 || self.names.is_empty() {
            refuse!(
                Usage,
                "a probe needs at least one episode in each round, and one feature"
            );
        }
        self.identify_settings().validate()?;
        self.monitor.begin("retraining and observing, round", None);
        let first = self.round(omega, None)?;
        match self.settings.strategy {
            Strategy::Gradient => self.aim_at_each(omega, &first)?,
            _ => self.retest_all()?,
        }
        Ok(Probe {
            identified: self.named(|feature| self.evidence[feature].used),
            retrainings: self.rounds.len() - 1,
            warnings: self.gathered_warnings(),
            rounds: self.rounds,
        })
    }

    fn aim_at_each(&mut self, first_omega: &[f64], first_episodes: &[Episode]) -> Result<()> {
        for feature in 0..self.names.len() {
            let mut omega = first_omega.to_vec();
            let mut episodes = first_episodes.to_vec();
            for _ in 0..ATTEMPTS {
                if self.evidence[feature].used {
                    break;
                }
                omega = gradient::next_omega(self.environment, &omega, &episodes, feature)?;
                episodes = self.round(&omega, Some(feature))?;
            }
        }
        Ok(())
    }

    fn retest_all(&mut self) -> Result<()> {
        while self.rounds.len() < self.looks() && self.used().contains(&false) {
            let used = self.used();
            let tried: Vec<&[f64]> = self.rounds.iter().map(|round| &round.omega[..]).collect();
            let omega = match self.settings.strategy {
                Strategy::Random => random_omega(&self.environment.knobs(), &mut self.random),
                _ => coverage::next_omega(self.environment, &used, &tried, &mut self.random),
            };
            self.round(&omega, None)?;
        }
        Ok(())
    }

    /// The most rounds that there can be.
    fn looks(&self) -> usize {
        match self.settings.strategy {
            Strategy::Fixed => 1,
            Strategy::Gradient => 1 + ATTEMPTS * self.names.len(),
            Strategy::Random | Strategy::Coverage => self.settings.rounds.saturating_add(1),
        }
    }

    /// This round's share of each feature's significance. The last look has all the evidence, so it
    /// gets half. The gradient strategy may stop at any look, so it has no last one to favour.
    fn share(&self) -> f64 {
        let looks = self.looks();
        if looks == 1 || self.settings.strategy == Strategy::Gradient {
            1.0 / looks as f64
        } else if self.rounds.len() == looks - 1 {
            0.5
        } else {
            0.5 / (looks - 1) as f64
        }
    }

    fn used(&self) -> Vec<bool> {
        self.evidence.iter().map(|own| own.used).collect()
    }

    fn named(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<String> {
        let wanted = (0..self.names.len()).filter(|&feature| is_wanted(feature));
        wanted.map(|feature| self.names[feature].clone()).collect()
    }

    /// Evidence adds up over rounds as λ does, so the policy stays linear.
    fn identify_settings(&self) -> Settings {
        let kind = match self.environment.actions() {
            Actions::Continuous(..) => ActionKind::Amounts,
            _ => ActionKind::Choices,
        };
        Settings {
            policy: linear_policy(kind),
            sigma: match self.environment.actions() {
                Actions::Continuous(_, Some(sigma)) => vec![sigma],
                _ => Vec::new(),
            },
            significance: self.settings.significance,
            test: self.settings.test,
            seed: self.settings.seed,
            ..Settings::default()
        }
    }

    /// Retrains, observes, and tests all undecided features.
    fn round(&mut self, omega: &[f64], target: Option<usize>) -> Result<Vec<Episode>> {
        self.monitor.check()?;
        self.agent.retrain(omega, self.random.seed())?;
        let episodes = self
            .agent
            .observe(omega, self.settings.episodes, self.random.seed())?;
        let used_before = self.used();
        let warnings = match self.identify(&episodes) {
            Ok(report) => {
                self.weigh(&report);
                report.warnings
            }
            // An agent may take one action throughout, or finish too soon to be fitted.
            Err(Error::Input(cause)) => {
                let message = format!("Nothing could be tested: {cause}.");
                vec![Warning::new("few_rows", message).about("a lost round")]
            }
            Err(other) => return Err(other),
        };
        let number = self.rounds.len();
        self.warnings
            .extend(warnings.into_iter().map(|warning| (number, warning)));
        let discount = self.environment.discount();
        let returns = episodes.iter().map(|own| own.discounted_return(discount));
        self.rounds.push(Round {
            omega: omega.to_vec(),
            target: target.map(|feature| self.names[feature].clone()),
            rows: episodes.iter().map(Episode::steps).sum(),
            mean_return: returns.sum::<f64>() / episodes.len().max(1) as f64,
            learned: self.named(|feature| self.evidence[feature].used && !used_before[feature]),
            undecided: self.named(|feature| !self.evidence[feature].used),
        });
        self.monitor.advance(1);
        Ok(episodes)
    }

    fn identify(&self, episodes: &[Episode]) -> Result<Report> {
        let log = log_of(self.environment, episodes)?;
        self.engine
            .identify(&log, &self.identify_settings(), &self.monitor.silent())
    }

    fn weigh(&mut self, report: &Report) {
        let level = self.settings.significance * self.share() / self.names.len() as f64;
        for (evidence, unit) in self.evidence.iter_mut().zip(&report.units) {
            if !evidence.used {
                evidence.add(report, unit, level.ln());
            }
        }
    }

    fn gathered_warnings(&self) -> Vec<Warning> {
        let all = self
            .warnings
            .iter()
            .map(|(round, warning)| (*round, warning));
        let with_rounds = |(first, rounds): (&Warning, Vec<usize>)| {
            let mut message = format!("In round {}: {}", rounds[0], first.message);
            if advises_other_options(first) {
                message +=
                    " That advice is for `identify`, on such a log; a probe lacks those options.";
            }
            match &rounds[1..] {
                [] => {}
                [other] => message += &format!(" Likewise in round {other}."),
                others => {
                    let others = list(others.iter().map(usize::to_string));
                    message += &format!(" Likewise in rounds {others}.");
                }
            }
            Warning::new(&first.code, message)
        };
        Warning::gather(all).into_iter().map(with_rounds).collect()
    }
}

fn advises_other_options(warning: &Warning) -> bool {
    let mut found = false;
    warning.spelled(|option, _| {
        found |= !["significance", "test", "seed"].contains(&option);
        String::new()
    });
    found
}
