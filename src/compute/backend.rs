//! Sends each kernel to the devices that a run has chosen.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::capacity::Capacity;
use super::counters::{Counters, Phase};
use super::cpu;
use super::moments::Moments;
use super::rates::Work;
use super::rows::triangle;
use super::sweep::Prefix;
use super::team::Team;
use super::training::Arena;
use super::uploaded::Uploaded;
use crate::base::remote::Link;
use crate::base::words::list;
use crate::data::Block;
use crate::{Device, Error, Monitor, Result};

/// The devices that a run asks for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DeviceRequest {
    pub device: Device,
    /// Indices into the ranked adapters. If there are any, they override `device`.
    pub adapters: Vec<usize>,
    /// The kind of the job and its rough size, which are all that `auto` needs.
    pub work: Work,
    pub flops: f64,
}

impl DeviceRequest {
    pub const fn of(device: Device, flops: f64) -> Self {
        Self {
            device,
            adapters: Vec::new(),
            work: Work::Passes,
            flops,
        }
    }

    /// Whether the run may fall back to the CPU if the GPU fails.
    pub fn is_open(&self) -> bool {
        self.device == Device::Auto && self.adapters.is_empty()
    }
}

/// The devices of one run. With neither a team nor a cluster, it is this machine's CPU.
#[derive(Clone, Default)]
pub struct Backend {
    pub(super) team: Option<Arc<Team>>,
    /// This takes the place of a team when the log's rows are on workers.
    pub(super) cluster: Option<Arc<Cluster>>,
    /// The rows of the executor's log that are already on the GPU.
    pub(super) uploaded: Option<Arc<Uploaded>>,
    /// Whether the CPU may take work that it would finish sooner.
    pub(super) is_auto: bool,
    pub counters: Arc<Counters>,
    pub monitor: Monitor,
}

/// The devices of a cluster's workers.
pub(super) struct Cluster {
    pub link: Arc<Link>,
    /// Each worker chooses its devices by this request.
    pub device_request: DeviceRequest,
    pub together: Summary,
}

/// What a worker reports about its devices.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Summary {
    pub has_gpu: bool,
    pub name: String,
    pub capacity: Capacity,
}

impl Backend {
    pub fn cpu(monitor: &Monitor) -> Self {
        Self::with(None, monitor)
    }

    #[cfg(any(test, feature = "cli"))]
    pub fn on(gpu: Option<Arc<super::gpu::Gpu>>, monitor: &Monitor) -> Self {
        Self::with(gpu.map(|gpu| Arc::new(Team::new(vec![gpu]))), monitor)
    }

    pub(super) fn with(team: Option<Arc<Team>>, monitor: &Monitor) -> Self {
        Self {
            team,
            monitor: monitor.clone(),
            ..Self::default()
        }
    }

    /// Returns the same run on the CPU.
    pub(super) fn host(&self) -> Self {
        Self {
            team: None,
            cluster: None,
            uploaded: None,
            ..self.clone()
        }
    }

    /// Returns the GPUs that should train this many networks, or `None` if the CPU should.
    pub(super) fn team_for(&self, arena: &Arena, networks: usize) -> Option<&Team> {
        let team = self.team.as_deref().filter(|_| networks > 0)?;
        let gpu = &team.gpus[0];
        let rates = gpu.rates.filter(|_| self.is_auto);
        rates
            .is_none_or(|rates| {
                rates.gpu_trains_sooner(networks, gpu.training_speedup(arena, networks))
            })
            .then_some(team)
    }

    /// Reports no progress, which suits one of many runs that share the device.
    pub fn silent(&self) -> Self {
        Self {
            monitor: self.monitor.silent(),
            ..self.clone()
        }
    }

    #[cfg(feature = "cli")]
    pub fn bytes_copied(&self) -> usize {
        self.team
            .iter()
            .flat_map(|team| &team.gpus)
            .map(|gpu| gpu.bytes_copied())
            .sum()
    }

