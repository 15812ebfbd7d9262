//! Measures a device's rates, and those of the CPU on the same work.

use std::time::Instant;

use super::device::Gpu;
use super::training::Trainer;
use crate::base::random::stream;
use crate::compute::rates::{Rates, Speeds, Spreading};
use crate::compute::synthetic::{network_rows, normals, random_rows, random_state};
use crate::compute::training::{
    Activation, Likelihood, MIN_BATCH, Pace, Perceptron, Program, Programs, Trainee, TrainingConfig,
};
use crate::compute::{Counters, Head, Layout, Pass, cpu};
use crate::{Monitor, Result};

/// Work grows through its sizes until it takes this many seconds, since small work shows only latency.
const LONG_ENOUGH: f64 = 0.02;
/// Each size is a number of rows and a number of members. The CPU takes only the first.
const PASS_SIZES: [(usize, usize); 4] = [
    (1 << 12, 32),
    (1 << 14, 64),
    (1 << 16, 128),
    (1 << 16, 1024),
];
const USUAL_WIDTH: usize = 33;
/// Cooperative matrices are used from about here on.
const GREAT_WIDTH: usize = 129;
const OUTPUTS: usize = 3;
/// Each size is a number of networks and a number of steps. A single network is timed separately.
const TRAINING_SIZES: [(usize, usize); 3] = [(8, 16), (64, 32), (512, 64)];
const LONE_STEPS: [usize; 2] = [16, 128];
const NETWORK: Perceptron = Perceptron {
    inputs: 24,
    hidden: 64,
    layers: 2,
    has_linear_path: false,
    activation: Activation::Rectifier,
    likelihood: Likelihood::Continuous(4),
};
/// Its operations are long enough to be spread over workgroups.
const LARGE_NETWORK: Perceptron = Perceptron {
    inputs: 64,
    hidden: 128,
    ..NETWORK
};
const LARGE_BATCH: usize = 4 * MIN_BATCH;
const LARGE_SIZES: [(usize, usize); 3] = [(1, 2), (1, 16), (1, 128)];
/// These are the candidates for [`Spreading::least_saving`]. An iteration takes a card a few tenths
/// of a microsecond.
const SAVINGS: [usize; 3] = [16, 64, 256];
const RESIDENT_ROWS: usize = 1 << 12;

/// Returns the operations a second at the first size that takes long enough, or else at the last.
/// `prepare` returns a size's operation count and the work to time.
fn rate<S, F: FnMut() -> Result<()>>(
    sizes: impl IntoIterator<Item = S>,
    prepare: impl Fn(S) -> Result<(f64, F)>,
) -> Result<f64> {
    let mut rate = 0.0;
    for size in sizes {
        let (flops, mut work) = prepare(size)?;
        let mut seconds = f64::INFINITY;
        // The first run compiles, and any may be interrupted.
        for _ in 0..3 {
            let start = Instant::now();
            work()?;
            seconds = seconds.min(start.elapsed().as_secs_f64());
        }
        rate = flops / seconds;
        if seconds >= LONG_ENOUGH {
            break;
        }
    }
    Ok(rate)
}

/// Times gradient passes on a GPU, or else on one core.
fn of_passes(gpu: Option<&Gpu>, width: usize) -> Result<f64> {
    let layout = Layout::plain(Head::Softmax, width, OUTPUTS);
    let sizes = &PASS_SIZES[..gpu.map_or(1, |_| PASS_SIZES.len())];
    rate(sizes, |&(count, members)| {
        let random = &mut stream(0, &[]);
        let rows = random_rows(layout, count, random);
        let steps = normals(members * layout.parameters(), 0.1, random);
        let on_device = gpu.zip(gpu.map(|gpu| gpu.slab_of(layout, &rows)).transpose()?);
        let rows = cpu::narrow(rows);
        let flops = (count * members) as f64 * pass(layout, &steps).flops(layout);
        Ok((flops, move || {
            let pass = pass(layout, &steps);
            let Some((gpu, slab)) = &on_device else {
                let mut results = vec![0.0; members * pass.stride(layout)];
                cpu::Kernel::new(layout, pass).add(&rows, &mut results, false);
                return Ok(());
            };
            let matrices = gpu.matrices_for(layout, pass);
            gpu.reduce(layout, pass, matrices, &[slab]).map(drop)
        }))
    })
}

