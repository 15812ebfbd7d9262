//! `psi devices`

use serde_json::json;

use super::output::Output;
use crate::base::words::list;
use crate::compute::{adapters, cpu_description, hardware_positions};
use crate::report::Table;

pub(super) fn run() -> Output {
    let adapters = adapters();
    let mut table = Table::new(["position", "device", "kind", "API"]);
    table.row([String::new(), cpu_description(), "CPU".into()]);
    for (position, adapter) in adapters.iter().enumerate() {
        table.row([
            position.to_string(),
            adapter.name.clone(),
            adapter.kind.into(),
            adapter.api.clone(),
        ]);
    }
    let cards = hardware_positions();
    let choice = match adapters.first() {
        Some(best) if cards.len() > 1 => format!(
            "--backend auto takes all of {} for the largest jobs, {} for large ones, and the CPU for small ones.",
            list(cards.iter().map(usize::to_string)),
            best.name
        ),
        Some(best) if best.hardware => format!(
            "--backend auto takes {} for large jobs, and the CPU for small ones.",
            best.name
        ),
        Some(software) => format!(
            "--backend auto takes the CPU, as there is no hardware GPU. --backend gpu takes {}.",
            software.name
        ),
        None => "--backend auto takes the CPU. No GPU adapter was found; a GPU needs its Vulkan, \
                 Metal or DX12 driver."
            .into(),
    };
    let hardware = adapters.first().filter(|adapter| adapter.hardware);
    let json = json!({
        "cpu": cpu_description(),
        "adapters": adapters,
        "auto": hardware.map_or("cpu", |adapter| &adapter.name),
    });
    Output::new(format!("{table}\n{choice}\n"), json)
}
