//! The likelihood-ratio test of λ against χ², which assumes that steps are independent given their
//! states.

use super::evidence::{Evidence, Procedure, Request, TestDescription};
use super::intervals::Scatter;
use crate::Result;
use crate::base::chi_square::ChiSquare;
use crate::compute::Precision;
use crate::design::{Dataset, Subset};
use crate::diagnostics::Finding;
use crate::families::{Fit, Fitted};

pub struct LikelihoodRatio(pub Request);

impl Procedure for LikelihoodRatio {
    fn examine<'a>(
        &self,
        data: &'a Dataset,
        fitted: &'a dyn Fitted,
        _: &[Finding],
    ) -> Result<Box<dyn Evidence + 'a>> {
        let threshold = ChiSquare::above_effect(self.0.min_effect, data.rows());
        Ok(Box::new(Ratios { fitted, threshold }))
    }
}

struct Ratios<'a> {
    fitted: &'a dyn Fitted,
    threshold: ChiSquare<'a>,
}

impl Evidence for Ratios<'_> {
    fn measure(&self, subsets: &[Subset], precision: Precision) -> Result<Vec<Fit>> {
        self.fitted.fit(subsets, precision)
    }

    fn unit_ln_p(&self, _unit: usize, fit: &Fit) -> f64 {
        self.threshold.ln_p(fit.statistic, fit.df)
    }

    fn interval(&self, _unit: usize, fit: &Fit, ln_level: f64) -> [f64; 2] {
        let steps = self.fitted.summary().rows_used as f64;
        Scatter::PLAIN
            .interval(fit.statistic, fit.df, ln_level)
            .map(|end| end / (2.0 * steps))
    }

    fn subset_ln_p(&self, _: &Subset, fit: &Fit, _: f64) -> Result<f64> {
        Ok(self.threshold.ln_p(fit.statistic, fit.df))
    }

    fn unit_critical(&self, df: usize, ln_level: f64) -> f64 {
        self.threshold.critical(df, ln_level)
    }

    fn describe(&self) -> TestDescription {
        TestDescription::LIKELIHOOD_RATIO
    }
}
