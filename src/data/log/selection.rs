//! A set of a log's rows, kept as ranges.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::data::formats::picked::Picks;

/// Ranges of positions that are in order, and neither empty nor touching.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection(Vec<Range<usize>>);

impl Selection {
    pub fn of(rows: Range<usize>) -> Self {
        Self::from_iter([rows])
    }

    /// The rows must come after all that are held.
    pub fn push(&mut self, rows: Range<usize>) {
        match self.0.last_mut() {
            _ if rows.is_empty() => {}
            Some(last) if last.end == rows.start => last.end = rows.end,
            _ => self.0.push(rows),
        }
    }

    pub fn rows(&self) -> usize {
        self.0.iter().map(Range::len).sum()
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        self.0.iter().cloned()
    }

    pub fn positions(&self) -> impl Iterator<Item = usize> {
        self.ranges().flatten()
    }

    pub fn contains(&self, row: usize) -> bool {
        let later = self.0.partition_point(|rows| rows.end <= row);
        self.0.get(later).is_some_and(|rows| rows.contains(&row))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Its ranges, cut to some rows.
    pub fn within(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let later = &self.0[self.0.partition_point(|range| range.end <= rows.start)..];
        let overlapping = later.iter().take_while(move |range| range.start < rows.end);
        overlapping.map(move |range| range.start.max(rows.start)..range.end.min(rows.end))
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.ranges().flat_map(|rows| other.within(rows)).collect()
    }

    /// Adds those of `other` that lie among some `rows`, moved so that those rows begin at `start`.
    pub fn push_moved(&mut self, other: &Self, rows: Range<usize>, start: usize) {
        for range in other.within(rows.clone()) {
            self.push(start + range.start - rows.start..start + range.end - rows.start);
        }
    }

    /// The places of its rows among those that were picked.
    pub fn among(&self, picks: &Picks) -> Self {
        let (mut places, mut start) = (Self::default(), 0);
        for rows in picks.runs(0..picks.len()) {
            places.push_moved(self, rows.clone(), start);
            start += rows.len();
        }
        places
    }

    /// For each of the `sorted` rows that it holds, that row's place among its own.
    pub fn places_of(&self, sorted: &[usize]) -> Vec<usize> {
        let (mut places, mut before) = (Vec::new(), 0);
        for rows in self.ranges() {
            let later = &sorted[sorted.partition_point(|&row| row < rows.start)..];
            let inside = later.iter().take_while(|&&row| row < rows.end);
            places.extend(inside.map(|row| before + row - rows.start));
            before += rows.len();
        }
        places
    }

    /// The range from its first row to its last.
    pub fn span(&self) -> Range<usize> {
        let start = self.0.first().map_or(0, |first| first.start);
        let end = self.0.last().map_or(0, |last| last.end);
        start..end
    }

    /// Cuts at every multiple of `step`, and leaves out the pieces that hold nothing.
    pub fn cut_at_multiples(&self, step: usize) -> Vec<Self> {
        let mut pieces: Vec<Self> = Vec::new();
        let mut piece_end = 0;
        for mut rows in self.0.iter().cloned() {
            while !rows.is_empty() {
                if rows.start >= piece_end {
                    piece_end = (rows.start + 1).next_multiple_of(step);
                    pieces.push(Self::default());
                }
                let taken = rows.start..rows.end.min(piece_end);
                rows.start = taken.end;
                let last = pieces.len() - 1;
                pieces[last].push(taken);
            }
        }
        pieces
    }
}

impl FromIterator<Range<usize>> for Selection {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(ranges: I) -> Self {
        let mut selection = Self::default();
        ranges.into_iter().for_each(|rows| selection.push(rows));
        selection
    }
}
