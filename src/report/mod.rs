//! One result type → text, JSON, HDF5 and HTML, and the wording of warnings.

mod advice;
mod agents;
mod analysis;
mod answer;
mod assemble;
mod audit;
mod audited;
mod checks;
mod command;
mod differences;
mod facts;
mod gate;
mod groups;
mod hdf5;
mod html;
mod lineage;
mod log_summary;
mod responses;
mod result;
mod table;
mod text;
mod travel;
mod warning;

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
pub use travel::Travelling;
pub use warning::Warning;
