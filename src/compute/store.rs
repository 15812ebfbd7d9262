//! Prepared rows, for the repeated passes of an optimiser. They stay on this machine, or with the
//! workers that hold the log.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::executor::{Executor, Venue};
use super::row_cache::{Precision, RowCache, added};
use super::rows::{Layout, Pass, Rows};
use super::statistic::Preparation;

use crate::Result;
use crate::base::remote::{Broadcast, Handle, Task, WorkerState, at_once, task};
use crate::data::{RemoteLog, Selection};

/// Fewer rows than this do not pay for a kernel's set-up.
const LEAST_PART_ROWS: usize = 256;

pub struct Store<'a> {
    pub layout: Layout,
    pub executor: Executor<'a>,
    preparation: Arc<dyn Preparation>,
    place: Place<'a>,
}

enum Place<'a> {
    Here(Box<RowCache>),
    RemoteLog(Result<Spread<'a>>),
}

/// Rows that lie with workers.
struct Spread<'a> {
    remote: &'a RemoteLog,
    preparation: Broadcast,
    /// Each worker slot's rows and budget. A worker makes its row cache of that.
    row_caches: Vec<(usize, Broadcast)>,
}

impl<'a> Executor<'a> {
    /// Some of the log's rows. `budget` is the number of bytes that a machine may keep between passes.
    pub fn store(
        &self,
        preparation: Arc<dyn Preparation>,
        rows: &Selection,
        budget: usize,
    ) -> Store<'a> {
        Store::new(self, preparation, None, rows, budget)
    }

    /// Rows that stand for the log and are already in memory, such as a sample or its distinct
    /// rows.
    pub fn store_given(&self, preparation: Arc<dyn Preparation>, rows: Rows<f64>) -> Store<'a> {
        let part_rows = self.capacity().block_values / preparation.layout().row_values();
        let parts = Selection::of(0..rows.len()).cut_at_multiples(part_rows.max(LEAST_PART_ROWS));
        Store::of_parts(self, preparation, parts, Some(rows), usize::MAX)
    }
}

impl<'a> Store<'a> {
    /// `sent` is the preparation, if workers already have it.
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
            place: Place::RemoteLog(sent.and_then(|sent| Spread::new(remote, sent, rows, budget))),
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
            place: Place::Here(Box::new(RowCache::new(
                &executor.backend,
                preparation.clone(),
                parts,
                given,
                budget,
            ))),
            preparation,
        }
    }

    /// Other rows of the log, prepared alike, for a single pass.
    pub fn streaming(&self, rows: &Selection) -> Self {
        let sent = match &self.place {
            Place::RemoteLog(Ok(spread)) => Some(spread.preparation.clone()),
            _ => None,
        };
        let mut other = Self::new(&self.executor, self.preparation.clone(), sent, rows, 0);
        if let (Place::Here(own), Place::Here(theirs)) = (&self.place, &mut other.place) {
            theirs.projection = own.projection.clone();
        }
        other
    }

    /// The pass's results, member after member, summed over all rows.
    pub fn reduce(&self, pass: Pass, precision: Precision) -> Result<Vec<f64>> {
        let question = match pass {
            Pass::Gradient { anchor, steps } => {
                Question::Gradient(anchor.into(), steps.into(), precision)
            }
            Pass::Information { points } => Question::Information(points.into(), precision),
        };
        self.ask(
            question,
            pass.members(self.layout) * pass.stride(self.layout),
        )
    }

    /// The steps with this label, or all of them.
    pub fn count(&self, only: Option<u32>) -> Result<f64> {
        Ok(self.ask(Question::Count(only), 1)?[0])
    }

    fn ask(&self, question: Question, values: usize) -> Result<Vec<f64>> {
        match &self.place {
            Place::Here(row_cache) => question.put_to(row_cache, &self.executor),
            Place::RemoteLog(spread) => {
                let sums = spread
                    .as_ref()
                    .map_err(Clone::clone)?
                    .ask(&self.executor, &question)?;
                Ok(added(sums.into_iter(), values))
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
enum Question<'a> {
    Gradient(Cow<'a, [f64]>, Cow<'a, [f64]>, Precision),
    Information(Cow<'a, [f64]>, Precision),
    Count(Option<u32>),
}

impl Question<'_> {
    fn put_to(&self, row_cache: &RowCache, executor: &Executor) -> Result<Vec<f64>> {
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

    fn to_static(&self) -> Question<'static> {
        let own = |values: &[f64]| Cow::Owned(values.to_vec());
        match self {
            Self::Gradient(anchor, steps, precision) => {
                Question::Gradient(own(anchor), own(steps), *precision)
            }
            Self::Information(points, precision) => Question::Information(own(points), *precision),
            Self::Count(only) => Question::Count(*only),
        }
    }
}

impl<'a> Spread<'a> {
    fn new(
        remote: &'a RemoteLog,
        preparation: Broadcast,
        rows: &Selection,
        budget: usize,
    ) -> Result<Self> {
        let mut by_slot = vec![Vec::new(); remote.link.slots()];
        for (slot, own) in remote.placement.split(rows) {
            by_slot[slot].push(own);
        }
        let row_caches = by_slot
            .iter()
            .enumerate()
            .filter(|(_, own)| !own.is_empty());
        let row_caches = row_caches.map(|(slot, own)| Ok((slot, Broadcast::new(&(own, budget))?)));
        Ok(Self {
            remote,
            preparation,
            row_caches: row_caches.collect::<Result<_>>()?,
        })
    }

    fn ask(&self, executor: &Executor, question: &Question) -> Result<Vec<Vec<f64>>> {
        let RemoteLog { link, log, .. } = self.remote;
        let shared = Arc::new(question.to_static());
        at_once(&self.row_caches, |(slot, row_cache)| {
            let asking = Asking {
                venue: executor.venue(self.remote),
                preparation: self.preparation.handle,
                row_cache: row_cache.handle,
                question: shared.clone(),
            };
            link.send(
                *slot,
                question.label(),
                &asking,
                &[log, &self.preparation, row_cache],
            )
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Asking {
    venue: Venue,
    preparation: Handle,
    row_cache: Handle,
    question: Arc<Question<'static>>,
}

task!(Asking);

impl Task for Asking {
    type Reply = Vec<f64>;

    fn run(self, worker_state: &WorkerState) -> Result<Vec<f64>> {
        self.venue.enter(worker_state, |executor| {
            let preparation =
                worker_state.unpack(self.preparation, Ok::<Arc<dyn Preparation>, _>)?;
            let row_cache = worker_state.unpack(
                self.row_cache,
                |(rows, budget): (Vec<Selection>, usize)| {
                    let parts = rows.iter().flat_map(|own| executor.parts(own)).collect();
                    Ok(RowCache::new(
                        &executor.backend,
                        (*preparation).clone(),
                        parts,
                        None,
                        budget,
                    ))
                },
            )?;
            self.question.put_to(&row_cache, executor)
        })
    }
}
