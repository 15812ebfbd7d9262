//! How far a small sample lifts λ when the noise is estimated.

use statrs::function::gamma::digamma;

/// E[λ]/df for one output, when `dropped` terms are unused and `spare` rows are left over by the
/// full fit. Then λ = −n·ln B with B ~ Beta(spare/2, dropped/2), whose mean log is exact.
pub fn inflation(rows: f64, spare: f64, dropped: f64) -> f64 {
    /// Beyond this, the difference of digammas loses more digits than its midpoint form does.
    const MANY: f64 = 1e5;
    if spare > MANY * dropped {
        return rows / (spare + 0.5 * dropped - 1.0);
    }
    rows * (digamma(0.5 * (spare + dropped)) - digamma(0.5 * spare)) / dropped
}
