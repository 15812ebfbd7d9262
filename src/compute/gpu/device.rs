//! Finds adapters, opens one, and turns its failures into errors.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde::Serialize;
use wgpu::DeviceType;

use super::dispatch::Batch;
use super::kernel::Kernel;
use crate::base::error::refuse;
use crate::base::monitor::lock;
use crate::{Error, Result};

#[derive(Debug, Clone, Serialize)]
pub struct Adapter {
    pub name: String,
    pub api: String,
    pub kind: &'static str,
    pub hardware: bool,
}

/// Tile sizes, which `psi bench` can vary.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Tuning {
    /// Threads per workgroup.
    pub group: u32,
    /// The most rows that one thread sums in single precision.
    pub chunk_rows: usize,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            group: 64,
            chunk_rows: 1024,
        }
    }
}

pub struct Gpu {
    pub adapter: Adapter,
    pub(super) tuning: Tuning,
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pub(super) binding_bytes: usize,
    pub(super) pipelines: Mutex<HashMap<Kernel, wgpu::ComputePipeline>>,
    pub(super) scratch: Mutex<[Option<wgpu::Buffer>; 3]>,
    pub(super) batch: Batch,
    failure: Arc<Mutex<Option<String>>>,
}

/// Best first. `WGPU_ADAPTER_NAME` keeps only those whose name contains it.
fn ranked() -> Vec<(wgpu::Adapter, Adapter)> {
    let instance =
        wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let wanted = std::env::var("WGPU_ADAPTER_NAME")
        .unwrap_or_default()
        .to_lowercase();
    let mut found = Vec::new();
    for adapter in pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all())) {
        let info = adapter.get_info();
        let (rank, kind) = match info.device_type {
            DeviceType::DiscreteGpu => (0, "discrete GPU"),
            DeviceType::IntegratedGpu => (1, "integrated GPU"),
            DeviceType::VirtualGpu | DeviceType::Other => (2, "other GPU"),
            DeviceType::Cpu => (3, "software"),
        };
        if info.name.to_lowercase().contains(&wanted) {
            found.push((
                rank,
                adapter,
                Adapter {
                    name: info.name,
                    api: info.backend.to_string(),
                    kind,
                    hardware: rank < 3,
                },
            ));
        }
    }
    found.sort_by_key(|(rank, ..)| *rank);
    found
        .into_iter()
        .map(|(_, adapter, summary)| (adapter, summary))
        .collect()
}

pub fn adapters() -> Vec<Adapter> {
    ranked().into_iter().map(|(_, summary)| summary).collect()
}

impl Gpu {
    /// The best adapter of any kind. With `timed`, kernels are timed by timestamp queries where
    /// the device has them.
    pub fn open(tuning: Tuning, timed: bool) -> Result<Self> {
        let Some((adapter, summary)) = ranked().into_iter().next() else {
            refuse!(
                Device,
                "no GPU adapter was found. Install a Vulkan driver (on Debian, mesa-vulkan-drivers \
                 and libvulkan1 give a software one), or use --backend cpu"
            );
        };
        Self::on(adapter, summary, tuning, timed)
    }

    /// The best hardware adapter. It is no failure if there is none.
    pub fn open_hardware() -> Result<Option<Self>> {
        let best = ranked().into_iter().find(|(_, summary)| summary.hardware);
        best.map(|(adapter, summary)| Self::on(adapter, summary, Tuning::default(), false))
            .transpose()
    }

    fn on(adapter: wgpu::Adapter, summary: Adapter, tuning: Tuning, timed: bool) -> Result<Self> {
        let required_limits = adapter.limits();
        let binding_bytes = required_limits
            .max_buffer_size
            .min(required_limits.max_storage_buffer_binding_size)
            as usize;
        let required_features = if timed {
            adapter.features() & wgpu::Features::TIMESTAMP_QUERY
        } else {
            wgpu::Features::empty()
        };
        let request = adapter.request_device(&wgpu::DeviceDescriptor {
            required_features,
            required_limits,
            ..Default::default()
        });
        let (device, queue) = pollster::block_on(request).map_err(|cause| {
            Error::Device(format!(
                "cannot open {}: {cause}. Use --backend cpu",
                summary.name
            ))
        })?;

        let failure = Arc::new(Mutex::new(None));
        let (on_error, on_loss) = (failure.clone(), failure.clone());
        device.on_uncaptured_error(Arc::new(move |error| {
            lock(&on_error).get_or_insert(error.to_string());
        }));
        device.set_device_lost_callback(move |_, message| {
            lock(&on_loss).get_or_insert(format!("the device was lost. {message}"));
        });
        Ok(Self {
            adapter: summary,
            tuning,
            device,
            queue,
            binding_bytes,
            pipelines: Mutex::default(),
            scratch: Mutex::default(),
            batch: Batch::default(),
            failure,
        })
    }

    pub(super) fn failed(&self, cause: impl std::fmt::Display) -> Error {
        let cause = lock(&self.failure)
            .clone()
            .unwrap_or_else(|| cause.to_string());
        Error::Device(format!(
            "{} failed: {}. Try --backend cpu, or a smaller --memory",
            self.adapter.name,
            cause.trim().trim_end_matches('.')
        ))
    }

    /// Fails once the device has.
    pub fn check(&self) -> Result<()> {
        let failed = lock(&self.failure).is_some();
        if failed { Err(self.failed("")) } else { Ok(()) }
    }

    /// Rows are split across buffers of this size.
    pub fn slab_bytes(&self) -> usize {
        self.binding_bytes.min(64 << 20)
    }

    /// The size at which work is split to keep its temporary buffers small.
    pub(super) fn scratch_bytes(&self) -> usize {
        self.binding_bytes.min(if self.adapter.hardware {
            256 << 20
        } else {
            16 << 20
        })
    }

    /// Whether the device could still hold its temporary buffers and a few slabs in transit.
    /// wgpu does not report free memory, so this asks for that much.
    pub fn has_room(&self) -> bool {
        let scope = self.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let probes: Vec<_> = (0..3)
            .map(|_| self.buffer(self.scratch_bytes(), wgpu::BufferUsages::STORAGE))
            .collect();
        let refused = pollster::block_on(scope.pop()).is_some();
        drop(probes);
        !refused
    }

    #[cfg(test)]
    pub fn lose(&self) {
        self.device.destroy();
    }
}
