//! Runs a probe's rounds as a group sequential test, which spends each feature's level over its
//! looks.

use std::f64::consts::LN_10;

use super::outcome::{Probe, Round};
use super::settings::{ProbeSettings, Strategy};
use super::{coverage, gradient};
use crate::base::chi_square::ChiSquare;
use crate::base::error::refuse;
use crate::base::words::list;
use crate::design::ActionKind;
use crate::families::{NETWORK, linear_policy};
use crate::sim::environment::{check_omega, random_omega};
use crate::sim::{Actions, Agent, Configurable, Episode, Random, log_of};
use crate::{
    Engine, Error, Log, Monitor, Policy, Report, Result, Settings, Test, UnitResult, Verdict,
    Warning,
};

/// The `gradient` strategy spends at most this many retrainings on one feature.
const ATTEMPTS: usize = 3;

/// One feature's χ² statistic and degrees of freedom, summed over rounds.
#[derive(Clone, Default)]
struct Accumulated {
    statistic: f64,
    df: usize,
    used: bool,
}

impl Accumulated {
    /// Adds a round's λ, less the small-sample biases that one test can bear but that would add up.
    fn add(&mut self, report: &Report, unit: &UnitResult, ln_level: f64) {
        let is_tested = matches!(unit.verdict, Verdict::Used | Verdict::NoEvidence);
        if is_tested {
            // A held-out test has no df. Fisher's method gives its p two.
            let df = unit.df.unwrap_or(2);
            // Going through the p-value makes any test's evidence add up as λ does.
            let statistic = ChiSquare::PLAIN.critical(df, unit.log10_p * LN_10);
            let unbiased = (statistic.sqrt() - report.panel_margin).max(0.0).powi(2);
            self.statistic += unbiased / report.inflation;
            self.df += df;
        }
        self.used = ChiSquare::PLAIN.ln_p(self.statistic, self.df) < ln_level;
    }
}

