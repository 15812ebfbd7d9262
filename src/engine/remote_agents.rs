//! Shares a log's agents among the workers. Each agent's whole run is on one of them.

use std::collections::HashSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::agents::{Outcomes, identify_each, with_samples};
use crate::base::ranges::ranges;
use crate::base::remote::{Broadcast, Handle, Task, WorkerState, at_once, task};
use crate::compute::{Backend, DeviceRequest, Devices, WorkerDevices};
use crate::data::RemoteLog;
use crate::plan::agents_at_once;
use crate::report::{WireReport, WireSettings};
use crate::{Log, Monitor, Result, Settings};

pub fn identify_remotely(
    log: &Log,
    remote: &RemoteLog,
    settings: &Settings,
    backend: &Backend,
    devices: &Devices,
) -> Result<Outcomes> {
    let monitor = &backend.monitor;
    let agents = log.list_agents(monitor)?;
    let rows: Vec<usize> = agents.iter().map(|agent| agent.rows).collect();
    let together = agents_at_once(log, &rows);
    let mut slots = vec![Vec::new(); remote.link.slots()];
    let mut loads = vec![0; slots.len()];
    let end_slots = |agent: usize| {
        let span = &agents[agent].span;
        [span.start, span.end - 1].map(|row| remote.placement.slot_of(row))
    };
    // An agent goes to the slot that holds its rows. Those that span several slots are placed last,
    // to balance the loads.
    let mut order: Vec<usize> = (0..agents.len()).collect();
    order.sort_by_key(|&agent| end_slots(agent)[0] != end_slots(agent)[1]);
    for agent in order {
        let [first, last] = end_slots(agent);
        let slot = (first.min(last)..=first.max(last))
            .min_by_key(|&slot| loads[slot])
            .unwrap_or(first);
        slots[slot].push(agent);
        loads[slot] += rows[agent];
    }
    for assigned in &mut slots {
        assigned.sort_unstable();
    }

    monitor.begin("identifying agents", Some(agents.len() as u64));
    let slots: Vec<_> = slots.into_iter().enumerate().collect();
    let done = at_once(&slots, |(slot, assigned)| {
        let names = Broadcast::new(&Vec::from_iter(
            assigned.iter().map(|&agent| &agents[agent].name),
        ))?;
        let mut outcomes = Vec::new();
        for batch in ranges(assigned.len(), together) {
            let task = IdentifyAgents {
                log: remote.log.handle,
                names: names.handle,
                batch,
                settings: WireSettings(with_samples(settings, log, agents.len())),
                device_request: backend.device_request(),
                allows_hardware: devices.allows_hardware,
                together,
            };
            outcomes.extend(
                remote
                    .link
                    .send(*slot, "agents", &task, &[&remote.log, &names])?,
            );
            monitor.advance(task.batch.len());
        }
        Ok(assigned.iter().copied().zip(outcomes).collect::<Vec<_>>())
    })?;
    let mut done: Vec<_> = done.into_iter().flatten().collect();
    done.sort_by_key(|(agent, _)| *agent);
    let named = done
        .into_iter()
        .map(|(agent, outcome)| (agents[agent].name.clone(), outcome.map(|wire| wire.0)));
    Ok(named.collect())
}

#[derive(Serialize, Deserialize)]
struct IdentifyAgents {
    log: Handle,
    /// These are the names of all the agents of this worker slot.
    names: Handle,
    /// These positions among them are to run now.
    batch: Range<usize>,
    settings: WireSettings,
    device_request: DeviceRequest,
    /// An agent that moves on to a network chooses its device again.
    allows_hardware: bool,
    together: usize,
}

task!(IdentifyAgents);

impl Task for IdentifyAgents {
    type Reply = Vec<Result<WireReport>>;

    fn run(self, worker_state: &WorkerState) -> Result<Self::Reply> {
        let log = Log::at(worker_state, self.log)?;
        let split = |names: HashSet<String>| {
            log.split_some(|name| names.contains(name), &Monitor::default())
        };
        let agents = worker_state.unpack(self.names, split)?;
        let worker_devices = worker_state.fixture::<WorkerDevices>();
        let backend = worker_devices.choose(&self.device_request)?.backend;
        let on_cpu = Devices::without_hardware();
        let devices = if self.allows_hardware {
            &worker_devices.devices
        } else {
            &on_cpu
        };
        let outcomes = identify_each(
            &agents[self.batch],
            &self.settings.0,
            &backend,
            devices,
            self.together,
            false,
        )?;
        Ok(outcomes
            .into_iter()
            .map(|outcome| outcome.map(WireReport))
            .collect())
    }
}
