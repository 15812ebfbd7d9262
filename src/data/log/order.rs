//! Cuts a log in the order in which its steps were taken: one episode after another.
//!
//! That is the file's order unless episodes interleave, as vectorised environments write them.
//! A step's place in that order is its rank.

use std::ops::Range;

use super::definition::Log;
use crate::base::ranges::overlaps;

impl Log {
    /// The stretches of `rows` that lie in one episode, each with that episode.
    pub(crate) fn stretches(
        &self,
        rows: Range<usize>,
    ) -> impl Iterator<Item = (Range<usize>, usize)> {
        let marked = self.episodes.as_ref().filter(|_| !rows.is_empty());
        let unmarked = marked.is_none().then_some((rows.start, 0));
        let end = rows.end;
        let openings = marked.map(|episodes| episodes.within(rows));
        let mut openings = openings.into_iter().flatten().chain(unmarked).peekable();
        std::iter::from_fn(move || {
            let (start, episode) = openings.next()?;
            let next_start = openings.peek().map_or(end, |&(next, _)| next);
            Some((start..next_start, episode))
        })
    }

    /// The rank of each episode's first step among some rows, followed by the number of those rows.
    pub(crate) fn episode_ranks(&self, among: impl Iterator<Item = Range<usize>>) -> Vec<usize> {
        let mut ranks = vec![0; self.episode_count() + 1];
        for (rows, episode) in among.flat_map(|rows| self.stretches(rows)) {
            ranks[episode + 1] += rows.len();
        }
        for episode in 1..ranks.len() {
            ranks[episode] += ranks[episode - 1];
        }
        ranks
    }

    /// Shares some rows among pieces that begin at the ranks `cuts`, the last of which is the
    /// number of rows. It gives runs of rows in the file's order, each with its piece.
    pub(crate) fn cut_by_rank(
        &self,
        among: impl Iterator<Item = Range<usize>> + Clone,
        cuts: &[usize],
    ) -> impl Iterator<Item = (Range<usize>, usize)> {
        let mut next_rank = self.episode_ranks(among.clone());
        let stretches = among.flat_map(|rows| self.stretches(rows));
        stretches.flat_map(move |(rows, episode)| {
            let first_rank = next_rank[episode];
            next_rank[episode] += rows.len();
            overlaps(cuts, first_rank..next_rank[episode]).map(move |(piece, within)| {
                let start = rows.start + cuts[piece] + within.start - first_rank;
                (start..start + within.len(), piece)
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use crate::base::random::stream;
    use crate::data::Selection;
    use crate::{Column, Log, ReadOptions};

    #[test]
    fn cuts_follow_each_episode_however_the_episodes_interleave() {
        for seed in 0..40 {
            let mut random = stream(seed, &[]);
            let rows = random.random_range(1..200);
            let ids: Vec<f64> = (0..rows)
                .map(|_| random.random_range(0..5).into())
                .collect();
            let columns = ["x", "actions", "episodes"]
                .map(|name| Column::integer(name, 1, ids.clone()).unwrap());
            let log = Log::from_columns(columns.into(), &ReadOptions::default()).unwrap();
            let kept: Vec<usize> = (0..rows).filter(|_| random.random_bool(0.7)).collect();
            let mut cuts: Vec<usize> = (0..3)
                .map(|_| random.random_range(0..=kept.len()))
                .collect();
            cuts.extend([0, kept.len()]);
            cuts.sort_unstable();

            let mut pieces = vec![Selection::default(); 4];
            for (run, piece) in log.cut_by_rank(kept.iter().map(|&row| row..row + 1), &cuts) {
                pieces[piece].push(run);
            }
            let mut ranked = kept.clone();
            ranked.sort_by_key(|&row| ids.iter().position(|&id| id == ids[row]));
            for (piece, ends) in pieces.iter().zip(cuts.windows(2)) {
                let mut wanted = ranked[ends[0]..ends[1]].to_vec();
                wanted.sort_unstable();
                let parts = piece.cut_at_multiples(16);
                let read = parts
                    .iter()
                    .flat_map(|part| log.read(part).unwrap().positions);
                assert_eq!(read.collect::<Vec<_>>(), wanted);
            }
        }
    }
}
