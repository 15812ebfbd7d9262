//! `psi devices` lists the GPU adapters with their measured speeds.

use serde_json::json;

use super::output::Output;
use crate::Result;
use crate::compute::{Gpu, Rates, Speeds, Work, cpu_description};
use crate::report::Table;

/// With this many operations, the time to open a device does not count.
const HUGE_JOB: f64 = 1e15;

#[derive(clap::Args)]
pub(super) struct Devices {
    /// Time each hardware GPU again, as after a change to the machine
    #[arg(long)]
    measure: bool,
}

impl Devices {
    pub(super) fn run(self) -> Result<Output> {
        let (adapters, outcomes): (Vec<_>, Vec<_>) = Gpu::list(self.measure).into_iter().unzip();
        // An adapter that fails does not hide the others.
        let rates = Vec::from_iter(outcomes.iter().map(|outcome| *outcome.as_ref().ok()?));
        let best = rates.first().copied().flatten();
        let mut table = Table::new(["position", "device", "kind", "API", ">passes", ">training"]);
        let mut row = |names: [String; 4], speeds: Option<Speeds>| {
            let cells = speeds
                .into_iter()
                .flat_map(|speeds| [speeds.passes, speeds.training]);
            table.row(
                names
                    .into_iter()
                    .chain(cells.map(|flops| format!("{:.1} Gflop/s", flops / 1e9))),
            );
        };
        row(
            [
                String::new(),
                cpu_description(),
                "CPU".into(),
                String::new(),
            ],
            best.as_ref().map(Rates::cpu),
        );
        for (position, (adapter, rates)) in adapters.iter().zip(&rates).enumerate() {
            row(
                [
                    position.to_string(),
                    adapter.name.clone(),
                    adapter.kind.into(),
                    adapter.api.clone(),
                ],
                rates.map(|rates| rates.gpu),
            );
        }
        let pays = best
            .map(|rates| [Work::Passes, Work::Training].map(|work| rates.gpu_pays(work, HUGE_JOB)));
        let choice = match (adapters.first(), pays) {
            (None, _) => {
                "the CPU. No GPU adapter was found; a GPU needs its Vulkan, Metal or DX12 driver"
                    .into()
            }
            (Some(adapter), _) if !adapter.hardware => {
                format!(
                    "the CPU, as there is no hardware GPU. --backend gpu takes {}",
                    adapter.name
                )
            }
            (Some(adapter), None) => format!(
                "whichever is faster. It times {} before the first large job, and psi devices --measure does so now",
                adapter.name
            ),
            (Some(adapter), Some(pays)) => match pays {
                [true, true] => format!(
                    "{} for large jobs, and the CPU for small ones",
                    adapter.name
                ),
                [true, false] => {
                    format!(
                        "{} for large linear policies, and else the CPU",
                        adapter.name
                    )
                }
                [false, true] => {
                    format!(
                        "{} for many networks at once, and else the CPU",
                        adapter.name
                    )
                }
                [false, false] => format!("the CPU, which is faster than {}", adapter.name),
            },
        };
        let taken = adapters
            .first()
            .filter(|adapter| adapter.hardware && pays != Some([false; 2]));
        let json = json!({
            "cpu": cpu_description(),
            "adapters": adapters,
            "rates": rates,
            "auto": taken.map_or("cpu", |adapter| &adapter.name),
        });
        Ok(Output {
            failure: outcomes.into_iter().find_map(Result::err),
            ..Output::new(format!("{table}\n--backend auto takes {choice}.\n"), json)
        })
    }
}
