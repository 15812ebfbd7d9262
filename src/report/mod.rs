//! The result of a run, and its forms: text, JSON, HDF5 and HTML.
//!
//! `assemble` builds a [`Report`] from an [`Analysis`], and `advice` words its warnings.

mod advice;
mod agents;
mod analysis;
mod answer;
mod assemble;
mod assemble_audit;
mod audit;
mod checks;
mod command;
mod differences;
mod facts;
mod gate;
mod groups;
mod hdf5;
mod html;
mod log_summary;
mod responses;
mod result;
mod table;
mod text;
mod warning;
mod wire;

pub use advice::{cautions, gpu_lost, gpu_unavailable, matrices_refused, read_against_type};
pub use agents::Agents;
pub use analysis::{Analysis, Source};
pub use checks::{CheckResult, Memory};
pub use gate::{Forbidden, Gate, Ruling};
pub use groups::Group;
pub use log_summary::LogSummary;
pub use responses::Responses;
pub use result::{
    BackendUsed, History, Posterior, Report, SCHEMA, UnitResult, Verdict, WeighedSet, Weights,
};
pub use table::Table;
pub use warning::Warning;
pub use wire::{WireReport, WireSettings};
