//! Chooses devices on the workers of a cluster.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::backend::{Backend, Cluster, DeviceRequest, Summary};
use super::capacity::Capacity;
use super::devices::{Chosen, Devices};
use crate::base::monitor::lock;
use crate::base::remote::{Task, WorkerState, task};
use crate::base::words::{count, list};
use crate::{Device, Error, Log, Monitor, Result};

/// A worker's devices, and what it has chosen for each device request.
#[derive(Default)]
pub struct WorkerDevices {
    pub devices: Devices,
    chosen: Mutex<Vec<(DeviceRequest, Chosen)>>,
}

impl WorkerDevices {
    /// Rows stay on the devices that were first chosen, so the same request always gets the same
    /// devices.
    pub fn choose(&self, device_request: &DeviceRequest) -> Result<Chosen> {
        let mut chosen = lock(&self.chosen);
        if let Some((_, known)) = chosen.iter().find(|(request, _)| request == device_request) {
            return Ok(known.clone());
        }
        let new = self.devices.choose(device_request, &Monitor::default())?;
        chosen.push((device_request.clone(), new.clone()));
        Ok(new)
    }
}

#[derive(Serialize, Deserialize)]
struct ChooseTask(DeviceRequest);

task!(ChooseTask);

impl Task for ChooseTask {
    type Reply = (Summary, Option<Error>);

    fn run(self, worker_state: &WorkerState) -> Result<Self::Reply> {
        let Chosen { backend, failure } =
            worker_state.fixture::<WorkerDevices>().choose(&self.0)?;
        Ok((backend.summary(), failure))
    }
}

impl Devices {
    /// Chooses devices on the workers if they hold the log's rows, and otherwise on this machine.
    pub fn choose_for(
        &self,
        log: &Log,
        device_request: &DeviceRequest,
        monitor: &Monitor,
    ) -> Result<Chosen> {
        let Some(remote) = &log.remote else {
            return self.choose(device_request, monitor);
        };
        let slots = remote.link.slots();
        let on_cpus = DeviceRequest::of(Device::Cpu, 0.0);
        let each = match self.allows_hardware {
            true => DeviceRequest {
                flops: device_request.flops / slots as f64,
                ..device_request.clone()
            },
            false => on_cpus.clone(),
        };
        let tasks: Vec<_> = (0..slots)
            .map(|slot| (slot, ChooseTask(each.clone())))
            .collect();
        let (summaries, failures): (Vec<_>, Vec<_>) = remote
            .link
            .send_all("choosing devices", &tasks, &[])?
            .into_iter()
            .unzip();
        let names: BTreeSet<&String> = summaries.iter().map(|summary| &summary.name).collect();
        let together = Summary {
            has_gpu: summaries.iter().any(|summary| summary.has_gpu),
            name: format!("{}, on {}", list(names), count(slots, "worker")),
            capacity: Capacity::of_all(&Vec::from_iter(
                summaries.iter().map(|summary| summary.capacity),
            )),
        };
        let cluster = Cluster {
            link: remote.link.clone(),
            // A worker that joins later must not be less exact than the plan expects.
            device_request: if together.has_gpu { each } else { on_cpus },
            together,
        };
        Ok(Chosen {
            backend: Backend {
                cluster: Some(Arc::new(cluster)),
                ..Backend::cpu(monitor)
            },
            failure: failures.into_iter().flatten().next(),
        })
    }
}