    pub fn capacity(&self) -> Capacity {
        let Some(team) = &self.team else {
            return self
                .cluster
                .as_ref()
                .map_or(Capacity::CPU, |cluster| cluster.together.capacity);
        };
        let adapters = || team.gpus.iter().map(|gpu| &gpu.adapter);
        if !adapters().any(|adapter| adapter.hardware) {
            return Capacity::SOFTWARE_ADAPTER;
        }
        let each = Capacity::HARDWARE_ADAPTER.dedicated_memory;
        let cards = adapters()
            .filter(|adapter| adapter.has_dedicated_memory)
            .count();
        Capacity {
            dedicated_memory: each.filter(|_| cards > 0).map(|bytes| bytes * cards),
            ..Capacity::HARDWARE_ADAPTER
        }
    }

    pub(super) fn summary(&self) -> Summary {
        if let Some(cluster) = &self.cluster {
            return cluster.together.clone();
        }
        let names = |team: &Arc<Team>| list(team.gpus.iter().map(|gpu| &gpu.adapter.name));
        Summary {
            has_gpu: self.team.is_some(),
            name: self.team.as_ref().map_or_else(cpu::description, names),
            capacity: self.capacity(),
        }
    }

    /// Returns the word that the report shows.
    pub fn kind(&self) -> &'static str {
        if self.summary().has_gpu { "gpu" } else { "cpu" }
    }

    pub fn device_name(&self) -> String {
        self.summary().name
    }

    /// Returns the error of each GPU that has been lost.
    pub fn losses(&self) -> Vec<Error> {
        self.team.iter().flat_map(|team| team.losses()).collect()
    }

    /// Returns the name of a GPU whose cooperative matrices failed their self-test.
    pub fn refused_matrices(&self) -> Option<String> {
        let mut gpus = self.team.iter().flat_map(|team| &team.gpus);
        gpus.find(|gpu| gpu.has_refused_matrices())
            .map(|gpu| gpu.adapter.name.clone())
    }

    /// Returns the request by which workers choose their devices.
    pub fn device_request(&self) -> DeviceRequest {
        self.cluster
            .as_ref()
            .map_or(DeviceRequest::of(Device::Cpu, 0.0), |cluster| {
                cluster.device_request.clone()
            })
    }

    /// Computes the moments of `rows` rows, whose columns are those of the `tables` side by side.
    pub fn moments(&self, rows: usize, tables: &[(&[f64], usize)]) -> Result<Moments> {
        self.moments_keeping(rows, tables, None)
    }

    /// Computes the moments of an encoded block for the survey. Its rows may then stay on the GPU.
    pub fn survey(&self, block: &Block, tables: &[(&[f64], usize)]) -> Result<Moments> {
        match &self.uploaded {
            Some(_) => self.moments_keeping(block.rows(), tables, Some(block)),
            None => self.weighted_moments(block, tables),
        }
    }

    fn moments_keeping(
        &self,
        rows: usize,
        tables: &[(&[f64], usize)],
        kept: Option<&Block>,
    ) -> Result<Moments> {
        let counters = &self.counters;
        let width = tables.iter().map(|(_, width)| width).sum();
        counters.add_work(Phase::Moments, rows, (2 * triangle(width)) as f64);
        match &self.team {
            _ if rows == 0 => Ok(Moments::empty(width)),
            Some(team) => {
                let extents = counters.time_shared(Phase::Reading, || cpu::extents(rows, tables));
                let sum = |device: usize, _| {
                    let gpu = &team.gpus[device];
                    gpu.test_moments(width)?;
                    let fixed = counters
                        .time_shared(Phase::Upload, || gpu.upload_fixed(&extents, tables))?;
                    let cross = gpu.moments(&fixed, counters)?;
                    if let Some((uploaded, block)) = self.uploaded.as_ref().zip(kept) {
                        uploaded.keep(block, fixed);
                    }
                    Ok(cross)
                };
                let (_, cross) = team.share(0..1, team.next_offset(), &sum)?.remove(0);
                Ok(Moments { cross, ..extents })
            }
            None => Ok(counters.time_shared(Phase::Moments, || cpu::moments(rows, tables))),
        }
    }

    /// Computes the moments of a block whose rows may have frequency weights.
    pub fn weighted_moments(&self, block: &Block, tables: &[(&[f64], usize)]) -> Result<Moments> {
        let weights = &block.weights.values;
        if weights.is_empty() {
            return self.moments(block.rows(), tables);
        }
        let mut moments = cpu::extents(block.rows(), tables);
        let row = |row: usize| {
            tables
                .iter()
                .flat_map(move |&(values, width)| &values[row * width..][..width])
        };
        moments.steps = weights.iter().sum();
        // Summing distances from the plain mean keeps a constant column exact.
        let plain = moments.mean.clone();
        for (index, weight) in weights.iter().enumerate() {
            for ((mean, value), plain) in moments.mean.iter_mut().zip(row(index)).zip(&plain) {
                *mean += (value - plain) * (weight / moments.steps);
            }
        }
        // Σ w·uuᵀ is the plain sum of products of √w·u.
        let inverses = moments.inverse_ranges();
        let mut scaled = Vec::with_capacity(block.rows() * moments.width());
        for (index, weight) in weights.iter().enumerate() {
            let centred = row(index)
                .zip(&moments.mean)
                .map(|(value, mean)| value - mean);
            scaled.extend(
                centred
                    .zip(&inverses)
                    .map(|(deviation, inverse)| deviation * inverse * weight.sqrt()),
            );
        }
        moments.cross = self
            .moments(block.rows(), &[(&scaled, moments.width())])?
            .sums_of_products();
        Ok(moments)
    }

    /// Chooses the device for a sweep. `condition` bounds the condition number of the prefixes'
    /// covariances.
    pub fn sweeper(&self, outputs: usize, condition: f64) -> Sweeper {
        /// The GPU kernel keeps a prefix's coefficients in private memory.
        const MAX_GPU_OUTPUTS: usize = 32;
        /// Beyond this, single precision would leave too many sets in doubt.
        const WORST_GPU_CONDITION: f64 = 1e4;
        /// The relative error in f32 is SINGLE_SUMS + SINGLE_SWEEPS·condition.
        const SINGLE_SUMS: f64 = 1e-4;
        const SINGLE_SWEEPS: f64 = 2e-6;
        const DOUBLE_SWEEPS: f64 = 1e-14;
        /// At this error the kernel already passes on nearly every set.
        const WORST_ERROR: f64 = 0.5;
        if self.team.is_some() && outputs <= MAX_GPU_OUTPUTS && condition < WORST_GPU_CONDITION {
            Sweeper {
                backend: self.clone(),
                relative_error: SINGLE_SUMS + SINGLE_SWEEPS * condition,
            }
        } else {
            Sweeper {
                backend: self.host(),
                relative_error: (DOUBLE_SWEEPS * condition).min(WORST_ERROR),
            }
        }
    }
}

