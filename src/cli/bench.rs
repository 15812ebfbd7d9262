//! `psi bench` times the backends on synthetic logs, and checks that they agree.

use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;
use serde_json::json;

use super::output::Output;
use crate::compute::{Backend, Devices, Gpu, Phase, Tuning, cpu_description};
use crate::families::tolerance;
use crate::options::spelling;
use crate::plan::Plan;
use crate::report::Table;
use crate::synth::Synthetic;
use crate::{
    Device, Error, Log, Monitor, Policy, Report, Result, Rule, Search, Settings, pipeline,
};

/// These rows are enough to compile every kernel that a workload uses.
const WARM_UP_ROWS: usize = 20_000;

#[derive(clap::Args)]
pub struct Bench {
    /// How large the workloads are
    #[arg(long, value_enum, default_value_t = Size::Small)]
    size: Size,
    /// Run only these workloads
    #[arg(long, value_enum, value_delimiter = ',')]
    workload: Vec<Workload>,
    /// `auto` runs the CPU and any adapter; `gpu` or `cpu` runs one, checked against the known
    /// answer alone
    #[arg(long, value_enum, default_value_t = Device::Auto, hide_possible_values = true)]
    backend: Device,
    /// Threads per GPU workgroup
    #[arg(
        long,
        default_value_t = Tuning::default().group,
        value_parser = clap::value_parser!(u32).range(1..=256),
    )]
    group: u32,
    /// The most rows that one GPU thread sums
    #[arg(
        long,
        default_value_t = Tuning::default().chunk_rows as u32,
        value_parser = clap::value_parser!(u32).range(8..=4096),
    )]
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
        // Each size gives the rows, the features and the actions.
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
            settings.rule = Rule::Combinatorial;
            settings.search = Some(Search::Exhaustive);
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
    /// Rows × subsets visited, over all passes. An exhaustive Gaussian search visits subsets, not
    /// rows.
    row_subsets_per_second: f64,
    /// This counts only the time spent in kernels.
    gflops: f64,
    by_kernel: serde_json::Map<String, serde_json::Value>,
    reading: f64,
    upload: f64,
    kernels: f64,
    host: f64,
    /// The bytes sent to the device, as a multiple of the log's size in single precision.
    copied: f64,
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
            Device::Gpu => Some(Arc::new(Gpu::open_with(tuning, true)?)),
            Device::Auto => Gpu::open_with(tuning, true).ok().map(Arc::new),
        };
        let workloads = match &self.workload[..] {
            [] => <Workload as clap::ValueEnum>::value_variants(),
            chosen => chosen,
        };
        let mut timings = Vec::new();
        for &workload in workloads {
            let mut trial = Trial::new(workload, self.size, monitor)?;
            if self.backend != Device::Gpu {
                timings.push(trial.time(Backend::cpu(monitor))?);
            }
            if gpu.is_some() {
                trial.warm_up(Backend::on(gpu.clone(), monitor))?;
                timings.push(trial.time(Backend::on(gpu.clone(), monitor))?);
            }
        }

        let adapter = gpu.as_ref().map(|gpu| &gpu.adapter);
        let gpu_name = match adapter {
            None => "none".into(),
            Some(adapter) if adapter.hardware => adapter.name.clone(),
            Some(adapter) => format!(
                "{} (software: its times say nothing about a GPU)",
                adapter.name
            ),
        };
        let cpu = cpu_description();
        let text = format!("CPU  {cpu}\nGPU  {gpu_name}\n\n{}", table(&timings));
        let json = json!({"cpu": cpu, "gpu": adapter, "tuning": tuning, "runs": timings});
        let failure = timings.iter().find(|timing| !timing.agrees).map(|timing| {
            Error::Device(message!(
                "the {} gave a different answer on {}",
                timing.backend,
                timing.workload
            ))
        });
        Ok(Output {
            failure,
            ..Output::new(text, json)
        })
    }
}

