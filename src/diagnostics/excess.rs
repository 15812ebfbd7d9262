//! Excess variance in a score, and what it does to a unit's λ.

use super::finding::Inflation;
use crate::design::Dataset;

/// A variance this much too large moves a p-value too little to give up the likelihood ratio for.
pub const HARMLESS: f64 = 1.1;
/// From this z on, λ is divided by the excess of variance.
const SUGGESTIVE: f64 = 2.0;
/// From this z on, the likelihood ratio cannot be trusted.
const CLEAR: f64 = 4.0;
/// An estimate of a clear excess may be this many times too small.
const UNDERESTIMATE: f64 = 3.0;

/// How much more variance a score shows than the policy expects of it.
#[derive(Debug, Clone, Copy)]
pub struct Excess {
    pub z: f64,
    pub ratio: f64,
}

impl Excess {
    pub const NONE: Self = Self { z: 0.0, ratio: 1.0 };

    pub fn new(z: f64, ratio: f64) -> Self {
        if ratio > HARMLESS {
            Self { z, ratio }
        } else {
            Self::NONE
        }
    }

    /// Returns the more evident of the two.
    pub fn or(self, other: Self) -> Self {
        if self.z >= other.z { self } else { other }
    }
}

/// Returns the terms of a unit or a span that vary.
pub fn live_terms(data: &Dataset, unit: usize) -> Vec<usize> {
    let terms = data.hypotheses.units.terms_of(unit).iter().copied();
    terms
        .filter(|&term| data.hypotheses.scale(term) > 0.0)
        .collect()
}

/// Returns what the excess variance of a unit's terms does to its λ.
pub fn inflation(excesses: &[Excess]) -> Inflation {
    let discount = |excess: &Excess| {
        if excess.z > SUGGESTIVE {
            excess.ratio
        } else {
            1.0
        }
    };
    let clear = excesses.iter().filter(|excess| excess.z > CLEAR);
    Inflation {
        bound: clear
            .map(|excess| UNDERESTIMATE * excess.ratio)
            .reduce(f64::max),
        discount: (excesses.iter().map(discount).sum::<f64>() / excesses.len() as f64).max(1.0),
        ..Inflation::NONE
    }
}