/// The sweep kernel, on a device that is accurate enough for the job.
pub struct Sweeper {
    backend: Backend,
    /// A bound on the error of each loss: tens of roundings, magnified by the condition number.
    pub relative_error: f64,
}

impl Sweeper {
    /// Returns each prefix's index with each mask of dropped units that may be a minimal accepted
    /// set.
    pub fn sweep(&self, prefixes: &[Prefix]) -> Result<Vec<(usize, u32)>> {
        let Backend {
            team,
            counters,
            monitor,
            ..
        } = &self.backend;
        monitor.check()?;
        let subsets = prefixes.len() << prefixes[0].units();
        counters.add_work(Phase::Sweep, subsets, 8.0 * prefixes[0].outputs() as f64);
        let Some(team) = team else {
            return Ok(counters.time(Phase::Sweep, || cpu::sweep(prefixes)));
        };
        let sweep = |device: usize, range| {
            team.gpus[device].test_sweep(&prefixes[0])?;
            team.gpus[device].sweep(&prefixes[range], counters)
        };
        let shares = team.share(0..prefixes.len(), team.next_offset(), &sweep)?;
        let numbered = shares.into_iter().flat_map(|(range, found)| {
            found
                .into_iter()
                .map(move |(prefix, mask)| (range.start + prefix, mask))
        });
        Ok(numbered.collect())
    }
}
