//! The kernels on a GPU. The only place that knows wgpu.

mod adapter;
mod batch;
mod device;
mod dispatch;
#[cfg(test)]
mod faults;
mod instructions;
mod kernel;
mod matrices;
mod moments;
mod pass;
mod reduction;
mod roll;
mod scratch;
mod sequence;
mod slab;
mod sum;
mod sweep;
mod tiles;
mod training;
mod trial;
#[cfg(test)]
mod twins;

#[cfg(feature = "cli")]
pub use adapter::adapters;
pub use adapter::hardware_positions;
#[cfg(test)]
pub use device::Fault;
pub use device::{Gpu, Tuning};
pub use slab::Slab;
pub use training::Trainer;
pub use wgpu::Buffer;
