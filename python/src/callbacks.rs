//! Keeps a Python callback's exception while the engine unwinds, so that it can be raised again.

use std::sync::{Arc, OnceLock};

use policyspace::Error;
use pyo3::prelude::*;

/// The first exception of any callback. Clones share it.
#[derive(Clone, Default)]
pub struct Raised(Arc<OnceLock<PyErr>>);

impl Raised {
    pub fn during<T>(&self, call: impl FnOnce(Python) -> PyResult<T>) -> policyspace::Result<T> {
        Python::attach(|python| {
            call(python).map_err(|raised| {
                let message = raised.value(python).to_string();
                self.0.get_or_init(|| raised);
                Error::Input(message.into())
            })
        })
    }

    /// Returns the callback's exception, if there was one, in place of the error that it became.
    pub fn or<T>(&self, python: Python, outcome: PyResult<T>) -> PyResult<T> {
        self.0
            .get()
            .map_or(outcome, |raised| Err(raised.clone_ref(python)))
    }
}
