//! The threads and the GPU that calls run on.
//!
//! A forked process inherits its parent's pools without their threads, and would wait on them for
//! ever. So it gets threads of its own.

use std::process;
use std::sync::OnceLock;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::errors::exception;

/// Threads and a GPU that stay open between calls, for as long as this object lives.
///
/// Pass it to `identify` or `probe` as `engine`. With no `threads`, it uses every core.
#[pyclass(frozen, module = "policyspace")]
pub struct Engine {
    engine: policyspace::Engine,
    threads: Option<i64>,
    /// The process that started it.
    owner: u32,
}

#[pymethods]
impl Engine {
    #[new]
    #[pyo3(signature = (threads=None))]
    fn new(threads: Option<i64>) -> PyResult<Self> {
        Ok(Self {
            engine: start(threads)?,
            threads,
            owner: process::id(),
        })
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if self.owner != process::id() {
            // Closing a GPU waits for its driver's threads, which only the parent has.
            std::mem::forget(std::mem::take(&mut self.engine));
        }
    }
}

/// The caller's engine, or a new one that is released when the call ends.
pub fn for_call(
    engine: Option<Bound<Engine>>,
    threads: Option<i64>,
) -> PyResult<policyspace::Engine> {
    match (engine.as_ref().map(Bound::get), threads) {
        (Some(_), Some(_)) => Err(PyValueError::new_err(
            "give `threads` or `engine`, not both; an Engine has its own threads",
        )),
        (Some(held), None) if held.owner == process::id() => Ok(held.engine.clone()),
        (Some(inherited), None) => start(inherited.threads),
        (None, threads) => start(threads),
    }
}

fn start(threads: Option<i64>) -> PyResult<policyspace::Engine> {
    static OWNER_OF_SHARED_POOL: OnceLock<u32> = OnceLock::new();
    let threads = match threads.map(usize::try_from) {
        None if *OWNER_OF_SHARED_POOL.get_or_init(process::id) == process::id() => {
            return Ok(policyspace::Engine::default());
        }
        None => std::thread::available_parallelism().map_or(1, usize::from),
        Some(Ok(threads @ 1..)) => threads,
        Some(_) => return Err(PyValueError::new_err("`threads` must be at least 1")),
    };
    policyspace::Engine::with_threads(threads).map_err(exception)
}
