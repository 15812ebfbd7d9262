//! Shares work among one or more GPUs by their speed. If one is lost, the others take over.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::gpu::Gpu;
use crate::base::random::GOLDEN_SECTION;
use crate::{Error, Result};

/// A software adapter is not measured, so it is assumed to do this many operations a second.
const SOFTWARE_SPEED: f64 = 1e10;

pub struct Team {
    pub gpus: Vec<Arc<Gpu>>,
    pub(super) speeds: Vec<f64>,
    offsets_drawn: AtomicUsize,
}

/// An offset in [0, 1) that is added before the shares are rounded down. Varying it spreads small
/// jobs over the team.
#[derive(Clone, Copy, Default)]
pub struct RoundingOffset(f64);

impl Team {
    pub fn new(gpus: Vec<Arc<Gpu>>) -> Self {
        let speed = |gpu: &Arc<Gpu>| gpu.rates.map_or(SOFTWARE_SPEED, |rates| rates.gpu.passes);
        Self {
            speeds: gpus.iter().map(speed).collect(),
            gpus,
            offsets_drawn: AtomicUsize::new(0),
        }
    }

    pub fn next_offset(&self) -> RoundingOffset {
        RoundingOffset((self.offsets_drawn.fetch_add(1, Relaxed) as f64 * GOLDEN_SECTION).fract())
    }

    /// Returns the error of each lost device.
    pub fn losses(&self) -> Vec<Error> {
        self.gpus
            .iter()
            .filter_map(|gpu| gpu.check().err())
            .collect()
    }

    /// Calls `work` with a device's index and a range of items, so that each item is done once, and
    /// returns the results in order. The same offset gives the same ranges until a device is lost.
    pub fn share<T: Send>(
        &self,
        items: Range<usize>,
        offset: RoundingOffset,
        work: &(impl Fn(usize, Range<usize>) -> Result<T> + Sync),
    ) -> Result<Vec<(Range<usize>, T)>> {
        let is_live = |&device: &usize| self.gpus[device].check().is_ok();
        let live: Vec<usize> = (0..self.gpus.len()).filter(is_live).collect();
        if live.is_empty() {
            self.gpus[0].check()?;
        }
        let speeds: Vec<f64> = live.iter().map(|&device| self.speeds[device]).collect();
        let shares = live.into_iter().zip(shares(items, &speeds, offset));
        let shares: Vec<_> = shares.filter(|(_, range)| !range.is_empty()).collect();
        let run = |(device, range): (usize, Range<usize>)| match work(device, range.clone()) {
            Err(Error::Device(_)) if !is_live(&device) => self.share(range, offset, work),
            outcome => Ok(vec![(range, outcome?)]),
        };
        let done: Vec<_> = shares
            .into_par_iter()
            .with_max_len(1)
            .map(run)
            .collect::<Result<_>>()?;
        Ok(done.into_iter().flatten().collect())
    }
}

/// Cuts the items into consecutive ranges in proportion to the speeds.
pub fn shares(
    items: Range<usize>,
    speeds: &[f64],
    RoundingOffset(offset): RoundingOffset,
) -> Vec<Range<usize>> {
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
