//! The folds for cross-fitting: assigns rows to clusters, and clusters to folds.

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub const FOLDS: usize = 4;
/// With fewer episodes, their scatter says too little, and blocks of steps are the clusters
/// instead.
pub const MIN_EPISODES: usize = 8;
const BLOCKS: usize = 64;
/// Beyond this, neighbouring episodes are merged.
const MAX_CLUSTERS: usize = 400;

/// A row's episode, and then its position.
pub type Place = (usize, usize);

/// Neighbouring clusters go to the folds in turn. They are numbered fold after fold.
#[derive(Clone, Serialize, Deserialize)]
pub struct Folds {
    /// Where each cluster starts, in order.
    starts: Vec<Place>,
    count: usize,
    pub are_episodes: bool,
}

impl Folds {
    /// `places` are those of an even sample of the rows.
    pub fn new(places: &[Place], count: usize) -> Self {
        let mut steps = places.to_vec();
        steps.sort_unstable();
        let episodes = Vec::from_iter(steps.chunk_by(|a, b| a.0 == b.0));
        let longest = episodes
            .iter()
            .map(|episode| episode.len())
            .fold(0, usize::max);
        let are_episodes = episodes.len() >= MIN_EPISODES && FOLDS * longest <= steps.len();
        let mut starts: Vec<Place> = match are_episodes {
            true => evenly(&episodes, MAX_CLUSTERS)
                .map(|episode| (episode[0].0, 0))
                .collect(),
            false => evenly(&steps, BLOCKS).copied().collect(),
        };
        // The draws of one weighted row must stay together.
        starts.dedup();
        Self {
            count: count.min(starts.len()).max(1),
            starts,
            are_episodes,
        }
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn clusters(&self) -> usize {
        self.starts.len()
    }

    pub fn clusters_of(&self, fold: usize) -> Range<usize> {
        let (each, more) = (self.clusters() / self.count, self.clusters() % self.count);
        let before = |fold: usize| fold * each + fold.min(more);
        before(fold)..before(fold + 1)
    }

    pub fn fold_of(&self, place: Place) -> usize {
        self.rank(place) % self.count
    }

    pub fn cluster_of(&self, place: Place) -> usize {
        let rank = self.rank(place);
        self.clusters_of(rank % self.count).start + rank / self.count
    }

    fn rank(&self, place: Place) -> usize {
        let later = self.starts.partition_point(|start| *start <= place);
        later.saturating_sub(1)
    }
}

/// The first items of at most `most` runs of nearly equal length.
fn evenly<T>(items: &[T], most: usize) -> impl Iterator<Item = &T> {
    let count = most.min(items.len());
    (0..count).map(move |run| &items[run * items.len() / count])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::compute::tests::config;

    proptest! {
        #![proptest_config(config(32))]

        #[test]
        fn rows_outside_the_sample_stay_with_their_episode(
            count in 1..900usize,
            rows in 1000..3000usize,
            every in 1..3usize,
        ) {
            let places = Vec::from_iter((0..rows).map(|row| (row % count, row)));
            let sample = Vec::from_iter(places.chunks(7).step_by(every).flatten().copied());
            let folds = Folds::new(&sample, FOLDS);
            let (mut homes, mut sizes) = (vec![None; count], [0; FOLDS]);
            for place in places {
                let (fold, cluster) = (folds.fold_of(place), folds.cluster_of(place));
                assert!(folds.clusters_of(fold).contains(&cluster));
                assert!(*homes[place.0].get_or_insert(cluster) == cluster || !folds.are_episodes);
                sizes[fold] += 1;
            }
            assert!(sizes.iter().all(|&size| size > rows / 8));
            assert!(folds.are_episodes || count < 2 * MIN_EPISODES);
        }
    }
}
