//! Each kernel, on each backend, against plain f64 loops on ragged shapes.

mod devices;
mod likelihood;
mod moments;
mod network;
mod support;
mod sweep;

pub use support::{failing_devices, pretended_hardware, travelled};
