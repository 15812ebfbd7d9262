//! The kernels on one device.

use std::sync::Arc;

use super::capacity::Capacity;
use super::counters::{Counters, Phase};
use super::cpu;
use super::gpu::Gpu;
use super::moments::Moments;
use super::rows::triangle;
use super::sweep::Prefix;
use crate::data::Block;
use crate::{Monitor, Result};

#[derive(Clone, Default)]
pub struct Backend {
    pub(super) gpu: Option<Arc<Gpu>>,
    pub counters: Arc<Counters>,
    pub monitor: Monitor,
}

impl Backend {
    pub fn cpu(monitor: &Monitor) -> Self {
        Self::on(None, monitor)
    }

    pub fn on(gpu: Option<Arc<Gpu>>, monitor: &Monitor) -> Self {
        Self {
            gpu,
            counters: Arc::default(),
            monitor: monitor.clone(),
        }
    }

    /// The same run, on the CPU.
    pub(super) fn host(&self) -> Self {
        Self {
            gpu: None,
            ..self.clone()
        }
    }

    /// For one of many runs that share the device.
    pub fn silent(&self) -> Self {
        Self {
            monitor: self.monitor.silent(),
            ..self.clone()
        }
    }

    #[cfg(feature = "cli")]
    pub fn bytes_copied(&self) -> usize {
        self.gpu.as_ref().map_or(0, |gpu| gpu.bytes_copied())
    }

    pub fn capacity(&self) -> Capacity {
        match &self.gpu {
            None => Capacity::CPU,
            Some(gpu) if gpu.adapter.hardware => Capacity::HARDWARE_ADAPTER,
            Some(_) => Capacity::SOFTWARE_ADAPTER,
        }
    }

    /// For the report.
    pub fn kind(&self) -> &'static str {
        if self.gpu.is_some() { "gpu" } else { "cpu" }
    }

    pub fn device_name(&self) -> String {
        match &self.gpu {
            Some(gpu) => gpu.adapter.name.clone(),
            None => cpu::description(),
        }
    }

    /// The moments of `rows` rows, whose columns are those of the `tables` side by side.
    pub fn moments(&self, rows: usize, tables: &[(&[f64], usize)]) -> Result<Moments> {
        let counters = &self.counters;
        let width = tables.iter().map(|(_, width)| width).sum();
        counters.add_work(Phase::Moments, rows, (2 * triangle(width)) as f64);
        match &self.gpu {
            _ if rows == 0 => Ok(Moments::empty(width)),
            Some(gpu) => {
                let extents = counters.time_shared(Phase::Reading, || cpu::extents(rows, tables));
                let cross = gpu.moments(&extents, tables, counters)?;
                Ok(Moments { cross, ..extents })
            }
            None => Ok(counters.time_shared(Phase::Moments, || cpu::moments(rows, tables))),
        }
    }

    /// The same for a block's rows, each of which may stand for several steps.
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
                    .map(|(own, inverse)| own * inverse * weight.sqrt()),
            );
        }
        moments.cross = self
            .moments(block.rows(), &[(&scaled, moments.width())])?
            .sums_of_products();
        Ok(moments)
    }

    /// For prefixes with this many outputs, whose covariances have at worst this condition number.
    pub fn sweeper(&self, outputs: usize, condition: f64) -> Sweeper {
        /// The GPU kernel keeps a prefix's coefficients in private memory.
        const MOST_GPU_OUTPUTS: usize = 32;
        /// Beyond this, single precision would leave too many sets in doubt.
        const WORST_GPU_CONDITION: f64 = 1e4;
        /// The relative error in single precision: of the sums, and per unit of condition number.
        const SINGLE_SUMS: f64 = 1e-4;
        const SINGLE_SWEEPS: f64 = 2e-6;
        const DOUBLE_SWEEPS: f64 = 1e-14;
        /// At this error the kernel already passes on nearly every set.
        const WORST_ERROR: f64 = 0.5;
        if self.gpu.is_some() && outputs <= MOST_GPU_OUTPUTS && condition < WORST_GPU_CONDITION {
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
    /// For each prefix, the masks of dropped units that may be minimal accepted sets.
    pub fn sweep(&self, prefixes: &[Prefix]) -> Result<Vec<(usize, u32)>> {
        let Backend {
            gpu,
            counters,
            monitor,
        } = &self.backend;
        monitor.check()?;
        let subsets = prefixes.len() << prefixes[0].units();
        counters.add_work(Phase::Sweep, subsets, 8.0 * prefixes[0].outputs() as f64);
        match gpu {
            Some(gpu) => gpu.sweep(prefixes, counters),
            None => Ok(counters.time(Phase::Sweep, || cpu::sweep(prefixes))),
        }
    }
}
