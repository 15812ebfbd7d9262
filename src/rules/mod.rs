//! From evidence to answers. The rules know subsets and statistics, and never rows.

mod answer;
mod bayesian;
mod decision;
mod dendrogram;
mod exhaustive;
mod history;
mod interval;
mod ledger;
mod pruned;
mod remainder;
pub mod sample_size;
mod simplified;
mod supersets;
mod weigher;

pub use answer::Stop;
pub use bayesian::Masses;
pub use decision::{Decision, Inquiry, SetRule, decide};
pub use dendrogram::Dendrogram;
pub use remainder::{Effort, Needed, Remainder};
