//! Finds the adapters, and ranks them.

use serde::Serialize;
use wgpu::DeviceType;

#[derive(Debug, Clone, Serialize)]
pub struct Adapter {
    pub name: String,
    pub api: String,
    pub kind: &'static str,
    pub hardware: bool,
}

/// Best first. `WGPU_ADAPTER_NAME` keeps only those whose name contains it.
pub fn ranked() -> Vec<(wgpu::Adapter, Adapter)> {
    let descriptor = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
    let instance = wgpu::Instance::new(descriptor);
    let wanted = std::env::var("WGPU_ADAPTER_NAME")
        .unwrap_or_default()
        .to_lowercase();
    let mut found = Vec::new();
    for adapter in pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all())) {
        let info = adapter.get_info();
        if !info.name.to_lowercase().contains(&wanted) {
            continue;
        }
        let (rank, kind) = match info.device_type {
            DeviceType::DiscreteGpu => (0, "discrete GPU"),
            DeviceType::IntegratedGpu => (1, "integrated GPU"),
            DeviceType::VirtualGpu | DeviceType::Other => (2, "other GPU"),
            DeviceType::Cpu => (3, "software"),
        };
        let summary = Adapter {
            name: info.name,
            api: info.backend.to_string(),
            kind,
            hardware: info.device_type != DeviceType::Cpu,
        };
        found.push((rank, adapter, summary));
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

/// A card may be listed once for each API, so only those of the best one's count.
pub fn hardware_positions() -> Vec<usize> {
    let all = adapters();
    let counts = |&position: &usize| all[position].hardware && all[position].api == all[0].api;
    (0..all.len()).filter(counts).collect()
}
