//! Upper tails in logarithms, which never underflow.

use std::f64::consts::LN_2;

use statrs::function::gamma::{gamma_ur, ln_gamma};

/// Below this the tail is 1 to every digit.
const NEGLIGIBLE_STATISTIC: f64 = 1e-100;

/// ln P(χ²(df) > x).
pub fn ln_chi_square_tail(x: f64, df: usize) -> f64 {
    let a = df as f64 / 2.0;
    let x = x / 2.0;
    if df == 0 || x < NEGLIGIBLE_STATISTIC {
        return 0.0;
    }
    if x < a + 1.0 {
        return gamma_ur(a, x).ln().min(0.0);
    }
    // Γ(a, x) = xᵃe⁻ˣ/(x + 1 − a − 1(1 − a)/(x + 3 − a − 2(2 − a)/…)), evaluated from the far end.
    let depth = 60 + (8.0 * a.sqrt()) as usize;
    let outward = |tail: f64, k: f64| k * (k - a) / (x + 2.0 * k + 1.0 - a - tail);
    let fraction = (1..=depth).rev().map(|k| k as f64).fold(0.0, outward);
    a * x.ln() - x - ln_gamma(a) - (x + 1.0 - a - fraction).ln()
}

/// ln P(Z > z).
pub fn ln_normal_tail(z: f64) -> f64 {
    let beyond = ln_chi_square_tail(z * z, 1) - LN_2;
    if z >= 0.0 {
        beyond
    } else {
        (-beyond.exp()).ln_1p()
    }
}
