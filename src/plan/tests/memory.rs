use super::{features, log_of, noise, real};
use crate::compute::{Backend, Capacity};
use crate::plan::memory::{agents_at_once, share_out};
use crate::{Log, Monitor, ReadOptions};

const MIB: usize = 1 << 20;

fn log_within(mebibytes: Option<usize>, count: usize) -> Log {
    let options = ReadOptions {
        memory: mebibytes.map(|mebibytes| (mebibytes * MIB) as u64),
        ..ReadOptions::default()
    };
    log_of(features(count, 20), real("actions", noise(20, 0)), &options)
}

/// The MiB for stored rows, resident rows and scores.
fn shares(
    limit: Option<usize>,
    on_device: Option<usize>,
    runs: usize,
    has_basis: bool,
) -> [usize; 3] {
    let capacity = Capacity {
        dedicated_memory: on_device.map(|mebibytes| mebibytes * MIB),
        ..Backend::cpu(&Monitor::default()).capacity()
    };
    let memory = share_out(&log_within(limit, 4), runs, capacity, has_basis);
    [memory.stored_rows, memory.resident_rows, memory.scores].map(|bytes| bytes / MIB)
}

#[test]
fn runs_share_the_limit_equally_and_scores_are_capped() {
    assert_eq!(shares(Some(800), None, 1, false), [600, 200, 100]);
    assert_eq!(shares(Some(800), None, 2, false), [300, 100, 50]);
    assert_eq!(shares(None, None, 1, false), [3072, 1024, 256]);
}

#[test]
fn rows_may_fill_a_device_only_if_no_limit_is_given() {
    assert_eq!(shares(None, Some(20_000), 2, false), [10_000, 512, 256]);
    assert_eq!(shares(Some(800), Some(20_000), 2, false), [300, 100, 50]);
}

#[test]
fn a_basis_on_a_small_log_stores_up_to_64_mib_within_the_limit() {
    assert_eq!(shares(None, None, 1, true)[0], 64);
    assert_eq!(shares(Some(40), None, 1, true)[0], 30);
}

#[test]
fn as_many_agents_run_at_once_as_could_each_hold_the_largest() {
    // 4,096 rows of 4 features, an action and 3 more columns take 1 MiB, and a run takes another.
    let mut rows = vec![10; 100];
    rows[50] = 4096;
    let at_once = |limit, rows: &[usize]| agents_at_once(&log_within(limit, 4), rows);
    assert_eq!(at_once(Some(21), &rows), 10);
    assert_eq!(at_once(Some(1), &rows), 1);
    assert_eq!(at_once(None, &rows), 64);
    assert_eq!(at_once(None, &rows[..3]), 3);
}

#[test]
fn agents_with_over_255_terms_run_one_at_a_time() {
    assert_eq!(agents_at_once(&log_within(None, 255), &[10, 10]), 2);
    assert_eq!(agents_at_once(&log_within(None, 256), &[10, 10]), 1);
}
