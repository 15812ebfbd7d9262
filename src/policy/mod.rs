//! A policy that has been fitted, apart from its log: what it predicts, and its file.

mod continuous;
mod file;
mod model;
mod network;
mod public;
mod scoring;

pub use continuous::ContinuousAction;
pub use model::{Body, Linear, Model};
pub use network::{Input, LINEAR_REACH, Network, Rotation, Source};
pub use public::FittedPolicy;
pub use scoring::Scoring;
