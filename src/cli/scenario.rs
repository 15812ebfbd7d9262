//! The flags that set up a simulated agent, shared by `simulate` and `probe`.

use crate::Result;
use crate::base::error::refuse;
use crate::base::words;
use crate::sim::Random;
use crate::sim::domains::Domain;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Name {
    Gridworld,
    ContinuousGridworld,
    Minigolf,
    Car,
}

#[derive(clap::Args)]
pub struct Scenario {
    /// The environment
    #[arg(value_enum, value_name = "ENV")]
    pub environment: Name,
    /// The environment's parameters [default: as in the study]
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true)]
    omega: Vec<f64>,
    /// The features that the agent sees, by name or position [default: drawn from the seed]
    #[arg(long, value_delimiter = ',', value_name = "FEATURES")]
    sees: Vec<String>,
}

/// Evaluates an expression with `$domain` bound to the named environment.
macro_rules! with_domain {
    ($name:expr, $domain:ident => $body:expr) => {{
        use $crate::cli::scenario::Name;
        use $crate::sim::{Car, ContinuousGridworld, Gridworld, Minigolf};
        macro_rules! on {
            ($chosen:expr) => {{
                let $domain = &$chosen;
                $body
            }};
        }
        match $name {
            Name::Gridworld => on!(Gridworld),
            Name::ContinuousGridworld => on!(ContinuousGridworld),
            Name::Minigolf => on!(Minigolf),
            Name::Car => on!(Car),
        }
    }};
}
pub(super) use with_domain;

impl Scenario {
    /// Returns the features that the agent sees, and ω.
    pub fn resolve(
        &self,
        domain: &impl Domain,
        random: &mut Random,
    ) -> Result<(Vec<usize>, Vec<f64>)> {
        // Both are always drawn, so that giving one leaves the other as it was.
        let mut visible = domain.visible(random);
        let mut omega = domain.first_omega(random);
        if !self.sees.is_empty() {
            let names = domain.features();
            let positions = self.sees.iter().map(|typed| position(typed, &names));
            visible = positions.collect::<Result<_>>()?;
            visible.sort_unstable();
            visible.dedup();
        }
        if !self.omega.is_empty() {
            omega = self.omega.clone();
        }
        Ok((visible, omega))
    }
}

fn position(typed: &str, names: &[String]) -> Result<usize> {
    let is_meant = |&index: &usize| names[index] == typed || index.to_string() == typed;
    let Some(index) = (0..names.len()).find(is_meant) else {
        let hint = words::suggest(typed, names);
        refuse!(
            Usage,
            "--sees {typed}: no feature has that name or position. {hint}"
        );
    };
    Ok(index)
}

/// The episodes are limited because they are all held in memory.
pub fn check_episodes(episodes: usize) -> Result<()> {
    const MOST: usize = 100_000;
    if !(1..=MOST).contains(&episodes) {
        refuse!(Usage, "--episodes must be from 1 to {MOST}");
    }
    Ok(())
}
