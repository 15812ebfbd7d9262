//! The configure, retrain and retest loop.

use serde::Serialize;

use super::environment::{check_omega, random_omega};
use super::strategies::{coverage, gradient};
use super::{Actions, Agent, Configurable, Episode, Random, log_of};
use crate::base::error::refuse;
use crate::base::words::{count, list};
use crate::fit::Fit;
use crate::report::Table;
use crate::rules::Threshold;
use crate::{Error, Monitor, Report, Result, Settings, Test, UnitResult, Warning, identify};

/// Retrainings that the `gradient` strategy spends on one feature.
const ATTEMPTS: usize = 3;
const CHI_SQUARE: Threshold = Threshold::ChiSquare {
    design_effect: 1.0,
    margin: 0.0,
};

/// How the next ω is chosen.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Strategy {
    /// Never change the environment
    Fixed,
    /// Draw ω from its range each round, and retest every undecided feature
    Random,
    /// The paper's: for each undecided feature, make the policy gradient along it large
    Gradient,
    /// Each round, make all undecided features vary apart from the others, and retest them all
    Coverage,
}

/// Settings for [`probe`]. Start from `ProbeSettings::default()`.
#[derive(Debug, Clone, clap::Args)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct ProbeSettings {
    /// How the next ω is chosen
    #[arg(long, value_enum, default_value_t = Strategy::Coverage)]
    pub strategy: Strategy,
    /// Episodes observed in each round
    #[arg(long, default_value_t = 100)]
    pub episodes: usize,
    /// The most retrainings for `coverage` and `random`
    #[arg(long, default_value_t = 8)]
    pub rounds: usize,
    /// The accepted chance of any false claim, over all rounds
    #[arg(long, default_value_t = 0.01, allow_negative_numbers = true)]
    pub significance: f64,
    /// The test within each round
    #[arg(long, value_enum, default_value_t = Test::Auto)]
    pub test: Test,
    /// The same seed gives the same run
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
}

impl Default for ProbeSettings {
    fn default() -> Self {
        crate::options::defaults()
    }
}

/// One configuration, and what it showed.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Round {
    /// The configuration.
    pub omega: Vec<f64>,
    /// The feature that it was chosen for, under the `gradient` strategy.
    pub target: Option<String>,
    /// Steps observed.
    pub rows: usize,
    /// The mean discounted return of the episodes.
    pub mean_return: f64,
    /// Features first shown to be used.
    pub learned: Vec<String>,
    /// Features still without evidence.
    pub undecided: Vec<String>,
}

/// The outcome of [`probe`]. It displays as the text that `psi probe` prints.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Probe {
    /// The features that the agent was shown to see.
    pub identified: Vec<String>,
    /// How often it had to learn again.
    pub retrainings: usize,
    /// The starting configuration, and then one per retraining.
    pub rounds: Vec<Round>,
    /// Rounds that gave no evidence, or doubtful evidence.
    pub warnings: Vec<Warning>,
}

struct Prober<'a> {
    environment: &'a dyn Configurable,
    agent: &'a mut dyn Agent,
    settings: &'a ProbeSettings,
    monitor: &'a Monitor,
    names: Vec<String>,
    random: Random,
    /// Each feature's λ and df, added over the rounds that tested it.
    evidence: Vec<Fit>,
    used: Vec<bool>,
    rounds: Vec<Round>,
    warnings: Vec<Warning>,
}

