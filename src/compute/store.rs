//! Keeps prepared rows for the repeated passes of an optimiser, on this machine or on the workers
//! that hold the log.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::executor::{Executor, ExecutorSpec};
use super::row_cache::{Precision, RowCache, added};
use super::rows::{Layout, Pass, Rows};
use super::statistic::Preparation;

use crate::Result;
use crate::base::remote::{Broadcast, Handle, Task, WorkerState, at_once, task};
use crate::data::{RemoteLog, Selection};

/// Fewer rows than this do not pay for a kernel's set-up.
const MIN_PART_ROWS: usize = 256;

pub struct Store<'a> {
    pub layout: Layout,
    pub executor: Executor<'a>,
    preparation: Arc<dyn Preparation>,
    place: Place<'a>,
}

enum Place<'a> {
    Local(Box<RowCache>),
    Remote(Result<RemoteRows<'a>>),
}

/// Prepared rows that are on workers.
struct RemoteRows<'a> {
    remote: &'a RemoteLog,
    preparation: Broadcast,
    /// Each worker slot's rows and budget, from which the worker builds its row cache.
    row_caches: Vec<(usize, Broadcast)>,
}

impl<'a> Executor<'a> {
    /// Stores some of the log's rows. A machine may keep `budget` bytes between passes.
    pub fn store(
        &self,
        preparation: Arc<dyn Preparation>,
        rows: &Selection,
        budget: usize,
    ) -> Store<'a> {
        Store::new(self, preparation, None, rows, budget)
    }

    /// Stores rows that are already in memory, such as a sample of the log or its distinct rows.
    pub fn store_given(&self, preparation: Arc<dyn Preparation>, rows: Rows<f64>) -> Store<'a> {
        let part_rows = self.capacity().block_values / preparation.layout().row_values();
        let parts = Selection::of(0..rows.len()).cut_at_multiples(part_rows.max(MIN_PART_ROWS));
        Store::of_parts(self, preparation, parts, Some(rows), usize::MAX)
    }
}

impl<'a> Store<'a> {
    /// `sent` is the broadcast preparation, if workers already have it.
    fn new(
        executor: &Executor<'a>,
        preparation: Arc<dyn Preparation>,
        sent: Option<Broadcast>,
        rows: &Selection,
        budget: usize,
    ) -> Self {
        let Some(remote) = &executor.log.remote else {
            return Self::of_parts(executor, preparation, executor.parts(rows), None, budget);
        };
        let sent = sent.map_or_else(|| Broadcast::new(&preparation), Ok);
        Self {
            layout: preparation.layout(),
            executor: executor.clone(),
            place: Place::Remote(sent.and_then(|sent| RemoteRows::new(remote, sent, rows, budget))),
            preparation,
        }
    }

    pub(super) fn of_parts(
        executor: &Executor<'a>,
        preparation: Arc<dyn Preparation>,
        parts: Vec<Selection>,
        given: Option<Rows<f64>>,
        budget: usize,
    ) -> Self {
        Self {
            layout: preparation.layout(),
            executor: executor.clone(),
            place: Place::Local(Box::new(RowCache::new(
                &executor.backend,
                preparation.clone(),
                parts,
                given,
                budget,
            ))),
            preparation,
        }
    }

    /// Prepares other rows of the log in the same way, for a single pass.
    pub fn streaming(&self, rows: &Selection) -> Self {
        let sent = match &self.place {
            Place::Remote(Ok(remote_rows)) => Some(remote_rows.preparation.clone()),
            _ => None,
        };
        let mut other = Self::new(&self.executor, self.preparation.clone(), sent, rows, 0);
        if let (Place::Local(ours), Place::Local(theirs)) = (&self.place, &mut other.place) {
            theirs.projection = ours.projection.clone();
        }
        other
    }

    /// Returns the pass's results, member after member, summed over all rows.
    pub fn reduce(&self, pass: Pass, precision: Precision) -> Result<Vec<f64>> {
        let query = match pass {
            Pass::Gradient { anchor, steps } => {
                Query::Gradient(anchor.into(), steps.into(), precision)
            }
            Pass::Information { points } => Query::Information(points.into(), precision),
        };
        self.ask(query, pass.members(self.layout) * pass.stride(self.layout))
    }

