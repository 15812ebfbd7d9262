//! `psi devices`

use serde_json::json;

use super::Output;
use crate::compute::{cpu, gpu};
use crate::report::Table;

pub(super) fn run() -> Output {
    let adapters = gpu::adapters();
    let mut table = Table::new(["device", "kind", "API"]);
    table.row([cpu::description(), "CPU".into()]);
    adapters.iter().for_each(|adapter| {
        table.row([
            adapter.name.clone(),
            adapter.kind.into(),
            adapter.api.clone(),
        ])
    });
    let (gpu, auto) = (
        adapters.first(),
        adapters.first().filter(|adapter| adapter.hardware),
    );
    let choice = match (gpu, auto) {
        (_, Some(best)) => format!("--backend auto takes {} for large jobs, and the CPU for small ones.", best.name),
        (Some(software), None) => {
            format!("--backend auto takes the CPU, as there is no hardware GPU. --backend gpu takes {}.", software.name)
        }
        (None, None) => {
            "--backend auto takes the CPU. No GPU adapter was found; a GPU needs its Vulkan, Metal or DX12 driver."
                .into()
        }
    };
    let json = json!({"cpu": cpu::description(), "adapters": adapters, "auto": auto.map_or("cpu", |adapter| &adapter.name)});
    Output::new(format!("{table}\n{choice}\n"), json)
}
