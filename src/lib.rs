//! Finds which features and parameters a logged policy really uses.
//!
//! Open a [`Log`] of an agent's states and actions, choose [`Settings`], and call [`identify`]:
//!
//! ```
//! use policyspace::{Log, Monitor, ReadOptions, Settings, identify};
//!
//! let log = Log::open(&["data/driver.h5"], &ReadOptions::default())?;
//! let mut settings = Settings::default();
//! settings.significance = 0.001;
//! let report = identify(&log, &settings, &Monitor::default())?;
//! assert_eq!(report.identified, [["gap_ahead", "closing_speed", "left_lane_free"]]);
//! # Ok::<(), policyspace::Error>(())
//! ```
//!
//! [`sim`] goes further, and reconfigures an environment until its agent shows what it can see.

#![warn(missing_docs)]

mod backend;
#[doc(hidden)]
pub mod cli;
mod data;
mod error;
mod fit;
mod identify;
mod imitate;
mod linalg;
mod model;
mod monitor;
mod random;
mod report;
mod rules;
mod settings;
pub mod sim;
mod simd;
mod studies;
mod synth;
#[cfg(test)]
mod testing;
mod words;

pub use data::{Column, Log, ReadOptions};
pub use error::{Error, Result};
pub use identify::{identify, identify_agents};
pub use monitor::{Monitor, Progress};
pub use report::{Agents, Report, UnitResult, Verdict, Warning};
pub use settings::{
    Basis, Correction, Covariance, Device, Policy, Rule, Search, Settings, Squash, Test, Unit,
};
