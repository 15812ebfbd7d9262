//! Which episode each row belongs to.

use std::ops::Range;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

/// Stretches of rows that share an episode. Episodes are numbered by first appearance, and the
/// stretches of several may interleave, as vectorised environments write them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Episodes {
    stretches: Vec<Stretch>,
    count: usize,
    /// For each stretch, the one before it in its episode. Only lags need it.
    #[serde(skip)]
    links: OnceLock<Vec<Option<usize>>>,
}

/// It ends where the next begins.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Stretch {
    start: usize,
    episode: usize,
}

impl Episodes {
    /// Episodes that follow one another. `starts` may come in any order, and row 0 is always one.
    pub fn from_starts(mut starts: Vec<usize>, rows: usize) -> Self {
        starts.push(0);
        starts.retain(|&start| start < rows);
        starts.sort_unstable();
        starts.dedup();
        let stretch = |(episode, start)| Stretch { start, episode };
        Self {
            count: starts.len(),
            links: OnceLock::new(),
            stretches: starts.into_iter().enumerate().map(stretch).collect(),
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Whether some episode's rows do not lie together.
    pub fn are_interleaved(&self) -> bool {
        self.stretches.len() > self.count
    }

    fn stretch_of(&self, row: usize) -> usize {
        self.stretches
            .partition_point(|stretch| stretch.start <= row)
            - 1
    }

    /// The first row and the episode of each stretch, cut to `rows`.
    pub fn within(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
        self.stretches[self.stretch_of(rows.start)..]
            .iter()
            .take_while(move |stretch| stretch.start < rows.end)
            .map(move |stretch| (stretch.start.max(rows.start), stretch.episode))
    }

    /// The earlier rows of a row's episode, the latest first.
    pub fn before(&self, row: usize) -> impl Iterator<Item = usize> {
        let links = self.links.get_or_init(|| {
            let mut latest = vec![None; self.count];
            let link = |(index, own): (usize, &Stretch)| latest[own.episode].replace(index);
            self.stretches.iter().enumerate().map(link).collect()
        });
        let own = self.stretch_of(row);
        let earlier = std::iter::successors(links[own], |&stretch| links[stretch]);
        let rows_of =
            |stretch: usize| self.stretches[stretch].start..self.stretches[stretch + 1].start;
        let stretches = std::iter::once(self.stretches[own].start..row).chain(earlier.map(rows_of));
        stretches.flat_map(Iterator::rev)
    }

    /// Forgets the rows from `end` on.
    pub fn truncate(&mut self, end: usize) {
        self.stretches.retain(|stretch| stretch.start < end);
        let last = self.stretches.iter().map(|stretch| stretch.episode).max();
        self.count = last.map_or(0, |last| last + 1);
    }

    /// Rows must come in order.
    pub fn mark(&mut self, row: usize, episode: usize) {
        let current = self.stretches.last().map(|stretch| stretch.episode);
        if current != Some(episode) {
            self.stretches.push(Stretch {
                start: row,
                episode,
            });
            self.count = self.count.max(episode + 1);
        }
    }
}
