//! Reduces a log's rows to statistics, on the CPU, on GPUs or on a cluster's workers. No other
//! layer knows which device runs.
//!
//! Every visit to a log's rows goes through an [`Executor`]. Each kernel exists twice under one
//! name, in `shaders/` for the GPU and in `cpu/`, and each version is called the other's twin.
//!
//! A *pass* evaluates a likelihood over all rows for a batch of weight vectors, which are its
//! *members*. The *anchor* is the point from which a gradient pass measures its steps, and ℓ is the
//! log-likelihood.

mod backend;
mod capacity;
mod counters;
mod cpu;
mod devices;
mod executor;
mod gpu;
mod moments;
mod rates;
mod resident;
mod row_cache;
mod rows;
mod statistic;
mod store;
mod sweep;
mod synthetic;
mod team;
mod training;
mod uploaded;
mod worker_devices;

pub use backend::{Backend, DeviceRequest};
pub use capacity::Capacity;
use counters::Counters;
pub use counters::Phase;
// The diagnostics work on a sample, which is too small to be worth a GPU.
#[cfg(feature = "cli")]
pub use cpu::description as cpu_description;
pub use cpu::{Affine, DECAY_RATES, LaggedProducts, Prediction, STRIP, Series, Table};
// A saved policy uses these scalar forms of a network's functions.
pub use cpu::{compressed, lapse_odds, logistic_scale, rectified};
pub use devices::{Chosen, Devices};
pub(crate) use executor::statistic;
pub use executor::{Executor, FoldTask};
#[cfg(feature = "cli")]
pub use gpu::{Gpu, Tuning};
pub use moments::Moments;
pub use rates::Work;
#[cfg(feature = "cli")]
pub use rates::{Rates, Speeds};
pub use resident::{AssessmentJob, MAX_RESIDENT_VALUES, Resident};
pub use row_cache::Precision;
pub use rows::{Head, Layout, Pass, Rows, Side, triangle};
pub use statistic::{Preparation, Registered, Statistic};
pub use store::Store;
pub use sweep::{Prefix, SWEPT_UNITS};
pub use training::{
    Activation, Arena, Assessment, Likelihood, MAX_BATCH, MIN_BATCH, MIN_SCALE, Pace, Perceptron,
    Trainee, Training, TrainingConfig,
};
pub use uploaded::{AffineRows, Origin};
pub use worker_devices::WorkerDevices;

#[cfg(test)]
pub mod tests;
