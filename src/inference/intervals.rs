//! Confidence intervals for an effect, from the noncentral χ² distribution of λ.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::base::chi_square::{ChiSquare, normal_critical};

const BISECTIONS: usize = 50;
/// Within this many standard deviations of the mean, the saddlepoint correction is 0/0.
const AT_THE_MEAN: f64 = 1e-3;
/// Student's quantile is not computed for a smaller tail probability.
const MIN_TAIL: f64 = 1e-12;

/// λ is taken as scale·χ²(df·mean/scale, δ/scale), where δ is twice the effect on all the steps.
/// That has the right mean, and no less than the right variance.
#[derive(Debug, Clone, Copy)]
pub struct Scatter {
    /// The ratio of the score's variance to what the policy expects, averaged over all directions.
    pub mean: f64,
    /// An upper bound on that ratio in the direction of the effect.
    pub scale: f64,
}

impl Scatter {
    pub const PLAIN: Self = Self {
        mean: 1.0,
        scale: 1.0,
    };

    /// Returns the interval for δ. Each end errs with half the probability exp(`ln_level`).
    pub fn interval(self, statistic: f64, df: usize, ln_level: f64) -> [f64; 2] {
        if df == 0 {
            return [0.0; 2];
        }
        if self.scale.is_infinite() {
            return [0.0, f64::INFINITY];
        }
        let z = normal_critical(ln_level - std::f64::consts::LN_2);
        let x = statistic / self.scale;
        let freedom = df as f64 * self.mean / self.scale;
        // Bisection finds the √δ at which x lies this many standard deviations above its mean.
        let root_at = |deviations: f64| {
            let [mut low, mut high] = [0.0, x.sqrt() + 2.0 * z];
            for _ in 0..BISECTIONS {
                let middle = low.midpoint(high);
                if deviate(x, freedom, middle * middle) > deviations {
                    low = middle;
                } else {
                    high = middle;
                }
            }
            low
        };
        // The lower end must agree with the test of `--min-effect`, so that a used unit stays above
        // that effect.
        let by_test = x.sqrt() - ChiSquare::PLAIN.critical(df, ln_level).sqrt();
        // A λ that is small by chance must not prove more than a single zero would.
        [root_at(z).max(by_test), root_at(-z).max(z).max(x.sqrt())]
            .map(|root| self.scale * root * root)
    }
}

/// Returns the z that has the same tail as χ²(k, δ) at x, by Barndorff-Nielsen's r*.
///
/// With t = 1/(1 − 2s), the cumulant is K = k·ln(t)/2 + δ·s·t, and K′ = k·t + δ·t² = x.
fn deviate(x: f64, k: f64, delta: f64) -> f64 {
    let t = (2.0 * x / (k + (k * k + 4.0 * delta * x).sqrt())).max(f64::EPSILON);
    let s = 0.5 * (1.0 - t.recip());
    let cumulant = 0.5 * k * t.ln() + delta * s * t;
    let curvature = 2.0 * k * t * t + 4.0 * delta * t.powi(3);
    let w = (2.0 * (s * x - cumulant)).max(0.0).sqrt().copysign(s);
    if w.abs() < AT_THE_MEAN {
        w
    } else {
        w + (s * curvature.sqrt() / w).ln() / w
    }
}

/// Returns the one-sided critical value for a mean over this many clusters.
pub fn student_critical(clusters: usize, ln_level: f64) -> f64 {
    let student = StudentsT::new(0.0, 1.0, clusters as f64 - 1.0);
    student.map_or(f64::INFINITY, |law| {
        -law.inverse_cdf(ln_level.exp().max(MIN_TAIL))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ends solve scipy.stats.ncx2.cdf(λ, df, δ) = 1 − level/2 and level/2.
    #[test]
    fn intervals_invert_the_noncentral_law() {
        for (statistic, df, level, wanted) in [
            (446.0, 1, 0.05, [367.06, 532.63]),
            (2.0, 1, 0.005, [0.00, 17.82]),
            (30.0, 3, 0.01, [6.98, 62.43]),
            (8.0, 5, 0.001, [0.00, 31.59]),
            // The upper end would be 352.40, but the interval must hold the reported effect.
            (400.0, 200, 0.0001, [83.07, 400.0]),
            (1000000.0, 7, 0.01, [994848.98, 1005152.29]),
        ] {
            let got = Scatter::PLAIN.interval(statistic, df, f64::ln(level));
            for (got, wanted) in got.into_iter().zip(wanted) {
                assert!(
                    (got - wanted).abs() <= 0.02 * wanted + 0.1,
                    "{statistic}: {got}, not {wanted}"
                );
            }
        }
    }

    #[test]
    fn a_tiny_statistic_proves_no_more_than_zero_does() {
        for statistic in [0.0, 1e-9, 0.5] {
            let [low, high] = Scatter::PLAIN.interval(statistic, 20, 0.05f64.ln());
            assert!(
                low == 0.0 && (high - 3.8415).abs() < 1e-3,
                "{low} to {high}"
            );
        }
    }
}
