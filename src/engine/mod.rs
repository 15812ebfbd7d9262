//! The library's entry points, and the [`Engine`] that owns the threads and the GPU.

mod agents;
mod remote_agents;

use std::path::Path;
use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::audit::Subject;
use crate::base::error::refuse;
use crate::base::remote::{Link, WorkerState, Workers};
use crate::compute::{Backend, Chosen, Devices};
use crate::data::{Encoders, Held, LogSource, Observations};
use crate::options::AuditSettings;
use crate::plan::{Plan, first_request, with_factored_actions};
use crate::report::{Agents, Report, gpu_unavailable};
use crate::{Column, Error, Log, Monitor, ReadOptions, Result, Settings, pipeline};

/// More threads than this are a mistake, and would exhaust the process.
const MAX_THREADS: usize = 4096;
/// By default, rows take at most one part in this many of a worker's memory.
const WORKER_MEMORY_PARTS: u64 = 2;

/// Threads, and a GPU that is opened on first use and released with the last clone.
///
/// The default engine runs on the caller's rayon pool, which has a thread for every core unless the
/// caller has set it up otherwise. Results do not depend on the number of threads.
///
/// ```
/// use policyspace::{Engine, Monitor, ReadOptions, Settings};
///
/// let engine = Engine::with_threads(1)?;
/// let monitor = Monitor::default();
/// let log = engine.open(&["data/driver.h5"], &ReadOptions::default(), &monitor)?;
/// let report = engine.identify(&log, &Settings::default(), &monitor)?;
/// assert_eq!(report.weights.terms, log.feature_names());
/// # Ok::<(), policyspace::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Engine {
    pool: Option<Arc<ThreadPool>>,
    devices: Arc<Devices>,
    workers: Option<Arc<dyn Workers>>,
}

/// Finds the units that the logged policy uses. Any GPU is opened for this call alone.
pub fn identify(log: &Log, settings: &Settings, monitor: &Monitor) -> Result<Report> {
    Engine::default().identify(log, settings, monitor)
}

/// Identifies each agent of a log that was opened with [`ReadOptions::by`].
/// An agent that cannot be fitted gets its reason, and the others go on.
pub fn identify_agents(log: &Log, settings: &Settings, monitor: &Monitor) -> Result<Agents> {
    Engine::default().identify_agents(log, settings, monitor)
}

/// Finds the units that a policy reads, by asking it. `reading` is how its log was opened.
pub fn audit(
    subject: &mut dyn Subject,
    settings: &AuditSettings,
    reading: &ReadOptions,
    monitor: &Monitor,
) -> Result<Report> {
    settings.validate(reading)?;
    Ok(Report::of_audit(
        crate::audit::run(subject, settings, monitor)?,
        settings,
        reading,
    ))
}

impl Engine {
    /// An engine with this many threads of its own.
    pub fn with_threads(threads: usize) -> Result<Self> {
        if !(1..=MAX_THREADS).contains(&threads) {
            refuse!(
                Usage,
                "the number of threads must be from 1 to {MAX_THREADS}"
            );
        }
        let pool = ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool
            .map_err(|cause| Error::Limit(message!("cannot start {threads} threads: {cause}")))?;
        Ok(Self {
            pool: Some(Arc::new(pool)),
            ..Self::default()
        })
    }

    /// For the Python package. Files that it opens stay with the workers, which then do the work.
    #[doc(hidden)]
    pub fn with_workers(self, workers: Arc<dyn Workers>) -> Self {
        Self {
            workers: Some(workers),
            ..self
        }
    }

    /// For the Python package, on a worker.
    #[doc(hidden)]
    pub fn serve(&self, worker_state: &WorkerState, request: &[u8]) -> Vec<u8> {
        self.install(|| worker_state.serve(request))
    }

    /// As [`Log::open`], with progress and cancellation.
    pub fn open<P: AsRef<Path>>(
        &self,
        paths: &[P],
        options: &ReadOptions,
        monitor: &Monitor,
    ) -> Result<Log> {
        let paths: Vec<&Path> = paths.iter().map(AsRef::as_ref).collect();
        let Some(workers) = &self.workers else {
            return self.install(|| Log::open_watched(&paths, options, monitor));
        };
        let share = workers.memory().map(|limit| limit / WORKER_MEMORY_PARTS);
        let lower_budget = share.filter(|&share| share < options.budget() as u64);
        let options = ReadOptions {
            memory: options.memory.or(lower_budget),
            ..options.clone()
        };
        self.install(|| {
            Log::open_remotely(
                &paths,
                &options,
                Link::new(workers.clone(), monitor),
                monitor,
            )
        })
    }

