//! The identification rules, which turn evidence into answers. They know subsets and statistics,
//! and never rows.

mod answer;
mod bayesian;
mod decision;
mod dendrogram;
mod exhaustive;
mod fit_cache;
mod history;
mod interval;
mod posterior;
mod pruned;
mod remainder;
pub mod sample_size;
mod simplified;
mod supersets;
#[cfg(test)]
mod tests;

pub use answer::Stop;
pub use bayesian::Masses;
pub use decision::{Criteria, Decision, SetRule, decide};
pub use dendrogram::Dendrogram;
pub use remainder::{FitBudget, Needed, Remainder};
