//! Critical values and p-values, in logarithms: levels go down to δ/2^d.

use super::mixture::ln_mixture_tail;
use super::tails::{ln_chi_square_tail, ln_normal_tail};

/// Below this a normal tail is 1 to every digit.
const MIN_Z: f64 = -40.0;
/// Nearly all the bits of a double, and the steps in which bisection would reach them.
const PRECISION: f64 = 1e-14;
const MAX_STEPS: usize = 60;

/// λ/`design_effect` against χ². To show an effect above ε, each critical value c becomes
/// (√c + √(2nε))², which bounds the noncentral quantile; `margin` is √(2nε).
#[derive(Debug, Clone, Copy)]
pub struct ChiSquare<'a> {
    pub design_effect: f64,
    pub margin: f64,
    /// If not empty, the df are shared equally among χ² variables with these weights.
    pub spectrum: &'a [f64],
}

impl ChiSquare<'_> {
    pub const PLAIN: Self = Self {
        design_effect: 1.0,
        margin: 0.0,
        spectrum: &[],
    };

    pub fn above_effect(min_effect: f64, rows: usize) -> Self {
        Self {
            margin: (2.0 * rows as f64 * min_effect).sqrt(),
            ..Self::PLAIN
        }
    }

    /// The critical value is infinite where there is nothing to test.
    pub fn critical(&self, df: usize, ln_level: f64) -> f64 {
        if df == 0 {
            return f64::INFINITY;
        }
        let quantile = crossing(|x| self.ln_tail(x, df), ln_level, 0.0);
        ((self.design_effect * quantile).sqrt() + self.margin).powi(2)
    }

    /// This is below a level's logarithm exactly when the statistic passes its critical value.
    pub fn ln_p(&self, statistic: f64, df: usize) -> f64 {
        let beyond_margin = (statistic.sqrt() - self.margin).max(0.0).powi(2);
        self.ln_tail(beyond_margin / self.design_effect, df)
    }

    fn ln_tail(&self, x: f64, df: usize) -> f64 {
        if self.spectrum.is_empty() || df == 0 {
            return ln_chi_square_tail(x, df);
        }
        ln_mixture_tail(self.spectrum, df as f64 / self.spectrum.len() as f64, x)
    }
}

/// The z above which a one-sided test rejects.
pub fn normal_critical(ln_level: f64) -> f64 {
    crossing(ln_normal_tail, ln_level, MIN_Z)
}

/// Where a falling function, searched upward from `low`, crosses `target`. The Illinois method takes
/// few steps, since the logarithm of a tail is nearly a line.
fn crossing(falling: impl Fn(f64) -> f64, target: f64, mut low: f64) -> f64 {
    let excess = |x: f64| falling(x) - target;
    let (mut high, mut at_low, mut at_high) = (1.0, excess(low), excess(1.0));
    while at_high > 0.0 {
        (low, at_low) = (high, at_high);
        high *= 2.0;
        at_high = excess(high);
    }
    let mut moved_low = None;
    for _ in 0..MAX_STEPS {
        if high - low <= PRECISION * high.abs() || at_high == 0.0 && at_low > 0.0 {
            break;
        }
        let secant = low + (high - low) * at_low / (at_low - at_high);
        let next = match low < secant && secant < high {
            true => secant,
            false => low.midpoint(high),
        };
        let at_next = excess(next);
        let is_low = at_next > 0.0;
        // An end that stays twice counts half, so that both close in.
        let weight = if moved_low.replace(is_low) == Some(is_low) {
            0.5
        } else {
            1.0
        };
        if is_low {
            (low, at_low, at_high) = (next, at_next, weight * at_high);
        } else {
            (high, at_high, at_low) = (next, at_next, weight * at_low);
        }
    }
    high
}

#[cfg(test)]
mod tests {
    use std::f64::consts::LN_2;

    use statrs::distribution::{ChiSquared, ContinuousCDF};

    use super::*;

    const PLAIN: ChiSquare = ChiSquare::PLAIN;

    #[test]
    fn tails_match_the_library_where_it_works_and_closed_forms_beyond() {
        for df in [1, 2, 3, 7, 50, 1500] {
            for ratio in [0.1, 0.9, 1.0, 1.01, 1.3, 1.9] {
                let x = ratio * (df as f64 + 2.0);
                let expected = ChiSquared::new(df as f64).unwrap().sf(x).ln();
                assert!(
                    (ln_chi_square_tail(x, df) - expected).abs() < 1e-8,
                    "{x} on {df}"
                );
            }
        }
        assert!((ln_chi_square_tail(1e6, 2) + 5e5).abs() < 1e-6);
        assert!((ln_chi_square_tail(4000.0, 4) - (2001f64.ln() - 2000.0)).abs() < 1e-9);
    }

    #[test]
    fn critical_values_invert_the_tails() {
        for ln_level in [-1e6, -700.0, -20.0, -4.6, -0.7, -0.1, -1e-3] {
            for df in [1, 2, 5, 40, 1500, 20_000] {
                let back = PLAIN.ln_p(PLAIN.critical(df, ln_level), df);
                assert!((back / ln_level - 1.0).abs() < 1e-6, "{ln_level} on {df}");
            }
            let back = ln_normal_tail(normal_critical(ln_level));
            assert!((back / ln_level - 1.0).abs() < 1e-6, "{ln_level}");
        }
    }

    #[test]
    fn critical_values_reach_tiny_levels() {
        let ln_level = 0.01f64.ln() - 512.0 * LN_2;
        assert!((PLAIN.critical(2, ln_level) + 2.0 * ln_level).abs() < 1e-8);
        assert!((PLAIN.critical(1, 0.05f64.ln()) - 3.841458820694124).abs() < 1e-8);
        assert!((normal_critical(0.025f64.ln()) - 1.959963984540054).abs() < 1e-8);
        let shifted = ChiSquare {
            margin: 3.0,
            ..PLAIN
        };
        assert!((shifted.critical(1, 0.05f64.ln()) - 4.959963984540054f64.powi(2)).abs() < 1e-7);
    }
}
