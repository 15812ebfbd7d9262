//! From tests to answers. The rules know subsets and statistics, and never rows.

mod bayesian;
mod exhaustive;
mod flips;
mod interval;
mod ledger;
mod pruned;
mod simplified;
mod threshold;

pub use bayesian::{Posterior, posterior};
pub use exhaustive::{MAX_KEPT_UNITS, MAX_SWEPT_UNITS, exhaustive};
pub use flips::{clusters_needed, flip_test};
pub use ledger::Ledger;
pub use pruned::pruned;
pub use simplified::{DropOne, simplified};
pub use threshold::Threshold;

use crate::model::Subset;

/// The sets that a search has proven.
#[derive(Debug, Default)]
pub struct Answer {
    pub sets: Vec<Subset>,
    /// Why there may be others.
    pub cut_short: Option<Stop>,
    /// Subsets whose λ was determined, where that is more than the ledger holds.
    pub visited: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stop {
    MaxFits,
    Interrupted,
}

/// The subset with one unit added or taken away.
fn toggled(subset: &Subset, unit: usize) -> Subset {
    let mut other = subset.clone();
    other.toggle(unit);
    other
}

/// Turns an interruption into a reason for an incomplete answer, and passes other errors on.
fn stopped(outcome: crate::Result<Option<Stop>>) -> crate::Result<Option<Stop>> {
    match outcome {
        Err(crate::Error::Interrupted) => Ok(Some(Stop::Interrupted)),
        other => other,
    }
}
