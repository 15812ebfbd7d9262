//! `psi devices`

use serde_json::json;

use super::output::Output;
use crate::Result;
use crate::compute::{Gpu, Rates, Speeds, Work, cpu_description};
use crate::report::Table;

/// A job so large that opening a device does not count.
const VAST: f64 = 1e15;

#[derive(clap::Args)]
pub(super) struct Devices {
    /// Time each hardware GPU again, as after a change to the machine
    #[arg(long)]
    measure: bool,
}

impl Devices {
    pub(super) fn run(self) -> Result<Output> {
        let (adapters, outcomes): (Vec<_>, Vec<_>) = Gpu::list(self.measure).into_iter().unzip();
        // One that fails leaves the others to be shown.
        let rates = Vec::from_iter(outcomes.iter().map(|own| *own.as_ref().ok()?));
        let best = rates.first().copied().flatten();
        let mut table = Table::new(["position", "device", "kind", "API", ">passes", ">training"]);
        let mut row = |names: [String; 4], speeds: Option<Speeds>| {
            let each = speeds
                .into_iter()
                .flat_map(|own| [own.passes, own.training]);
            table.row(
                names
                    .into_iter()
                    .chain(each.map(|own| format!("{:.1} Gflop/s", own / 1e9))),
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
        for (position, (own, rates)) in adapters.iter().zip(&rates).enumerate() {
            row(
                [
                    position.to_string(),
                    own.name.clone(),
                    own.kind.into(),
                    own.api.clone(),
                ],
                rates.map(|own| own.gpu),
            );
        }
        let pays =
            best.map(|own| [Work::Passes, Work::Training].map(|work| own.gpu_pays(work, VAST)));
        let choice = match (adapters.first(), pays) {
            (None, _) => {
                "the CPU. No GPU adapter was found; a GPU needs its Vulkan, Metal or DX12 driver"
                    .into()
            }
            (Some(own), _) if !own.hardware => {
                format!(
                    "the CPU, as there is no hardware GPU. --backend gpu takes {}",
                    own.name
                )
            }
            (Some(own), None) => format!(
                "whichever is faster. It times {} before the first large job, and psi devices --measure does so now",
                own.name
            ),
            (Some(own), Some(pays)) => match pays {
                [true, true] => format!("{} for large jobs, and the CPU for small ones", own.name),
                [true, false] => {
                    format!("{} for large linear policies, and else the CPU", own.name)
                }
                [false, true] => {
                    format!("{} for many networks at once, and else the CPU", own.name)
                }
                [false, false] => format!("the CPU, which is faster than {}", own.name),
            },
        };
        let taken = adapters
            .first()
            .filter(|own| own.hardware && pays != Some([false; 2]));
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
