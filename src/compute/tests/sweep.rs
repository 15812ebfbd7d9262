//! Tests the sweep kernel.

use proptest::prelude::*;

use super::support::{backends, config};
use crate::base::random::stream;
use crate::compute::Prefix;
use crate::compute::synthetic::random_prefix;

fn is_accepted(prefix: &Prefix, mask: u32) -> bool {
    let units = prefix.units();
    let dropped: Vec<usize> = (0..units)
        .filter(|unit| mask >> (units - 1 - unit) & 1 == 1)
        .collect();
    let among = prefix
        .covariance
        .select_rows(&dropped)
        .select_columns(&dropped);
    let tested = prefix.coefficients.select_rows(&dropped);
    mask == 0
        || tested.dot(&among.cholesky().unwrap().solve(&tested)) <= prefix.maybe[dropped.len()]
}

fn is_minimal(prefix: &Prefix, mask: u32) -> bool {
    let mut one_more = (0..prefix.units()).map(|bit| mask | 1 << bit);
    is_accepted(prefix, mask) && one_more.all(|more| more == mask || !is_accepted(prefix, more))
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn sweeps_find_the_minimal_masks(
        seed: u64,
        units in 1..11usize,
        outputs in 1..4usize,
        count in 1..36usize,
    ) {
        let mut random = stream(seed, &[]);
        let draw = |_| random_prefix(units, outputs, &mut random);
        let prefixes: Vec<Prefix> = (0..count).map(draw).collect();
        let mut wanted = Vec::new();
        for (index, prefix) in prefixes.iter().enumerate() {
            let minimal = (0..1 << units).filter(|&mask| is_minimal(prefix, mask));
            wanted.extend(minimal.map(|mask| (index, mask)));
        }
        for backend in backends() {
            let mut found = backend.sweeper(outputs, 1.0).sweep(&prefixes).unwrap();
            found.sort_unstable();
            assert_eq!(found, wanted);
        }
    }
}
