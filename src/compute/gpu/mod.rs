//! The kernels on a GPU. The only place that knows wgpu.

mod device;
mod dispatch;
mod kernel;
mod likelihood;
mod moments;
mod network;
mod sweep;

pub use device::{Gpu, Tuning, adapters};
pub use likelihood::Slab;
pub use wgpu::Buffer;
