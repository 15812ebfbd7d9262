//! Finds what a policy reads by querying it: a sequential permutation test of feature importance.
//! docs/audit.md gives the method.
//!
//! A swap gives the policy a logged state in which one unit has the value of another state, the
//! donor. If the policy does not read that unit, its two answers are exchangeable.

mod budget;
mod calls;
mod comparison;
mod evidence;
mod findings;
mod moments;
mod rounds;
mod search;
mod subject;
mod target;
#[cfg(test)]
mod tests;

pub use findings::{Findings, HeatMap, Outcome};
pub use search::run;
pub use subject::{Actions, Input, Region, Setup, Subject, Swaps, Thumbnail};
pub use target::PHASES;
