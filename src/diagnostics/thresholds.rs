//! The levels that the checks share.

use crate::base::chi_square::ChiSquare;

/// The chance that a check fails on a log that meets its assumption. A failure changes the model,
/// so it must be rare for a clean log to keep its exact λ.
pub const FAILED: f64 = 2e-5;
/// The chance of a false suspicion, which only makes the claims face that rival at their full
/// level.
pub const SUSPECTED: f64 = 0.01;
/// A pattern that explains less of the residuals' variance is not worth a new model.
pub const MIN_EXPLAINED: f64 = 0.002;

/// Returns the z² that the best of these candidates reaches with this chance, by Bonferroni's
/// bound.
pub fn by_chance(level: f64, candidates: usize) -> f64 {
    ChiSquare::PLAIN.critical(1, (level / candidates.max(1) as f64).ln())
}