fn pass(layout: Layout, steps: &[f64]) -> Pass<'_> {
    Pass::Gradient {
        anchor: &steps[..layout.parameters()],
        steps,
    }
}

/// Times training on a GPU, or else on one core.
fn of_training(
    gpu: Option<&Gpu>,
    (perceptron, batch): (Perceptron, usize),
    sizes: &[(usize, usize)],
) -> Result<f64> {
    let rows = &network_rows(perceptron, RESIDENT_ROWS, &mut stream(0, &[]));
    let on_device = &gpu.zip(gpu.map(|gpu| gpu.upload(&[rows])).transpose()?);
    rate(sizes, |&(networks, steps)| {
        let config = TrainingConfig {
            perceptron,
            batch,
            // The first steps update the eigenbases more often than the rest.
            steps_before: 64,
            paces: vec![Pace::USUAL; steps],
            ridge: 0.0,
        };
        let arena = config.arena();
        let trainee = Trainee {
            state: random_state(&arena, &mut stream(0, &[])),
            unseen: 0..0,
            scored: 0..0,
            shuffle: 0,
        };
        let trainees = vec![trainee; networks];
        let flops = networks * steps * Programs::new(&arena).flops(Program::Learning);
        Ok((flops as f64, move || {
            let monitor = &Monitor::default();
            let Some((gpu, buffer)) = on_device else {
                return cpu::train(&config, &trainees[0], rows, monitor).map(drop);
            };
            let trainer = Trainer {
                rows: buffer,
                resident: RESIDENT_ROWS,
                config: &config,
                matrices: gpu.matrices_for_training(&config, networks),
                counters: &Counters::default(),
                gpu,
                monitor,
            };
            trainer.train(&trainees).map(drop)
        }))
    })
}

impl Gpu {
    /// Measures the rates, and leaves the device at its fastest settings.
    pub(super) fn measure(&mut self) -> Result<Rates> {
        let (passes, group) = self.fastest(Rates::GROUPS, Self::set_group, |gpu| {
            of_passes(Some(gpu), USUAL_WIDTH)
        })?;
        self.takes_matrices = false;
        if self.matrices.is_some() {
            let take = |gpu: &mut Self, takes| gpu.takes_matrices = takes;
            self.fastest([false, true], take, |gpu| of_passes(Some(gpu), GREAT_WIDTH))?;
        }
        let (usual, alone) = ((NETWORK, MIN_BATCH), LONE_STEPS.map(|steps| (1, steps)));
        Ok(Rates {
            gpu: Speeds {
                passes,
                training: of_training(Some(self), usual, &TRAINING_SIZES)?,
            },
            core: Speeds {
                passes: of_passes(None, USUAL_WIDTH)?,
                training: of_training(None, usual, &alone)?,
            },
            one_network: of_training(Some(self), usual, &alone)?,
            takes_matrices: self.takes_matrices,
            spreading: self.measure_spreading()?,
            group,
        })
    }

    fn measure_spreading(&mut self) -> Result<Spreading> {
        let spread = |gpu: &mut Self, spreading| gpu.spreading = spreading;
        let time = |gpu: &Self| of_training(Some(gpu), (LARGE_NETWORK, LARGE_BATCH), &LARGE_SIZES);
        let plain = SAVINGS.map(|least_saving| Spreading {
            least_saving,
            ..Spreading::NEVER
        });
        let (_, best) = self.fastest([Spreading::NEVER].into_iter().chain(plain), spread, time)?;
        if self.matrices.is_some() && best != Spreading::NEVER {
            self.fastest(
                [
                    best,
                    Spreading {
                        takes_matrices: true,
                        ..best
                    },
                ],
                spread,
                time,
            )?;
        }
        Ok(self.spreading)
    }

    /// Times each setting, and keeps the one with the highest rate.
    fn fastest<T: Copy>(
        &mut self,
        settings: impl IntoIterator<Item = T>,
        set: impl Fn(&mut Self, T),
        rate: impl Fn(&Self) -> Result<f64>,
    ) -> Result<(f64, T)> {
        let mut timed = Vec::new();
        for setting in settings {
            set(self, setting);
            timed.push((rate(self)?, setting));
        }
        timed.sort_by(|a, b| b.0.total_cmp(&a.0));
        set(self, timed[0].1);
        Ok(timed[0])
    }
}
