//! Visits a log's rows block by block, on this machine or on workers. Nothing else reads rows.

use std::marker::PhantomData;
use std::sync::Arc;

use rayon::prelude::*;
use rayon::{ThreadPoolBuilder, current_num_threads};
use serde::{Deserialize, Serialize};

use super::backend::{Backend, DeviceRequest};
use super::capacity::Capacity;
use super::counters::Phase;
use super::cpu::Affine;
use super::statistic::Statistic;
use super::uploaded::{MAX_UPLOADED_COLUMNS, Uploaded};
use super::worker_devices::WorkerDevices;
use crate::base::ordered::{in_order, wave_size};
use crate::base::remote::{Broadcast, Handle, Task, WorkerState, at_once};
use crate::data::{Log, RemoteLog, Selection};
use crate::{Error, Monitor, Result};

/// All the workers together send back about this many values at once.
const VALUES_IN_A_ROUND: usize = 1 << 26;

/// A log and a device. It folds a [`Statistic`], fills a [`Store`](super::Store) for repeated
/// passes, and runs a [`Job`](super::Job) on resident rows.
#[derive(Clone)]
pub struct Executor<'a> {
    pub log: &'a Log,
    pub backend: Backend,
    /// Bytes that the run may use.
    memory: usize,
    /// The number of terms that one row's features expand to.
    row_width: usize,
}

