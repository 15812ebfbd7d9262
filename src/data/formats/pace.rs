//! Progress and cancellation for loops whose steps are too short to report one by one.

use crate::base::ordered::{in_order, wave_size};
use crate::{Monitor, Result};

/// A report takes a lock, which costs as much as decoding a few values.
const STEPS_PER_REPORT: usize = 1024;

/// One stage of a monitor. The last steps are reported when it is dropped.
pub struct Pace<'a> {
    monitor: &'a Monitor,
    unreported: usize,
}

impl<'a> Pace<'a> {
    pub fn begin(monitor: &'a Monitor, stage: &str, total: Option<usize>) -> Self {
        monitor.begin(stage, total.map(|total| total as u64));
        Self {
            monitor,
            unreported: 0,
        }
    }

    /// Counts finished steps, and fails if the run was cancelled.
    #[inline]
    pub fn advance(&mut self, steps: usize) -> Result<()> {
        self.unreported += steps;
        if self.unreported >= STEPS_PER_REPORT {
            self.report();
        }
        self.monitor.check()
    }

    fn report(&mut self) {
        self.monitor.advance(std::mem::take(&mut self.unreported));
    }
}

impl Drop for Pace<'_> {
    fn drop(&mut self) {
        self.report();
    }
}

/// Maps `items` as one stage, for steps that are slow enough to report singly.
pub fn map_watched<I: ExactSizeIterator, T>(
    items: I,
    stage: &str,
    monitor: &Monitor,
    mut map: impl FnMut(I::Item) -> Result<T>,
) -> Result<Vec<T>> {
    monitor.begin(stage, Some(items.len() as u64));
    let mut mapped = Vec::with_capacity(items.len());
    for item in items {
        monitor.check()?;
        mapped.push(map(item)?);
        monitor.advance(1);
    }
    Ok(mapped)
}

/// As [`map_watched`], on all cores. Of several errors it gives the first item's.
pub fn map_in_parallel<I: Sync, T: Send>(
    items: &[I],
    stage: &str,
    monitor: &Monitor,
    map: impl Fn(&I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    monitor.begin(stage, Some(items.len() as u64));
    let mut mapped = Vec::with_capacity(items.len());
    let watched = |item: &I| {
        monitor.check()?;
        map(item).inspect(|_| monitor.advance(1))
    };
    in_order(items, wave_size(1), watched, |own| {
        mapped.push(own);
        Ok(())
    })?;
    Ok(mapped)
}
