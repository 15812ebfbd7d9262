//! What a search for sets ends with.

use crate::design::Subset;
use crate::{Error, Result};

/// The sets that a search has proven.
#[derive(Debug, Default)]
pub struct Answer {
    pub sets: Vec<Subset>,
    /// Why there may be others.
    pub cut_short: Option<Stop>,
    /// Subsets whose λ was determined, where that is more than the fit cache holds.
    pub visited: Option<u64>,
}

impl Answer {
    /// Takes some units out of every set, and keeps the sets that are then minimal.
    pub(super) fn strike(&mut self, units: &Subset) {
        if units.is_clear() {
            return;
        }
        self.sets
            .iter_mut()
            .for_each(|set| set.difference_with(units));
        self.sets.sort();
        self.sets.dedup();
        let all = self.sets.clone();
        self.sets
            .retain(|set| !all.iter().any(|other| other != set && other.is_subset(set)));
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stop {
    MaxFits,
    Interrupted,
}

/// Turns an interruption into a reason for an incomplete answer, and passes other errors on.
pub fn stopped(outcome: Result<Option<Stop>>) -> Result<Option<Stop>> {
    match outcome {
        Err(Error::Interrupted) => Ok(Some(Stop::Interrupted)),
        other => other,
    }
}

/// The subset with one unit added or taken away.
pub fn toggled(subset: &Subset, unit: usize) -> Subset {
    let mut other = subset.clone();
    other.toggle(unit);
    other
}
