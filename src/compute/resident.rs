//! Rows that stay on the device, and the jobs that revisit them at random.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::backend::Backend;
use super::counters::Phase;
use super::network::Network;
use super::statistic::Portable;
use super::training::{Arena, BATCH, Perceptron, Program, Programs, Trained, Trainee, Training};
use super::{cpu, gpu};
use crate::{Monitor, Result};

/// Work that runs from start to end where the rows are, such as a round of training.
pub trait Job: Portable {
    type Outcome: Portable;

    fn run(self, rows: &Rowset) -> Result<Self::Outcome>;
}

/// Resident rows must lie within one buffer, and any device has 128 MiB. The rest is slack.
pub const MOST_RESIDENT_VALUES: usize = 30 << 20;

/// Rows in single precision, laid out for one kind of network. Only a [`Job`] can read them.
pub struct Resident(Rowset);

/// Resident rows, as a job sees them.
pub struct Rowset {
    backend: Backend,
    values: Vec<f32>,
    on_device: Option<gpu::Buffer>,
}

impl Resident {
    pub fn new(backend: &Backend, values: Vec<f32>) -> Result<Self> {
        let upload = backend
            .gpu
            .as_ref()
            .map(|gpu| gpu.upload_network_rows(&values));
        Ok(Self(Rowset {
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

    /// For each range of rows, the log-likelihood under each network. Weights and results have the
    /// network as their fastest index.
    pub fn likelihoods(
        &self,
        network: Network,
        ranges: &[Range<usize>],
        weights: &[f32],
    ) -> Result<Vec<Vec<f32>>> {
        self.reduce(network, ranges, weights, false)
    }

    /// The gradient of each network's log-likelihood on some rows.
    pub fn gradient(
        &self,
        network: Network,
        rows: Range<usize>,
        weights: &[f32],
    ) -> Result<Vec<f32>> {
        // Halves, so that two cores have work even when one vector holds all the networks.
        let middle = rows.start + rows.len() / 2;
        let ranges = match self.on_device {
            Some(_) => vec![rows],
            None => vec![rows.start..middle, middle..rows.end],
        };
        let mut parts = self.reduce(network, &ranges, weights, true)?.into_iter();
        let mut total = parts.next().unwrap_or_default();
        for part in parts {
            total
                .iter_mut()
                .zip(part)
                .for_each(|(sum, term)| *sum += term);
        }
        // The log-likelihoods come first.
        total.drain(..weights.len() / network.parameters());
        Ok(total)
    }

    fn reduce(
        &self,
        network: Network,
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

impl Job for Training {
    type Outcome = Vec<Trained>;

    fn run(self, rows: &Rowset) -> Result<Vec<Trained>> {
        let Backend {
            gpu,
            counters,
            monitor,
        } = &rows.backend;
        let Self { course, trainees } = &self;
        let step_flops = Programs::new(&Arena::new(course.perceptron)).flops(Program::Learning);
        let drawn = trainees.len() * course.paces.len() * BATCH;
        counters.add_work(Phase::Network, drawn, (step_flops / BATCH) as f64);
        if let (Some(gpu), Some(buffer)) = (gpu, &rows.on_device) {
            let trainer = gpu::Trainer {
                rows: buffer,
                resident: rows.values.len() / course.perceptron.row_width(),
                gpu,
                course,
                counters,
                monitor,
            };
            return trainer.train(trainees);
        }
        let train = |trainee: &Trainee| cpu::train(course, trainee, &rows.values, monitor);
        counters.time(Phase::Network, || {
            trainees.par_iter().with_max_len(1).map(train).collect()
        })
    }
}

/// For a deep network of amounts, each dimension's logistic scale, averaged over the rows. One pass
/// of one network is not worth a device.
#[derive(Serialize, Deserialize)]
pub struct MeanScales {
    pub perceptron: Perceptron,
    pub state: Vec<f32>,
}

impl Job for MeanScales {
    type Outcome = Vec<f64>;

    fn run(self, rows: &Rowset) -> Result<Vec<f64>> {
        let arena = Arena::new(self.perceptron);
        Ok(cpu::mean_scales(&arena, &self.state, &rows.values))
    }
}
