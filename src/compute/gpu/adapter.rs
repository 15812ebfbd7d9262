//! Finds the adapters, and ranks them.

use serde::Serialize;
use wgpu::DeviceType;

/// A run takes at most this share of the memory that Vulkan or DX12 grants a process. Beyond that
/// grant, a driver would page instead of refusing.
const BUDGET_PERCENT: u8 = 95;

#[derive(Debug, Clone, Serialize)]
pub struct Adapter {
    pub name: String,
    pub api: String,
    pub kind: &'static str,
    pub hardware: bool,
    pub driver: String,
    /// Metal sets no limit on a process, and a card in a Mac mostly shares the host's memory.
    #[serde(skip)]
    pub has_dedicated_memory: bool,
}

/// Lists the adapters, best first. `WGPU_ADAPTER_NAME` keeps only those whose name contains it.
pub fn ranked() -> Vec<(wgpu::Adapter, Adapter)> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
    descriptor.memory_budget_thresholds.for_resource_creation = Some(BUDGET_PERCENT);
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
            driver: format!("{} {}", info.driver, info.driver_info),
            has_dedicated_memory: info.device_type == DeviceType::DiscreteGpu
                && info.backend != wgpu::Backend::Metal,
        };
        found.push((rank, adapter, summary));
    }
    found.sort_by_key(|(rank, ..)| *rank);
    found
        .into_iter()
        .map(|(_, adapter, summary)| (adapter, summary))
        .collect()
}

/// A card may be listed once for each API, so only adapters with the best adapter's API count.
pub fn hardware_positions() -> Vec<usize> {
    let all = Vec::from_iter(ranked().into_iter().map(|(_, summary)| summary));
    let counts = |&position: &usize| all[position].hardware && all[position].api == all[0].api;
    (0..all.len()).filter(counts).collect()
}
