//! Reports a loop's progress to the monitor, and stops the loop if the run is cancelled.

use crate::base::ordered::{in_order, wave_size};
use crate::{Monitor, Result};

/// A report takes a lock, which costs as much as decoding a few values.
const STEPS_PER_REPORT: usize = 1024;

/// One stage of a monitor, whose steps are too short to report one by one. The last are reported
/// when it is dropped.
pub struct Progress<'a> {
    monitor: &'a Monitor,
    unreported: usize,
}

impl<'a> Progress<'a> {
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

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.report();
    }
}

/// Maps `items` as one stage, for steps that are slow enough to report singly.
pub fn map_with_progress<I: ExactSizeIterator, T>(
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

/// Is [`map_with_progress`] on all cores. If several items fail, it returns the first one's error.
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
    in_order(items, wave_size(1), watched, |output| {
        mapped.push(output);
        Ok(())
    })?;
    Ok(mapped)
}
