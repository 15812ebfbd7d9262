//! The threads and the GPU that calls run on.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::errors::exception;

/// Threads and a GPU that stay open between calls, for as long as this object lives.
///
/// Pass it to `identify` or `probe` as `engine`. With no `threads`, it uses every core.
#[pyclass(frozen, module = "policyspace")]
pub struct Engine(policyspace::Engine);

#[pymethods]
impl Engine {
    #[new]
    #[pyo3(signature = (threads=None))]
    fn new(threads: Option<i64>) -> PyResult<Self> {
        start(threads).map(Self)
    }
}

/// The caller's engine, or a new one that is released when the call ends.
pub fn for_call(
    engine: Option<Bound<Engine>>,
    threads: Option<i64>,
) -> PyResult<policyspace::Engine> {
    match (engine, threads) {
        (Some(_), Some(_)) => Err(PyValueError::new_err(
            "give `threads` or `engine`, not both; an Engine has its own threads",
        )),
        (Some(engine), None) => Ok(engine.get().0.clone()),
        (None, threads) => start(threads),
    }
}

fn start(threads: Option<i64>) -> PyResult<policyspace::Engine> {
    match threads.map(usize::try_from) {
        None => Ok(policyspace::Engine::default()),
        Some(Ok(threads @ 1..)) => policyspace::Engine::with_threads(threads).map_err(exception),
        Some(_) => Err(PyValueError::new_err("`threads` must be at least 1")),
    }
}
