//! Shares out the memory: among the runs that are under way, and within one run.

use crate::Log;
use crate::compute::Capacity;
use crate::design::Memory;

/// An expanded basis may always store so many bytes of rows.
const BASIS_ALLOWANCE: usize = 64 << 20;
/// Scores for more units at once would save no time.
const MAX_SCORE_BYTES: usize = 256 << 20;
/// A stored row also has a constant, a label and a count.
const EXTRA_COLUMNS: usize = 3;
/// On a GPU, this many agents' passes fill its batches.
const MAX_AGENTS_AT_ONCE: usize = 64;
/// A value is held in single and double precision, and in the sample and the checks' tables.
const BYTES_PER_VALUE: usize = 32;
const BYTES_PER_RUN: usize = 1 << 20;
/// With more terms, one agent's fit keeps any device busy, and its matrices can outweigh its rows.
const MAX_TERMS_TOGETHER: usize = 255;

/// The share of one of `runs` that are under way together.
pub fn bytes_for_run(log: &Log, runs: usize) -> usize {
    log.options.budget() / runs
}

pub fn share_out(log: &Log, runs: usize, capacity: Capacity, has_basis: bool) -> Memory {
    let bytes = bytes_for_run(log, runs);
    let mut stored_rows = match (log.options.memory, capacity.dedicated_memory) {
        (None, Some(on_device)) => on_device / runs,
        // The last quarter is left for reading the log.
        _ => bytes / 4 * 3,
    };
    if has_basis {
        // Expanding the basis again on each pass costs less than holding many times the log.
        let plain = log.rows()
            * (log.features.len() + log.choice_set_width() + EXTRA_COLUMNS)
            * size_of::<f32>();
        stored_rows = stored_rows.min(plain.max(BASIS_ALLOWANCE));
    }
    Memory {
        stored_rows,
        resident_rows: bytes / 4,
        scores: (bytes / 8).min(MAX_SCORE_BYTES),
    }
}

/// As many agents run at once as can each hold their rows. The number does not depend on the
/// threads, so neither do the results.
pub fn agents_at_once(whole: &Log, rows_of_each: &[usize]) -> usize {
    let most_rows = rows_of_each.iter().copied().max().unwrap_or(0);
    let levels = whole.features.iter().map(|feature| feature.levels.as_ref());
    let terms: usize = levels.map(|levels| levels.map_or(1, Vec::len)).sum();
    if terms > MAX_TERMS_TOGETHER {
        return 1;
    }
    let width = terms + whole.actions.len() + whole.choice_set_width() + EXTRA_COLUMNS;
    let needed = BYTES_PER_RUN + BYTES_PER_VALUE * most_rows * width;
    (whole.options.budget() / needed)
        .min(rows_of_each.len())
        .clamp(1, MAX_AGENTS_AT_ONCE)
}
