//! The only way to visit a log's rows.

use rayon::current_num_threads;

use super::backend::Backend;
use super::capacity::Capacity;
use super::counters::Phase;
use super::statistic::Statistic;
use crate::base::ordered::{in_order, wave_size};
use crate::data::{Log, Selection};
use crate::{Error, Monitor, Result};

/// A log and a device. It folds a [`Statistic`], fills a [`Store`](super::Store) for repeated
/// passes, and runs a [`Job`](super::Job) on resident rows.
#[derive(Clone)]
pub struct Executor<'a> {
    pub log: &'a Log,
    pub backend: Backend,
    /// Bytes that the run may use.
    memory: usize,
    /// Numbers that the features of one row turn into.
    row_width: usize,
}

impl<'a> Executor<'a> {
    pub fn new(log: &'a Log, backend: Backend, memory: usize) -> Self {
        // glibc returns freed blocks to the system until it has once freed a larger one. Without
        // this, every block of rows is faulted in afresh, which doubles the time of a pass.
        drop(std::hint::black_box(Vec::<u8>::with_capacity(16 << 20)));
        Self {
            log,
            backend,
            memory,
            row_width: log.features.len(),
        }
    }

    /// Sizes its blocks for features that expand to `row_width` terms.
    pub fn for_width(&self, row_width: usize) -> Self {
        Self {
            row_width,
            ..self.clone()
        }
    }

    /// For work that needs all of double precision, or is too small to be worth sending anywhere.
    pub fn on_host(&self) -> Self {
        Self {
            backend: self.backend.host(),
            ..self.clone()
        }
    }

    pub fn monitor(&self) -> &Monitor {
        &self.backend.monitor
    }

    pub fn capacity(&self) -> Capacity {
        self.backend.capacity()
    }

    pub fn all_rows(&self) -> Selection {
        Selection::of(0..self.log.rows())
    }

    /// The statistic of some rows. `stage` names the pass to whoever watches it.
    pub fn fold<S: Statistic>(
        &self,
        stage: &str,
        statistic: &S,
        rows: &Selection,
    ) -> Result<S::Value> {
        self.monitor().begin(stage, Some(rows.rows() as u64));
        let of_part = |part: &Selection| {
            let value = self.of_part(statistic, part);
            self.monitor().advance(part.rows());
            value
        };
        let at_once = statistic
            .size()
            .map_or(2 * current_num_threads(), wave_size);
        let mut total = statistic.zero();
        let outcome = in_order(&self.parts(rows), at_once, of_part, |value| {
            statistic.merge(&mut total, value)?;
            // Only an error ends a pass early.
            if statistic.is_settled(&total) {
                Err(Error::Interrupted)
            } else {
                Ok(())
            }
        });
        if !statistic.is_settled(&total) {
            outcome?;
        }
        Ok(total)
    }

    /// Hands on the statistic of each group of rows, in order. Only a few exist at once.
    pub fn fold_each<S: Statistic>(
        &self,
        statistic: &S,
        groups: &[Selection],
        take: impl FnMut(S::Value) -> Result<()> + Send,
    ) -> Result<()> {
        let of_group = |rows: &Selection| {
            let mut total = statistic.zero();
            for part in self.parts(rows) {
                let value = self.of_part(statistic, &part)?;
                statistic.merge(&mut total, value)?;
            }
            Ok(total)
        };
        in_order(groups, current_num_threads(), of_group, take)
    }

    pub(super) fn parts(&self, rows: &Selection) -> Vec<Selection> {
        let values = self.capacity().block_values;
        rows.cut_at_multiples(self.log.block_rows(self.row_width, values, self.memory))
    }

    fn of_part<S: Statistic>(&self, statistic: &S, part: &Selection) -> Result<S::Value> {
        self.monitor().check()?;
        let counters = &self.backend.counters;
        let block = counters.time_shared(Phase::Reading, || self.log.read(part))?;
        // Unit tests prove that every statistic and its value survive the way to another machine.
        #[cfg(test)]
        let statistic = &super::tests::travelled(statistic);
        let value = statistic.of(block, &self.backend)?;
        #[cfg(test)]
        let value = super::tests::travelled(&value);
        Ok(value)
    }
}
