//! The standardised sign-flip score test, which assumes only that clusters are independent.
//!
//! For signs f, with S = Σ f·score and M = Σ f·leverage, T(f) = ‖(I − MᵀM)⁻¹S‖². A flipped score loses
//! variance to the other weights, and I − MᵀM is what is left if errors are independent. Smooth errors
//! lose more, so it divides S and not just S², as a jackknife would. That can only raise p.

use rand::RngExt;

use crate::base::linalg::Matrix;
use crate::base::random::Random;
use crate::fit::Scores;
use crate::{Monitor, Result};

/// Drawing stops at this many flips that reach the observed statistic, as Besag and Clifford propose.
const ENOUGH: usize = 50;

/// Clusters that give a strong effect a fair chance of reaching the level: the least p is 2^(1 − G).
pub fn clusters_needed(level: f64) -> usize {
    1 + (4.0 / level).log2().ceil() as usize
}

/// ln p for one unit, whose `parts` share their signs.
pub fn flip_test(
    parts: &[Scores],
    clusters: usize,
    level: f64,
    mut random: Random,
    monitor: &Monitor,
) -> Result<f64> {
    let parts: Vec<(&Scores, [Matrix; 2])> = parts
        .iter()
        .filter(|part| part.directions() > 0)
        .map(|part| (part, part.by_cluster(clusters)))
        .collect();
    let statistics = |signs: &Matrix| {
        let mut totals = vec![0.0; signs.ncols()];
        for (part, [sums, leverage]) in &parts {
            let (sums, leverage) = (sums * signs, leverage * signs);
            let flips = sums
                .as_slice()
                .chunks_exact(sums.nrows())
                .zip(leverage.as_slice().chunks_exact(leverage.nrows()));
            let mut factor = vec![0.0; part.directions() * (part.directions() + 1)];
            totals
                .iter_mut()
                .zip(flips)
                .for_each(|(total, (sums, leverage))| {
                    *total += standardised(sums, leverage, part.directions(), &mut factor)
                });
        }
        totals
    };
    let observed = statistics(&Matrix::repeat(clusters, 1, 1.0))[0] * (1.0 - 1e-9);
    let wanted = (20.0 / level).max(2000.0) as usize;
    // Opposite signs give the same statistic, so the last cluster's can stay fixed.
    let distinct = 1usize
        .checked_shl(clusters as u32 - 1)
        .filter(|&distinct| distinct <= wanted);
    let (mut drawn, mut reached) = (0, 0);
    while drawn < distinct.unwrap_or(wanted) {
        monitor.check()?;
        let count = (distinct.unwrap_or(wanted) - drawn).min(256);
        let mut bits = 0u64;
        let signs = Matrix::from_fn(clusters, count, |cluster, flip| {
            if cluster % 64 == 0 {
                bits = if distinct.is_some() {
                    (drawn + flip) as u64
                } else {
                    random.random()
                };
            }
            1.0 - 2.0 * (bits >> (cluster % 64) & 1) as f64
        });
        for statistic in statistics(&signs) {
            drawn += 1;
            reached += usize::from(statistic >= observed);
            if reached == ENOUGH && distinct.is_none() {
                return Ok((reached as f64 / drawn as f64).ln());
            }
        }
    }
    // The observed signs count as one of the flips.
    let own = usize::from(distinct.is_none());
    Ok(((reached + own).max(1) as f64 / (drawn + own) as f64).ln())
}

/// Σ over outputs of ‖(I − MᵀM)⁻¹s‖², by a Cholesky factor in `scratch`. This runs once per flip,
/// so it allocates nothing.
fn standardised(sums: &[f64], leverage: &[f64], directions: usize, scratch: &mut [f64]) -> f64 {
    let (factor, solved) = scratch.split_at_mut(directions * directions);
    let height = leverage.len() / directions;
    let column = |index: usize| nalgebra::DVectorView::from(&leverage[index * height..][..height]);
    for i in 0..directions {
        for j in 0..=i {
            let known = crate::base::linalg::dot(
                &factor[i * directions..][..j],
                &factor[j * directions..][..j],
            );
            let rest = f64::from(i == j) - column(i).dot(&column(j)) - known;
            // A flip can leave a direction with no variance, and then it has no score either.
            factor[i * directions + j] = if i == j {
                rest.max(1e-6).sqrt()
            } else {
                rest / factor[j * directions + j]
            };
        }
    }
    let mut total = 0.0;
    for sums in sums.chunks_exact(directions) {
        for i in 0..directions {
            solved[i] = (sums[i]
                - crate::base::linalg::dot(&factor[i * directions..][..i], &solved[..i]))
                / factor[i * directions + i];
        }
        for i in (0..directions).rev() {
            let known: f64 = (i + 1..directions)
                .map(|j| factor[j * directions + i] * solved[j])
                .sum();
            solved[i] = (solved[i] - known) / factor[i * directions + i];
            total += solved[i] * solved[i];
        }
    }
    total
}
