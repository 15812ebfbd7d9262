//! Groups of rows that are taken to be independent of each other.

use std::ops::Range;

use super::Steps;
use crate::Result;
use crate::data::{Block, Log};

pub struct Clusters {
    /// The stretch of the log within which each cluster lies.
    pub spans: Vec<Range<usize>>,
    /// The number of episodes, if clusters are made of whole ones.
    episodes: Option<usize>,
}

impl Clusters {
    /// Whole episodes, with neighbours merged if there are more than `most`.
    pub fn of_episodes(log: &Log, episodes: usize, most: usize) -> Self {
        let mut clusters = Self {
            spans: vec![0..0; episodes.min(most)],
            episodes: Some(episodes),
        };
        for row in 0..log.rows() {
            let cluster = clusters.of(log, row);
            let span = &mut clusters.spans[cluster];
            *span = if span.end == 0 { row } else { span.start }..row + 1;
        }
        clusters
    }

    pub fn of_blocks(log: &Log, count: usize) -> Self {
        Self {
            spans: (0..count)
                .map(|block| block * log.rows() / count..(block + 1) * log.rows() / count)
                .collect(),
            episodes: None,
        }
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn are_episodes(&self) -> bool {
        self.episodes.is_some()
    }

    pub fn of(&self, log: &Log, row: usize) -> usize {
        match self.episodes {
            Some(episodes) => log.episode_of(row) * self.len() / episodes,
            None => self.spans.partition_point(|span| span.end <= row),
        }
    }

    /// A cluster's rows within part of its span.
    pub fn read(&self, steps: &Steps, cluster: usize, part: Range<usize>) -> Result<Block> {
        Ok(steps
            .read(part)?
            .filtered(|row| self.of(steps.log, row) == cluster))
    }
}
