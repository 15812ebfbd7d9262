//! Power analysis: how much longer a log would have to be, for a claim or for the gate.

use super::simplified::DropOne;
use crate::base::chi_square::ChiSquare;
use crate::inference::Evidence;

/// A test is close to its level if its p is within this factor of it, and below `CLOSE_P`.
const CLOSE_FACTOR: f64 = 25.0;
const CLOSE_P: f64 = 0.05;
/// This is the standard normal's 80th percentile, for a power of 80%.
const POWER_Z: f64 = 0.842;
/// No answer is worth more steps than this many times those of the log.
const LARGEST_FACTOR: f64 = 1e9;

/// The ln p below which a test is close to its level.
pub fn ln_close(ln_level: f64) -> f64 {
    (ln_level + CLOSE_FACTOR.ln()).min(CLOSE_P.ln())
}

/// Returns the factor by which the log must grow for a close test to have 80% power, if its effect
/// is as estimated.
///
/// The noncentrality of χ² grows with the steps. Its estimate is the statistic less its `df`.
pub fn growth_to_claim(ln_p: f64, ln_level: f64, df: usize) -> Option<f64> {
    if !(ln_level..ln_close(ln_level)).contains(&ln_p) {
        return None;
    }
    let [statistic, critical] =
        [ln_p, ln_level].map(|ln_tail| ChiSquare::PLAIN.critical(df, ln_tail));
    Some(((critical.sqrt() + POWER_Z).powi(2) - (df - 1) as f64) / (statistic - df as f64))
}

/// Returns the factor by which the log must grow for an unused unit's confidence interval to end
/// below the `least` effect that matters.
pub fn growth_to_bound(
    evidence: &dyn Evidence,
    unit: usize,
    test: &DropOne,
    least: f64,
) -> Option<f64> {
    let growths = std::iter::successors(Some(1.0), |growth| Some(growth * 1.02))
        .take_while(|&growth| growth < LARGEST_FACTOR);
    let growths = Vec::from_iter(growths);
    let is_too_wide =
        |&growth: &f64| evidence.likely_high(unit, &test.fit, test.ln_level, growth) >= least;
    match growths.partition_point(is_too_wide) {
        // This log would usually have done, so it was unlucky, or the unit has a slight effect.
        0 => Some(evidence.interval(unit, &test.fit, test.ln_level)[1] / least)
            .filter(|growth| growth.is_finite()),
        enough => growths.get(enough).copied(),
    }
}

/// The result is rounded up to two significant digits.
pub fn steps_after(growth: f64, steps: usize) -> usize {
    let wanted = (growth * steps as f64).ceil() as usize;
    wanted.next_multiple_of(10usize.pow(wanted.max(10).ilog10() - 1))
}
