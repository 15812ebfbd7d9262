//! Chooses the devices for each run, and keeps them open for the next.

use std::sync::{Arc, Mutex};

use super::backend::Backend;
use super::gpu::{Gpu, Tuning, hardware_positions};
use super::team::Team;
use super::wish::Wish;
use crate::base::monitor::lock;
use crate::{Device, Error, Monitor, Result};

/// About a second of work on a CPU. Opening a GPU and compiling kernels costs a good part of that.
const FLOPS_THAT_PAY_FOR_A_GPU: f64 = 2e11;
/// About a second of work on one card, for the same reason.
const FLOPS_THAT_PAY_FOR_ALL: f64 = 1e13;

/// A GPU is opened on first use and again after a failure, and is released with this value.
pub struct Devices {
    pub(super) open: Mutex<Option<Arc<Gpu>>>,
    /// With its adapters' positions.
    pub(super) team: Mutex<Option<(Vec<usize>, Arc<Team>)>>,
    /// Tests stand in for hardware in these two.
    pub(super) open_hardware: fn() -> Result<Option<Gpu>>,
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
    /// For `auto` once the GPU has failed.
    pub fn without_hardware() -> Self {
        Self {
            allows_hardware: false,
            ..Self::default()
        }
    }

    /// Among this machine's.
    pub fn choose(&self, wish: &Wish, monitor: &Monitor) -> Result<Chosen> {
        let opened = match wish.device {
            _ if !wish.adapters.is_empty() => Ok(Some(self.team(&wish.adapters)?)),
            Device::Gpu => Ok(self.best(false)?),
            Device::Auto if self.allows_hardware => self.paying(wish.flops),
            _ => Ok(None),
        };
        Ok(Chosen {
            failure: opened.as_ref().err().cloned(),
            backend: Backend::with(opened.unwrap_or(None), monitor),
        })
    }

    fn paying(&self, flops: f64) -> Result<Option<Arc<Team>>> {
        if flops > FLOPS_THAT_PAY_FOR_ALL
            && let all @ [_, _, ..] = &(self.list_hardware)()[..]
            && let Ok(team) = self.team(all)
        {
            return Ok(Some(team));
        }
        if flops > FLOPS_THAT_PAY_FOR_A_GPU {
            self.best(true)
        } else {
            Ok(None)
        }
    }

    fn team(&self, positions: &[usize]) -> Result<Arc<Team>> {
        let mut open = lock(&self.team);
        let known = open
            .as_ref()
            .filter(|(own, _)| own == positions)
            .map(|(_, team)| team.clone());
        let losses = known
            .as_ref()
            .map_or(positions.len(), |team| team.losses().len());
        if let (Some(whole), 0) = (&known, losses) {
            return Ok(whole.clone());
        }
        match Gpu::open_at(positions) {
            Ok(gpus) => {
                let team = Arc::new(Team::new(gpus.into_iter().map(Arc::new).collect()));
                Ok(open.insert((positions.to_vec(), team)).1.clone())
            }
            // A lost card may be gone for good, and the others go on.
            Err(cause) => known.filter(|_| losses < positions.len()).ok_or(cause),
        }
    }

    fn best(&self, hardware_only: bool) -> Result<Option<Arc<Team>>> {
        let alone = |gpu: &Arc<Gpu>| Arc::new(Team::new(vec![gpu.clone()]));
        let mut open = lock(&self.open);
        let suits =
            |gpu: &&Arc<Gpu>| gpu.check().is_ok() && (gpu.adapter.hardware || !hardware_only);
        if let Some(gpu) = open.as_ref().filter(suits) {
            return Ok(Some(alone(gpu)));
        }
        let opened = if hardware_only {
            (self.open_hardware)()?
        } else {
            Some(Gpu::open(Tuning::default(), false)?)
        };
        Ok(opened.map(|gpu| alone(open.insert(Arc::new(gpu)))))
    }
}