/// One workload, to be timed on each backend.
struct Trial {
    workload: Workload,
    agent: Synthetic,
    settings: Settings,
    log: Log,
    /// Later backends are compared with the first one's report.
    reference: Option<Report>,
}

impl Trial {
    fn new(workload: Workload, size: Size, monitor: &Monitor) -> Result<Self> {
        let (agent, settings) = workload.job(size);
        Ok(Self {
            workload,
            log: agent.log(monitor)?,
            agent,
            settings,
            reference: None,
        })
    }

    /// Kernels are compiled once for a device, and that is not what is being measured.
    fn warm_up(&self, backend: Backend) -> Result<()> {
        let short = Synthetic {
            rows: WARM_UP_ROWS,
            ..self.agent.clone()
        };
        let log = short.log(&backend.monitor)?;
        // A limit on fits would keep the Gaussian search from its kernel.
        let max_fits = (short.policy == Policy::Boltzmann).then_some(1);
        let settings = Settings {
            max_fits,
            ..self.settings.clone()
        };
        pipeline::run(Plan::new(&log, &settings, backend, 1)?, &Devices::default()).map(drop)
    }

    fn time(&mut self, backend: Backend) -> Result<Timing> {
        let copied_before = backend.bytes_copied();
        let start = Instant::now();
        let plan = Plan::new(&self.log, &self.settings, backend.clone(), 1)?;
        let report = pipeline::run(plan, &Devices::default())?;
        let seconds = start.elapsed().as_secs_f64();
        backend.monitor.check()?;

        let counters = &backend.counters;
        let reading = counters.seconds(Phase::Reading);
        let upload = counters.seconds(Phase::Upload);
        let mut kernels = 0.0;
        let mut flops = 0.0;
        let mut by_kernel = serde_json::Map::new();
        for kernel in Phase::KERNELS {
            let seconds = counters.seconds(kernel);
            if seconds > 0.0 {
                kernels += seconds;
                flops += counters.flops(kernel);
                let gflops = counters.flops(kernel) / seconds / 1e9;
                let name = format!("{kernel:?}").to_lowercase();
                by_kernel.insert(name, json!({"seconds": seconds, "gflops": gflops}));
            }
        }
        Ok(Timing {
            workload: spelling(&self.workload),
            rows: self.agent.rows,
            features: self.agent.features,
            actions: self.agent.actions,
            backend: report.backend.kind,
            seconds,
            row_subsets_per_second: counters.row_subsets() / seconds,
            gflops: flops / kernels / 1e9,
            by_kernel,
            reading,
            upload,
            kernels,
            // Phases overlap on a GPU, so they may add up to more than the whole.
            host: (seconds - reading - upload - kernels).max(0.0),
            copied: (backend.bytes_copied() - copied_before) as f64 / self.log_bytes() as f64,
            agrees: self.agrees(&report),
        })
    }

    fn log_bytes(&self) -> usize {
        let agent = &self.agent;
        let action_columns = if agent.policy == Policy::Boltzmann {
            1
        } else {
            agent.actions
        };
        agent.rows * (agent.features + action_columns) * size_of::<f32>()
    }

    /// Checks a report against the truth, and against the first backend's. Each backend's
    /// statistics may be off by the tolerance.
    fn agrees(&mut self, report: &Report) -> bool {
        let used = self.agent.true_features();
        let truth: Vec<String> = used.iter().map(|index| format!("x[{index}]")).collect();
        let reference = self.reference.get_or_insert_with(|| report.clone());
        let are_close = report
            .units
            .iter()
            .zip(&reference.units)
            .all(|(unit, expected)| {
                (unit.statistic - expected.statistic).abs() <= 2.0 * tolerance(expected.statistic)
            });
        are_close && report.identified == [truth]
    }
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
        ">copied",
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
                .chain([format!("{:.2}×", timing.copied)])
                .chain([if timing.agrees { "yes" } else { "NO" }.into()]),
        );
    }
    table
}
