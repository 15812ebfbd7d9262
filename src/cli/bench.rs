//! `psi bench`

use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;
use serde_json::json;

use super::Output;
use crate::compute::gpu::{Gpu, Tuning};
use crate::compute::{Backend, Phase, cpu};
use crate::fit::tolerance;
use crate::identify::identify_on;
use crate::options::spelling;
use crate::report::Table;
use crate::synth::Synthetic;
use crate::{Device, Error, Log, Monitor, Policy, Report, Result, Rule, Search, Settings};

#[derive(clap::Args)]
pub struct Bench {
    /// How large the workloads are
    #[arg(long, value_enum, default_value_t = Size::Small)]
    size: Size,
    /// Run only these workloads
    #[arg(long, value_enum, value_delimiter = ',')]
    workload: Vec<Workload>,
    /// `auto` runs the CPU and any adapter; `gpu` or `cpu` runs one, checked against the known answer alone
    #[arg(long, value_enum, default_value_t = Device::Auto, hide_possible_values = true)]
    backend: Device,
    /// Threads per GPU workgroup
    #[arg(long, default_value_t = Tuning::default().group, value_parser = clap::value_parser!(u32).range(1..=256))]
    group: u32,
    /// The most rows that one GPU thread sums
    #[arg(long, default_value_t = Tuning::default().chunk_rows as u32, value_parser = clap::value_parser!(u32).range(8..=4096))]
    chunk_rows: u32,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Size {
    /// Seconds, even on a software adapter
    Small,
    /// The sizes of the CPU figures in the manual
    Standard,
    /// For a data-centre GPU
    Large,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Workload {
    SimplifiedBoltzmann,
    ExhaustiveBoltzmann,
    SimplifiedGaussian,
    ExhaustiveGaussian,
}

impl Workload {
    fn job(self, size: Size) -> (Synthetic, Settings) {
        // Rows, features and actions at each size.
        let (policy, sizes) = match self {
            Self::SimplifiedBoltzmann => (
                Policy::Boltzmann,
                [(50_000, 16, 4), (1_000_000, 32, 4), (10_000_000, 64, 8)],
            ),
            Self::ExhaustiveBoltzmann => (
                Policy::Boltzmann,
                [(10_000, 8, 4), (100_000, 10, 4), (1_000_000, 16, 4)],
            ),
            Self::SimplifiedGaussian => (
                Policy::Gaussian,
                [(100_000, 32, 4), (4_000_000, 64, 4), (10_000_000, 64, 4)],
            ),
            Self::ExhaustiveGaussian => (
                Policy::Gaussian,
                [(20_000, 22, 1), (100_000, 28, 1), (100_000, 32, 1)],
            ),
        };
        let (rows, features, actions) = sizes[size as usize];
        let mut settings = Settings::default();
        if matches!(self, Self::ExhaustiveBoltzmann | Self::ExhaustiveGaussian) {
            (settings.rule, settings.search) = (Rule::Combinatorial, Some(Search::Exhaustive));
        }
        (Synthetic::new(policy, rows, features, actions), settings)
    }
}

#[derive(Serialize)]
struct Timing {
    workload: String,
    rows: usize,
    features: usize,
    actions: usize,
    backend: &'static str,
    seconds: f64,
    /// Rows × subsets visited, over all passes. An exhaustive Gaussian search visits subsets, not rows.
    row_subsets_per_second: f64,
    /// Over the time spent in kernels.
    gflops: f64,
    by_kernel: serde_json::Map<String, serde_json::Value>,
    reading: f64,
    upload: f64,
    kernels: f64,
    host: f64,
    agrees: bool,
}

impl Bench {
    pub(super) fn run(self, monitor: &Monitor) -> Result<Output> {
        let tuning = Tuning {
            group: self.group,
            chunk_rows: self.chunk_rows as usize,
        };
        let gpu = match self.backend {
            Device::Cpu => None,
            Device::Gpu => Some(Gpu::open(tuning, true)?),
            Device::Auto => Gpu::open(tuning, true).ok(),
        };
        let gpu = gpu.map(Arc::new);
        let workloads = if self.workload.is_empty() {
            <Workload as clap::ValueEnum>::value_variants()
        } else {
            &self.workload
        };
        let mut timings = Vec::new();
        for &workload in workloads {
            let (agent, settings) = workload.job(self.size);
            let log = agent.log(monitor)?;
            let mut reference = None;
            for gpu in (self.backend != Device::Gpu)
                .then_some(None)
                .into_iter()
                .chain(gpu.clone().map(Some))
            {
                if gpu.is_some() {
                    // Kernels are compiled once per process, and that is not what is being measured.
                    let quick = Settings {
                        max_fits: (agent.policy == Policy::Boltzmann).then_some(1),
                        ..settings.clone()
                    };
                    identify_on(
                        &Synthetic {
                            rows: 20_000,
                            ..agent.clone()
                        }
                        .log(monitor)?,
                        &quick,
                        &Backend::on(gpu.clone(), monitor),
                    )?;
                }
                timings.push(time(
                    workload,
                    &agent,
                    &log,
                    &settings,
                    &Backend::on(gpu, monitor),
                    &mut reference,
                )?);
            }
        }
        let adapter = gpu.as_ref().map(|gpu| &gpu.adapter);
        let caveat = if adapter.is_some_and(|adapter| !adapter.hardware) {
            " (software: its times say nothing about a GPU)"
        } else {
            ""
        };
        let text = format!(
            "CPU  {}\nGPU  {}{caveat}\n\n{}",
            cpu::description(),
            adapter.map_or("none", |adapter| &adapter.name),
            table(&timings)
        );
        let failure = timings.iter().find(|timing| !timing.agrees).map(|timing| {
            Error::Device(format!(
                "the {} gave a different answer on {}",
                timing.backend, timing.workload
            ))
        });
        Ok(Output {
            failure,
            ..Output::new(
                text,
                json!({"cpu": cpu::description(), "gpu": adapter, "tuning": tuning, "runs": timings}),
            )
        })
    }
}

fn time(
    workload: Workload,
    agent: &Synthetic,
    log: &Log,
    settings: &Settings,
    backend: &Backend,
    reference: &mut Option<Report>,
) -> Result<Timing> {
    let start = Instant::now();
    let report = identify_on(log, settings, backend)?;
    let (seconds, counters) = (start.elapsed().as_secs_f64(), &backend.counters);
    backend.monitor.check()?;
    let truth: Vec<String> = agent
        .true_features()
        .iter()
        .map(|index| format!("x[{index}]"))
        .collect();
    let reference = reference.get_or_insert_with(|| report.clone());
    let close = report
        .units
        .iter()
        .zip(&reference.units)
        .all(|(own, other)| {
            (own.statistic - other.statistic).abs() <= 2.0 * tolerance(other.statistic)
        });
    let [reading, upload] = [Phase::Reading, Phase::Upload].map(|phase| counters.seconds(phase));
    let ran = || {
        Phase::KERNELS
            .into_iter()
            .filter(|&kernel| counters.seconds(kernel) > 0.0)
    };
    let kernels: f64 = ran().map(|kernel| counters.seconds(kernel)).sum();
    let share = |kernel: Phase| {
        let seconds = counters.seconds(kernel);
        (
            format!("{kernel:?}").to_lowercase(),
            json!({"seconds": seconds, "gflops": counters.flops(kernel) / seconds / 1e9}),
        )
    };
    Ok(Timing {
        workload: spelling(&workload),
        rows: agent.rows,
        features: agent.features,
        actions: agent.actions,
        backend: report.backend.kind,
        seconds,
        row_subsets_per_second: counters.row_subsets() / seconds,
        gflops: ran().map(|kernel| counters.flops(kernel)).sum::<f64>() / kernels / 1e9,
        by_kernel: ran().map(share).collect(),
        reading,
        upload,
        kernels,
        // Phases overlap on a GPU, so they may add up to more than the whole.
        host: (seconds - reading - upload - kernels).max(0.0),
        agrees: close && report.identified == [truth],
    })
}

fn table(timings: &[Timing]) -> Table {
    let mut table = Table::new([
        "workload",
        "rows×features×actions",
        "on",
        ">seconds",
        ">rows×subsets/s",
        ">GFLOP/s",
        ">reading",
        ">upload",
        ">kernels",
        ">host",
        "agrees",
    ]);
    for timing in timings {
        let size = format!("{}×{}×{}", timing.rows, timing.features, timing.actions);
        let totals = [
            format!("{:.3}", timing.seconds),
            format!("{:.2e}", timing.row_subsets_per_second),
            format!("{:.1}", timing.gflops),
        ];
        let phases = [timing.reading, timing.upload, timing.kernels, timing.host]
            .map(|seconds| format!("{seconds:.3}"));
        table.row(
            [timing.workload.clone(), size, timing.backend.into()]
                .into_iter()
                .chain(totals)
                .chain(phases)
                .chain([if timing.agrees { "yes" } else { "NO" }.into()]),
        );
    }
    table
}
