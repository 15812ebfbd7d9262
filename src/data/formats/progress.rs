//! Reports a loop's progress to the monitor, and stops the loop if the run is cancelled.

use crate::base::ordered::{in_order, wave_size};
use crate::{Monitor, Result};

/// Maps `items` as one stage of `monitor`.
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

/// Maps `items` on all cores. If several fail, it returns the first one's error.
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
