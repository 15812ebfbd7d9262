//! The tail of a weighted sum of χ² variables, by a saddlepoint approximation.
//!
//! Its error is relative, about a tenth at worst and upward, however far out the tail lies.

use super::tails::ln_normal_tail;

/// The range searched for ln(1 − 2s·(the largest weight)), and the halvings of it.
const SEARCHED: [f64; 2] = [-60.0, 60.0];
const BISECTIONS: usize = 60;
/// Nearer to the mean than this, in deviations, the formula is 0/0.
const AT_THE_MEAN: f64 = 1e-3;

/// ln P(Σ wⱼ·χ²(df) > x). Below the mean it is only 0 if any weight is negative.
pub fn ln_mixture_tail(weights: &[f64], df: f64, x: f64) -> f64 {
    let largest = weights.iter().copied().fold(0.0, f64::max);
    let is_signed = weights.iter().any(|&weight| weight < 0.0);
    let mean = df * weights.iter().sum::<f64>();
    if largest <= 0.0 || x <= if is_signed { mean } else { 0.0 } {
        return 0.0;
    }
    // K(s) = −df/2·Σ ln(1 − 2s·wⱼ), and the saddlepoint has K′(s) = x.
    let sum = |gap: f64, term: fn(f64, f64) -> f64| {
        let factor = |weight: f64| 1.0 - weight / largest + weight / largest * gap;
        df * weights
            .iter()
            .map(|&weight| term(weight, factor(weight)))
            .sum::<f64>()
    };
    let [mut low, mut high] = SEARCHED;
    if is_signed {
        high = 0.0;
    }
    for _ in 0..BISECTIONS {
        let middle = low.midpoint(high);
        if sum(middle.exp(), |weight, factor| weight / factor) > x {
            low = middle;
        } else {
            high = middle;
        }
    }
    let gap = low.exp();
    let s = (1.0 - gap) / (2.0 * largest);
    let cumulant = sum(gap, |_, factor| -0.5 * factor.ln());
    let curvature = sum(gap, |weight, factor| 2.0 * (weight / factor).powi(2));
    let w = (2.0 * (s * x - cumulant)).max(0.0).sqrt().copysign(s);
    if w.abs() < AT_THE_MEAN {
        let third = sum(1.0, |weight, _| 8.0 * weight.powi(3));
        return ln_normal_tail(third / (6.0 * curvature.powf(1.5)));
    }
    // Barndorff-Nielsen's r*.
    ln_normal_tail(w + (s * curvature.sqrt() / w).ln() / w)
}

#[cfg(test)]
mod tests {
    use super::super::tails::ln_chi_square_tail;
    use super::*;

    #[test]
    fn equal_weights_give_chi_square_at_any_level() {
        for (count, df) in [(1, 1), (6, 1), (3, 40)] {
            for ratio in [0.2, 0.999, 1.0, 1.5, 4.0, 30.0, 500.0] {
                let x = ratio * (count * df) as f64;
                let got = ln_mixture_tail(&vec![2.0; count], df as f64, 2.0 * x);
                let exact = ln_chi_square_tail(x, count * df);
                assert!((-0.04..0.2).contains(&(got - exact)), "{got} for {exact}");
            }
        }
    }

    #[test]
    fn unequal_and_negative_weights_match_closed_forms() {
        // χ²(2) is exponential, so a·χ² + b·χ² has the tail (a·e^(−x/2a) − b·e^(−x/2b))/(a − b).
        // A negative b loses its second term.
        for x in [8.0f64, 30.0, 400.0] {
            let of_two = (3.0 * (-x / 6.0).exp() - (-x / 2.0).exp()) / 2.0;
            assert!((ln_mixture_tail(&[3.0, 1.0], 2.0, x) - of_two.ln()).abs() < 0.1);
            let signed = 0.75 * (-x / 6.0).exp();
            assert!((ln_mixture_tail(&[3.0, -1.0], 2.0, x) - signed.ln()).abs() < 0.1);
        }
    }
}
