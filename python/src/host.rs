//! The `psi` program, with what only Python can give it.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use policyspace::cli::Host;
use policyspace::hosted::{self, AuditSettings, Subject};
use policyspace::{Result, Workers};
use pyo3::prelude::*;

use crate::audit::HeldSubject;
use crate::callbacks::Raised;
use crate::cluster;
use crate::observations::Observations;

/// The class `Host` of python/policyspace/__main__.py.
struct HeldHost(Py<PyAny>);

impl Host for HeldHost {
    fn connect(&self, address: &str) -> Result<Arc<dyn Workers>> {
        Python::attach(|python| {
            cluster::workers(self.0.bind(python).call_method1("connect", (address,))?)
        })
        .map_err(cluster::failure)
    }

    fn subject(
        &self,
        policy: &Path,
        open: &dyn Fn() -> Result<hosted::Observations>,
        settings: &AuditSettings,
    ) -> Result<Box<dyn Subject>> {
        let raised = Raised::default();
        let policy = raised.during(|python| self.0.call_method1(python, "policy", (policy,)))?;
        let returns = serde_json::json!(settings.returns);
        let arguments = (policy, Observations(open()?), returns.as_str());
        let subject = raised.during(|python| {
            HeldSubject::new(
                self.0.bind(python).call_method1("subject", arguments)?,
                &raised,
            )
        })?;
        Ok(Box::new(subject))
    }
}

#[pyfunction]
pub fn psi(python: Python, arguments: Vec<OsString>, host: Py<PyAny>) -> u8 {
    python.detach(|| policyspace::cli::run(arguments, &HeldHost(host)))
}
