//! Chooses the devices for each run, and keeps them open for the next.

use std::sync::{Arc, Mutex};

use super::backend::{Backend, DeviceRequest};
use super::gpu::{Gpu, hardware_positions};
use super::rates::Rates;
use super::team::Team;
use crate::base::monitor::lock;
use crate::{Device, Error, Monitor, Result};

/// This is about a second of work on a CPU. A smaller job does not even list the adapters.
const FLOPS_THAT_MAY_PAY: f64 = 2e11;
/// This is about a second of work on one card. Opening another costs a good part of that.
const FLOPS_THAT_PAY_FOR_ALL: f64 = 1e13;

type Wanted<'a> = &'a dyn Fn(&Rates) -> bool;

/// A GPU is opened on first use and again after a failure, and is released with this value.
pub struct Devices {
    pub(super) open: Mutex<Option<Arc<Gpu>>>,
    /// The open team, with the indices of its adapters.
    pub(super) team: Mutex<Option<(Vec<usize>, Arc<Team>)>>,
    /// Tests replace these two functions to imitate hardware.
    pub(super) open_hardware: fn(Wanted) -> Result<Option<Gpu>>,
    pub(super) list_hardware: fn() -> Vec<usize>,
    pub allows_hardware: bool,
}

#[derive(Clone)]
pub struct Chosen {
    pub backend: Backend,
    /// Why `auto` took the CPU when a GPU would have paid.
    pub failure: Option<Error>,
}

impl Default for Devices {
    fn default() -> Self {
        Self {
            open: Mutex::default(),
            team: Mutex::default(),
            open_hardware: Gpu::open_hardware,
            list_hardware: hardware_positions,
            allows_hardware: true,
        }
    }
}

impl Devices {
    /// `auto` uses this once the GPU has failed.
    pub fn without_hardware() -> Self {
        Self {
            allows_hardware: false,
            ..Self::default()
        }
    }

    /// Chooses among this machine's devices.
    pub fn choose(&self, device_request: &DeviceRequest, monitor: &Monitor) -> Result<Chosen> {
        let opened = match device_request.device {
            _ if !device_request.adapters.is_empty() => {
                Ok(Some(self.team(&device_request.adapters)?))
            }
            Device::Gpu => Ok(Some(Arc::new(Team::new(vec![self.any()?])))),
            Device::Auto if self.allows_hardware => self.paying(device_request),
            _ => Ok(None),
        };
        Ok(Chosen {
            failure: opened.as_ref().err().cloned(),
            backend: Backend {
                is_auto: device_request.is_open(),
                ..Backend::with(opened.unwrap_or(None), monitor)
            },
        })
    }

    fn paying(
        &self,
        &DeviceRequest { work, flops, .. }: &DeviceRequest,
    ) -> Result<Option<Arc<Team>>> {
        if flops <= FLOPS_THAT_MAY_PAY {
            return Ok(None);
        }
        let Some(best) = self.hardware(&|rates| rates.gpu_pays(work, flops))? else {
            return Ok(None);
        };
        if flops > FLOPS_THAT_PAY_FOR_ALL
            && let all @ [_, _, ..] = &(self.list_hardware)()[..]
            && let Ok(team) = self.team(all)
        {
            return Ok(Some(team));
        }
        Ok(Some(Arc::new(Team::new(vec![best]))))
    }

    fn team(&self, positions: &[usize]) -> Result<Arc<Team>> {
        let mut open = lock(&self.team);
        let known = open
            .as_ref()
            .filter(|(opened, _)| opened == positions)
            .map(|(_, team)| team.clone());
        let losses = known
            .as_ref()
            .map_or(positions.len(), |team| team.losses().len());
        if let (Some(whole), 0) = (&known, losses) {
            return Ok(whole.clone());
        }
        match positions
            .iter()
            .map(|&position| Gpu::open_at(position).map(Arc::new))
            .collect()
        {
            Ok(gpus) => {
                let team = Arc::new(Team::new(gpus));
                Ok(open.insert((positions.to_vec(), team)).1.clone())
            }
            // A lost card may be gone for good, and the others go on.
            Err(cause) => known.filter(|_| losses < positions.len()).ok_or(cause),
        }
    }

    fn any(&self) -> Result<Arc<Gpu>> {
        let mut open = lock(&self.open);
        match open.as_ref().filter(|gpu| gpu.check().is_ok()) {
            Some(gpu) => Ok(gpu.clone()),
            None => Ok(open.insert(Arc::new(Gpu::open()?)).clone()),
        }
    }

    /// Opens the best hardware adapter, if `wanted` accepts its rates.
    fn hardware(&self, wanted: Wanted) -> Result<Option<Arc<Gpu>>> {
        let mut open = lock(&self.open);
        if !open
            .as_ref()
            .is_some_and(|gpu| gpu.check().is_ok() && gpu.adapter.hardware)
        {
            let Some(gpu) = (self.open_hardware)(wanted)? else {
                return Ok(None);
            };
            *open = Some(Arc::new(gpu));
        }
        Ok(open
            .clone()
            .filter(|gpu| gpu.rates.as_ref().is_some_and(wanted)))
    }
}
