//! One or more GPUs, which share work by their speed. If one is lost, the others take over.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::gpu::Gpu;
use crate::base::random::GOLDEN_SECTION;
use crate::{Error, Result};

/// Operations a second of a software adapter, which is not measured.
const SOFTWARE_SPEED: f64 = 1e10;

pub struct Team {
    pub gpus: Vec<Arc<Gpu>>,
    pub(super) speeds: Vec<f64>,
    turns: AtomicUsize,
}

/// Where items that cannot be shared evenly go. Different ones spread small jobs over the team.
#[derive(Clone, Copy, Default)]
pub struct Turn(f64);

impl Team {
    pub fn new(gpus: Vec<Arc<Gpu>>) -> Self {
        let speed = |gpu: &Arc<Gpu>| gpu.rates.map_or(SOFTWARE_SPEED, |own| own.gpu.passes);
        Self {
            speeds: gpus.iter().map(speed).collect(),
            gpus,
            turns: AtomicUsize::new(0),
        }
    }

    pub fn next_turn(&self) -> Turn {
        Turn((self.turns.fetch_add(1, Relaxed) as f64 * GOLDEN_SECTION).fract())
    }

    /// Why each lost device was.
    pub fn losses(&self) -> Vec<Error> {
        self.gpus
            .iter()
            .filter_map(|gpu| gpu.check().err())
            .collect()
    }

    /// Has `work` done once on each of the items, which it gets in ranges, with a device's number.
    /// The same turn gives the same ranges, for as long as no device is lost. They come back in order.
    pub fn share<T: Send>(
        &self,
        items: Range<usize>,
        turn: Turn,
        work: &(impl Fn(usize, Range<usize>) -> Result<T> + Sync),
    ) -> Result<Vec<(Range<usize>, T)>> {
        let is_live = |&device: &usize| self.gpus[device].check().is_ok();
        let live: Vec<usize> = (0..self.gpus.len()).filter(is_live).collect();
        if live.is_empty() {
            self.gpus[0].check()?;
        }
        let speeds: Vec<f64> = live.iter().map(|&device| self.speeds[device]).collect();
        let shares = live.into_iter().zip(shares(items, &speeds, turn));
        let shares: Vec<_> = shares.filter(|(_, own)| !own.is_empty()).collect();
        let run = |(device, own): (usize, Range<usize>)| match work(device, own.clone()) {
            Err(Error::Device(_)) if !is_live(&device) => self.share(own, turn, work),
            outcome => Ok(vec![(own, outcome?)]),
        };
        let done: Vec<_> = shares
            .into_par_iter()
            .with_max_len(1)
            .map(run)
            .collect::<Result<_>>()?;
        Ok(done.into_iter().flatten().collect())
    }
}

/// Consecutive ranges in proportion to the speeds.
pub fn shares(items: Range<usize>, speeds: &[f64], Turn(offset): Turn) -> Vec<Range<usize>> {
    let total: f64 = speeds.iter().sum();
    let mut cuts = vec![items.start];
    let mut reached = 0.0;
    for speed in &speeds[..speeds.len() - 1] {
        reached += speed / total;
        cuts.push(
            items
                .end
                .min(items.start + (reached * items.len() as f64 + offset) as usize),
        );
    }
    cuts.push(items.end);
    cuts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}
