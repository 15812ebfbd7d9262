//! The devices that a run asks for.

use serde::{Deserialize, Serialize};

use crate::Device;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Wish {
    pub device: Device,
    /// Positions among the adapters. If there are any, the run is on those.
    pub adapters: Vec<usize>,
    /// A rough size of the job, which is all that `auto` needs.
    pub flops: f64,
}

impl Wish {
    pub const fn of(device: Device, flops: f64) -> Self {
        Self {
            device,
            adapters: Vec::new(),
            flops,
        }
    }

    /// Whether the CPU may step in if the GPU fails.
    pub fn is_open(&self) -> bool {
        self.device == Device::Auto && self.adapters.is_empty()
    }
}
