//! How fast a GPU and the CPU beside it are, and which of them a job should take.

use serde::{Deserialize, Serialize};

/// To open a device, and compile and check a run's kernels.
const OPENING_SECONDS: f64 = 0.5;

/// The two kinds of work whose speeds differ most between devices.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Work {
    Passes,
    Training,
}

/// In operations a second.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Speeds {
    pub passes: f64,
    pub training: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    pub gpu: Speeds,
    /// Of the CPU.
    pub core: Speeds,
    /// Of training on one workgroup.
    pub one_network: f64,
    /// The fastest number of threads in a workgroup.
    pub group: u32,
    /// Whether cooperative matrices beat the plain kernels of a gradient pass.
    pub takes_matrices: bool,
    pub spreading: Spreading,
}

/// When an operation of training gets a dispatch of its own, on several workgroups.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Spreading {
    /// The iterations that this must save a thread, to pay for the dispatch.
    pub least_saving: usize,
    /// Whether cooperative matrices then beat the plain product.
    pub takes_matrices: bool,
}

impl Spreading {
    pub const NEVER: Self = Self {
        least_saving: u32::MAX as usize,
        takes_matrices: false,
    };
}

impl Speeds {
    fn of(self, work: Work) -> f64 {
        match work {
            Work::Passes => self.passes,
            Work::Training => self.training,
        }
    }
}

/// Threads beyond the cores add nothing.
fn cores() -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    rayon::current_num_threads().min(cores)
}

impl Rates {
    /// The sizes of workgroup that are tried. Every device allows them.
    pub const GROUPS: [u32; 3] = [64, 128, 256];

    pub fn are_plausible(&self) -> bool {
        let Self { gpu, core, .. } = self;
        let all = [
            gpu.passes,
            gpu.training,
            core.passes,
            core.training,
            self.one_network,
        ];
        Self::GROUPS.contains(&self.group) && all.iter().all(|own| (1e3..1e18).contains(own))
    }

    /// On all the cores that a run may use.
    pub fn cpu(&self) -> Speeds {
        Speeds {
            passes: self.core.passes * cores() as f64,
            training: self.core.training * cores() as f64,
        }
    }

    pub fn gpu_pays(&self, work: Work, flops: f64) -> bool {
        OPENING_SECONDS + flops / self.gpu.of(work) < flops / self.cpu().of(work)
    }

    /// A few small networks leave most of a GPU idle, and get a core each. `speedup` is what each gains
    /// there from further workgroups.
    pub fn gpu_trains_sooner(&self, networks: usize, speedup: f64) -> bool {
        let on_gpu =
            (networks as f64 / self.gpu.training).max((speedup * self.one_network).recip());
        on_gpu < networks.div_ceil(cores()) as f64 / self.core.training
    }
}
