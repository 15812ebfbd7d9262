//! The standardised sign-flip score test, which assumes only that clusters are independent.
//!
//! For signs f, with S = Σ f·score and M = Σ f·leverage, T(f) = ‖(I − MᵀM)⁻¹S‖². A flipped score
//! loses variance to the other weights, and I − MᵀM is what is left if errors are independent.
//! Smooth errors lose more, so it divides S and not just S², as a jackknife would. That can only
//! raise p.

use nalgebra::DVectorView;
use rand::RngExt;

use crate::base::linalg::{Matrix, dot};
use crate::base::random::Random;
use crate::families::Scores;
use crate::{Monitor, Result};

/// Drawing stops at this many flips that reach the observed statistic, as Besag and Clifford
/// propose.
const ENOUGH: usize = 50;
/// So many flips are drawn that this many would reach a statistic right at the level.
const FLIPS_AT_THE_LEVEL: f64 = 20.0;
const LEAST_FLIPS: f64 = 2000.0;
const FLIPS_PER_BATCH: usize = 256;
/// A flip that ties with the observed statistic must count, whatever the rounding.
const TIE: f64 = 1e-9;
/// A flip can leave a direction with no variance, and then it has no score either.
const LEAST_VARIANCE: f64 = 1e-6;

/// Clusters that give a strong effect a fair chance of reaching the level.
/// With G of them, the least p is 2^(1 − G).
pub fn clusters_needed(level: f64) -> usize {
    1 + (4.0 / level).log2().ceil() as usize
}

/// One of a unit's [`Scores`], with a column per cluster.
struct Part {
    directions: usize,
    sums: Matrix,
    leverage: Matrix,
}

/// ln p for one unit, whose `parts` share their signs.
pub fn flip_test(
    parts: &[Scores],
    clusters: usize,
    level: f64,
    mut random: Random,
    monitor: &Monitor,
) -> Result<f64> {
    let part = |scores: &Scores| {
        let [sums, leverage] = scores.by_cluster(clusters);
        Part {
            directions: scores.directions(),
            sums,
            leverage,
        }
    };
    let parts: Vec<Part> = parts
        .iter()
        .filter(|scores| scores.directions() > 0)
        .map(part)
        .collect();
    let observed = statistics(&parts, &Matrix::repeat(clusters, 1, 1.0))[0] * (1.0 - TIE);
    let wanted = (FLIPS_AT_THE_LEVEL / level).max(LEAST_FLIPS) as usize;
    // Opposite signs give the same statistic, so the last cluster's can stay fixed.
    let distinct = 1usize
        .checked_shl(clusters as u32 - 1)
        .unwrap_or(usize::MAX);
    let tries_all = distinct <= wanted;
    let flips = distinct.min(wanted);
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
        for statistic in statistics(&parts, &signs) {
            drawn += 1;
            reached += usize::from(statistic >= observed);
            if reached == ENOUGH && !tries_all {
                return Ok((reached as f64 / drawn as f64).ln());
            }
        }
    }
    // The observed signs count as one of the flips.
    let own = usize::from(!tries_all);
    Ok(((reached + own).max(1) as f64 / (drawn + own) as f64).ln())
}

/// clusters × flips. `bits` gives a flip's next 64 signs.
fn signs(clusters: usize, flips: usize, mut bits: impl FnMut(usize) -> u64) -> Matrix {
    let mut word = 0;
    Matrix::from_fn(clusters, flips, |cluster, flip| {
        if cluster % 64 == 0 {
            word = bits(flip);
        }
        1.0 - 2.0 * (word >> (cluster % 64) & 1) as f64
    })
}

/// T for each column of signs.
fn statistics(parts: &[Part], signs: &Matrix) -> Vec<f64> {
    let mut totals = vec![0.0; signs.ncols()];
    for part in parts {
        let sums = &part.sums * signs;
        let leverage = &part.leverage * signs;
        let each_sum = sums.as_slice().chunks_exact(sums.nrows());
        let each_leverage = leverage.as_slice().chunks_exact(leverage.nrows());
        let mut scratch = vec![0.0; part.directions * (part.directions + 1)];
        for (total, (sums, leverage)) in totals.iter_mut().zip(each_sum.zip(each_leverage)) {
            *total += standardised(sums, leverage, part.directions, &mut scratch);
        }
    }
    totals
}

/// Σ over outputs of ‖(I − MᵀM)⁻¹s‖², by a Cholesky factor in `scratch`. This runs once per flip,
/// so it allocates nothing.
fn standardised(sums: &[f64], leverage: &[f64], directions: usize, scratch: &mut [f64]) -> f64 {
    let (factor, solved) = scratch.split_at_mut(directions * directions);
    let at = |row: usize, column: usize| row * directions + column;
    let height = leverage.len() / directions;
    let column = |index: usize| DVectorView::from(&leverage[index * height..][..height]);
    for i in 0..directions {
        for j in 0..=i {
            let known = dot(&factor[at(i, 0)..at(i, j)], &factor[at(j, 0)..at(j, j)]);
            let rest = f64::from(i == j) - column(i).dot(&column(j)) - known;
            factor[at(i, j)] = if i == j {
                rest.max(LEAST_VARIANCE).sqrt()
            } else {
                rest / factor[at(j, j)]
            };
        }
    }
    let mut total = 0.0;
    for sums in sums.chunks_exact(directions) {
        for i in 0..directions {
            let known = dot(&factor[at(i, 0)..at(i, i)], &solved[..i]);
            solved[i] = (sums[i] - known) / factor[at(i, i)];
        }
        for i in (0..directions).rev() {
            let known: f64 = (i + 1..directions)
                .map(|j| factor[at(j, i)] * solved[j])
                .sum();
            solved[i] = (solved[i] - known) / factor[at(i, i)];
            total += solved[i] * solved[i];
        }
    }
    total
}
