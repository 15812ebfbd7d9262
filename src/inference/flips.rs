//! The standardised sign-flip score test, which assumes only that clusters are independent.
//!
//! For signs f, with S = Σ f·score and M = Σ f·leverage, T(f) = ‖S‖²/(1 − a)², where a is the mean
//! of MᵀM's diagonal. A flipped score loses variance to the other weights, and 1 − a is what is
//! left if errors are independent. Smooth errors lose more, so it divides S and not just S², as a
//! jackknife would. That can only raise p.
//!
//! Both ‖S‖² = fᵀKf and a = fᵀAf are quadratic forms, so a flip costs the same whatever the df.

use std::f64::consts::LN_2;

use rand::RngExt;

use crate::base::chi_square::ChiSquare;
use crate::base::linalg::Matrix;
use crate::base::mixture::ln_mixture_tail;
use crate::base::random::Random;
use crate::families::Scores;
use crate::{Monitor, Result};

/// Sampling stops once this many flips have reached the observed statistic (Besag and Clifford's
/// sequential p-value).
const ENOUGH: usize = 50;
/// Enough flips are drawn for this many to reach a statistic that lies exactly at the level.
const FLIPS_AT_THE_LEVEL: f64 = 20.0;
const MIN_FLIPS: usize = 2048;
const FLIPS_PER_BATCH: usize = 256;
/// This limit on flips × clusters² takes about a tenth of a second. A level that needs more uses
/// the normal approximation.
const MAX_PRODUCTS: usize = 1 << 29;
/// Signs exceed a threshold at most about this much more often than normals do (Pinelis, 2007).
const SIGNS_OVER_NORMALS: f64 = 3.2;
/// A flip that ties with the observed statistic must count, whatever the rounding.
const TIE: f64 = 1e-9;
/// A flip can leave a direction with no variance, and then it has no score either.
const MIN_VARIANCE: f64 = 1e-6;

/// Returns the number of clusters that gives a strong effect a fair chance of reaching the level.
/// With G of them the least p is 2^(1 − G), or that of χ²(1) at G where the flips are too many to
/// draw.
pub fn clusters_needed(level: f64) -> usize {
    let for_flips = 1 + (4.0 / level).log2().ceil() as usize;
    if flips_for(level, for_flips).is_some() {
        return for_flips;
    }
    ChiSquare::PLAIN.critical(1, (level / 4.0).ln()).ceil() as usize
}

/// Returns the number of flips to draw, or None if they would take too long.
fn flips_for(level: f64, clusters: usize) -> Option<usize> {
    let wanted = ((FLIPS_AT_THE_LEVEL / level) as usize).max(MIN_FLIPS);
    (wanted <= MAX_PRODUCTS / clusters.pow(2)).then_some(wanted)
}

/// The quadratic forms K and A.
pub struct Forms {
    scores: Matrix,
    leverage: Matrix,
}

impl Forms {
    /// All the `parts` are flipped by the same signs.
    pub fn new(parts: &[Scores], clusters: usize) -> Self {
        let mut scores = Matrix::zeros(clusters, clusters);
        let mut leverage = scores.clone();
        let df: usize = parts.iter().map(Scores::df).sum();
        for part in parts.iter().filter(|part| part.df() > 0) {
            let [of_scores, of_leverage] = part.products(clusters);
            scores += of_scores;
            leverage += of_leverage / df as f64;
        }
        Self { scores, leverage }
    }