/// Finds the features that `agent` can see, starting from the configuration `omega`.
///
/// Each ω depends only on earlier rounds, so the rounds' statistics add up to a χ². Each feature gets
/// an equal share of the significance, and spreads it over all the looks that it might get.
pub fn probe(
    environment: &dyn Configurable,
    agent: &mut dyn Agent,
    omega: &[f64],
    settings: &ProbeSettings,
    monitor: &Monitor,
) -> Result<Probe> {
    let (knobs, names) = (environment.knobs(), environment.features());
    check_omega(&knobs, omega)?;
    if settings.episodes == 0 || names.is_empty() {
        refuse!(
            Usage,
            "a probe needs at least one episode in each round, and one feature"
        );
    }
    let features = names.len();
    let mut prober = Prober {
        environment,
        agent,
        settings,
        monitor,
        names,
        random: Random::new(settings.seed),
        evidence: vec![Fit::NOTHING_DROPPED; features],
        used: vec![false; features],
        rounds: Vec::new(),
        warnings: Vec::new(),
    };
    prober.identify_settings().validate()?;
    let looks = match settings.strategy {
        Strategy::Fixed => 1,
        Strategy::Gradient => 1 + ATTEMPTS * features,
        Strategy::Random | Strategy::Coverage => settings.rounds.saturating_add(1),
    };
    monitor.begin("retraining and observing, round", None);
    // The gradient strategy may stop at any look, so it has no last one to favour.
    let share = |look: usize| {
        if settings.strategy == Strategy::Gradient {
            1.0 / looks as f64
        } else {
            favouring_last(look, looks)
        }
    };
    let first = prober.round(omega, None, share(0))?;
    if settings.strategy == Strategy::Gradient {
        for feature in 0..features {
            let (mut omega, mut episodes) = (omega.to_vec(), first.clone());
            for _ in 0..ATTEMPTS {
                if prober.used[feature] {
                    break;
                }
                omega = gradient::next_omega(environment, &omega, &episodes, feature)?;
                episodes = prober.round(&omega, Some(feature), share(prober.rounds.len()))?;
            }
        }
    } else {
        for look in 1..looks {
            if prober.used.iter().all(|&used| used) {
                break;
            }
            let tried: Vec<&[f64]> = prober.rounds.iter().map(|round| &round.omega[..]).collect();
            let omega = match settings.strategy {
                Strategy::Random => random_omega(&knobs, &mut prober.random),
                _ => coverage::next_omega(environment, &prober.used, &tried, &mut prober.random),
            };
            prober.round(&omega, None, share(look))?;
        }
    }
    Ok(Probe {
        identified: prober.named(|feature| prober.used[feature]),
        retrainings: prober.rounds.len() - 1,
        rounds: prober.rounds,
        warnings: prober.warnings,
    })
}

/// A round's λ for one feature, less the small-sample biases that would add up over rounds.
fn evidence(report: &Report, unit: &UnitResult) -> f64 {
    let Some(df) = unit.df.filter(|&df| df > 0) else {
        return 0.0;
    };
    // Going through the p-value makes a robust test's evidence add up as λ does.
    let statistic = CHI_SQUARE.critical(df, unit.log10_p * std::f64::consts::LN_10);
    (statistic.sqrt() - report.panel_margin).max(0.0).powi(2) / inflation(report)
}

/// Where few choices are in doubt, the mean of λ exceeds its df by a share that grows with the weights
/// per nat of that doubt. One test can bear this, but it adds up over rounds. The form is that of
/// Bartlett's correction, and the gridworld study checks its size.
fn inflation(report: &Report) -> f64 {
    if report.reference_action.is_none() {
        return 1.0;
    }
    let weights = report.weights.outputs.len()
        * (1 + report
            .weights
            .term_scales
            .iter()
            .filter(|&&scale| scale > 0.0)
            .count());
    1.0 + weights as f64 / (0.5 * weights as f64 - report.log_likelihood)
}

/// The last look has all the evidence, so it gets half of the significance.
fn favouring_last(look: usize, looks: usize) -> f64 {
    match looks - look {
        _ if looks == 1 => 1.0,
        1 => 0.5,
        _ => 0.5 / (looks - 1) as f64,
    }
}

