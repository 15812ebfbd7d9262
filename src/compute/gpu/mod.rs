//! The kernels on a GPU. The only place that knows wgpu.

mod adapter;
mod batch;
mod device;
mod dispatch;
#[cfg(test)]
mod faults;
mod instructions;
mod kernel;
mod moments;
mod network;
mod pass;
mod reduction;
mod roll;
mod scratch;
mod slab;
mod sum;
mod sweep;
mod tiles;
mod training;
#[cfg(test)]
mod twins;

pub use adapter::adapters;
pub use device::{Gpu, Tuning};
#[cfg(test)]
pub use faults::Fault;
pub use slab::Slab;
pub use training::Trainer;
pub use wgpu::Buffer;
