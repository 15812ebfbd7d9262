//! Repeats a study's cases in parallel, and summarises the runs with Student's t intervals.

use rand::RngExt;
use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::base::random::stream;
use crate::sim::Random;
use crate::{Monitor, Result};

/// Independent repetitions.
pub struct Runs<'a> {
    pub count: usize,
    pub seed: u64,
    pub monitor: &'a Monitor,
}

impl Runs<'_> {
    /// Returns the outcomes as `[case][run]`. A run gets the same random numbers in every case, so
    /// the cases are compared on the same agents.
    pub(super) fn over<C: Sync, T: Send>(
        &self,
        cases: &[C],
        run: impl Fn(&C, Random) -> Result<T> + Sync,
    ) -> Result<Vec<Vec<T>>> {
        let total = cases.len() * self.count;
        self.monitor.begin("runs finished:", Some(total as u64));
        let one = |case: &C, index: usize| {
            self.monitor.check()?;
            let seed = stream(self.seed, &[index as u64]).random();
            let outcome = run(case, Random::new(seed));
            self.monitor.advance(1);
            outcome
        };
        let of_case = |case: &C| {
            let indices = (0..self.count).into_par_iter().with_max_len(1);
            indices.map(|index| one(case, index)).collect()
        };
        cases.par_iter().with_max_len(1).map(of_case).collect()
    }
}

/// The upper end of a two-sided 95% interval.
const UPPER_QUANTILE: f64 = 0.975;

/// A mean over runs, and the half-width of its 95% confidence interval.
#[derive(Debug, Clone, Copy)]
pub struct Estimate {
    pub mean: f64,
    pub margin: f64,
}

impl Estimate {
    pub fn of<T>(runs: &[T], value: impl Fn(&T) -> f64) -> Self {
        let count = runs.len() as f64;
        let mean = runs.iter().map(&value).sum::<f64>() / count;
        let squares: f64 = runs.iter().map(|run| (value(run) - mean).powi(2)).sum();
        let standard_error = (squares / (count * (count - 1.0))).sqrt();
        // A single run has no degrees of freedom, and is given no margin.
        let margin = StudentsT::new(0.0, 1.0, count - 1.0)
            .map_or(0.0, |t| t.inverse_cdf(UPPER_QUANTILE) * standard_error);
        Self { mean, margin }
    }
}

impl std::fmt::Display for Estimate {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let digits = out.precision().unwrap_or(3);
        write!(out, "{:.digits$} ± {:.digits$}", self.mean, self.margin)
    }
}