    /// Returns ln p, resolved as finely as `level` needs.
    pub fn test(&self, level: f64, mut random: Random, monitor: &Monitor) -> Result<f64> {
        let clusters = self.scores.nrows();
        let observed = self.statistics(&Matrix::repeat(clusters, 1, 1.0))[0] * (1.0 - TIE);
        if !observed.is_normal() {
            return Ok(0.0);
        }
        let wanted = flips_for(level, clusters);
        // Opposite signs give the same statistic, so the last cluster's can stay fixed.
        let distinct = 2usize.saturating_pow(clusters as u32 - 1);
        let flips = distinct.min(wanted.unwrap_or(MIN_FLIPS));
        let tries_all = flips == distinct;
        let mut normal_tail = None;
        let mut drawn = 0;
        let mut reached = 0;
        while drawn < flips {
            monitor.check()?;
            let bits = |flip: usize| {
                if tries_all {
                    (drawn + flip) as u64
                } else {
                    random.random()
                }
            };
            let signs = signs(clusters, (flips - drawn).min(FLIPS_PER_BATCH), bits);
            for statistic in self.statistics(&signs) {
                drawn += 1;
                reached += usize::from(statistic >= observed);
                if reached == ENOUGH && !tries_all {
                    return Ok((reached as f64 / drawn as f64).ln());
                }
            }
            if reached == 0 && !tries_all {
                let tail = *normal_tail.get_or_insert_with(|| self.normal_tail(observed));
                if tail < (level / SIGNS_OVER_NORMALS).ln() {
                    return Ok(tail);
                }
            }
        }
        if wanted.is_none() && !tries_all {
            return Ok(normal_tail.unwrap_or_else(|| self.normal_tail(observed)));
        }
        // The observed signs count as one of the flips.
        let observed_flips = usize::from(!tries_all);
        Ok(((reached + observed_flips).max(1) as f64 / (drawn + observed_flips) as f64).ln())
    }

    /// Computes T for each column of signs.
    fn statistics(&self, signs: &Matrix) -> Vec<f64> {
        let [squares, lost] = [&self.scores, &self.leverage].map(|form| form * signs);
        let of_flip = |flip: usize| {
            let signs = signs.column(flip);
            let variance = (1.0 - signs.dot(&lost.column(flip))).max(MIN_VARIANCE);
            signs.dot(&squares.column(flip)) / (variance * variance)
        };
        (0..signs.ncols()).map(of_flip).collect()
    }

    /// Returns ln P(T ≥ t) with normal variables in place of the signs, since their tails are
    /// heavier.
    ///
    /// (1 − a)² lies above its tangent at ā = tr A, so T ≥ t implies
    /// fᵀ(K + 2t(1 − ā)·A)f ≥ t(1 − ā²). The diagonal adds the same whatever the signs.
    fn normal_tail(&self, t: f64) -> f64 {
        let lost = self.leverage.trace().min(1.0);
        let mut form = &self.scores / t + &self.leverage * (2.0 * (1.0 - lost));
        let threshold = 1.0 - lost * lost - form.trace();
        form.fill_diagonal(0.0);
        let tail = ln_mixture_tail(form.symmetric_eigenvalues().as_slice(), 1.0, threshold);
        tail.max((1.0 - form.nrows() as f64) * LN_2)
    }
}

/// Returns a matrix of clusters × flips. `bits` gives a flip's next 64 signs.
fn signs(clusters: usize, flips: usize, mut bits: impl FnMut(usize) -> u64) -> Matrix {
    let mut word = 0;
    Matrix::from_fn(clusters, flips, |cluster, flip| {
        if cluster % 64 == 0 {
            word = bits(flip);
        }
        1.0 - 2.0 * (word >> (cluster % 64) & 1) as f64
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::{normal, stream};

    #[test]
    fn the_normal_tail_bounds_that_of_all_the_flips() {
        const CLUSTERS: usize = 15;
        let every_flip = signs(CLUSTERS, 1 << (CLUSTERS - 1), |flip| flip as u64);
        for seed in 0..30 {
            let mut random = stream(seed, &[]);
            let df = [1, 3, 40][seed as usize % 3];
            let mut draw = |rows| Matrix::from_fn(rows, CLUSTERS, |_, _| normal(&mut random));
            let [sums, leverage] = [draw(df), draw(8) * 0.005 * (seed % 7) as f64];
            let forms = Forms {
                scores: sums.transpose() * sums,
                leverage: leverage.transpose() * leverage,
            };
            let mut statistics = forms.statistics(&every_flip);
            statistics.sort_by(|a, b| b.total_cmp(a));
            for rank in [2, 16, 160] {
                let exact = (rank as f64 / statistics.len() as f64).ln();
                let bound = forms.normal_tail(statistics[rank - 1]);
                assert!((exact - 0.2..-2.0).contains(&bound), "{bound} for {exact}");
            }
        }
    }
}
