//! Adds up one feature's evidence over rounds.

use std::f64::consts::LN_10;

use crate::base::chi_square::ChiSquare;
use crate::{Report, UnitResult, Verdict};

#[derive(Clone, Default)]
pub struct Accumulated {
    statistic: f64,
    df: usize,
    pub used: bool,
}

impl Accumulated {
    /// Adds a round's λ, less the small-sample biases that one test can bear but that would add up.
    pub fn add(&mut self, report: &Report, unit: &UnitResult, ln_level: f64) {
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
