//! The worker's side, which opens a file when it is first needed, and keeps it open.

use std::collections::HashMap;
use std::ops::Range;
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::base::error::refuse;
use crate::base::monitor::lock;
use crate::base::remote::{Task, WorkerState, task};
use crate::data::formats::array::{Array, ArrayShape, Shared};
use crate::data::formats::context::{Role, Roles};
use crate::data::formats::entry::{Content, Entry};
use crate::data::formats::runs::Runs;
use crate::data::formats::spool::{Spool, SpoolBudget};
use crate::data::layouts::copies::{fingerprint_of, set_aliases_aside};
use crate::data::layouts::frame::Frame;
use crate::data::layouts::reader::Reader;
use crate::data::layouts::{instruction, names};
use crate::options::ReadOptions;
use crate::{Error, Monitor, Result};

/// All that opening one file depends on.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shard {
    pub(super) path: PathBuf,
    pub(super) options: Arc<ReadOptions>,
    /// About how many files the log has.
    pub(super) files: usize,
}

/// A frame without its values.
#[derive(Serialize, Deserialize)]
pub struct FrameSummary {
    pub frame: Frame,
    /// Each entry that is an array has its shape here, and also its values if they only mark rows.
    pub arrays: Vec<Option<(ArrayShape, Option<Runs>)>>,
}

type LazyFrame = Arc<OnceLock<Result<Arc<Frame>>>>;

/// The files that a worker has open.
#[derive(Default)]
struct OpenFiles {
    frames: Mutex<HashMap<PathBuf, LazyFrame>>,
    spool: OnceLock<Spool>,
}

impl OpenFiles {
    fn lazy_frame(&self, shard: &Shard) -> LazyFrame {
        lock(&self.frames)
            .entry(shard.path.clone())
            .or_default()
            .clone()
    }

    fn read(&self, shard: &Shard) -> Result<Arc<Frame>> {
        let spool = self
            .spool
            .get_or_init(|| Spool::new(&SpoolBudget::share_of(shard.options.budget())));
        let reader = Reader {
            files: shard.files,
            ..Reader::new(&shard.options, spool, &Monitor::default())
        };
        Ok(Arc::new(set_aliases_aside(reader.file(&shard.path)?)?))
    }

    /// No other thread may be waiting for this file.
    fn open(&self, shard: &Shard) -> Result<Arc<Frame>> {
        self.lazy_frame(shard)
            .get_or_init(|| self.read(shard))
            .clone()
    }

    /// In the middle of a pass, every thread of the pool may be waiting for this file. So another
    /// pool decodes it.
    fn open_on_new_pool(&self, shard: &Shard) -> Result<Arc<Frame>> {
        let threads = rayon::current_num_threads();
        let read = || {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
            pool.map_err(|cause| Error::file_of_kind(&shard.path, None, cause))?
                .install(|| self.read(shard))
        };
        let on_new_thread = || std::thread::scope(|scope| scope.spawn(read).join());
        self.lazy_frame(shard)
            .get_or_init(|| on_new_thread().unwrap_or_else(|panic| resume_unwind(panic)))
            .clone()
    }
}

/// A task that opens files, and returns a summary of each.
#[derive(Serialize, Deserialize)]
pub struct Open(pub Vec<Shard>);

task!(Open);

impl Task for Open {
    type Reply = Vec<Result<FrameSummary>>;

    fn run(self, worker_state: &WorkerState) -> Result<Self::Reply> {
        let open_files = worker_state.fixture::<OpenFiles>();
        let summary = |shard: &Shard| Ok(summary(&*open_files.open(shard)?, &shard.options));
        Ok(self.0.par_iter().with_max_len(1).map(summary).collect())
    }
}

fn summary(frame: &Frame, options: &ReadOptions) -> FrameSummary {
    let mut frame = frame.clone();
    let strip = |entry: &mut Entry| {
        let array = entry.array().ok()?.clone();
        let shape = array.shape().clone();
        let is_mark = shape.width == 1 && marks_rows(&entry.name, options);
        let marks = is_mark.then(|| Runs::of(array.as_ref(), 0..shape.rows).ok());
        entry.fingerprint = Some(fingerprint_of(entry));
        entry.content = Content::Skipped(String::new());
        // Its aliases are already set aside.
        entry.is_link = false;
        Some((shape, marks.flatten()))
    };
    FrameSummary {
        arrays: frame.entries.iter_mut().map(strip).collect(),
        frame,
    }
}

/// Whether the client may scan the whole column, to find episodes or agents.
fn marks_rows(name: &str, options: &ReadOptions) -> bool {
    matches!(options.role(name), Role::AgentIds | Role::EpisodeIds)
        || names::mark(name).is_some()
        || names::names_people(name)
        || names::is_bare_id(name)
        || name.eq_ignore_ascii_case(instruction::NAME)
}

/// A task that reads the same rows of some entries.
#[derive(Serialize, Deserialize)]
pub struct Fetch {
    pub shard: Shard,
    pub entries: Vec<usize>,
    pub rows: Range<usize>,
}

task!(Fetch);

impl Task for Fetch {
    type Reply = Vec<Result<Runs>>;

    fn run(self, worker_state: &WorkerState) -> Result<Self::Reply> {
        let frame = worker_state.fixture::<OpenFiles>().open(&self.shard)?;
        let fetch = |&entry: &usize| {
            let array = self
                .shard
                .array(&frame, entry, |shape| shape.rows >= self.rows.end)?;
            Runs::of(array.as_ref(), self.rows.clone())
        };
        Ok(self.entries.iter().map(fetch).collect())
    }
}

impl Shard {
    fn array(
        &self,
        frame: &Frame,
        entry: usize,
        fits: impl Fn(&ArrayShape) -> bool,
    ) -> Result<Shared> {
        match frame.entries.get(entry).map(Entry::array) {
            Some(Ok(array)) if fits(array.shape()) => Ok(array.clone()),
            _ => refuse!(
                Input,
                "{} changed during the run, or differs between workers",
                self.path.display()
            ),
        }
    }
}

/// An entry of a file that this worker opens if its rows are ever read.
pub struct Reopened {
    open_files: Arc<OpenFiles>,
    shard: Arc<Shard>,
    entry: usize,
    shape: ArrayShape,
    array: OnceLock<Shared>,
}

impl Reopened {
    pub fn new(
        worker_state: &WorkerState,
        shard: Arc<Shard>,
        entry: usize,
        shape: ArrayShape,
    ) -> Self {
        Self {
            open_files: worker_state.fixture(),
            shard,
            entry,
            shape,
            array: OnceLock::new(),
        }
    }
}

impl Array for Reopened {
    fn shape(&self) -> &ArrayShape {
        &self.shape
    }

    fn read(&self, rows: Range<usize>, out: &mut Vec<f64>) -> Result<()> {
        if let Some(array) = self.array.get() {
            return array.read(rows, out);
        }
        let frame = self.open_files.open_on_new_pool(&self.shard)?;
        let array = self
            .shard
            .array(&frame, self.entry, |shape| *shape == self.shape)?;
        self.array.get_or_init(|| array).read(rows, out)
    }
}
