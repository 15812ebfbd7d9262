//! Chooses a device for each run, and keeps the GPU open for the next.

use std::sync::{Arc, Mutex};

use super::backend::Backend;
use super::gpu::{Gpu, Tuning};
use crate::base::monitor::lock;
use crate::{Device, Error, Monitor, Result};

/// About a second of work on a CPU. Opening a GPU and compiling kernels costs a good part of that.
const FLOPS_THAT_PAY_FOR_A_GPU: f64 = 2e11;

/// The GPU is opened on first use and again after a failure, and is released with this value.
pub struct Devices {
    pub(super) open: Mutex<Option<Arc<Gpu>>>,
    /// Tests stand in for hardware here.
    pub(super) open_hardware: fn() -> Result<Option<Gpu>>,
}

pub struct Chosen {
    pub backend: Backend,
    /// Why `auto` took the CPU when a GPU would have paid.
    pub failure: Option<Error>,
}

impl Default for Devices {
    fn default() -> Self {
        Self {
            open: Mutex::default(),
            open_hardware: Gpu::open_hardware,
        }
    }
}

impl Devices {
    /// For `auto` once the GPU has failed.
    pub fn without_hardware() -> Self {
        Self {
            open_hardware: || Ok(None),
            ..Self::default()
        }
    }

    /// `flops` is a rough size of the job, which is all that `auto` needs.
    pub fn choose(&self, device: Device, flops: f64, monitor: &Monitor) -> Result<Chosen> {
        let opened = match device {
            Device::Gpu => Ok(self.gpu(false)?),
            Device::Auto if flops > FLOPS_THAT_PAY_FOR_A_GPU => self.gpu(true),
            _ => Ok(None),
        };
        Ok(Chosen {
            failure: opened.as_ref().err().cloned(),
            backend: Backend::on(opened.unwrap_or(None), monitor),
        })
    }

    fn gpu(&self, hardware_only: bool) -> Result<Option<Arc<Gpu>>> {
        let mut open = lock(&self.open);
        let suits =
            |gpu: &&Arc<Gpu>| gpu.check().is_ok() && (gpu.adapter.hardware || !hardware_only);
        if let Some(gpu) = open.as_ref().filter(suits) {
            return Ok(Some(gpu.clone()));
        }
        let opened = if hardware_only {
            (self.open_hardware)()?
        } else {
            Some(Gpu::open(Tuning::default(), false)?)
        };
        Ok(opened.map(|gpu| open.insert(Arc::new(gpu)).clone()))
    }
}
