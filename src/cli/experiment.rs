//! `psi experiment` reruns one of the paper's studies.

use std::path::PathBuf;

use super::output::Output;
use super::scenario::check_episodes;
use crate::base::error::refuse;
use crate::data::{Destination, Written};
use crate::sim::{ContinuousGridworld, Gridworld, Strategy};
use crate::studies::{self, Plot, Runs};
use crate::{Error, Monitor, Result, Test};

#[derive(clap::Args)]
pub struct Experiment {
    /// The study
    #[arg(value_enum)]
    name: Name,
    /// Independent runs
    #[arg(long, default_value_t = 25, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    runs: u32,
    /// The same seed gives the same results, on any number of threads
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Episodes per test, as a comma list [default: as published]
    #[arg(long, value_delimiter = ',')]
    episodes: Vec<usize>,
    /// Strategies to compare in the gridworlds
    #[arg(
        long,
        value_enum,
        value_delimiter = ',',
        default_value = "fixed,random,gradient,coverage",
        hide_possible_values = true
    )]
    strategies: Vec<Strategy>,
    /// For the car: `lr` is the paper's in-sample test, and `auto` tests on held-out episodes
    #[arg(long, value_enum, default_value_t = Test::Lr, hide_possible_values = true)]
    test: Test,
    /// Draw the results, with 95% confidence bands
    #[arg(long, value_name = "F.svg")]
    svg: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Name {
    Gridworld,
    ContinuousGridworld,
    Imitation,
    Minigolf,
    Car,
}

impl Experiment {
    pub(super) fn run(self, monitor: &Monitor) -> Result<Output> {
        let published: &[usize] = match self.name {
            Name::Gridworld => &[10, 30, 100, 300, 1000],
            Name::ContinuousGridworld => &[30],
            Name::Imitation => &[10, 100, 1000],
            Name::Minigolf | Name::Car => &[100],
        };
        let sizes = if self.episodes.is_empty() {
            published
        } else {
            &self.episodes
        };
        for &episodes in sizes {
            check_episodes(episodes)?;
        }
        let drawing = match &self.svg {
            Some(path) => Some((path, Destination::new::<PathBuf>(path, Written::Plot, &[])?)),
            None => None,
        };
        let runs = Runs {
            count: self.runs as usize,
            seed: self.seed,
            monitor,
        };
        let study = match self.name {
            Name::Gridworld => studies::configuration(&Gridworld, sizes, &self.strategies, &runs),
            Name::ContinuousGridworld => {
                studies::configuration(&ContinuousGridworld, sizes, &self.strategies, &runs)
            }
            Name::Imitation => studies::imitation(sizes, &runs),
            Name::Minigolf if sizes.len() > 1 => {
                refuse!(Usage, "the minigolf study takes one number of --episodes")
            }
            Name::Minigolf => studies::minigolf(sizes[0], &runs),
            Name::Car => studies::car(sizes, self.test, &runs),
        }?;
        if let Some((path, destination)) = drawing {
            let svg =
                Plot::svg(&study.plots).map_err(|cause| Error::file_of_kind(path, None, cause))?;
            destination.write_text(&svg)?;
        }
        let legend = format!("Means of {} runs, ± their 95% confidence.", self.runs);
        let mut output = Output::new(format!("{}\n{legend}\n", study.text), study.json);
        output.json["runs"] = self.runs.into();
        output.json["seed"] = self.seed.into();
        Ok(output)
    }
}