impl Prober<'_> {
    fn named(&self, wanted: impl Fn(usize) -> bool) -> Vec<String> {
        (0..self.names.len())
            .filter(|&feature| wanted(feature))
            .map(|feature| self.names[feature].clone())
            .collect()
    }

    fn identify_settings(&self) -> Settings {
        let sigma = if let Actions::Continuous(_, Some(sigma)) = self.environment.actions() {
            vec![sigma]
        } else {
            Vec::new()
        };
        Settings {
            sigma,
            significance: self.settings.significance,
            test: self.settings.test,
            seed: self.settings.seed,
            ..Settings::default()
        }
    }

    /// Tests all undecided features, at `share` of each one's significance.
    fn round(&mut self, omega: &[f64], target: Option<usize>, share: f64) -> Result<Vec<Episode>> {
        self.monitor.check()?;
        self.agent.retrain(omega, self.random.seed())?;
        let episodes = self
            .agent
            .observe(omega, self.settings.episodes, self.random.seed())?;
        let (before, number) = (self.used.clone(), self.rounds.len());
        match log_of(self.environment, &episodes)
            .and_then(|log| identify(&log, &self.identify_settings(), &self.monitor.silent()))
        {
            Ok(report) => {
                let ln_level = (self.settings.significance * share / self.names.len() as f64).ln();
                for (feature, unit) in report
                    .units
                    .iter()
                    .enumerate()
                    .filter(|(feature, _)| !before[*feature])
                {
                    let total = &mut self.evidence[feature];
                    total.statistic += evidence(&report, unit);
                    total.df += unit.df.unwrap_or(0);
                    self.used[feature] = CHI_SQUARE.ln_p(total) < ln_level;
                }
                let doubts = report.warnings.into_iter().filter(|warning| {
                    ["poor_fit", "clipped_actions", "not_converged"]
                        .contains(&warning.code.as_str())
                });
                doubts.for_each(|warning| {
                    self.warn(
                        &warning.code,
                        format!("In round {number}: {}", warning.message),
                    )
                });
            }
            // An agent may take one action throughout, or finish too soon to be fitted.
            Err(Error::Input(cause)) => self.warn(
                "few_rows",
                format!("Round {number} gave no evidence: {cause}."),
            ),
            Err(other) => return Err(other),
        }
        self.rounds.push(Round {
            omega: omega.to_vec(),
            target: target.map(|feature| self.names[feature].clone()),
            rows: episodes.iter().map(Episode::steps).sum(),
            mean_return: episodes
                .iter()
                .map(|episode| episode.discounted_return(self.environment.discount()))
                .sum::<f64>()
                / episodes.len().max(1) as f64,
            learned: self.named(|feature| self.used[feature] && !before[feature]),
            undecided: self.named(|feature| !self.used[feature]),
        });
        self.monitor.advance(1);
        Ok(episodes)
    }

    fn warn(&mut self, code: &str, message: String) {
        if self.warnings.iter().all(|earlier| earlier.code != code) {
            self.warnings.push(Warning::new(code, message));
        }
    }
}

impl std::fmt::Display for Probe {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        for (number, round) in self.rounds.iter().enumerate() {
            let aim = round
                .target
                .as_ref()
                .map_or(String::new(), |target| format!(", aimed at {target}"));
            let mut facts = Table::new(["", "", ""]);
            let omega: Vec<String> = round
                .omega
                .iter()
                .map(|value| format!("{value:.2}"))
                .collect();
            for (label, fact) in [
                ("ω", omega.join(" ")),
                ("learned", list(&round.learned)),
                ("undecided", list(&round.undecided)),
            ] {
                facts.row([String::new(), label.into(), fact]);
            }
            write!(
                out,
                "Round {number}{aim}: {}, mean return {:.2}\n{facts}",
                count(round.rows, "step"),
                round.mean_return
            )?;
        }
        let answer = if self.identified.is_empty() {
            "there is no evidence that the agent sees any feature".into()
        } else {
            format!("the agent is shown to see {}", list(&self.identified))
        };
        writeln!(
            out,
            "\nAfter {}, {answer}.",
            count(self.retrainings, "retraining")
        )
    }
}
