//! Rows × a batch of parameters → reduced statistics. The only place that knows which device runs.
//!
//! Every visit to a log's rows goes through an [`Executor`]. Each kernel exists twice under one
//! name: in `shaders/` for the GPU, and in `cpu/`.

mod backend;
mod capacity;
mod counters;
mod cpu;
mod device_request;
mod devices;
mod executor;
mod gpu;
mod head;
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

pub use backend::Backend;
pub use capacity::Capacity;
use counters::Counters;
pub use counters::Phase;
// Arithmetic on a sample, which is too small to be worth a device.
#[cfg(feature = "cli")]
pub use cpu::description as cpu_description;
pub use cpu::{Affine, FADES, LaggedProducts, Prediction, STRIP, Series, Table};
// What one trained network does to one number.
pub use cpu::{compressed, lapse_odds, logistic_scale, rectified};
pub use device_request::DeviceRequest;
pub use devices::{Chosen, Devices};
pub(crate) use executor::statistic;
pub use executor::{Executor, Folding};
#[cfg(feature = "cli")]
pub use gpu::{Gpu, Tuning};
pub use head::{Head, Side};
pub use moments::Moments;
pub use rates::Work;
#[cfg(feature = "cli")]
pub use rates::{Rates, Speeds};
pub use resident::{Assessing, MOST_RESIDENT_VALUES, Resident};
pub use row_cache::Precision;
pub use rows::{Layout, Pass, Rows, triangle};
pub use statistic::{Listed, Preparation, Statistic};
pub use store::Store;
pub use sweep::{Prefix, SWEPT_UNITS};
pub use training::{
    Activation, Arena, Assessment, Course, LEAST_BATCH, LEAST_SCALE, Likelihood, MOST_BATCH, Pace,
    Perceptron, Trainee, Training,
};
pub use uploaded::{AffineRows, Origin};
pub use worker_devices::WorkerDevices;

#[cfg(test)]
pub mod tests;
