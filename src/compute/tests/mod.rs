//! Tests each kernel on each backend against plain f64 loops, on ragged shapes.

mod devices;
mod likelihood;
mod moments;
mod support;
mod sweep;
mod training;

pub use super::gpu::Fault;
pub use support::{
    FAST, assert_holds, config, exclusive_hardware, failing_devices, pretended_hardware,
    round_tripped, two_cards,
};
