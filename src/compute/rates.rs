//! Holds the measured speeds of a GPU and of the CPU, and decides which of them takes a job.

use serde::{Deserialize, Serialize};

/// It takes this long to open a device, and to compile and test a run's kernels.
const OPENING_SECONDS: f64 = 0.5;

/// The two kinds of work whose speeds differ most between devices.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Work {
    Passes,
    Training,
}

/// Speeds in floating-point operations a second.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Speeds {
    pub passes: f64,
    pub training: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    pub gpu: Speeds,
    /// The speeds of one CPU core.
    pub core: Speeds,
    /// The speed of training on a single workgroup.
    pub one_network: f64,
    /// The fastest number of threads in a workgroup.
    pub group: u32,
    /// Whether cooperative matrices beat the plain kernels of a gradient pass.
    pub takes_matrices: bool,
    pub spreading: Spreading,
}

/// Says when an operation of training gets a separate dispatch, on several workgroups.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Spreading {
    /// It must save each thread this many iterations, to pay for the dispatch.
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
        Self::GROUPS.contains(&self.group) && all.iter().all(|rate| (1e3..1e18).contains(rate))
    }

    /// Returns the speeds of all the cores that a run may use.
    pub fn cpu(&self) -> Speeds {
        Speeds {
            passes: self.core.passes * cores() as f64,
            training: self.core.training * cores() as f64,
        }
    }

    pub fn gpu_pays(&self, work: Work, flops: f64) -> bool {
        OPENING_SECONDS + flops / self.gpu.of(work) < flops / self.cpu().of(work)
    }

    /// A few small networks leave most of a GPU idle, whereas on the CPU each gets a core.
    /// `speedup` is what each network gains on the GPU from further workgroups.
    pub fn gpu_trains_sooner(&self, networks: usize, speedup: f64) -> bool {
        let on_gpu =
            (networks as f64 / self.gpu.training).max((speedup * self.one_network).recip());
        on_gpu < networks.div_ceil(cores()) as f64 / self.core.training
    }
}
