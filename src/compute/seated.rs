//! Chooses devices on the workers of a cluster.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::backend::{Backend, Cluster, Summary};
use super::capacity::Capacity;
use super::devices::{Chosen, Devices};
use super::wish::Wish;
use crate::base::monitor::lock;
use crate::base::remote::{Desk, Errand, errand};
use crate::base::words::{count, list};
use crate::{Device, Error, Log, Monitor, Result};

/// A worker's devices, and what it has chosen for each wish.
#[derive(Default)]
pub struct Seated {
    pub devices: Devices,
    chosen: Mutex<Vec<(Wish, Chosen)>>,
}

impl Seated {
    /// Rows stay on the devices that were first chosen, so a wish always gets the same.
    pub fn choose(&self, wish: &Wish) -> Result<Chosen> {
        let mut chosen = lock(&self.chosen);
        if let Some((_, known)) = chosen.iter().find(|(own, _)| own == wish) {
            return Ok(known.clone());
        }
        let new = self.devices.choose(wish, &Monitor::default())?;
        chosen.push((wish.clone(), new.clone()));
        Ok(new)
    }
}

#[derive(Serialize, Deserialize)]
struct Choosing(Wish);

errand!(Choosing);

impl Errand for Choosing {
    type Reply = (Summary, Option<Error>);

    fn run(self, desk: &Desk) -> Result<Self::Reply> {
        let Chosen { backend, failure } = desk.fixture::<Seated>().choose(&self.0)?;
        Ok((backend.summary(), failure))
    }
}

impl Devices {
    /// Wherever the log's rows are.
    pub fn choose_for(&self, log: &Log, wish: &Wish, monitor: &Monitor) -> Result<Chosen> {
        let Some(afar) = &log.afar else {
            return self.choose(wish, monitor);
        };
        let seats = afar.link.seats();
        let on_cpus = Wish::of(Device::Cpu, 0.0);
        let each = match self.allows_hardware {
            true => Wish {
                flops: wish.flops / seats as f64,
                ..wish.clone()
            },
            false => on_cpus.clone(),
        };
        let errands: Vec<_> = (0..seats)
            .map(|seat| (seat, Choosing(each.clone())))
            .collect();
        let (summaries, failures): (Vec<_>, Vec<_>) = afar
            .link
            .send_all("choosing devices", &errands, &[])?
            .into_iter()
            .unzip();
        let names: BTreeSet<&String> = summaries.iter().map(|own| &own.name).collect();
        let together = Summary {
            has_gpu: summaries.iter().any(|own| own.has_gpu),
            name: format!("{}, on {}", list(names), count(seats, "worker")),
            capacity: Capacity::of_all(&Vec::from_iter(summaries.iter().map(|own| own.capacity))),
        };
        let cluster = Cluster {
            link: afar.link.clone(),
            // A worker that joins later must not be less exact than the plan expects.
            wish: if together.has_gpu { each } else { on_cpus },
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
