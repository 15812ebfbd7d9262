//! Shares rows out among clusters, and clusters among folds.

use std::ops::Range;

pub const FOLDS: usize = 4;
/// With fewer episodes, their scatter says too little, and blocks of steps stand in for them.
const LEAST_EPISODES: usize = 8;
const BLOCKS: usize = 64;
/// Beyond this, neighbouring episodes are merged.
const MOST_CLUSTERS: usize = 400;

pub struct Folds {
    /// The rows, fold after fold and cluster after cluster.
    pub order: Vec<usize>,
    /// Each fold's clusters, as places in that order.
    pub clusters: Vec<Vec<Range<usize>>>,
    pub are_episodes: bool,
}

impl Folds {
    /// `episodes` has each row's.
    pub fn new(episodes: &[usize], folds: usize) -> Self {
        let mut steps: Vec<usize> = (0..episodes.len()).collect();
        steps.sort_by_key(|&row| episodes[row]);
        let whole: Vec<&[usize]> = steps
            .chunk_by(|&a, &b| episodes[a] == episodes[b])
            .collect();
        let longest = whole
            .iter()
            .map(|episode| episode.len())
            .fold(0, usize::max);
        let are_usable = whole.len() >= LEAST_EPISODES && FOLDS * longest <= steps.len();
        let clusters: Vec<Vec<usize>> = if are_usable {
            evenly(&whole, MOST_CLUSTERS).map(<[_]>::concat).collect()
        } else {
            evenly(&steps, BLOCKS).map(<[_]>::to_vec).collect()
        };
        let mut order = Vec::with_capacity(steps.len());
        let mut place = |cluster: &Vec<usize>| {
            order.extend(cluster);
            order.len() - cluster.len()..order.len()
        };
        let of_fold = |fold: usize| {
            clusters
                .iter()
                .skip(fold)
                .step_by(folds)
                .map(&mut place)
                .collect()
        };
        let clusters = (0..folds).map(of_fold).collect();
        Self {
            order,
            clusters,
            are_episodes: are_usable,
        }
    }

    pub fn len(&self) -> usize {
        self.clusters.len()
    }

    pub fn rows_of(&self, fold: usize) -> Range<usize> {
        let clusters = &self.clusters[fold];
        let start = clusters.first().map_or(0, |first| first.start);
        start..clusters.last().map_or(0, |last| last.end)
    }

    /// Each cluster's sum of some value of its rows.
    pub fn sums(&self, value: impl Fn(usize) -> f64) -> Vec<f64> {
        let sum = |rows: &Range<usize>| rows.clone().map(&value).sum();
        self.clusters.iter().flatten().map(sum).collect()
    }
}

/// At most `most` runs of nearly equal length, none empty.
fn evenly<T>(items: &[T], most: usize) -> impl Iterator<Item = &[T]> {
    let count = most.min(items.len());
    (0..count).map(move |run| &items[run * items.len() / count..(run + 1) * items.len() / count])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::compute::tests::config;

    proptest! {
        #![proptest_config(config(32))]

        #[test]
        fn every_row_is_placed_once_and_no_episode_is_split(
            count in 1..900usize,
            rows in 1000..3000usize,
        ) {
            let episodes: Vec<usize> = (0..rows).map(|row| row % count).collect();
            let folds = Folds::new(&episodes, FOLDS);
            let mut placed = folds.order.clone();
            placed.sort_unstable();
            assert_eq!(placed, (0..rows).collect::<Vec<_>>());
            let mut homes = vec![None; count];
            for fold in 0..FOLDS {
                assert!(folds.rows_of(fold).len() > rows / 8);
                for &row in &folds.order[folds.rows_of(fold)] {
                    let home = *homes[episodes[row]].get_or_insert(fold);
                    assert!(home == fold || count < LEAST_EPISODES);
                }
            }
        }
    }
}
