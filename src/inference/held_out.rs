//! Compares each subset with the full policy on clusters that neither has seen.
//!
//! χ² is not calibrated for a policy that is trained and not solved. Here the statistic is a z,
//! whose standard error takes in both the scatter between clusters and the luck of training.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use super::checks::Checks;
use super::evidence::{Caveat, Evidence, Procedure, Request, TestDescription};
use super::threshold::{ln_normal_tail, normal_critical};
use crate::base::error::refuse;
use crate::compute::Precision;
use crate::design::{Dataset, Subset};
use crate::families::{Comparison, Fit, Fitted, HeldOut};
use crate::{Result, Test};

/// Keeps z finite for two policies that agree on every cluster.
const LEAST_STANDARD_ERROR: f64 = 1e-9;
const LEAST_TAIL: f64 = 1e-300;

pub struct HeldOutTest(pub Request);

impl Procedure for HeldOutTest {
    fn holds_out(&self) -> bool {
        true
    }

    fn allows_pruning(&self) -> bool {
        false
    }

    fn examine<'a>(
        &self,
        _: &Dataset,
        fitted: &'a dyn Fitted,
        _: Option<&Checks>,
    ) -> Result<Box<dyn Evidence + 'a>> {
        let Some(held_out) = fitted.held_out() else {
            refuse!(
                Usage,
                "this policy cannot be compared on held-out rows; use --test lr"
            );
        };
        Ok(Box::new(Comparisons {
            held_out,
            cluster_rows: held_out.cluster_rows(),
            request: self.0,
        }))
    }
}

struct Comparisons<'a> {
    held_out: &'a dyn HeldOut,
    cluster_rows: Vec<usize>,
    request: Request,
}

impl Comparisons<'_> {
    /// The mean loss per held-out step, and its z against the least effect of interest.
    fn judge(
        &self,
        Comparison {
            losses,
            luck,
            df,
            converged,
        }: Comparison,
    ) -> Fit {
        if df == 0 {
            return Fit::NOTHING_DROPPED;
        }
        let clusters = losses.len() as f64;
        let rows = self.cluster_rows.iter().sum::<usize>() as f64;
        let effect = losses.iter().sum::<f64>() / rows;
        let squared_deviation =
            |(loss, &size): (&f64, &usize)| (loss - effect * size as f64).powi(2);
        let scatter: f64 = losses
            .iter()
            .zip(&self.cluster_rows)
            .map(squared_deviation)
            .sum();
        let variance = scatter * clusters / (clusters - 1.0) / (rows * rows) + luck * luck;
        let t = (effect - self.request.min_effect) / variance.sqrt().max(LEAST_STANDARD_ERROR);
        // The variance comes from a few clusters, so t is moved to the z with the same tail.
        let tail =
            StudentsT::new(0.0, 1.0, clusters - 1.0).map_or(0.5, |student| student.sf(t.abs()));
        let statistic = -Normal::standard().inverse_cdf(tail.clamp(LEAST_TAIL, 0.5)) * t.signum();
        Fit {
            statistic,
            effect,
            df,
            converged,
        }
    }
}

impl Evidence for Comparisons<'_> {
    fn measure(&self, subsets: &[Subset], _: Precision) -> Result<Vec<Fit>> {
        let comparisons = self.held_out.compare(subsets)?.into_iter();
        Ok(comparisons
            .map(|comparison| self.judge(comparison))
            .collect())
    }

    fn unit_ln_p(&self, _unit: usize, fit: &Fit) -> f64 {
        ln_normal_tail(fit.statistic)
    }

    fn unit_critical(&self, df: usize, ln_level: f64) -> f64 {
        if df == 0 {
            f64::INFINITY
        } else {
            normal_critical(ln_level)
        }
    }

    fn describe(&self) -> TestDescription {
        let asked = self.request.test;
        TestDescription {
            name: "held_out",
            phrase: "held-out comparison",
            symbol: "z",
            has_df: false,
            clusters: None,
            caveat: (asked != Test::Auto).then_some(Caveat::InPlaceOf(asked)),
        }
    }
}
