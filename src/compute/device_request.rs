//! The devices that a run asks for.

use serde::{Deserialize, Serialize};

use super::rates::Work;
use crate::Device;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DeviceRequest {
    pub device: Device,
    /// Positions among the adapters. If there are any, the run is on those.
    pub adapters: Vec<usize>,
    /// The kind of the job and its rough size, which are all that `auto` needs.
    pub work: Work,
    pub flops: f64,
}

impl DeviceRequest {
    pub const fn of(device: Device, flops: f64) -> Self {
        Self {
            device,
            adapters: Vec::new(),
            work: Work::Passes,
            flops,
        }
    }

    /// Whether the CPU may step in if the GPU fails.
    pub fn is_open(&self) -> bool {
        self.device == Device::Auto && self.adapters.is_empty()
    }
}
