//! Both ends of a cluster. python/policyspace/_cluster.py has Dask carry the bytes between them.

use std::sync::Arc;

use policyspace::{Error, Result, Workers};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::exception;

/// What one worker holds for one log.
#[pyclass(frozen, module = "policyspace._native")]
pub struct WorkerState {
    worker_state: policyspace::WorkerState,
    engine: policyspace::Engine,
}

#[pymethods]
impl WorkerState {
    #[new]
    fn new(threads: usize) -> PyResult<Self> {
        Ok(Self {
            worker_state: policyspace::WorkerState::default(),
            engine: policyspace::Engine::with_threads(threads).map_err(exception)?,
        })
    }

    fn serve(&self, python: Python, request: &[u8]) -> Vec<u8> {
        python.detach(|| self.engine.serve(&self.worker_state, request))
    }
}

/// A Python `WorkerSlots`.
struct WorkerSlots {
    object: Py<PyAny>,
    count: usize,
    memory: Option<u64>,
}

pub fn workers(slots: Bound<PyAny>) -> PyResult<Arc<dyn Workers>> {
    Ok(Arc::new(WorkerSlots {
        count: slots.len()?,
        memory: slots.getattr("memory")?.extract()?,
        object: slots.unbind(),
    }))
}

pub fn failure(cause: PyErr) -> Error {
    Error::File {
        path: "the cluster".into(),
        cause: cause.to_string(),
        kind: None,
    }
}

impl Workers for WorkerSlots {
    fn slots(&self) -> usize {
        self.count
    }

    fn memory(&self) -> Option<u64> {
        self.memory
    }

    fn call(
        &self,
        slot: usize,
        label: &str,
        request: &[u8],
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Vec<u8>> {
        let answer = Python::attach(|python| {
            let arguments = (slot, label, PyBytes::new(python, request));
            for answer in self
                .object
                .bind(python)
                .call_method1("call", arguments)?
                .try_iter()?
            {
                if let Ok(bytes) = answer?.cast::<PyBytes>() {
                    return Ok(Some(bytes.as_bytes().to_vec()));
                }
                if is_cancelled() {
                    break;
                }
            }
            Ok(None)
        });
        answer.map_err(failure)?.ok_or(Error::Interrupted)
    }
}
