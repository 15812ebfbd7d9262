//! Keeps a network's rows on the device, and runs the jobs that draw from them at random.

use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::backend::{Backend, Cluster, DeviceRequest};
use super::counters::{Counters, Phase};
use super::gpu::Gpu;
use super::statistic::Registered;
use super::team::{RoundingOffset, shares};
use super::training::{
    Arena, Assessment, MIN_BATCH, Perceptron, Program, Programs, Trained, Trainee, Training,
};
use super::uploaded::Origin;
use super::worker_devices::WorkerDevices;
use super::{cpu, gpu};
use crate::base::remote::{Broadcast, Handle, Task, WorkerState, at_once};
use crate::base::wire::Portable;
use crate::{Monitor, Result};

/// Work that runs from start to end where the rows are, such as a round of training. Its members
/// do not depend on each other, so devices and workers can share them.
pub trait Job: Registered + Clone {
    type Item: Portable;

    fn run(self, rows: &ResidentView) -> Result<Vec<Self::Item>>;

    /// A job that is not worth splitting has one member.
    fn members(&self) -> usize {
        1
    }

    /// Returns the memory layout of the networks that it trains. A job that trains none is not
    /// worth a GPU.
    fn arena(&self) -> Option<Arena> {
        None
    }

    fn part(&self, _members: Range<usize>) -> Self {
        self.clone()
    }
}

/// Resident rows must lie within one buffer, for which any device allows 128 MiB. This leaves some
/// slack.
pub const MAX_RESIDENT_VALUES: usize = 30 << 20;

/// Rows in single precision, laid out for one kind of network. Only a [`Job`] can read them.
pub struct Resident {
    backend: Backend,
    values: Vec<f32>,
    /// Each GPU gets its copy when it first needs it.
    buffers: Vec<OnceLock<Result<gpu::Buffer>>>,
    /// On a cluster, this carries the values to the workers.
    broadcast: Option<Broadcast>,
    origin: Option<Origin>,
}

/// Resident rows, as a job sees them.
pub struct ResidentView<'a> {
    values: &'a [f32],
    on_device: Option<(&'a Gpu, &'a gpu::Buffer)>,
    counters: &'a Counters,
    monitor: Monitor,
}

impl Resident {
    pub fn new(backend: &Backend, values: Vec<f32>) -> Result<Self> {
        let gpus = backend.team.iter().flat_map(|team| &team.gpus);
        Ok(Self {
            backend: backend.clone(),
            buffers: gpus.map(|_| OnceLock::new()).collect(),
            broadcast: backend
                .cluster
                .as_ref()
                .map(|_| Broadcast::new(&values))
                .transpose()?,
            values,
            origin: None,
        })
    }

    /// Lets a GPU that holds the log's rows compute these rows itself, which saves an upload.
    pub fn with_origin(self, origin: impl FnOnce() -> Origin) -> Self {
        Self {
            origin: self.backend.uploaded.as_ref().map(|_| origin()),
            ..self
        }
    }

    fn copy_on(&self, gpu: &Gpu) -> Result<gpu::Buffer> {
        if let (Some(uploaded), Some(origin)) = (&self.backend.uploaded, &self.origin)
            && let Some(buffer) = uploaded.resident(origin, &self.values, &self.backend.counters)?
        {
            return Ok(buffer);
        }
        gpu.upload(&[&self.values])
    }

    pub fn run<J: Job>(&self, job: J) -> Result<Vec<J::Item>> {
        let Backend {
            cluster,
            counters,
            monitor,
            ..
        } = &self.backend;
        let rows = ResidentView {
            values: &self.values,
            on_device: None,
            counters,
            monitor: monitor.clone(),
        };
        if let (Some(cluster), Some(broadcast)) = (cluster, &self.broadcast) {
            return on_workers(cluster, broadcast, &job);
        }
        let Some(team) = job
            .arena()
            .and_then(|arena| self.backend.team_for(&arena, job.members()))
        else {
            return job.run(&rows);
        };
        let on_device = |device: usize, members: Range<usize>| {
            let gpu = &*team.gpus[device];
            let buffer = self.buffers[device].get_or_init(|| self.copy_on(gpu));
            let rows = ResidentView {
                on_device: Some((gpu, buffer.as_ref().map_err(Clone::clone)?)),
                // All parts take the same steps, so only the first reports progress.
                monitor: if members.start == 0 {
                    monitor.clone()
                } else {
                    monitor.silent()
                },
                ..rows
            };
            job.part(members).run(&rows)
        };
        team.share(0..job.members(), team.next_offset(), &on_device)
            .map(joined)
    }
}