    /// As [`Log::from_columns`], with progress and cancellation.
    pub fn from_columns(
        &self,
        columns: Vec<Column>,
        options: &ReadOptions,
        monitor: &Monitor,
    ) -> Result<Log> {
        self.from_held(Held::Columns(columns), options, monitor)
    }

    /// For the Python package.
    #[doc(hidden)]
    pub fn from_held(&self, held: Held, options: &ReadOptions, monitor: &Monitor) -> Result<Log> {
        self.install(|| Log::from_held(held, options, monitor))
    }

    /// For the Python package.
    #[doc(hidden)]
    pub fn open_encoded(
        &self,
        source: LogSource,
        encoders: &dyn Encoders,
        options: &ReadOptions,
        monitor: &Monitor,
    ) -> Result<Log> {
        self.install(|| Log::encoded(source, encoders, options, monitor))
    }

    /// For the Python package.
    #[doc(hidden)]
    pub fn open_observations(
        &self,
        source: LogSource,
        options: &ReadOptions,
        monitor: &Monitor,
    ) -> Result<Observations> {
        self.install(|| Observations::open(source, options, monitor))
    }

    /// As [`identify`].
    pub fn identify(&self, log: &Log, settings: &Settings, monitor: &Monitor) -> Result<Report> {
        if log.options.by.is_some() {
            refuse!(
                Usage,
                "this log was opened with `by`; call identify_agents for an answer per agent"
            );
        }
        let separated = with_factored_actions(log, settings, monitor)?;
        let log = separated.as_ref().unwrap_or(log);
        let run = |backend, devices: &Devices| {
            pipeline::run(Plan::new(log, settings, backend, 1)?, devices)
        };
        let (mut report, failure) = self.on_best_device(log, settings, monitor, run)?;
        report.warn_once(failure.as_ref().map(gpu_unavailable));
        Ok(report)
    }

    /// As [`identify_agents`].
    pub fn identify_agents(
        &self,
        log: &Log,
        settings: &Settings,
        monitor: &Monitor,
    ) -> Result<Agents> {
        let separated = with_factored_actions(log, settings, monitor)?;
        let log = separated.as_ref().unwrap_or(log);
        let may_add_threads = self.pool.is_none();
        let run = |backend, devices: &Devices| {
            let identify = |log: &Log| match &log.remote {
                Some(remote) => {
                    remote_agents::identify_remotely(log, remote, settings, &backend, devices)
                }
                None => agents::identify_locally(log, settings, &backend, devices, may_add_threads),
            };
            agents::conclude(log, settings, identify, monitor)
        };
        let (mut agents, failure) = self.on_best_device(log, settings, monitor, run)?;
        agents
            .warnings
            .extend(failure.as_ref().map(gpu_unavailable));
        Ok(agents)
    }

    /// If a GPU that `auto` chose fails, this falls back to the CPU and also gives the failure. The CPU
    /// starts afresh, since a plan is made for one device, and what a GPU has done would save it little.
    fn on_best_device<T: Send>(
        &self,
        log: &Log,
        settings: &Settings,
        monitor: &Monitor,
        run: impl Fn(Backend, &Devices) -> Result<T> + Sync,
    ) -> Result<(T, Option<Error>)> {
        settings.validate()?;
        let device_request = first_request(log, settings)?;
        let Chosen { backend, failure } =
            self.install(|| self.devices.choose_for(log, &device_request, monitor))?;
        match self.install(|| run(backend, &self.devices)) {
            Err(failure @ Error::Device(_)) if device_request.is_open() => {
                let devices = Devices::without_hardware();
                let backend = devices.choose_for(log, &device_request, monitor)?.backend;
                Ok((self.install(|| run(backend, &devices))?, Some(failure)))
            }
            outcome => Ok((outcome?, failure)),
        }
    }

    /// Runs on this engine's threads.
    pub(crate) fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match &self.pool {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }
}

#[cfg(test)]
mod tests;
