//! Rows that stay on the device, and the jobs that revisit them at random.

use std::ops::Range;

use rayon::prelude::*;

use super::backend::Backend;
use super::counters::Phase;
use super::network::Network;
use super::statistic::Portable;
use super::{cpu, gpu};
use crate::{Monitor, Result};

/// Work that runs from start to end where the rows are, such as a round of training.
pub trait Job: Portable {
    type Outcome: Portable;

    fn run(self, rows: &Rowset) -> Result<Self::Outcome>;
}

/// Rows in single precision, laid out for one kind of network. Only a [`Job`] can read them.
pub struct Resident(Rowset);

/// Resident rows, as a job sees them. Weights and results have the network as their fastest index.
pub struct Rowset {
    pub network: Network,
    backend: Backend,
    values: Vec<f32>,
    on_device: Option<gpu::Buffer>,
}

impl Resident {
    pub fn new(backend: &Backend, network: Network, values: Vec<f32>) -> Result<Self> {
        let upload = backend
            .gpu
            .as_ref()
            .map(|gpu| gpu.upload_network_rows(&values));
        Ok(Self(Rowset {
            network,
            backend: backend.clone(),
            on_device: upload.transpose()?,
            values,
        }))
    }

    pub fn run<J: Job>(&self, job: J) -> Result<J::Outcome> {
        #[cfg(test)]
        let job = super::tests::travelled(&job);
        job.run(&self.0)
    }
}

impl Rowset {
    pub fn monitor(&self) -> &Monitor {
        &self.backend.monitor
    }

    /// For each range of rows, the log-likelihood under each network.
    pub fn likelihoods(&self, ranges: &[Range<usize>], weights: &[f32]) -> Result<Vec<Vec<f32>>> {
        self.reduce(ranges, weights, false)
    }

    /// The gradient of each network's log-likelihood on some rows.
    pub fn gradient(&self, rows: Range<usize>, weights: &[f32]) -> Result<Vec<f32>> {
        // Halves, so that two cores have work even when one vector holds all the networks.
        let middle = rows.start + rows.len() / 2;
        let ranges = match self.on_device {
            Some(_) => vec![rows],
            None => vec![rows.start..middle, middle..rows.end],
        };
        let mut parts = self.reduce(&ranges, weights, true)?.into_iter();
        let mut total = parts.next().unwrap_or_default();
        for part in parts {
            total
                .iter_mut()
                .zip(part)
                .for_each(|(sum, term)| *sum += term);
        }
        // The log-likelihoods come first.
        total.drain(..weights.len() / self.network.parameters());
        Ok(total)
    }

    fn reduce(
        &self,
        ranges: &[Range<usize>],
        weights: &[f32],
        gradient: bool,
    ) -> Result<Vec<Vec<f32>>> {
        let Backend {
            gpu,
            counters,
            monitor,
        } = &self.backend;
        monitor.check()?;
        let network = self.network;
        let rows: usize = ranges.iter().map(Range::len).sum();
        let members = weights.len() / network.parameters();
        let flops = network.parameters() * if gradient { 4 } else { 2 };
        counters.add_work(Phase::Network, rows * members, flops as f64);
        if let (Some(gpu), Some(buffer)) = (gpu, &self.on_device) {
            return gpu.network(network, buffer, ranges, weights, gradient, counters);
        }
        let width = network.row_width();
        let reduce = |range: &Range<usize>| {
            let values = &self.values[range.start * width..range.end * width];
            cpu::network(network, values, weights, gradient)
        };
        Ok(counters.time(Phase::Network, || ranges.par_iter().map(reduce).collect()))
    }
}
