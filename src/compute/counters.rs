//! Counts a run's time and arithmetic by phase, for `psi bench`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

#[derive(Debug, Clone, Copy)]
pub enum Phase {
    /// Decoding, checking and whitening rows.
    Reading,
    Upload,
    Moments,
    Gradient,
    Information,
    Sweep,
    Network,
}

impl Phase {
    pub const KERNELS: [Self; 5] = [
        Self::Moments,
        Self::Gradient,
        Self::Information,
        Self::Sweep,
        Self::Network,
    ];
}

#[derive(Debug, Default)]
pub struct Counters {
    nanoseconds: [AtomicU64; 7],
    row_subsets: AtomicU64,
    flops: [AtomicU64; 7],
}

impl Counters {
    pub fn add_time(&self, phase: Phase, time: Duration) {
        self.nanoseconds[phase as usize].fetch_add(time.as_nanos() as u64, Relaxed);
    }

    pub fn time<T>(&self, phase: Phase, work: impl FnOnce() -> T) -> T {
        self.time_split(phase, 1, work)
    }

    /// All threads do such work at once, so each is charged its share of the elapsed time.
    pub fn time_shared<T>(&self, phase: Phase, work: impl FnOnce() -> T) -> T {
        self.time_split(phase, rayon::current_num_threads() as u32, work)
    }

    fn time_split<T>(&self, phase: Phase, threads: u32, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let outcome = work();
        self.add_time(phase, start.elapsed() / threads);
        outcome
    }

    pub fn add_work(&self, kernel: Phase, row_subsets: usize, flops_each: f64) {
        self.row_subsets.fetch_add(row_subsets as u64, Relaxed);
        self.flops[kernel as usize].fetch_add((row_subsets as f64 * flops_each) as u64, Relaxed);
    }

    pub fn seconds(&self, phase: Phase) -> f64 {
        self.nanoseconds[phase as usize].load(Relaxed) as f64 * 1e-9
    }

    pub fn row_subsets(&self) -> f64 {
        self.row_subsets.load(Relaxed) as f64
    }

    pub fn flops(&self, kernel: Phase) -> f64 {
        self.flops[kernel as usize].load(Relaxed) as f64
    }
}