    /// Counts the steps that have this label, or all steps.
    pub fn count(&self, only: Option<u32>) -> Result<f64> {
        Ok(self.ask(Query::Count(only), 1)?[0])
    }

    fn ask(&self, query: Query, values: usize) -> Result<Vec<f64>> {
        match &self.place {
            Place::Local(row_cache) => query.answer(row_cache, &self.executor),
            Place::Remote(remote_rows) => {
                let sums = remote_rows
                    .as_ref()
                    .map_err(Clone::clone)?
                    .ask(&self.executor, &query)?;
                Ok(added(sums.into_iter(), values))
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
enum Query<'a> {
    Gradient(Cow<'a, [f64]>, Cow<'a, [f64]>, Precision),
    Information(Cow<'a, [f64]>, Precision),
    Count(Option<u32>),
}

impl Query<'_> {
    fn answer(&self, row_cache: &RowCache, executor: &Executor) -> Result<Vec<f64>> {
        match self {
            Self::Gradient(anchor, steps, precision) => {
                row_cache.reduce(executor, Pass::Gradient { anchor, steps }, *precision)
            }
            Self::Information(points, precision) => {
                row_cache.reduce(executor, Pass::Information { points }, *precision)
            }
            Self::Count(only) => Ok(vec![row_cache.count(executor, *only)?]),
        }
    }

    fn label(&self) -> &'static str {
        match self {
            Self::Gradient(..) => "gradients",
            Self::Information(..) => "information",
            Self::Count(_) => "counting steps",
        }
    }

    fn to_static(&self) -> Query<'static> {
        let owned = |values: &[f64]| Cow::Owned(values.to_vec());
        match self {
            Self::Gradient(anchor, steps, precision) => {
                Query::Gradient(owned(anchor), owned(steps), *precision)
            }
            Self::Information(points, precision) => Query::Information(owned(points), *precision),
            Self::Count(only) => Query::Count(*only),
        }
    }
}

impl<'a> RemoteRows<'a> {
    fn new(
        remote: &'a RemoteLog,
        preparation: Broadcast,
        rows: &Selection,
        budget: usize,
    ) -> Result<Self> {
        let mut by_slot = vec![Vec::new(); remote.link.slots()];
        for (slot, selection) in remote.placement.split(rows) {
            by_slot[slot].push(selection);
        }
        let row_caches = by_slot
            .iter()
            .enumerate()
            .filter(|(_, selection)| !selection.is_empty());
        let row_caches =
            row_caches.map(|(slot, selection)| Ok((slot, Broadcast::new(&(selection, budget))?)));
        Ok(Self {
            remote,
            preparation,
            row_caches: row_caches.collect::<Result<_>>()?,
        })
    }

    fn ask(&self, executor: &Executor, query: &Query) -> Result<Vec<Vec<f64>>> {
        let RemoteLog { link, log, .. } = self.remote;
        let shared = Arc::new(query.to_static());
        at_once(&self.row_caches, |(slot, row_cache)| {
            let task = QueryTask {
                spec: executor.spec(self.remote),
                preparation: self.preparation.handle,
                row_cache: row_cache.handle,
                query: shared.clone(),
            };
            link.send(
                *slot,
                query.label(),
                &task,
                &[log, &self.preparation, row_cache],
            )
        })
    }
}

#[derive(Serialize, Deserialize)]
struct QueryTask {
    spec: ExecutorSpec,
    preparation: Handle,
    row_cache: Handle,
    query: Arc<Query<'static>>,
}

task!(QueryTask);

impl Task for QueryTask {
    type Reply = Vec<f64>;

    fn run(self, worker_state: &WorkerState) -> Result<Vec<f64>> {
        self.spec.with_executor(worker_state, |executor| {
            let preparation =
                worker_state.unpack(self.preparation, Ok::<Arc<dyn Preparation>, _>)?;
            let row_cache = worker_state.unpack(
                self.row_cache,
                |(rows, budget): (Vec<Selection>, usize)| {
                    let parts = rows
                        .iter()
                        .flat_map(|selection| executor.parts(selection))
                        .collect();
                    Ok(RowCache::new(
                        &executor.backend,
                        (*preparation).clone(),
                        parts,
                        None,
                        budget,
                    ))
                },
            )?;
            self.query.answer(&row_cache, executor)
        })
    }
}
