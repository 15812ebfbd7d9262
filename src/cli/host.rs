//! The services that need Python: a Dask cluster, and a policy to audit.

use std::path::Path;
use std::sync::Arc;

use crate::audit::Subject;
use crate::base::error::refuse;
use crate::data::Observations;
use crate::options::AuditSettings;
use crate::{Result, Workers};

/// The process that the program runs in.
pub trait Host: Sync {
    /// Connects to the cluster's scheduler at an address.
    fn connect(&self, address: &str) -> Result<Arc<dyn Workers>>;

    /// Loads the policy in a file, and pairs it with the log that `open` gives.
    fn subject(
        &self,
        policy: &Path,
        open: &dyn Fn() -> Result<Observations>,
        settings: &AuditSettings,
    ) -> Result<Box<dyn Subject>>;
}

/// The program that cargo builds has no Python, and refuses both services.
pub struct Standalone;

impl Host for Standalone {
    fn connect(&self, _: &str) -> Result<Arc<dyn Workers>> {
        refuse!(
            Usage,
            "--cluster needs the Python package: install it with its extra `cluster`, and run python -m policyspace in place of psi"
        )
    }

    fn subject(
        &self,
        _: &Path,
        _: &dyn Fn() -> Result<Observations>,
        _: &AuditSettings,
    ) -> Result<Box<dyn Subject>> {
        refuse!(
            Usage,
            "psi audit needs the Python package: install it with its extra `onnx`, and run python -m policyspace in place of psi"
        )
    }
}
