//! The result of a search for sets, and the operations on subsets that the searches share.

use crate::design::{Subset, Units};
use crate::{Error, Result};

/// The sets that a search has proven.
#[derive(Debug, Default)]
pub struct Answer {
    pub sets: Vec<Subset>,
    /// If the search stopped early, there may be other sets.
    pub cut_short: Option<Stop>,
    /// A sweep determines λ for more subsets than the fit cache holds, and counts them here.
    pub visited: Option<u64>,
}

impl Answer {
    /// Takes some units out of every set, and keeps the sets that are then minimal.
    pub(super) fn remove_units(&mut self, units: &Subset) {
        if units.is_clear() {
            return;
        }
        self.sets
            .iter_mut()
            .for_each(|set| set.difference_with(units));
        self.sets = minimal(std::mem::take(&mut self.sets));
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

/// Adds the unit if the subset lacks it, and removes it otherwise.
pub fn toggled(subset: &Subset, unit: usize) -> Subset {
    let mut other = subset.clone();
    other.toggle(unit);
    other
}

pub fn subset_of(units: &Units, members: impl IntoIterator<Item = usize>) -> Subset {
    let mut subset = units.none();
    subset.extend(members);
    subset
}

/// Sorts the sets, and keeps those that contain no other.
pub fn minimal(mut sets: Vec<Subset>) -> Vec<Subset> {
    sets.sort();
    sets.dedup();
    let is_minimal = |&set: &&Subset| {
        !sets
            .iter()
            .any(|other| other != set && other.is_subset(set))
    };
    sets.iter().filter(is_minimal).cloned().collect()
}
