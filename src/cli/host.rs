//! What only the Python package can give the program.

use std::path::Path;
use std::sync::Arc;

use crate::audit::Subject;
use crate::base::error::refuse;
use crate::data::Observations;
use crate::options::AuditSettings;
use crate::{Result, Workers};

/// The process that the program runs in.
pub trait Host: Sync {
    /// The workers of the cluster at an address.
    fn connect(&self, address: &str) -> Result<Arc<dyn Workers>>;

    /// The policy in a file, beside the log that `open` gives.
    fn subject(
        &self,
        policy: &Path,
        open: &dyn Fn() -> Result<Observations>,
        settings: &AuditSettings,
    ) -> Result<Box<dyn Subject>>;
}

/// The program that cargo builds.
pub struct Alone;

impl Host for Alone {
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
