//! Runs the kernels on a GPU. No other module knows wgpu.

mod adapter;
mod affine;
mod cache;
mod completion;
mod device;
mod dispatch;
#[cfg(test)]
mod faults;
mod instructions;
mod kernel;
mod matrices;
mod moments;
mod opening;
mod pass;
mod reduction;
mod schedule;
mod self_test;
mod sequence;
mod slab;
mod sum;
mod sweep;
mod tiles;
mod timing;
mod training;
mod trial;
#[cfg(test)]
mod twins;

pub use adapter::hardware_positions;
pub use affine::{Format, Projection, Scaling, Transfer};
#[cfg(test)]
pub use device::Fault;
pub use device::Gpu;
#[cfg(any(test, feature = "cli"))]
pub use device::Tuning;
pub use moments::FixedRows;
pub use slab::Slab;
pub use training::Trainer;
pub use wgpu::Buffer;
