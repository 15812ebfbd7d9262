//! Adds up one feature's evidence over rounds.

use std::f64::consts::LN_10;

use crate::inference::ChiSquare;
use crate::{Report, UnitResult};

#[derive(Clone, Default)]
pub struct Accumulated {
    statistic: f64,
    df: usize,
    pub used: bool,
}

impl Accumulated {
    /// Adds a round's λ, less the small-sample biases that one test can bear but that would add up.
    pub fn add(&mut self, report: &Report, unit: &UnitResult, ln_level: f64) {
        if let Some(df) = unit.df.filter(|&df| df > 0) {
            // Going through the p-value makes a robust test's evidence add up as λ does.
            let statistic = ChiSquare::PLAIN.critical(df, unit.log10_p * LN_10);
            let unbiased = (statistic.sqrt() - report.panel_margin).max(0.0).powi(2);
            self.statistic += unbiased / report.inflation;
            self.df += df;
        }
        self.used = ChiSquare::PLAIN.ln_p(self.statistic, self.df) < ln_level;
    }
}
