//! Numbers the steps within their episodes, and restricts which rows count as steps.

use std::ops::Range;
use std::sync::Arc;

use fixedbitset::FixedBitSet;

use super::definition::Log;
use crate::Result;

impl Log {
    /// The rows that count as steps, before any with gaps are dropped.
    pub(crate) fn step_count(&self) -> usize {
        let steps = self.steps.as_ref();
        steps.map_or(self.rows, |steps| steps.count_ones(..))
    }

    /// The number of steps that `--where` keeps, and that have all their lags.
    pub(crate) fn usable_steps(&self) -> usize {
        let (kept, mut earlier, mut usable) = (self.kept(), vec![0; self.episode_count()], 0);
        self.for_each_step(|row, episode, _| {
            usable += usize::from(earlier[episode] >= self.lags.deepest() && kept.contains(row));
            earlier[episode] += 1;
        });
        usable
    }

    /// Visits each step in the file's order, with its row, its episode and its number among that
    /// episode's rows.
    pub(crate) fn for_each_step(&self, mut visit: impl FnMut(usize, usize, usize)) {
        for (rows, episode, first) in self.numbered_stretches() {
            for (row, number) in rows.zip(first..) {
                if self.steps.as_ref().is_none_or(|steps| steps.contains(row)) {
                    visit(row, episode, number);
                }
            }
        }
    }

    /// The number in its episode of each of some rows, which are in the file's order.
    pub(crate) fn step_numbers(&self, rows: &[usize]) -> Vec<usize> {
        let mut numbers = Vec::with_capacity(rows.len());
        for (stretch, _, first) in self.numbered_stretches() {
            let within = rows[numbers.len()..]
                .iter()
                .take_while(|&&row| row < stretch.end);
            numbers.extend(within.map(|row| first + row - stretch.start));
        }
        numbers
    }

    /// Each stretch of an episode, that episode, and the number of its rows that came before.
    pub(super) fn numbered_stretches(&self) -> impl Iterator<Item = (Range<usize>, usize, usize)> {
        let mut taken = vec![0; self.episode_count()];
        self.stretches(0..self.rows).map(move |(rows, episode)| {
            let first = taken[episode];
            taken[episode] += rows.len();
            (rows, episode, first)
        })
    }

    /// The same log with only the steps that pass. `keep` takes what [`Self::for_each_step`] gives.
    pub(crate) fn with_steps(&self, keep: impl FnMut(usize, usize, usize) -> bool) -> Result<Self> {
        let mut log = self.clone();
        log.keep_steps(keep);
        log.rebroadcast()
    }

    /// Applies `--every`. Each agent of `--by` counts its own steps, so it starts again from all
    /// rows.
    pub(super) fn apply_every(&mut self) {
        if let Some(period @ 2..) = self.options.every {
            self.steps = None;
            self.keep_steps(|_, _, step| step % period == 0);
        }
    }

    fn keep_steps(&mut self, mut keep: impl FnMut(usize, usize, usize) -> bool) {
        let mut steps = FixedBitSet::with_capacity(self.rows);
        self.for_each_step(|row, episode, step| steps.set(row, keep(row, episode, step)));
        self.steps = Some(Arc::new(steps));
    }
}
