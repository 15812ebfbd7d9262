//! Which episode each row belongs to.

use std::ops::Range;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::selection::Selection;
use crate::data::formats::picked::Picks;

/// Stretches of rows that share an episode. Episodes are numbered by first appearance, and the
/// stretches of several may interleave, as vectorised environments write them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(from = "Packed", into = "Packed")]
pub struct Episodes {
    stretches: Vec<Stretch>,
    count: usize,
    /// For each stretch, the one before it in its episode. Only lags need it.
    links: OnceLock<Vec<Option<usize>>>,
}

/// A stretch ends where the next begins.
#[derive(Debug, Clone, Copy)]
struct Stretch {
    start: usize,
    episode: usize,
}

/// Every worker gets all the episodes, so they travel as small numbers.
#[derive(Serialize, Deserialize)]
struct Packed {
    /// How much each stretch's start and episode exceed those of the one before.
    steps: Vec<(usize, isize)>,
}

impl From<Episodes> for Packed {
    fn from(episodes: Episodes) -> Self {
        let mut last = (0, 0);
        let step = |stretch: &Stretch| {
            let (start, episode) = std::mem::replace(&mut last, (stretch.start, stretch.episode));
            (
                stretch.start - start,
                stretch.episode as isize - episode as isize,
            )
        };
        let steps = episodes.stretches.iter().map(step).collect();
        Self { steps }
    }
}

impl From<Packed> for Episodes {
    fn from(packed: Packed) -> Self {
        let (mut episodes, mut start, mut episode) = (Self::default(), 0, 0);
        for (rows, change) in packed.steps {
            start += rows;
            episode += change;
            episodes.mark(start, episode as usize);
        }
        episodes
    }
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
            let link = |(index, stretch): (usize, &Stretch)| latest[stretch.episode].replace(index);
            self.stretches.iter().enumerate().map(link).collect()
        });
        let current = self.stretch_of(row);
        let earlier = std::iter::successors(links[current], |&stretch| links[stretch]);
        let rows_of =
            |stretch: usize| self.stretches[stretch].start..self.stretches[stretch + 1].start;
        let stretches =
            std::iter::once(self.stretches[current].start..row).chain(earlier.map(rows_of));
        stretches.flat_map(Iterator::rev)
    }

    /// The episodes of the rows that are picked. One that keeps no row is no longer counted.
    pub fn picked(&self, picks: &Picks) -> Self {
        let (mut picked, mut numbers, mut place) = (Self::default(), vec![None; self.count], 0);
        for rows in picks.runs(0..picks.len()) {
            for (first, episode) in self.within(rows.clone()) {
                let number = *numbers[episode].get_or_insert(picked.count);
                picked.mark(place + first - rows.start, number);
            }
            place += rows.len();
        }
        picked
    }

    /// The rows of each episode, in a log of so many `rows`.
    pub fn rows_of_each(&self, rows: usize) -> Vec<Selection> {
        let mut each = vec![Selection::default(); self.count];
        let ends = self
            .stretches
            .iter()
            .skip(1)
            .map(|stretch| stretch.start)
            .chain([rows]);
        for (stretch, end) in self.stretches.iter().zip(ends) {
            each[stretch.episode].push(stretch.start..end);
        }
        each
    }

    /// Forgets the rows from `end` on.
    pub fn truncate(&mut self, end: usize) {
        self.stretches.retain(|stretch| stretch.start < end);
        let last = self.stretches.iter().map(|stretch| stretch.episode).max();
        self.count = last.map_or(0, |last| last + 1);
    }

    /// Puts `row` and the rows after it in `episode`. Rows must come in order.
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

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::base::random::stream;
    use crate::base::wire::{decode, encode};

    #[test]
    fn interleaved_episodes_reach_a_worker_unchanged() {
        for seed in 0..20 {
            let mut random = stream(seed, &[]);
            let mut episodes = Episodes::default();
            for row in 0..200 {
                episodes.mark(row, random.random_range(0..=episodes.count().min(5)));
            }
            let sent: Episodes = decode(&encode(&episodes).unwrap()).unwrap();
            assert_eq!(sent.count(), episodes.count());
            assert!(sent.within(0..200).eq(episodes.within(0..200)));
        }
    }

    #[test]
    fn an_episode_travels_in_five_bytes() {
        let episodes =
            Episodes::from_starts((0..1000).map(|episode| episode * 1000).collect(), 1_000_000);
        assert!(encode(&episodes).unwrap().len() < 5100);
    }
}
