//! The published experiments.

mod car;
mod configuration;
mod imitation;
mod minigolf;
mod plot;

pub use car::car;
pub use configuration::configuration;
pub use imitation::imitation;
pub use minigolf::minigolf;
pub use plot::Plot;
use rand::RngExt;
use rayon::prelude::*;

use crate::base::random::stream;
use crate::sim::Random;
use crate::{Monitor, Result};

/// A study's results in each form.
pub struct Study {
    pub text: String,
    pub json: serde_json::Value,
    pub plots: Vec<Plot>,
}

/// Independent repetitions.
pub struct Runs<'a> {
    pub count: usize,
    pub seed: u64,
    pub monitor: &'a Monitor,
}

impl Runs<'_> {
    /// For each case, the outcome of each run. A run gets the same random numbers in every case, so
    /// the cases are compared on the same agents.
    fn over<C: Sync, T: Send>(
        &self,
        cases: &[C],
        run: impl Fn(&C, Random) -> Result<T> + Sync,
    ) -> Result<Vec<Vec<T>>> {
        self.monitor
            .begin("runs finished:", Some((cases.len() * self.count) as u64));
        let one = |case: &C, index: usize| {
            self.monitor.check()?;
            let outcome = run(
                case,
                Random::new(stream(self.seed, &[index as u64]).random()),
            );
            self.monitor.advance(1);
            outcome
        };
        cases
            .par_iter()
            .with_max_len(1)
            .map(|case| {
                (0..self.count)
                    .into_par_iter()
                    .with_max_len(1)
                    .map(|index| one(case, index))
                    .collect()
            })
            .collect()
    }
}

/// A mean over runs, and the half-width of its 95% confidence interval.
#[derive(Debug, Clone, Copy)]
pub struct Estimate {
    pub mean: f64,
    pub margin: f64,
}

impl Estimate {
    fn of<T>(runs: &[T], value: impl Fn(&T) -> f64) -> Self {
        use statrs::distribution::{ContinuousCDF, StudentsT};
        let count = runs.len() as f64;
        let mean = runs.iter().map(&value).sum::<f64>() / count;
        let squares: f64 = runs.iter().map(|run| (value(run) - mean).powi(2)).sum();
        let margin = StudentsT::new(0.0, 1.0, count - 1.0).map_or(0.0, |t| {
            t.inverse_cdf(0.975) * (squares / (count * (count - 1.0))).sqrt()
        });
        Self { mean, margin }
    }
}

impl std::fmt::Display for Estimate {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let digits = out.precision().unwrap_or(3);
        write!(out, "{:.digits$} ± {:.digits$}", self.mean, self.margin)
    }
}