impl<'a> Executor<'a> {
    pub fn new(log: &'a Log, backend: Backend, memory: usize) -> Self {
        // glibc returns freed blocks to the system until it has once freed a larger one. Without
        // this, every block of rows is faulted in afresh, which doubles the time of a pass.
        drop(std::hint::black_box(Vec::<u8>::with_capacity(16 << 20)));
        Self {
            log,
            backend: Backend {
                uploaded: None,
                ..backend
            },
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

    /// Moves to the CPU, for work that needs full f64 or is too small to be worth sending anywhere.
    pub fn on_host(&self) -> Self {
        Self {
            backend: self.backend.host(),
            ..self.clone()
        }
    }

    /// Lets a GPU keep the rows that the survey sends it, each with `columns` columns. Returns the
    /// bytes that they take, or `None` if they cannot stay within `budget`.
    pub fn keep_surveyed_rows(&mut self, columns: usize, budget: usize) -> Option<usize> {
        let [gpu] = &self.backend.team.as_ref()?.gpus[..] else {
            return None;
        };
        let log = self.log;
        let (on_device, on_host) = Uploaded::row_bytes(columns, log.actions.len());
        let is_plain = log.weighting.is_none() && log.choice_set.is_none();
        let fits = (1..=MAX_UPLOADED_COLUMNS).contains(&columns)
            && log.rows() * on_device <= budget
            && log.rows() * on_host <= self.memory / 4;
        let uploaded = || Uploaded::new(gpu.clone(), log.rows(), self.block_rows());
        self.backend.uploaded = Some(Arc::new((is_plain && fits).then(uploaded)?));
        Some(log.rows() * on_device)
    }

    /// Releases the surveyed rows if f32 cannot whiten them. Returns whether they stay on the GPU.
    pub fn keep_rows_for(&mut self, whitening: &Affine) -> bool {
        self.backend
            .uploaded
            .take_if(|uploaded| !uploaded.serves(whitening));
        self.backend.uploaded.is_some()
    }

    /// Changes the backend. Uploaded rows are kept if the new backend has the same GPU.
    pub fn move_to(&mut self, backend: Backend) {
        let is_held = |uploaded: &Arc<Uploaded>| {
            let gpus = backend.team.as_ref().map(|team| &team.gpus[..]);
            matches!(gpus, Some([gpu]) if Arc::ptr_eq(gpu, &uploaded.gpu))
        };
        let uploaded = self.backend.uploaded.take().filter(is_held);
        self.backend = Backend {
            uploaded,
            ..backend
        };
    }

    pub fn monitor(&self) -> &Monitor {
        &self.backend.monitor
    }

    pub fn capacity(&self) -> Capacity {
        self.backend.capacity()
    }

    /// Whether the rows are on workers, so that any which the host needs must cross a network.
    pub fn is_distributed(&self) -> bool {
        self.log.remote.is_some()
    }

    pub fn all_rows(&self) -> Selection {
        self.log.kept()
    }

    /// Computes the statistic of some rows. `stage` names the pass in the progress display.
    pub fn fold<S: Statistic>(
        &self,
        stage: &str,
        statistic: &S,
        rows: &Selection,
    ) -> Result<S::Value> {
        self.monitor().begin(stage, Some(rows.rows() as u64));
        match &self.log.remote {
            Some(remote) => Ok(self
                .fold_remotely(remote, stage, statistic, std::slice::from_ref(rows))?
                .remove(0)),
            None => self.fold_here(statistic, rows),
        }
    }

    fn fold_here<S: Statistic>(&self, statistic: &S, rows: &Selection) -> Result<S::Value> {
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

    /// Computes the statistic of each group of rows, with one task for each worker slot.
    fn fold_remotely<S: Statistic>(
        &self,
        remote: &RemoteLog,
        label: &str,
        statistic: &S,
        groups: &[Selection],
    ) -> Result<Vec<S::Value>> {
        let pieces: Vec<_> = groups
            .iter()
            .map(|rows| remote.placement.split(rows))
            .collect();
        let mut by_slot = vec![Vec::new(); remote.link.slots()];
        for (slot, rows) in pieces.iter().flatten() {
            by_slot[*slot].push(rows.clone());
        }
        let broadcast = Broadcast::new(statistic)?;
        let slots: Vec<_> = by_slot.into_iter().enumerate().collect();
        let mut values = at_once(&slots, |(slot, rows)| {
            let task = FoldTask::<S> {
                spec: self.spec(remote),
                statistic: broadcast.handle,
                rows: rows.clone(),
                kind: PhantomData,
            };
            let values = match rows.is_empty() {
                true => Vec::new(),
                false => remote
                    .link
                    .send(*slot, label, &task, &[&remote.log, &broadcast])?,
            };
            Ok(values.into_iter())
        })?;
        let total = |group: Vec<(usize, Selection)>| {
            let mut total = statistic.zero();
            for value in group.iter().filter_map(|(slot, _)| values[*slot].next()) {
                statistic.merge(&mut total, value)?;
            }
            Ok(total)
        };
        pieces.into_iter().map(total).collect()
    }

    /// Passes the statistic of each group of rows to `take`, in order. Only a few exist at once.
    pub fn fold_each<S: Statistic>(
        &self,
        statistic: &S,
        groups: &[Selection],
        mut take: impl FnMut(S::Value) -> Result<()> + Send,
    ) -> Result<()> {
        if let Some(remote) = &self.log.remote {
            let at_once = statistic
                .size()
                .map_or(1, |size| VALUES_IN_A_ROUND.div_ceil(size.max(1)));
            for some in groups.chunks(at_once.max(remote.link.slots())) {
                self.fold_remotely(remote, "clusters", statistic, some)?
                    .into_iter()
                    .try_for_each(&mut take)?;
            }
            return Ok(());
        }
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

    /// Like [`Self::fold_each`], for any small result of passes over a group. On one machine,
    /// `together` groups are mapped at once.
    pub fn map_each<T: Send>(
        &self,
        groups: &[Selection],
        together: usize,
        map: impl Fn(&Selection) -> Result<T> + Sync,
        take: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        let Some(remote) = &self.log.remote else {
            return in_order(groups, together, map, take);
        };
        // Neighbouring groups lie on the same worker slot, so each thread takes a consecutive run.
        let runs: Vec<_> = groups
            .chunks(groups.len().div_ceil(remote.link.slots()).max(1))
            .collect();
        let pool = ThreadPoolBuilder::new()
            .num_threads(remote.link.slots())
            .build();
        let pool =
            pool.map_err(|cause| Error::Limit(format!("cannot start threads: {cause}").into()))?;
        let of_run = |run: &[Selection]| run.iter().map(&map).collect::<Result<Vec<T>>>();
        let mapped: Vec<_> = pool.install(|| {
            runs.into_par_iter()
                .with_max_len(1)
                .map(of_run)
                .collect::<Result<_>>()
        })?;
        mapped.into_iter().flatten().try_for_each(take)
    }

    pub(super) fn spec(&self, remote: &RemoteLog) -> ExecutorSpec {
        ExecutorSpec {
            log: remote.log.handle,
            device_request: self.backend.device_request(),
            memory: self.memory,
            row_width: self.row_width,
        }
    }

    pub(super) fn parts(&self, rows: &Selection) -> Vec<Selection> {
        rows.cut_at_multiples(self.block_rows())
    }

    fn block_rows(&self) -> usize {
        let values = self.capacity().block_values;
        self.log.block_rows(self.row_width, values, self.memory)
    }

    fn of_part<S: Statistic>(&self, statistic: &S, part: &Selection) -> Result<S::Value> {
        self.monitor().check()?;
        let counters = &self.backend.counters;
        let block = counters.time_shared(Phase::Reading, || self.log.read(part))?;
        // This lets every unit test prove that statistics and their values survive serialisation.
        #[cfg(test)]
        let statistic = &super::tests::round_tripped(statistic);
        let value = statistic.of(block, &self.backend)?;
        #[cfg(test)]
        let value = super::tests::round_tripped(&value);
        Ok(value)
    }
}

/// What a worker needs in order to rebuild an [`Executor`].
#[derive(Serialize, Deserialize)]
pub(super) struct ExecutorSpec {
    log: Handle,
    device_request: DeviceRequest,
    memory: usize,
    row_width: usize,
}

impl ExecutorSpec {
    pub fn with_executor<T>(
        &self,
        worker_state: &WorkerState,
        work: impl FnOnce(&Executor) -> Result<T>,
    ) -> Result<T> {
        let log = Log::at(worker_state, self.log)?;
        let backend = worker_state
            .fixture::<WorkerDevices>()
            .choose(&self.device_request)?
            .backend;
        work(&Executor::new(&log, backend, self.memory).for_width(self.row_width))
    }
}

/// One worker's share of a fold.
#[derive(Serialize, Deserialize)]
pub struct FoldTask<S> {
    spec: ExecutorSpec,
    statistic: Handle,
    rows: Vec<Selection>,
    kind: PhantomData<S>,
}

impl<S: Statistic> Task for FoldTask<S> {
    type Reply = Vec<S::Value>;

    fn run(self, worker_state: &WorkerState) -> Result<Self::Reply> {
        let statistic = worker_state.unpack(self.statistic, Ok::<S, _>)?;
        self.spec.with_executor(worker_state, |executor| {
            self.rows
                .iter()
                .map(|rows| executor.fold_here(&*statistic, rows))
                .collect()
        })
    }
}

/// Registers a [`Statistic`], so that workers can fold it.
macro_rules! statistic {
    ($statistic:ty) => {
        impl $crate::compute::Registered for $statistic {}
        $crate::base::remote::task!($crate::compute::FoldTask<$statistic>);
    };
}
pub(crate) use statistic;
