//! A test that two estimates are equal, which holds with few clusters and many coefficients.
//!
//! The difference is whitened by its model-based covariance, and its squared length Q is then read
//! against the jackknife's (an ANOVA-type statistic; Brunner, Dette and Munk, 1997).

use statrs::distribution::{ContinuousCDF, FisherSnedecor};

use super::regression::Estimate;
use crate::base::chi_square::ChiSquare;
use crate::base::linalg::{Matrix, beside, eigen};
use crate::base::mixture::ln_mixture_tail;
use crate::base::triangular::{cross, times};

/// Box's approximation is too light in the tail, so a smaller p is worked out in full.
const ROUGH_P: f64 = 0.05;
/// A direction in which the ridge is more than this share of the information is not identified.
const RIDGE_SHARE: f64 = 0.01;
/// A residual deviation below this share of the action's is rounding.
const MIN_DEVIATION: f64 = 1e-5;
/// Up to this many columns are whitened together. Beyond that, each is scaled by itself.
const MAX_WHITENED: usize = 128;

/// One regression of each agent, with the same columns.
pub struct Contrast {
    pub estimates: [Estimate; 2],
    pub ridge: f64,
    /// A difference of up to this many residual standard deviations may be due to the policies'
    /// misfit.
    pub allowance: f64,
}

#[derive(Clone, Copy)]
pub struct Significance {
    pub ln_p: f64,
    /// This reads the statistic against χ², with the larger of the model's variance and the
    /// jackknife's. It follows the difference in nats, which few clusters do not cap.
    pub asymptotic_ln_p: f64,
}

impl Significance {
    /// Combines two tests by Bonferroni's correction.
    pub fn or(self, other: Self) -> Self {
        let least = |a: f64, b: f64| (a.min(b) + std::f64::consts::LN_2).min(0.0);
        Self {
            ln_p: least(self.ln_p, other.ln_p),
            asymptotic_ln_p: least(self.asymptotic_ln_p, other.asymptotic_ln_p),
        }
    }
}

/// The whitened difference, and each agent's influences on it as coefficients × clusters.
struct Whitened {
    difference: Vec<f64>,
    influences: [Matrix; 2],
    /// The variance that the allowance adds to each coefficient.
    allowed: Vec<f64>,
}

impl Contrast {
    fn whitened(&self, columns: &[usize], output: usize, whitening: &Matrix) -> Whitened {
        let [one, other] = &self.estimates;
        let deviation = (one.dispersions[output] + other.dispersions[output])
            .sqrt()
            .max(MIN_DEVIATION);
        let whitened = |all: &[&Matrix]| {
            let picked = Matrix::from_fn(columns.len(), all.len(), |at, index| {
                all[index][(columns[at], output)]
            });
            times(whitening, &picked) / deviation
        };
        let both = whitened(&[&one.coefficients, &other.coefficients]);
        let floor = (MIN_DEVIATION / deviation).max(self.allowance);
        Whitened {
            difference: (both.column(0) - both.column(1)).as_slice().to_vec(),
            influences: [one, other]
                .map(|estimate| whitened(&Vec::from_iter(&estimate.influences))),
            allowed: whitening
                .row_iter()
                .map(|row| row.norm_squared() * floor * floor)
                .collect(),
        }
    }

    /// Returns the whitening matrix, as identified directions × columns.
    fn whitening(&self, columns: &[usize]) -> Matrix {
        let [one, other] = self.estimates.each_ref().map(|estimate| {
            estimate
                .covariance
                .select_rows(columns)
                .select_columns(columns)
        });
        let (variances, directions) = match columns.len() {
            ..=MAX_WHITENED => eigen(one + other),
            size => ((one + other).diagonal(), Matrix::identity(size, size)),
        };
        let is_identified = |&direction: &usize| {
            variances[direction] > 0.0 && variances[direction] * self.ridge < RIDGE_SHARE
        };
        let kept = Vec::from_iter((0..columns.len()).filter(is_identified));
        Matrix::from_fn(kept.len(), columns.len(), |at, column| {
            directions[(column, kept[at])] / variances[kept[at]].sqrt()
        })
    }
}

/// Tests some columns of each contrast. Returns None if none is identified. All the contrasts
/// have the same clusters.
pub fn significance<'a>(
    tested: impl Iterator<Item = (&'a Contrast, Vec<usize>)>,
) -> Option<Significance> {
    let mut parts = Vec::new();
    for (contrast, columns) in tested.filter(|(_, columns)| !columns.is_empty()) {
        let whitening = contrast.whitening(&columns);
        let outputs =
            (0..contrast.estimates[0].dispersions.len()).filter(|_| whitening.nrows() > 0);
        parts.extend(outputs.map(|output| contrast.whitened(&columns, output, &whitening)));
    }
    parts.first()?;
    let statistic: f64 = parts
        .iter()
        .flat_map(|part| &part.difference)
        .map(|difference| difference * difference)
        .sum();
    let allowed: f64 = parts.iter().flat_map(|part| &part.allowed).sum();
    let of_agent = |agent: usize| {
        let each = Vec::from_iter(parts.iter().map(|part| part.influences[agent].transpose()));
        beside(&Vec::from_iter(&each)).transpose()
    };
    let influences = [0, 1].map(of_agent);
    let all = beside(&influences.each_ref());
    let variance = all.norm_squared();
    if !(variance > 0.0 && statistic.is_finite()) {
        return Some(Significance {
            ln_p: 0.0,
            asymptotic_ln_p: 0.0,
        });
    }
    // Satterthwaite's degrees of freedom, for the sum of the agents' variances.
    let noise: f64 = influences
        .iter()
        .map(|agent| agent.norm_squared().powi(2) / freedom(agent))
        .sum();
    let freedom = (variance * variance / noise).floor().max(1.0);
    let ratio = statistic / (variance + allowed);
    let df = all.nrows();
    // Whitening divides by the sum of the two dispersions, so the model's variance is at most ½.
    let asymptotic_ln_p = ChiSquare::PLAIN.ln_p((2.0 * statistic).min(ratio * df as f64), df);
    let with = |ln_p| {
        Some(Significance {
            ln_p,
            asymptotic_ln_p,
        })
    };
    let smaller = if all.nrows() < all.ncols() {
        all.transpose()
    } else {
        all
    };
    let gram = cross(&smaller, &smaller) / variance;
    let rough = FisherSnedecor::new(gram.norm_squared().recip(), freedom)
        .ok()?
        .sf(ratio);
    if rough > ROUGH_P {
        return with(rough.ln());
    }
    let mut weights = eigen(gram).0.as_slice().to_vec();
    weights.extend(std::iter::repeat_n(-ratio / freedom, freedom as usize));
    with(ln_mixture_tail(&weights, 1.0, 0.0).max(rough.ln()))
}

/// Returns one less than the number of clusters, or less if a few of them carry most of the
/// variance. Normal influences have Σψ⁴ = 3(Σψ²)²/(G + 2).
fn freedom(influences: &Matrix) -> f64 {
    let fourth: f64 = influences
        .column_iter()
        .map(|cluster| cluster.norm_squared().powi(2))
        .sum();
    let effective = 3.0 * influences.norm_squared().powi(2) / fourth - 2.0;
    effective.min(influences.ncols() as f64 - 1.0).max(1.0)
}