pub struct Prober<'a> {
    engine: &'a Engine,
    environment: &'a dyn Configurable,
    agent: &'a mut dyn Agent,
    settings: &'a ProbeSettings,
    monitor: &'a Monitor,
    names: Vec<String>,
    random: Random,
    evidence: Vec<Accumulated>,
    /// Whether some round has shown that the agent is not linear.
    is_nonlinear: bool,
    /// These logs have been tested with a linear policy. A switch to a network tests them again.
    linear_rounds: Vec<Log>,
    rounds: Vec<Round>,
    /// Each warning comes with the number of its round.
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
            is_nonlinear: false,
            linear_rounds: Vec::new(),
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

    /// Returns the most rounds that there can be.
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
        self.evidence.iter().map(|evidence| evidence.used).collect()
    }

    fn was_learned(&self, feature: usize) -> bool {
        self.rounds
            .iter()
            .any(|round| round.learned.contains(&self.names[feature]))
    }

    fn named(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<String> {
        let wanted = (0..self.names.len()).filter(|&feature| is_wanted(feature));
        wanted.map(|feature| self.names[feature].clone()).collect()
    }

    /// The settings leave out any known σ, which would hold a run to the linear family.
    fn identify_settings(&self) -> Settings {
        let ProbeSettings {
            significance,
            test,
            policy,
            hidden,
            layers,
            seed,
            ..
        } = *self.settings;
        let mut settings = Settings {
            significance,
            test,
            policy,
            hidden,
            layers,
            seed,
            skips_policy: true,
            ..Settings::default()
        };
        if self.is_nonlinear {
            settings.policy = NETWORK;
        } else if policy == Policy::Auto && test == Test::Lr {
            settings.policy = linear_policy(self.action_kind());
        }
        settings
    }

    fn action_kind(&self) -> ActionKind {
        match self.environment.actions() {
            Actions::Continuous(..) => ActionKind::Continuous,
            _ => ActionKind::Discrete,
        }
    }

    /// Retrains, observes, and tests all undecided features.
    fn round(&mut self, omega: &[f64], target: Option<usize>) -> Result<Vec<Episode>> {
        self.monitor.check()?;
        self.agent.retrain(omega, self.random.seed())?;
        let episodes = self
            .agent
            .observe(omega, self.settings.episodes, self.random.seed())?;

        let mut policy = None;
        let warnings = match log_of(self.environment, &episodes).and_then(|log| self.test(log)) {
            Ok(report) => {
                policy = Some(report.policy);
                report.warnings
            }
            // An agent may take one action throughout, or finish too soon to be fitted.
            Err(Error::Input(cause)) => {
                let message = message!("Nothing could be tested: {cause}.");
                vec![Warning::new("few_rows", message).about("a lost round")]
            }
            Err(other) => return Err(other),
        };
        let number = self.rounds.len();
        self.warnings
            .extend(warnings.into_iter().map(|warning| (number, warning)));
        let discount = self.environment.discount();
        let returns = episodes
            .iter()
            .map(|episode| episode.discounted_return(discount));
        self.rounds.push(Round {
            omega: omega.to_vec(),
            target: target.map(|feature| self.names[feature].clone()),
            rows: episodes.iter().map(Episode::steps).sum(),
            mean_return: returns.sum::<f64>() / episodes.len().max(1) as f64,
            policy,
            learned: self
                .named(|feature| self.evidence[feature].used && !self.was_learned(feature)),
            undecided: self.named(|feature| !self.evidence[feature].used),
        });
        self.monitor.advance(1);
        Ok(episodes)
    }

    fn identify(&self, log: &Log, settings: &Settings) -> Result<Report> {
        self.engine.identify(log, settings, &self.monitor.silent())
    }

    /// Adds a round's evidence.
    fn test(&mut self, log: Log) -> Result<Report> {
        let mut settings = self.identify_settings();
        let mut report = self.identify(&log, &settings)?;
        if report.families.len() > 1 {
            self.switch_to_network()?;
        }
        if settings.policy == NETWORK || self.is_nonlinear {
            self.accumulate(&report);
            return Ok(report);
        }
        if report.has_misfit() && settings.policy == Policy::Auto {
            let message = "A check failed that no test made up for, so its evidence was left out. If it had \
                           too few steps for a network, observe more episodes.";
            report
                .warnings
                .push(Warning::new("poor_fit", message).about("a round left out"));
            return Ok(report);
        }
        if let Actions::Continuous(_, sigma) = self.environment.actions() {
            // Continuous actions that take a few whole values would otherwise be read as discrete.
            if sigma.is_some() || log.discrete && settings.policy == Policy::Auto {
                settings = Settings {
                    policy: linear_policy(ActionKind::Continuous),
                    sigma: sigma.into_iter().collect(),
                    hidden: None,
                    layers: None,
                    ..settings
                };
                report = self.identify(&log, &settings)?;
            }
        }
        self.accumulate(&report);
        if self.identify_settings().policy == Policy::Auto {
            self.linear_rounds.push(log);
        }
        Ok(report)
    }

    /// What linear tests have shown of a nonlinear agent may be false, so their rounds are tested
    /// again, and all later ones take a network from the start.
    fn switch_to_network(&mut self) -> Result<()> {
        self.is_nonlinear = true;
        self.evidence.fill(Accumulated::default());
        for log in std::mem::take(&mut self.linear_rounds) {
            match self.identify(&log, &self.identify_settings()) {
                Ok(report) => self.accumulate(&report),
                Err(Error::Input(_)) => {}
                Err(other) => return Err(other),
            }
        }
        let used = self.named(|feature| self.evidence[feature].used);
        self.rounds
            .iter_mut()
            .for_each(|round| round.learned.retain(|name| used.contains(name)));
        Ok(())
    }

    fn accumulate(&mut self, report: &Report) {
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
            let mut more = String::new();
            if advises_other_options(first) {
                more +=
                    " That advice is for `identify`, on such a log; a probe lacks those options.";
            }
            match &rounds[1..] {
                [] => {}
                [other] => more += &format!(" Likewise in round {other}."),
                others => {
                    let others = list(others.iter().map(usize::to_string));
                    more += &format!(" Likewise in rounds {others}.");
                }
            }
            let message = message!("In round {}: {}{more}", rounds[0], first.marked());
            Warning::new(&first.code, message)
        };
        Warning::gather(all).into_iter().map(with_rounds).collect()
    }
}

fn advises_other_options(warning: &Warning) -> bool {
    let of_a_probe = ["significance", "test", "policy", "hidden", "layers", "seed"];
    warning
        .marked()
        .fields()
        .any(|field| !of_a_probe.contains(&field))
}