fn on_workers<J: Job>(cluster: &Cluster, rows: &Broadcast, job: &J) -> Result<Vec<J::Item>> {
    let shares = shares(
        0..job.members(),
        &vec![1.0; cluster.link.slots()],
        RoundingOffset::default(),
    );
    let shares: Vec<_> = shares
        .into_iter()
        .enumerate()
        .filter(|(_, members)| !members.is_empty())
        .collect();
    let parts = at_once(&shares, |(slot, members)| {
        let task = JobTask {
            device_request: cluster.device_request.clone(),
            rows: rows.handle,
            job: job.part(members.clone()),
        };
        Ok((
            members.clone(),
            cluster.link.send(*slot, "networks", &task, &[rows])?,
        ))
    });
    parts.map(joined)
}

fn joined<T>(parts: Vec<(Range<usize>, Vec<T>)>) -> Vec<T> {
    parts.into_iter().flat_map(|(_, items)| items).collect()
}

/// One worker's share of a job.
#[derive(Serialize, Deserialize)]
pub struct JobTask<J> {
    device_request: DeviceRequest,
    rows: Handle,
    job: J,
}

impl<J: Job> Task for JobTask<J> {
    type Reply = Vec<J::Item>;

    fn run(self, worker_state: &WorkerState) -> Result<Vec<J::Item>> {
        let backend = worker_state
            .fixture::<WorkerDevices>()
            .choose(&self.device_request)?
            .backend;
        worker_state
            .unpack(self.rows, |values| Resident::new(&backend, values))?
            .run(self.job)
    }
}

/// Registers a [`Job`], so that workers can run it.
macro_rules! job {
    ($job:ty) => {
        impl $crate::compute::Registered for $job {}
        $crate::base::remote::task!(JobTask<$job>);
    };
}

job!(Training);

impl Job for Training {
    type Item = Trained;

    fn run(self, rows: &ResidentView) -> Result<Vec<Trained>> {
        let ResidentView {
            counters, monitor, ..
        } = rows;
        let Self { config, trainees } = &self;
        let step_flops = Programs::new(&config.arena()).flops(Program::Learning);
        let drawn = trainees.len() * config.paces.len() * config.batch;
        counters.add_work(Phase::Network, drawn, (step_flops / config.batch) as f64);
        if let Some((gpu, buffer)) = rows.on_device {
            gpu.test_training(config, monitor)?;
            let trainer = gpu::Trainer {
                rows: buffer,
                resident: rows.values.len() / config.perceptron.row_width(),
                matrices: gpu.matrices_for_training(config, trainees.len()),
                gpu,
                config,
                counters,
                monitor,
            };
            return trainer.train(trainees);
        }
        let train = |trainee: &Trainee| cpu::train(config, trainee, rows.values, monitor);
        counters.time(Phase::Network, || {
            trainees.par_iter().with_max_len(1).map(train).collect()
        })
    }

    fn members(&self) -> usize {
        self.trainees.len()
    }

    fn arena(&self) -> Option<Arena> {
        Some(self.config.arena())
    }

    fn part(&self, members: Range<usize>) -> Self {
        Self {
            config: self.config.clone(),
            trainees: self.trainees[members].to_vec(),
        }
    }
}

/// A job that measures how well one network predicts each part of the action in some rows.
#[derive(Clone, Serialize, Deserialize)]
pub struct AssessmentJob {
    pub perceptron: Perceptron,
    pub state: Vec<f32>,
    pub rows: Range<usize>,
}

job!(AssessmentJob);

impl Job for AssessmentJob {
    type Item = Assessment;

    fn run(self, rows: &ResidentView) -> Result<Vec<Assessment>> {
        let arena = Arena::new(self.perceptron, MIN_BATCH);
        let width = self.perceptron.row_width();
        let values = &rows.values[self.rows.start * width..self.rows.end * width];
        Ok(cpu::assess(&arena, &self.state, values))
    }
}
