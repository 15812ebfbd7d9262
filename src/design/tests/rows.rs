//! Clusters, the sample, recurring states, and the room that a policy needs.

use super::{assert_refused, block_of};
use crate::compute::{Backend, Executor};
use crate::data::{Block, Columns};
use crate::design::recurrences::Recurrences;
use crate::design::{Clusters, check_parameters, check_room, sample_of};
use crate::{Column, Log, Monitor, ReadOptions};

/// Each row's feature is its number, plus a half.
fn log_of(episodes: Vec<u32>) -> Log {
    let values = Vec::from_iter((0..episodes.len()).map(|row| row as f64 + 0.5));
    let columns = [
        Column::real("x", 1, values.clone()),
        Column::real("actions", 1, values),
        Column::integer("episodes", 1, episodes),
    ];
    Log::from_columns(columns.map(Result::unwrap).into(), &ReadOptions::default()).unwrap()
}

fn rows_of(clusters: &Clusters) -> Vec<Vec<usize>> {
    let selections = clusters.selections();
    selections
        .iter()
        .map(|rows| rows.positions().collect())
        .collect()
}

#[test]
fn clusters_follow_episodes_that_interleave() {
    let log = log_of(vec![0, 1, 0, 1, 2, 2, 3, 0]);
    let each = Clusters::of_episodes(&log, 10);
    assert_eq!(
        rows_of(&each),
        [vec![0, 2, 7], vec![1, 3], vec![4, 5], vec![6]]
    );
    assert_eq!(
        [0, 1, 2, 3].map(|cluster| each.steps_in(cluster)),
        [3, 2, 2, 1]
    );
    let merged = Clusters::of_episodes(&log, 2);
    assert_eq!(rows_of(&merged), [vec![0, 1, 2, 3, 7], vec![4, 5, 6]]);
    let blocks = Clusters::of_blocks(&log, 2);
    assert_eq!(rows_of(&blocks), [[0, 1, 2, 7], [3, 4, 5, 6]]);
}

#[test]
fn a_sample_is_sixteen_windows_from_the_first_row_to_the_last() {
    let log = log_of(vec![0; 1510]);
    let executor = Executor::new(&log, Backend::cpu(&Monitor::default()), 1 << 30);
    let sample = sample_of(&executor, 160).unwrap();
    let windows = (0..16).flat_map(|window| 100 * window..100 * window + 10);
    assert_eq!(sample.positions, Vec::from_iter(windows));
    assert_eq!(sample.features.row(159), [1509.5]);
    assert_eq!(sample_of(&executor, 1400).unwrap().rows(), 1510);
}

#[test]
fn a_state_recurs_across_blocks() {
    let counted = |states: &[f64], actions: &[f64]| {
        let block = Block {
            actions: Columns::new(1, actions.to_vec()),
            ..block_of(2, states)
        };
        Recurrences::of(&block, 6)
    };
    let mut found = counted(&[1.0, 2.0, 2.0, 1.0, 3.0, 3.0], &[0.0, 0.0, 0.0]);
    found.merge(counted(&[1.0, 2.0, 2.0, 1.0, 1.0, 2.0], &[0.0, 1.0, 0.0]));
    let mut states = Vec::from_iter(
        found
            .states()
            .map(|state| (state.rows, state.has_one_action)),
    );
    states.sort_unstable();
    assert_eq!(states, [(1, true), (2, false), (3, true)]);
}

#[test]
fn a_large_policy_needs_rows_and_memory() {
    assert!(check_parameters(16_384.0, "").is_ok());
    assert_refused(check_parameters(16_385.0, ""), "16385 parameters");

    assert!(check_room(10, 4096, 100, None).is_ok());
    assert!(check_room(10, 4097, 4097, None).is_ok());
    assert_refused(check_room(10, 4097, 4096, None), "more than its 4096 rows");

    // Twelve matrices of 1,000² doubles and five of 2,000² take 256 MB.
    assert!(check_room(1000, 2000, 5000, Some(256_000_000)).is_ok());
    assert_refused(
        check_room(1000, 2000, 5000, Some(255_999_999)),
        "for its matrices",
    );
    assert!(check_room(800, 0, 5000, Some(1)).is_ok());
}
