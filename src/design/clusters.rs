//! Clusters of rows that are taken to be independent of each other, as in cluster-robust inference.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::data::{Log, Selection};

/// Every row that is kept lies in one cluster, and a cluster's steps follow each other within their episodes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Clusters {
    /// Runs of rows in the file's order, each with its cluster.
    runs: Vec<(Range<usize>, usize)>,
    /// The number of steps before each cluster, followed by their total.
    cuts: Vec<usize>,
    pub are_episodes: bool,
}

impl Clusters {
    /// Whole episodes, with neighbours merged if there are more than `most`.
    pub fn of_episodes(log: &Log, most: usize) -> Self {
        let mut ranks = log.episode_ranks(log.kept().ranges());
        ranks.dedup();
        let episodes = ranks.len() - 1;
        let count = episodes.min(most);
        let first_episode = |cluster: usize| (cluster * episodes).div_ceil(count);
        let cuts = (0..=count).map(|cluster| ranks[first_episode(cluster)]);
        Self::cut(log, cuts.collect(), true)
    }

    /// Cuts the steps into `count` clusters of nearly equal size, whatever their episodes.
    pub fn of_blocks(log: &Log, count: usize) -> Self {
        let rows = log.kept().rows();
        let cuts = (0..=count).map(|block| block * rows / count);
        Self::cut(log, cuts.collect(), false)
    }

    fn cut(log: &Log, cuts: Vec<usize>, are_episodes: bool) -> Self {
        let mut runs: Vec<(Range<usize>, usize)> = Vec::new();
        for (rows, cluster) in log.cut_by_rank(log.kept().ranges(), &cuts) {
            match runs.last_mut() {
                Some((last, last_cluster)) if *last_cluster == cluster => last.end = rows.end,
                _ => runs.push((rows, cluster)),
            }
        }
        Self {
            runs,
            cuts,
            are_episodes,
        }
    }

    pub fn len(&self) -> usize {
        self.cuts.len() - 1
    }

    pub fn steps_in(&self, cluster: usize) -> usize {
        self.cuts[cluster + 1] - self.cuts[cluster]
    }

    /// The rows of each cluster.
    pub fn selections(&self) -> Vec<Selection> {
        let mut selections = vec![Selection::default(); self.len()];
        for (rows, cluster) in &self.runs {
            selections[*cluster].push(rows.clone());
        }
        selections
    }

    /// The rows of the clusters that pass.
    pub fn select(&self, passes: impl Fn(usize) -> bool) -> Selection {
        let passing = self.runs.iter().filter(|(_, cluster)| passes(*cluster));
        passing.map(|(rows, _)| rows.clone()).collect()
    }
}
