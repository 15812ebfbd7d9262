//! Neural policies, tested by cross-fitting over episodes. docs/method.md gives the method and its
//! reasons.
//!
//! A feature is unused when the action is independent of it given the rest. Any misfit lets a
//! correlated feature fill the gap, so the work is to make the network without it lose fairly.

mod ablation;
mod actions;
mod baseline;
mod family;
mod fit;
mod folds;
mod gathered;
mod inputs;
mod rows;
mod schedule;
mod start;
mod summary;
mod trainer;

pub use family::Neural;
