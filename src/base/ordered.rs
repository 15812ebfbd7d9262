//! Parallel work whose results are added in a fixed order.

use rayon::prelude::*;

use crate::Result;

/// Maps `items` on all cores, `at_once` at a time, and hands on the results in order, so that sums
/// do not depend on the number of threads.
pub fn in_order<I: Sync, T: Send>(
    items: &[I],
    at_once: usize,
    map: impl Fn(&I) -> Result<T> + Sync,
    mut take: impl FnMut(T) -> Result<()> + Send,
) -> Result<()> {
    let mut take_all =
        |results: Vec<Result<T>>| results.into_iter().try_for_each(|result| take(result?));
    let mut waiting = Vec::new();
    for wave in items.chunks(at_once.max(1)) {
        if waiting.iter().any(Result::is_err) {
            break;
        }
        // One wave is handed on while the next is mapped.
        let (taken, mapped) =
            rayon::join(|| take_all(waiting), || wave.par_iter().map(&map).collect());
        waiting = taken.map(|()| mapped)?;
    }
    take_all(waiting)
}

/// How many results of `values` numbers each may wait to be added.
pub fn wave_size(values: usize) -> usize {
    /// Waiting results fit the cache up to the first limit. The second bounds their memory, even if cores go idle.
    const FEW_VALUES: usize = 1 << 20;
    const MAX_VALUES: usize = 1 << 26;
    let threads = rayon::current_num_threads();
    let fitting = |room: usize| (room / values.max(1)).max(1);
    fitting(FEW_VALUES)
        .clamp(threads, 64 * threads)
        .min(fitting(MAX_VALUES))
}

pub fn add_into(total: &mut [f64], part: &[f64]) {
    total
        .iter_mut()
        .zip(part)
        .for_each(|(total, part)| *total += part);
}
