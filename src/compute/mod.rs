//! Blocks of rows × a batch of parameters → reduced statistics.
//!
//! Each kernel exists twice under one name: in `shaders/` for the GPU, and in [`cpu`].

mod counters;
pub mod cpu;
pub mod gpu;
mod head;
mod moments;
mod network;
mod rows;
mod store;
mod sweep;

use std::ops::Range;
use std::sync::Arc;

pub use counters::{Counters, Phase};
pub use head::{Head, Side};
pub use moments::Moments;
pub use network::{Network, Readout};
use rayon::prelude::*;
pub use rows::{Layout, Pass, Rows, triangle};
pub use store::{Precision, Store};
pub use sweep::{Prefix, SWEPT_UNITS};

use crate::options::Device;
use crate::{Monitor, Result};

/// About a second of work on a CPU. Opening a GPU and compiling kernels costs a good part of that.
const FLOPS_THAT_PAY_FOR_A_GPU: f64 = 2e11;

#[derive(Clone, Default)]
pub struct Backend {
    gpu: Option<Arc<gpu::Gpu>>,
    pub counters: Arc<Counters>,
    pub monitor: Monitor,
}

impl Backend {
    /// `flops` is a rough size of the job, which is all that `auto` needs.
    pub fn new(device: Device, flops: f64, monitor: &Monitor) -> Result<Self> {
        let gpu = match device {
            Device::Gpu => Some(Arc::new(gpu::Gpu::open(gpu::Tuning::default(), false)?)),
            Device::Auto if flops > FLOPS_THAT_PAY_FOR_A_GPU => {
                gpu::Gpu::open_hardware().ok().flatten().map(Arc::new)
            }
            _ => None,
        };
        Ok(Self::on(gpu, monitor))
    }

    pub fn on(gpu: Option<Arc<gpu::Gpu>>, monitor: &Monitor) -> Self {
        Self {
            gpu,
            counters: Arc::default(),
            monitor: monitor.clone(),
        }
    }

    /// The same run, on the CPU.
    pub fn host(&self) -> Self {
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

    pub fn is_gpu(&self) -> bool {
        self.gpu.is_some()
    }

    pub fn is_hardware_gpu(&self) -> bool {
        self.gpu.as_ref().is_some_and(|gpu| gpu.adapter.hardware)
    }

    pub fn device_name(&self) -> String {
        self.gpu
            .as_ref()
            .map_or_else(cpu::description, |gpu| gpu.adapter.name.clone())
    }

    /// Numbers per block: a cacheful for the CPU, and enough to be worth a dispatch for the GPU.
    pub fn block_values(&self) -> usize {
        if self.is_gpu() { 1 << 20 } else { 1 << 16 }
    }

    /// The moments of `rows` rows, whose columns are those of the `tables` side by side.
    pub fn moments(&self, rows: usize, tables: &[(&[f64], usize)]) -> Result<Moments> {
        let width = tables.iter().map(|(_, width)| width).sum();
        self.counters
            .add_work(Phase::Moments, rows, (2 * triangle(width)) as f64);
        match &self.gpu {
            _ if rows == 0 => Ok(Moments::empty(width)),
            Some(gpu) => {
                let extents = self
                    .counters
                    .time_shared(Phase::Reading, || cpu::extents(rows, tables));
                Ok(Moments {
                    cross: gpu.moments(&extents, tables, &self.counters)?,
                    ..extents
                })
            }
            None => Ok(self
                .counters
                .time_shared(Phase::Moments, || cpu::moments(rows, tables))),
        }
    }

    /// For each prefix, the masks of dropped units that may be minimal accepted sets. See [`Prefix`].
    pub fn sweep(&self, prefixes: &[Prefix]) -> Result<Vec<(usize, u32)>> {
        self.monitor.check()?;
        self.counters.add_work(
            Phase::Sweep,
            prefixes.len() << prefixes[0].units(),
            8.0 * prefixes[0].outputs() as f64,
        );
        match &self.gpu {
            Some(gpu) => gpu.sweep(prefixes, &self.counters),
            None => Ok(self.counters.time(Phase::Sweep, || cpu::sweep(prefixes))),
        }
    }

    /// Places rows for networks to train on.
    pub fn network_rows(&self, network: Network, values: Vec<f32>) -> Result<NetworkRows> {
        let device = self
            .gpu
            .as_ref()
            .map(|gpu| gpu.upload_network_rows(&values))
            .transpose()?;
        Ok(NetworkRows {
            network,
            values,
            device,
        })
    }

    /// For each range of rows: the log-likelihood under each of `count` networks, and then, if asked,
    /// its gradient. Weights and results have the network as their fastest index.
    pub fn network(
        &self,
        rows: &NetworkRows,
        ranges: &[Range<usize>],
        weights: &[f32],
        gradient: bool,
    ) -> Result<Vec<Vec<f32>>> {
        self.monitor.check()?;
        let network = rows.network;
        let visited =
            ranges.iter().map(Range::len).sum::<usize>() * (weights.len() / network.parameters());
        self.counters.add_work(
            Phase::Network,
            visited,
            (network.parameters() * if gradient { 4 } else { 2 }) as f64,
        );
        match (&self.gpu, &rows.device) {
            (Some(gpu), Some(device)) => {
                gpu.network(network, device, ranges, weights, gradient, &self.counters)
            }
            _ => {
                let width = network.row_width();
                let reduce = |range: &Range<usize>| {
                    cpu::network(
                        network,
                        &rows.values[range.start * width..range.end * width],
                        weights,
                        gradient,
                    )
                };
                Ok(self
                    .counters
                    .time(Phase::Network, || ranges.par_iter().map(reduce).collect()))
            }
        }
    }
}

pub struct NetworkRows {
    network: Network,
    values: Vec<f32>,
    device: Option<gpu::Buffer>,
}

#[cfg(test)]
mod tests;
