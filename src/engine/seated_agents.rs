//! Shares a log's agents among the workers. Each agent's whole run is on one of them.

use std::collections::HashSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::agents::{Outcomes, identify_each, with_samples};
use crate::base::ranges::ranges;
use crate::base::remote::{Desk, Errand, Parcel, Ticket, at_once, errand};
use crate::compute::{Backend, Devices, Seated, Wish};
use crate::data::Afar;
use crate::plan::agents_at_once;
use crate::report::Travelling;
use crate::{Log, Monitor, Result, Settings};

pub fn identify_afar(
    log: &Log,
    afar: &Afar,
    settings: &Settings,
    backend: &Backend,
    devices: &Devices,
) -> Result<Outcomes> {
    let monitor = &backend.monitor;
    let agents = log.list_agents(monitor)?;
    let rows: Vec<usize> = agents.iter().map(|own| own.rows).collect();
    let together = agents_at_once(log, &rows);
    let mut seats = vec![Vec::new(); afar.link.seats()];
    let mut loads = vec![0; seats.len()];
    let homes = |agent: usize| {
        let span = &agents[agent].span;
        [span.start, span.end - 1].map(|row| afar.placement.seat_of(row))
    };
    // An agent goes to its rows. Those whose rows are spread then even out the loads.
    let mut order: Vec<usize> = (0..agents.len()).collect();
    order.sort_by_key(|&agent| homes(agent)[0] != homes(agent)[1]);
    for agent in order {
        let [first, last] = homes(agent);
        let seat = (first.min(last)..=first.max(last))
            .min_by_key(|&seat| loads[seat])
            .unwrap_or(first);
        seats[seat].push(agent);
        loads[seat] += rows[agent];
    }
    seats.iter_mut().for_each(|own| own.sort_unstable());

    monitor.begin("identifying agents", Some(agents.len() as u64));
    let seats: Vec<_> = seats.into_iter().enumerate().collect();
    let done = at_once(&seats, |(seat, own)| {
        let names = Parcel::new(&Vec::from_iter(
            own.iter().map(|&agent| &agents[agent].name),
        ))?;
        let mut outcomes = Vec::new();
        for some in ranges(own.len(), together) {
            let identifying = Identifying {
                log: afar.log.ticket,
                names: names.ticket,
                some,
                settings: with_samples(settings, log, agents.len()),
                wish: backend.wish(),
                allows_hardware: devices.allows_hardware,
                together,
            };
            outcomes.extend(
                afar.link
                    .send(*seat, "agents", &identifying, &[&afar.log, &names])?,
            );
            monitor.advance(identifying.some.len());
        }
        Ok(own.iter().copied().zip(outcomes).collect::<Vec<_>>())
    })?;
    let mut done: Vec<_> = done.into_iter().flatten().collect();
    done.sort_by_key(|(agent, _)| *agent);
    let named = done
        .into_iter()
        .map(|(agent, outcome)| (agents[agent].name.clone(), outcome.map(|own| own.0)));
    Ok(named.collect())
}

#[derive(Serialize, Deserialize)]
struct Identifying {
    log: Ticket,
    /// Of all this seat's agents, and the places among them of those to run now.
    names: Ticket,
    some: Range<usize>,
    settings: Settings,
    wish: Wish,
    /// For an agent that moves on to a network.
    allows_hardware: bool,
    together: usize,
}

errand!(Identifying);

impl Errand for Identifying {
    type Reply = Vec<Result<Travelling>>;

    fn run(self, desk: &Desk) -> Result<Self::Reply> {
        let log = Log::at(desk, self.log)?;
        let split = |names: HashSet<String>| {
            log.split_some(|name| names.contains(name), &Monitor::default())
        };
        let agents = desk.unpack(self.names, split)?;
        let seated = desk.fixture::<Seated>();
        let backend = seated.choose(&self.wish)?.backend;
        let on_cpu = Devices::without_hardware();
        let devices = if self.allows_hardware {
            &seated.devices
        } else {
            &on_cpu
        };
        let outcomes = identify_each(
            &agents[self.some],
            &self.settings,
            &backend,
            devices,
            self.together,
            false,
        )?;
        Ok(outcomes
            .into_iter()
            .map(|own| own.map(Travelling))
            .collect())
    }
}
