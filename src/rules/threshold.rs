//! Critical values and p-values, in logarithms: levels go down to δ/2^d.

use std::f64::consts::LN_2;

use statrs::function::gamma::{gamma_ur, ln_gamma};

use crate::fit::Fit;

/// ln P(χ²(df) > x).
fn ln_chi_square_tail(x: f64, df: usize) -> f64 {
    let (a, x) = (df as f64 / 2.0, x / 2.0);
    if df == 0 || x < 1e-100 {
        return 0.0;
    } else if x < a + 1.0 {
        return gamma_ur(a, x).ln().min(0.0);
    }
    // Γ(a, x) = xᵃe⁻ˣ/(x + 1 − a − 1(1 − a)/(x + 3 − a − 2(2 − a)/…)), evaluated from the far end.
    let depth = 60 + (8.0 * a.sqrt()) as usize;
    let fraction = (1..=depth)
        .rev()
        .map(|k| k as f64)
        .fold(0.0, |tail, k| k * (k - a) / (x + 2.0 * k + 1.0 - a - tail));
    a * x.ln() - x - ln_gamma(a) - (x + 1.0 - a - fraction).ln()
}

fn ln_normal_tail(z: f64) -> f64 {
    let beyond = ln_chi_square_tail(z * z, 1) - LN_2;
    if z >= 0.0 {
        beyond
    } else {
        (-beyond.exp()).ln_1p()
    }
}

/// Where a falling function, searched upward from `low`, crosses `target`.
fn crossing(falling: impl Fn(f64) -> f64, target: f64, mut low: f64) -> f64 {
    let mut high = 1.0;
    while falling(high) > target {
        (low, high) = (high, 2.0 * high);
    }
    for _ in 0..50 {
        let middle = low.midpoint(high);
        if falling(middle) > target {
            low = middle
        } else {
            high = middle
        }
    }
    high
}

/// How statistics are judged.
#[derive(Debug, Clone, Copy)]
pub enum Threshold {
    /// λ/`design_effect` against χ². To show an effect above ε, each critical value c becomes
    /// (√c + √(2nε))², which bounds the noncentral quantile; `margin` is √(2nε).
    ChiSquare { design_effect: f64, margin: f64 },
    /// z, one-sided.
    Normal,
}

impl Threshold {
    /// Infinite where there is nothing to test.
    pub fn critical(&self, df: usize, ln_level: f64) -> f64 {
        match *self {
            _ if df == 0 => f64::INFINITY,
            Self::ChiSquare {
                design_effect,
                margin,
            } => ((design_effect * crossing(|x| ln_chi_square_tail(x, df), ln_level, 0.0)).sqrt()
                + margin)
                .powi(2),
            Self::Normal => crossing(ln_normal_tail, ln_level, -40.0),
        }
    }

    /// Below `ln_level` exactly when the statistic passes its critical value.
    pub fn ln_p(&self, fit: &Fit) -> f64 {
        match *self {
            _ if fit.df == 0 || !fit.converged => 0.0,
            Self::ChiSquare {
                design_effect,
                margin,
            } => ln_chi_square_tail(
                (fit.statistic.sqrt() - margin).max(0.0).powi(2) / design_effect,
                fit.df,
            ),
            Self::Normal => ln_normal_tail(fit.statistic),
        }
    }
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{ChiSquared, ContinuousCDF};

    use super::*;

    const PLAIN: Threshold = Threshold::ChiSquare {
        design_effect: 1.0,
        margin: 0.0,
    };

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
    fn critical_values_reach_tiny_levels() {
        let ln_level = 0.01f64.ln() - 512.0 * LN_2;
        assert!((PLAIN.critical(2, ln_level) + 2.0 * ln_level).abs() < 1e-8);
        assert!((PLAIN.critical(1, 0.05f64.ln()) - 3.841458820694124).abs() < 1e-8);
        assert!((Threshold::Normal.critical(1, 0.025f64.ln()) - 1.959963984540054).abs() < 1e-8);
        let shifted = Threshold::ChiSquare {
            design_effect: 1.0,
            margin: 3.0,
        };
        assert!((shifted.critical(1, 0.05f64.ln()) - 4.959963984540054f64.powi(2)).abs() < 1e-7);
    }
}
