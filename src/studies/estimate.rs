//! Means over runs, with their uncertainty.

use statrs::distribution::{ContinuousCDF, StudentsT};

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
