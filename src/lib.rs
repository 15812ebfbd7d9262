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
//! An [`Engine`] does the same on threads and a GPU that the caller owns.
//! [`sim`] goes further, and reconfigures an environment until its agent shows what it can see.

#![warn(missing_docs)]
// The lower layers hold some code that only the program uses. The default build finds what is dead.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[macro_use]
mod base;

mod audit;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod compare;
mod compute;
mod data;
mod design;
mod diagnostics;
mod engine;
mod families;
#[cfg(feature = "cli")]
mod imitate;
mod inference;
mod options;
mod pipeline;
mod plan;
mod policy;
mod report;
mod rules;
pub mod sim;
#[cfg(feature = "cli")]
mod studies;
#[cfg(feature = "cli")]
mod synth;

pub use base::error::{Error, Result};
pub use base::message::Message;
pub use base::monitor::{Monitor, Progress};
#[doc(hidden)]
pub use base::remote::{WorkerState, Workers};
#[doc(hidden)]
pub use data::Held;
pub use data::{Column, Log, check_outputs, is_decoding};
/// For the Python package, which holds the policies and the encoders. It is no part of the stable API.
#[doc(hidden)]
pub mod hosted {
    pub use crate::audit::{Actions, Input, Region, Setup, Subject, Swaps, Thumbnail};
    pub use crate::data::{Encoders, Image, Images, LogSource, Observations, Sensor};
    pub use crate::engine::audit;
    pub use crate::options::{AuditSettings, Returns};
}
pub use compare::Difference;
pub use engine::{Engine, identify, identify_agents};
pub use options::{
    Basis, Correction, Covariance, Device, Policy, ReadOptions, Rule, Search, Settings, Squash,
    Test, Unit,
};
pub use policy::FittedPolicy;
pub use report::{
    Agents, BackendUsed, CheckResult, Forbidden, Gate, Group, History, Memory, Posterior, Report,
    Ruling, UnitResult, Verdict, Warning, WeighedSet, Weights,
};
